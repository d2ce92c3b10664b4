//! Who may vote on a request. Every vote from every surface passes through [`Approval::authorise`].

use super::{Approval, Group, Identity, Ineligible, Name, Route, Via, World};

impl Approval {
    /// Checks a voter against today's roles and config, and names the role by which they vote.
    pub fn authorise(
        &self,
        voter: &Identity,
        via: &Via,
        approving: bool,
        world: World,
    ) -> Result<Option<Name>, Ineligible> {
        match self.may_approve(voter, via, world) {
            Err(_) if !approving && self.is_operator(voter, via, world).is_ok() => Ok(None),
            verdict => verdict,
        }
    }

    fn may_approve(&self, voter: &Identity, via: &Via, world: World) -> Result<Option<Name>, Ineligible> {
        let (call, terms) = (&self.request.call, &self.request.terms);
        let is_end_user = call.end_user().is_some_and(|user| world.directory.same_person(user, voter));
        if is_end_user && !terms.route.asks_end_user() {
            return Err(Ineligible::OwnRequest);
        }
        match via {
            Via::Frontend if !is_end_user => return Err(Ineligible::NotEndUser),
            Via::Token if world.staff.operator(voter, call).is_none() => return Err(Ineligible::NotOperator),
            _ => {}
        }
        let by_route = match &terms.route {
            Route::Members(group) => require(is_in(group, voter, world), Ineligible::NotMember),
            Route::Operator => self.is_operator(voter, via, world),
            Route::Admin => require(self.is_admin(voter, world), Ineligible::NotAdmin),
            Route::EndUser => require(is_end_user, Ineligible::NotEndUser),
            Route::Any if is_end_user => Ok(()),
            Route::Any => self.is_operator(voter, via, world),
        };
        let role = match (by_route, self.escalation_role()) {
            (Ok(()), _) => terms.route.role().or(terms.required_roles.first()),
            (Err(_), Some(role)) if holds(role, voter, world) => Some(role),
            (Err(why), _) => return Err(why),
        };
        require(self.holds_required_roles(voter, world), Ineligible::MissingRole)?;
        Ok(role.cloned())
    }

    /// The role that is asked as well, once the request has been escalated.
    pub(super) fn escalation_role(&self) -> Option<&Name> {
        let terms = &self.request.terms;
        // Nobody can consent in the end user's place.
        terms.escalate_to.as_ref().filter(|_| self.state.escalated && terms.route != Route::EndUser)
    }

    pub(super) fn holds_required_roles(&self, voter: &Identity, world: World) -> bool {
        self.request.terms.required_roles.iter().all(|role| holds(role, voter, world))
    }

    fn is_operator(&self, voter: &Identity, via: &Via, world: World) -> Result<(), Ineligible> {
        let (call, directory) = (&self.request.call, world.directory);
        let (channel, chat, public) = match via {
            Via::Token => return require(world.staff.operator(voter, call).is_some(), Ineligible::NotOperator),
            Via::Frontend => return Err(Ineligible::NotOperator),
            Via::Chat { channel, chat, public } => (channel, directory.current_chat(chat), *public),
        };
        let mut verdict = Err(Ineligible::NotOperator);
        for (post, own_chat) in world.staff.chats_for(call) {
            if post.channel != *channel || directory.current_chat(own_chat) != chat {
                continue;
            }
            verdict = verdict.or(match &post.members {
                Some(members) => {
                    require(members.iter().any(|member| directory.same_person(member, voter)), Ineligible::NotOperator)
                }
                None => require(!public, Ineligible::PublicChat),
            });
        }
        verdict
    }

    fn is_admin(&self, voter: &Identity, world: World) -> bool {
        let tokens = world.directory.accounts(voter).into_iter();
        tokens.filter_map(|account| world.staff.operator(account, &self.request.call)).any(|operator| operator.admin)
    }
}

fn require(condition: bool, otherwise: Ineligible) -> Result<(), Ineligible> {
    if condition { Ok(()) } else { Err(otherwise) }
}

fn is_in(group: &Group, voter: &Identity, world: World) -> bool {
    world.directory.members(group).into_iter().any(|member| world.directory.same_person(member, voter))
}

fn holds(role: &Name, voter: &Identity, world: World) -> bool {
    world.directory.role_members(role).any(|member| world.directory.same_person(member, voter))
}
