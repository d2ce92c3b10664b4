//! What the template of notes is told. Every text is bounded, so a note is always one message.

use minijinja::value::Serde;
use minijinja::{Value, context};
use signoff_channels::Text;

use super::markup::{own, shorten, trusted};
use super::templates::Rendered;
use super::view::{Painter, names};
use super::{Backlog, Note, Share, Subject, Waiting};
use crate::approval::{Audience, Identity, Refusal};

const LONGEST_TEXT: usize = 300;
const MOST_LISTED: usize = 15;
const LONGEST_LISTED: usize = 80;

impl Painter<'_> {
    pub fn note(self, note: &Note, subject: Option<Subject>) -> Rendered<Text> {
        let staff = subject.is_none_or(|subject| subject.audience == Audience::Staff);
        let for_staff = |text: &str| staff.then(|| shorten(text, LONGEST_TEXT));
        let own_variables = match note {
            Note::Identity { you, chat } => {
                context! { you => you.as_str(), chat => chat.as_ref().map(Identity::as_str) }
            }
            Note::Accepted { approved, more } => context! { approved => *approved, more => *more },
            Note::Refused { refusal } => context! { refusal => refusal_key(*refusal) },
            Note::Hint { hint } => context! { hint => Value::from(Serde(hint)) },
            Note::Pending { waiting, more } => context! {
                waiting => Value::from_iter(waiting.iter().take(MOST_LISTED).map(listed)),
                more => more + waiting.len().saturating_sub(MOST_LISTED),
            },
            Note::Backlog(Backlog { waiting, shares, unsent, for_staff }) => context! {
                count => *waiting,
                unsent => *unsent,
                shares => Value::from_iter(shares.iter().map(share)),
                more => waiting - shares.iter().map(|share| share.count).sum::<i64>(),
                link => self.inbox().filter(|_| *for_staff).map(own),
            },
            Note::DeliveryFailed { to, error } => context! { name => for_staff(to), error => for_staff(error) },
            Note::ChannelDown { channel, error } => {
                context! { name => for_staff(channel).map(trusted), error => for_staff(error).map(trusted) }
            }
            Note::SignIn { url } => context! { url => staff.then(|| own(url)) },
            Note::ChannelUp { channel } => context! { name => for_staff(channel).map(trusted) },
            Note::Escalated { waiting_for } => {
                context! { waiting_for => for_staff(&names(waiting_for, subject, LONGEST_TEXT)) }
            }
            Note::ReasonSaved
            | Note::NothingOpen
            | Note::PassedToOperator
            | Note::Outcome
            | Note::NoApprover
            | Note::Sealed { .. }
            | Note::Test => context! {},
        };
        let variables = context! {
            note => Value::from(Serde(note)).get_attr("note")?,
            request => subject.map(|subject| self.request(subject)).transpose()?,
            state => subject.map(|subject| self.state(subject, LONGEST_TEXT)).transpose()?,
            ..own_variables
        };
        self.templates.render("note.j2", variables)
    }
}

fn listed(one: &Waiting) -> Value {
    context! {
        code => own(&one.code),
        headline => shorten(&one.headline, LONGEST_LISTED),
        severity => <&str>::from(one.severity),
    }
}

fn share(one: &Share) -> Value {
    context! { tool => shorten(&one.tool, LONGEST_LISTED), severity => <&str>::from(one.severity), count => one.count }
}

fn refusal_key(refusal: Refusal) -> Value {
    match refusal {
        Refusal::NotEligible(why) => Value::from(Serde(why)),
        Refusal::AlreadyClosed | Refusal::Expired => Value::from(<&str>::from(refusal)),
        // The rest answer a program's claim, not a person's vote.
        _ => Value::from("other"),
    }
}
