//! Counting people: who has approved, who still could, and whether that is enough.

use std::collections::BTreeMap;

use super::{Approval, Directory, Group, Identity, Route, Vote, World};

impl Approval {
    /// The distinct people who have approved.
    pub fn approvals(&self, directory: &Directory) -> u32 {
        let mut people: Vec<&Vote> = Vec::new();
        for vote in self.state.votes.iter().filter(|vote| vote.approved) {
            if !people.iter().any(|counted| counted.is_by(&vote.approver) || vote.is_by(&counted.approver)) {
                people.push(vote);
            }
        }
        // An admin wrote the role or list, and so vouches that its entries are different people.
        // Elsewhere a Telegram and a VK account could be one person, so only one kind counts.
        let mut unlinked_by_kind: BTreeMap<&str, u32> = BTreeMap::new();
        let mut certain = 0;
        for vote in people {
            if matches!(self.request.terms.route, Route::Members(_))
                || vote.role.is_some()
                || directory.person(&vote.approver).is_some()
            {
                certain += 1;
            } else {
                *unlinked_by_kind.entry(vote.approver.kind()).or_default() += 1;
            }
        }
        certain + unlinked_by_kind.into_values().max().unwrap_or(0)
    }

    pub(super) fn has_quorum(&self, world: World) -> bool {
        self.approvals(world.directory) >= self.request.terms.needed
            && self.everyone(world.directory).all(|member| self.vote_of(member).is_some())
    }

    /// The accounts that a quorum of `all` needs today.
    fn everyone<'a>(&'a self, directory: &'a Directory) -> impl Iterator<Item = &'a Identity> {
        self.request.terms.everyone_in.iter().flat_map(|group| directory.members(group))
    }

    pub fn vote_of(&self, account: &Identity) -> Option<&Vote> {
        self.state.votes.iter().rfind(|vote| vote.is_by(account))
    }

    /// Those who can approve and have not, as far as they can be named.
    pub fn waiting_for(&self, world: World) -> Vec<Identity> {
        let mut people = self.candidates(world).unwrap_or_default();
        people.retain(|person| self.vote_of(person).is_none());
        people
    }

    pub(super) fn enough_people_exist(&self, world: World) -> bool {
        let (needed, directory) = (self.request.terms.needed, world.directory);
        let Some(people) = self.candidates(world) else { return needed < u32::MAX };
        people.len() >= needed as usize
            && self.everyone(directory).all(|member| people.iter().any(|person| directory.same_person(person, member)))
    }

    /// One account for each person who can approve; `None` where that is anyone in a chat.
    fn candidates(&self, world: World) -> Option<Vec<Identity>> {
        let (call, terms, directory) = (&self.request.call, &self.request.terms, world.directory);
        let end_user = call.end_user().cloned();
        let on_route = match &terms.route {
            Route::Members(group) => Some(directory.members(group).into_iter().cloned().collect()),
            Route::Operator => self.operators(false, world),
            Route::Admin => self.operators(true, world),
            Route::EndUser => Some(end_user.iter().cloned().collect()),
            Route::Any => {
                self.operators(false, world).map(|operators| end_user.iter().cloned().chain(operators).collect())
            }
        };
        let mut accounts: Vec<Identity> = match on_route {
            Some(accounts) => accounts,
            None => directory.role_members(terms.required_roles.first()?).cloned().collect(),
        };
        accounts.extend(self.escalation_role().into_iter().flat_map(|role| directory.role_members(role)).cloned());
        let everyone = Group::Listed(accounts);
        let people = if terms.route.asks_end_user() {
            directory.one_per_person(directory.members(&everyone))
        } else {
            everyone.people(call, directory)
        };
        Some(people.into_iter().filter(|person| self.holds_required_roles(person, world)).cloned().collect())
    }

    fn operators(&self, admins_only: bool, world: World) -> Option<Vec<Identity>> {
        let call = &self.request.call;
        let mut accounts = Vec::new();
        for operator in world.staff.operators_for(call).filter(|operator| operator.admin || !admins_only) {
            if operator.on_behalf {
                return None;
            }
            accounts.push(Identity::of_token(&operator.name));
        }
        for (post, chat) in world.staff.chats_for(call).filter(|_| !admins_only) {
            match &post.members {
                Some(members) => accounts.extend(members.iter().cloned()),
                None if chat.is_group() => return None,
                None => accounts.push(chat.clone()),
            }
        }
        Some(accounts)
    }
}
