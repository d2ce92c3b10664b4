//! What templates are told about a request. What an audience may not see never reaches them.

use jiff::fmt::strtime;
use minijinja::{ErrorKind, Value, context};

use super::markup::{own, shorten, trusted};
use super::templates::{Rendered, Templates};
use super::{Look, Subject};
use crate::approval::{Approval, Audience, Identity, Name, OnTimeout, Reason, Status, Vote};
use crate::time::Time;

pub(super) const LONGEST_HEADLINE: usize = 160;
const LONGEST_NAME: usize = 60;
const LONGEST_RULE: usize = 160;
/// Under this timeout a deadline is given to the second.
const SHORT_TIMEOUT_SECS: u32 = 300;
const UNITS: [(&str, u32); 4] =
    [("span.days", 86_400), ("span.hours", 3600), ("span.minutes", 60), ("span.seconds", 1)];

/// One set of templates, and the settings to fill them by.
#[derive(Clone, Copy)]
pub(super) struct Painter<'a> {
    pub look: &'a Look,
    pub templates: &'a Templates,
}

impl Painter<'_> {
    /// The facts that never change. A bystander is told none.
    pub fn request(self, subject: Subject) -> Rendered<Value> {
        if subject.audience == Audience::Bystander {
            return Ok(Value::from(()));
        }
        let request = &subject.approval.request;
        let (call, terms, staff) = (&request.call, &request.terms, subject.audience == Audience::Staff);
        let agent = call.agent_id.as_deref().filter(|agent| !agent.is_empty() && *agent != request.requested_by);
        let mut roles: Vec<_> = terms.route.role().into_iter().chain(&terms.required_roles).map(Name::as_str).collect();
        roles.dedup();
        let precision = if terms.timeout_secs < SHORT_TIMEOUT_SECS { "time.seconds" } else { "time.minutes" };
        let (headline_from, headline) = match (&request.title, &call.action) {
            (Some(title), _) => ("title", title),
            (_, Some(action)) if !action.trim().is_empty() => ("action", action),
            _ => ("tool", &call.tool),
        };
        Ok(context! {
            headline => shorten(headline, LONGEST_HEADLINE),
            headline_from,
            code => own(&request.code),
            severity => <&str>::from(terms.severity),
            token => trusted(shorten(&request.requested_by, LONGEST_NAME)),
            agent => agent.map(|agent| shorten(agent, LONGEST_NAME)),
            roles => staff.then(|| shorten(&roles.join(" + "), LONGEST_RULE)),
            rule => terms.rule.as_deref().filter(|_| staff).map(|rule| trusted(shorten(rule, LONGEST_RULE))),
            deadline => self.time(request.expires_at(), precision)?,
            allows_on_timeout => terms.on_timeout == OnTimeout::Allow,
            allow_for => terms.allow_for_secs.map(|secs| self.span(secs)).transpose()?,
            link => self.inbox().filter(|_| staff).map(|url| own(format!("{url}/{}", request.id))),
        })
    }

    pub fn inbox(self) -> Option<String> {
        self.look.public_url.as_deref().map(|url| format!("{}/approvals", url.trim_end_matches('/')))
    }

    /// Progress and the outcome, with lists of names and the comment cut to `longest` characters.
    pub fn state(self, subject: Subject, longest: usize) -> Rendered<Value> {
        let Subject { approval, audience, world } = subject;
        let (state, staff, pending) = (&approval.state, audience == Audience::Staff, approval.is_pending());
        let end_user = approval.request.call.end_user();
        let may_see =
            |vote: &&Vote| staff || end_user.is_some_and(|user| world.directory.same_person(user, &vote.approver));
        let voters = state.votes.iter().filter(|vote| vote.approved).filter(may_see).map(Vote::display_name);
        let decider = approval.deciding_vote().filter(may_see).filter(|_| state.voided.is_none());
        let decision = state.decision.as_ref();
        let comment = decision.and_then(|decision| decision.comment.as_deref());
        let comment = comment.filter(|_| (staff || decider.is_some()) && state.voided.is_none());
        let have = approval.approvals(world.directory);
        // Where everyone in a role must agree, a new member raises the bar.
        let needed = approval.request.terms.needed.max(have + u32::from(pending));
        let waiting_for = (staff && pending && needed > 1).then(|| approval.waiting_for(world));
        let time = |time: Option<Time>| time.map(|time| self.time(time, "time.minutes")).transpose();
        Ok(context! {
            closed => !pending,
            status => <&str>::from(if state.voided.is_some() { Status::Cancelled } else { state.status }),
            ending => ending(approval),
            decider => decider.map(|vote| shorten(vote.display_name(), LONGEST_NAME.min(longest))),
            decided_at => time(decision.filter(|_| state.voided.is_none()).map(|decision| decision.decided_at))?,
            by_person => decision.is_some_and(|decision| decision.reason == Reason::Human),
            comment => comment.map(|comment| shorten(comment, longest)),
            allowed_until => time(state.allowance.map(|allowance| allowance.until))?,
            have,
            needed,
            voters => list(voters, longest),
            waiting_for => waiting_for.map(|accounts| names(&accounts, Some(subject), longest)),
        })
    }

    /// In the configured zone, which is named.
    fn time(self, time: Time, format: &str) -> Rendered<Value> {
        let local = time.timestamp().to_zoned_datetime(self.look.timezone.clone());
        let clock = strtime::format(self.templates.say(format, context! {})?, &local)
            .map_err(|error| minijinja::Error::new(ErrorKind::InvalidOperation, error.to_string()))?;
        // Many zones have no abbreviation, only an offset such as `+05`.
        let zone = local.strftime("%Z").to_string();
        Ok(own(format!("{clock} {}{zone}", if zone.starts_with(['+', '-']) { "UTC" } else { "" })))
    }

    /// Exact, since it says how long a permission lasts: `1 h 30 min`.
    pub fn span(self, mut secs: u32) -> Rendered<Value> {
        let mut parts = Vec::new();
        for (unit, length) in UNITS {
            if secs >= length {
                parts.push(self.templates.say(unit, context! { count => secs / length })?);
            }
            secs %= length;
        }
        Ok(own(parts.join(" ")))
    }
}

