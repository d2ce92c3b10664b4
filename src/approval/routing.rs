//! Where a request's cards go.

use super::{Approval, Group, Identity, Post, Route, World};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Audience {
    Staff,
    /// The end user, who decides. They never see operators' names or comments.
    EndUser,
    /// The end user, who is only told that the request went to an operator.
    Bystander,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Recipient {
    /// `None` where the config has no bot for this messenger.
    pub channel: Option<String>,
    pub chat: Identity,
    pub thread: Option<i64>,
    pub audience: Audience,
}

impl Approval {
    /// Every chat that should hold this request. A person whose account is `unreachable` is tried at their next.
    pub fn recipients(&self, world: World, unreachable: &[Identity]) -> Vec<Recipient> {
        let (call, terms, directory) = (&self.request.call, &self.request.terms, world.directory);
        let direct = |chat: &Identity, audience| Recipient {
            channel: world.staff.bot_for(chat, call).map(str::to_owned),
            chat: directory.current_chat(chat).clone(),
            thread: None,
            audience,
        };
        let origin_chat = call.origin_chat().filter(|chat| chat.service().is_some());
        let asks_in_origin = terms.route.asks_end_user() && call.end_user().is_some();

        let escalated_to = self.escalation_role().cloned().map(Group::Role);
        let own_group = match &terms.route {
            Route::Members(group) => Some(group),
            _ => None,
        };
        let roles: Vec<_> = terms.route.role().into_iter().chain(self.escalation_role()).collect();
        let to_operators = own_group.is_none() && !asks_in_origin;
        let mut recipients =
            self.operator_chats(world, |post| to_operators || post.roles.iter().any(|role| roles.contains(&role)));

        let members = own_group.into_iter().chain(&escalated_to).flat_map(|group| group.people(call, directory));
        for member in members.filter(|member| self.holds_required_roles(member, world)) {
            for account in directory.accounts(member).into_iter().filter(|account| account.service().is_some()) {
                let recipient = direct(account, Audience::Staff);
                let reachable = recipient.channel.is_some() && !unreachable.contains(account);
                recipients.push(recipient);
                if reachable {
                    break;
                }
            }
        }

        if let Some(chat) = origin_chat {
            let recipient = direct(chat, if asks_in_origin { Audience::EndUser } else { Audience::Bystander });
            // A chat gets one message; the end user's own chat never gets one that names operators.
            if call.end_user() == Some(chat) {
                recipients.retain(|other| other.chat != recipient.chat);
            }
            recipients.push(recipient);
        }
        let mut seen = std::collections::HashSet::new();
        recipients.retain(|recipient| seen.insert((recipient.channel.clone(), recipient.chat.clone())));
        recipients
    }

    /// Whether someone gets no card only because the call names them as its end user.
    pub fn skips_end_user(&self, world: World) -> bool {
        let (call, directory) = (&self.request.call, world.directory);
        let asked = match &self.request.terms.route {
            Route::Members(group) => directory.members(group),
            Route::Operator | Route::Admin => world.staff.chats_for(call).map(|(_, chat)| chat).collect(),
            Route::EndUser | Route::Any => Vec::new(),
        };
        call.end_user().is_some_and(|user| asked.into_iter().any(|account| directory.same_person(account, user)))
    }

    /// The operators' chats that take this request and pass the test.
    pub fn operator_chats(&self, world: World, wanted: impl Fn(&Post) -> bool) -> Vec<Recipient> {
        let chats = world.staff.chats_for(&self.request.call).filter(|(post, _)| wanted(post));
        chats
            .map(|(post, chat)| Recipient {
                channel: Some(post.channel.clone()),
                chat: world.directory.current_chat(chat).clone(),
                thread: post.thread,
                audience: Audience::Staff,
            })
            .collect()
    }
}
