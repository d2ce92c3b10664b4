use signoff_channels::Service;

use super::{Call, Identity, Name, PublicEvent, ToolPatterns};

/// Who the config names as able to decide, and where requests can be sent.
#[derive(Debug, Clone, Default)]
pub struct Staff {
    pub operators: Vec<Operator>,
    pub posts: Vec<Post>,
    pub webhooks: Vec<Subscriber>,
}

/// An operator or admin token.
#[derive(Debug, Clone)]
pub struct Operator {
    pub name: String,
    pub admin: bool,
    /// Votes for its own signed-in people, never for itself.
    pub on_behalf: bool,
    pub scope: Scope,
}

/// The templates that a token may see and use; all of them when `None`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Scope(pub Option<Vec<String>>);

impl Scope {
    pub fn covers(&self, template: Option<&str>) -> bool {
        self.0.as_ref().is_none_or(|own| template.is_some_and(|template| own.iter().any(|name| name == template)))
    }
}

/// A messenger entry of `operator_notify`.
#[derive(Debug, Clone)]
pub struct Post {
    /// The bot's name in the store and in `/v1/channels`.
    pub channel: String,
    pub service: Service,
    /// `None` for a bot that only writes to people directly.
    pub chat: Option<Identity>,
    pub thread: Option<i64>,
    /// Who in the chat may decide; everyone there when `None`.
    pub members: Option<Vec<Identity>>,
    /// Roles whose cards go to this chat as well.
    pub roles: Vec<Name>,
    pub filter: Filter,
}

/// A webhook entry of `operator_notify`.
#[derive(Debug, Clone)]
pub struct Subscriber {
    pub channel: String,
    pub events: Vec<PublicEvent>,
    pub filter: Filter,
}

#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub templates: Option<ToolPatterns>,
    pub tools: Option<ToolPatterns>,
}

impl Filter {
    pub fn covers(&self, call: &Call) -> bool {
        let template_in =
            |own: &ToolPatterns| call.template.as_ref().is_some_and(|name| own.first_match(name).is_some());
        self.templates.as_ref().is_none_or(template_in) && self.tools.as_ref().is_none_or(|own| own.covers(&call.tool))
    }
}

impl Staff {
    /// The operator token behind an `op:` or `ext:` identity, if it may see the call.
    pub fn operator(&self, account: &Identity, call: &Call) -> Option<&Operator> {
        let name = account.token()?;
        self.operators_for(call).find(|operator| operator.name == name)
    }

    pub fn operators_for<'a>(&'a self, call: &Call) -> impl Iterator<Item = &'a Operator> {
        self.operators.iter().filter(|operator| operator.scope.covers(call.template.as_deref()))
    }

    /// The operators' chats that take this call.
    pub fn chats_for<'a>(&'a self, call: &Call) -> impl Iterator<Item = (&'a Post, &'a Identity)> {
        self.posts.iter().filter(|post| post.filter.covers(call)).filter_map(|post| Some((post, post.chat.as_ref()?)))
    }

    /// The bot that writes to this person or chat directly. One set up for that comes before the others.
    pub fn bot_for(&self, to: &Identity, call: &Call) -> Option<&str> {
        let bots = self.posts.iter().filter(|post| Some(post.service) == to.service());
        let best =
            bots.min_by_key(|post| (!post.filter.covers(call), post.chat.as_ref() != Some(to), post.chat.is_some()));
        best.map(|post| post.channel.as_str())
    }
}
