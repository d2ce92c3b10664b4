//! Votes that come with a token: the API, the command line, the inbox and the widget.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Caller, Error, Kernel, Result, Standing};
use crate::approval::{Ballot, Choice, DecisionScope, Event, Id, Identity, Ineligible, Refusal, Via};
use crate::payload::Mask;
use crate::store::Snapshot;

const LONGEST_COMMENT: usize = 2000;

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolution {
    pub approved: bool,
    #[schema(max_length = 2000)]
    pub comment: Option<String>,
    /// Who decided. Only for `on_behalf` tokens, which name their signed-in person, and `frontend`
    /// tokens, which name the request's `origin.user`.
    #[serde(default, deserialize_with = "Id::optional")]
    #[schema(value_type = Option<Id>)]
    pub approver: Option<String>,
    /// `timed_grant` also approves later calls of this tool, where the policy has `allow_for_secs`.
    pub scope: Option<DecisionScope>,
}

/// A person's words as they are stored: trimmed, with secrets masked, and none if empty.
pub fn clean_comment(comment: &str) -> Option<String> {
    let mut comment = comment.trim().to_owned();
    Mask::default().dialogue(&mut comment);
    Some(comment).filter(|comment| !comment.is_empty())
}

impl Kernel {
    pub async fn resolve_approval(&self, caller: &Caller, id: &str, resolution: Resolution) -> Result<Snapshot> {
        if caller.standing == Standing::Agent {
            self.record_agents_vote(caller, id, resolution.approved).await?;
        }
        let (voter, via) = voter(caller, resolution.approver.as_deref())?;
        let comment = resolution.comment.unwrap_or_default();
        if comment.chars().count() > LONGEST_COMMENT {
            return Err(Error::invalid("comment", format!("at most {LONGEST_COMMENT} characters")));
        }
        let choice = match (resolution.approved, resolution.scope) {
            (false, _) => Choice::Deny,
            (true, Some(DecisionScope::TimedGrant)) => Choice::ApproveForAWhile,
            (true, _) => Choice::Approve,
        };
        let name = (via == Via::Token)
            .then(|| resolution.approver.map_or_else(|| caller.name.clone(), |_| voter.id().to_owned()));
        let ballot = Ballot { voter, name, via, choice, comment: clean_comment(&comment), unseen: None };
        let (caller, id) = (caller.clone(), id.to_owned());
        self.write(move |desk| {
            let approval = desk.find(&caller, &id)?;
            desk.command(approval, |approval, world, log| approval.vote(ballot, world, log))
        })
        .await
    }

    /// An agent that tries to decide its own request is something the operators will want to know of.
    async fn record_agents_vote(&self, agent: &Caller, id: &str, approved: bool) -> Result<()> {
        let (approver, refusal) = (Identity::of_token(&agent.name), Refusal::NotEligible(Ineligible::NotOperator));
        let attempt = Event::VoteRefused { approver, approved, via: Via::Token, refusal };
        let (agent, id) = (agent.clone(), id.to_owned());
        self.write(move |desk| match desk.find(&agent, &id) {
            Err(Error::NotFound(_)) => Ok(()),
            found => desk.apply(&mut found?, |_, _, log| log.push(attempt)),
        })
        .await
    }
}

fn voter(caller: &Caller, approver: Option<&str>) -> Result<(Identity, Via)> {
    let parse = |text: &str| text.parse::<Identity>().map_err(|problem| Error::invalid("approver", problem));
    match (&caller.standing, approver) {
        (Standing::Agent, _) => Err(Error::Forbidden("an agent's token never decides")),
        (Standing::Operator { on_behalf: false, .. }, None) => Ok((Identity::of_token(&caller.name), Via::Token)),
        (Standing::Widget { user, .. }, None) => Ok((user.clone(), Via::Frontend)),
        (Standing::Frontend, Some(user)) => Ok((parse(user)?, Via::Frontend)),
        (Standing::Operator { on_behalf: true, .. }, Some(person)) => {
            // Whatever it sends, such a token can name only its own people.
            let prefix = format!("ext:{}/", caller.name);
            let id = person.trim().strip_prefix(&prefix).unwrap_or(person).trim();
            Ok((parse(&format!("{prefix}{id}"))?, Via::Token))
        }
        (_, None) => Err(Error::invalid("approver", "is required: this token decides for a person, and must say who")),
        (_, Some(_)) => Err(Error::invalid("approver", "only on_behalf and frontend tokens may name another person")),
    }
}