/// People by their names in the directory, else by their accounts.
pub(super) fn names(accounts: &[Identity], subject: Option<Subject>, longest: usize) -> String {
    let person = |account| subject.and_then(|subject| subject.world.directory.person(account));
    list(accounts.iter().map(|account| person(account).unwrap_or(account.as_str())), longest)
}

fn list<'a>(names: impl Iterator<Item = &'a str>, longest: usize) -> String {
    shorten(&names.map(|name| shorten(name, LONGEST_NAME)).collect::<Vec<_>>().join(", "), longest)
}

/// The key of the words for how a request ended.
fn ending(approval: &Approval) -> Option<&'static str> {
    Some(match (approval.state.status, approval.state.decision.as_ref()?.reason) {
        (Status::Pending, _) => return None,
        _ if approval.state.voided.is_some() => "voided",
        (Status::Approved, Reason::Timeout) => "approved_by_timeout",
        (Status::Approved, Reason::Rule) => "approved_by_rule",
        (Status::Approved, Reason::Grant) => "approved_by_grant",
        (Status::Approved, _) => "approved",
        (Status::Denied, Reason::Rule) => "denied_by_rule",
        (Status::Denied, Reason::NoApprover) => "no_approver",
        (Status::Denied, Reason::PolicyError) => "policy_error",
        (Status::Denied, _) => "denied",
        (Status::Expired, _) => "expired",
        (Status::Cancelled, Reason::Revoked) => "revoked",
        (Status::Cancelled, _) => "cancelled",
    })
}
