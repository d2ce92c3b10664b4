//! Casting a vote, and recounting when roles or links change.

use std::time::Duration;

use super::{
    Allowance, Approval, DecisionScope, Event, Identity, Ineligible, OnTimeout, Reason, Refusal, Status, Via, Vote,
    World,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Approve,
    /// Approve, and give a timed grant for later calls of this tool in this session.
    ApproveForAWhile,
    Deny,
}

/// Who said what, where.
#[derive(Debug, Clone)]
pub struct Ballot {
    pub voter: Identity,
    pub name: Option<String>,
    pub via: Via,
    pub choice: Choice,
    pub comment: Option<String>,
    /// What the surface knows against it: the card, or all of the payload, never arrived there.
    pub unseen: Option<Ineligible>,
}

impl Approval {
    /// Counts a ballot. The same vote again succeeds and changes nothing; a refused one is audited.
    pub fn vote(&mut self, ballot: Ballot, world: World, log: &mut Vec<Event>) -> Result<(), Refusal> {
        let (approver, via, approved) = (ballot.voter.clone(), ballot.via.clone(), ballot.choice != Choice::Deny);
        self.count(ballot, world, log)
            .inspect_err(|&refusal| log.push(Event::VoteRefused { approver, approved, via, refusal }))
    }

    fn count(&mut self, ballot: Ballot, world: World, log: &mut Vec<Event>) -> Result<(), Refusal> {
        let approved = ballot.choice != Choice::Deny;
        if ballot.unseen == Some(Ineligible::WrongChat) {
            return Err(Refusal::NotEligible(Ineligible::WrongChat));
        }
        // Before the check for a repeat, whose answer would tell a frontend how an operator voted.
        if ballot.via == Via::Frontend && self.request.call.end_user() != Some(&ballot.voter) {
            return Err(Refusal::NotEligible(Ineligible::NotEndUser));
        }
        self.review(world, log);
        let accounts = world.directory.accounts(&ballot.voter);
        let repeated =
            accounts.iter().find_map(|account| self.vote_of(account)).is_some_and(|own| own.approved == approved);
        match self.state.status {
            Status::Pending if repeated => return Ok(()),
            Status::Pending => {}
            Status::Expired => return Err(Refusal::Expired),
            Status::Approved if repeated && approved => return Ok(()),
            Status::Denied if repeated && !approved => return Ok(()),
            _ => return Err(Refusal::AlreadyClosed),
        }

        let role = self.authorise(&ballot.voter, &ballot.via, approved, world).map_err(Refusal::NotEligible)?;
        if let Some(why) = ballot.unseen.filter(|_| approved) {
            return Err(Refusal::NotEligible(why));
        }
        let allow_for = match (ballot.choice, self.request.terms.allow_for_secs) {
            (Choice::ApproveForAWhile, None) => return Err(Refusal::NotEligible(Ineligible::NoTimedGrant)),
            (Choice::ApproveForAWhile, secs) => secs,
            _ => None,
        };
        let vote = Vote {
            name: world.directory.person(&ballot.voter).map(str::to_owned).or(ballot.name),
            linked: accounts[1..].iter().copied().cloned().collect(),
            approver: ballot.voter.clone(),
            approved,
            comment: ballot.comment,
            at: world.now,
            via: ballot.via,
            role,
        };
        // A "no" takes back the same person's earlier "yes".
        self.state.votes.retain(|earlier| !earlier.is_by(&vote.approver));
        self.state.votes.push(vote.clone());
        log.push(Event::ApprovalVote {
            vote,
            have: self.approvals(world.directory),
            needed: self.request.terms.needed,
        });
        if let Some(secs) = allow_for {
            let until = world.now + Duration::from_secs(secs.into());
            self.state.allowance = Some(Allowance { until });
            log.push(Event::TimedGrantGiven { approver: ballot.voter, until });
        }
        self.close_if_decided(world, log);
        Ok(())
    }

    /// Voids the votes and the timed grant of those who have lost the right, and recounts.
    pub fn review(&mut self, world: World, log: &mut Vec<Event>) {
        let still_eligible =
            |approval: &Self, vote: &Vote| approval.authorise(&vote.approver, &vote.via, true, world).is_ok();
        if !self.is_pending() {
            if self.allows_until(world.now).is_some()
                && !self.deciding_vote().is_some_and(|vote| still_eligible(self, vote))
            {
                self.end_allowance(None, world.now, log);
            }
            return;
        }
        for mut vote in std::mem::take(&mut self.state.votes) {
            if !still_eligible(self, &vote) {
                log.push(Event::VoteVoided { approver: vote.approver });
                continue;
            }
            let newly_linked =
                world.directory.accounts(&vote.approver).into_iter().filter(|account| !vote.is_by(account));
            let newly_linked: Vec<Identity> = newly_linked.cloned().collect();
            if !newly_linked.is_empty() {
                vote.linked.extend(newly_linked.iter().cloned());
                log.push(Event::VoterLinked { approver: vote.approver.clone(), accounts: newly_linked });
            }
            self.state.votes.push(vote);
        }
        self.close_if_decided(world, log);
    }

    fn close_if_decided(&mut self, world: World, log: &mut Vec<Event>) {
        self.state.have = self.approvals(world.directory);
        let Some(last) = self.state.votes.last() else { return };
        let status = match last.approved {
            false => Status::Denied,
            true if self.has_quorum(world) => Status::Approved,
            true => return,
        };
        let mut decision = self.decision(status, Reason::Human, last.comment.clone(), world.now);
        decision.approver = Some(last.approver.clone());
        if self.state.allowance.is_some() {
            decision.scope = DecisionScope::TimedGrant;
        }
        self.close(status, decision, None, log);
    }

    /// Lets the person who denied without a word say why afterwards, once. Tells whether it was taken.
    pub fn add_reason(&mut self, account: &Identity, comment: String, log: &mut Vec<Event>) -> bool {
        let (Some(vote), Some(decision)) = (self.state.votes.last_mut(), &mut self.state.decision) else {
            return false;
        };
        if vote.approved || vote.comment.is_some() || !vote.is_by(account) {
            return false;
        }
        vote.comment = Some(comment.clone());
        decision.comment = Some(comment.clone());
        log.push(Event::ReasonAdded { approver: account.clone(), comment });
        true
    }

    /// Notes that someone who could have decided wrote something that decided nothing.
    pub fn note_unusable_reply(&mut self, from: &Identity, via: &Via, world: World, log: &mut Vec<Event>) {
        let silence_counts = self.request.terms.on_timeout == OnTimeout::Allow && !self.state.objection;
        if self.is_pending() && silence_counts && self.authorise(from, via, false, world).is_ok() {
            self.state.objection = true;
            log.push(Event::ReplyUnusable { from: from.clone() });
        }
    }
}
