//! What binds one request: who is asked, how many must agree, and by when.

use serde::{Deserialize, Serialize};

use super::{Approver, Call, Directory, Identity, Name, OnTimeout, OperatingPolicy, Policy, Quorum, Severity};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    Listed(Vec<Identity>),
    Role(Name),
}

/// Who is asked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Members(Group),
    Operator,
    Admin,
    EndUser,
    Any,
}

impl Route {
    pub fn asks_end_user(&self) -> bool {
        matches!(self, Self::EndUser | Self::Any)
    }

    pub fn role(&self) -> Option<&Name> {
        match self {
            Self::Members(Group::Role(name)) => Some(name),
            _ => None,
        }
    }

    pub fn approver(&self) -> Approver {
        match self {
            Self::Members(_) | Self::Operator => Approver::Operator,
            Self::Admin => Approver::Admin,
            Self::EndUser => Approver::EndUser,
            Self::Any => Approver::Any,
        }
    }
}

/// The policy as it binds one request. Fixed when the request is made.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub route: Route,
    /// Roles that an approver must hold besides being on the route.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub required_roles: Vec<Name>,
    pub needed: u32,
    /// Groups of which every current member must approve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub everyone_in: Vec<Group>,
    pub severity: Severity,
    pub timeout_secs: u32,
    pub on_timeout: OnTimeout,
    pub grant_secs: u32,
    pub remind_after_secs: Option<u32>,
    pub escalate_after_secs: Option<u32>,
    pub escalate_to: Option<Name>,
    /// Set where the approver may also approve this tool for the rest of a while.
    pub allow_for_secs: Option<u32>,
    pub rule: Option<String>,
}

impl Terms {
    /// Applies the policy to a call, which can tighten it and nothing else.
    pub fn new(policy: &Policy, operating: &OperatingPolicy, call: &Call, directory: &Directory) -> Self {
        let (route, kept_reviewer) = route(policy, operating, call);
        let delegation_reviewer = operating.delegation_reviewer.as_ref().filter(|_| call.is_delegated());
        let mut required_roles: Vec<Name> =
            [kept_reviewer, call.required_role.as_ref(), delegation_reviewer].into_iter().flatten().cloned().collect();
        required_roles.sort();
        required_roles.dedup();

        let (needed, everyone_in) = bar(policy.quorum, &route, &required_roles, directory);
        let timeout_secs = match call.timeout_secs {
            Some(asked) if policy.question => asked,
            asked => asked.unwrap_or(u32::MAX).min(policy.timeout_secs),
        };
        let can_allow = needed == 1 && everyone_in.is_empty() && !policy.question;
        Self {
            route,
            required_roles,
            needed,
            everyone_in,
            severity: policy.severity.max(call.severity.unwrap_or(Severity::Low)),
            timeout_secs,
            on_timeout: policy.on_timeout_for(call),
            grant_secs: policy.grant_secs,
            remind_after_secs: policy.remind_after_secs,
            escalate_after_secs: operating.escalate_after.and_then(|after| after.as_secs().try_into().ok()),
            escalate_to: policy.escalate_to.clone(),
            allow_for_secs: policy
                .allow_for_secs
                .filter(|_| can_allow && call.session_id.is_some() && call.parent_agent_id.is_none()),
            rule: policy.rule.clone(),
        }
    }

    /// Whether the config or the call names particular people, or more than one.
    pub fn names_people(&self) -> bool {
        matches!(self.route, Route::Members(_)) || !self.required_roles.is_empty() || self.needed > 1
    }
}

/// The route, and the default reviewer where a call's move to `admin` would otherwise shed it.
fn route<'a>(policy: &Policy, operating: &'a OperatingPolicy, call: &Call) -> (Route, Option<&'a Name>) {
    if !policy.approvers.is_empty() {
        return (Route::Members(Group::Listed(policy.approvers.clone())), None);
    }
    if let Some(role) = &policy.role {
        return (Route::Members(Group::Role(role.clone())), None);
    }
    let reviewer = operating.default_reviewer.as_ref();
    let operators = reviewer.map_or(Route::Operator, |role| Route::Members(Group::Role(role.clone())));
    let has_origin = call.end_user().is_some();
    match (policy.approver, call.approver) {
        (Approver::EndUser, _) => (Route::EndUser, None),
        (Approver::Operator, Some(Approver::Admin)) => (Route::Admin, reviewer),
        (Approver::Admin, _) | (Approver::Any, Some(Approver::Admin)) => (Route::Admin, None),
        (Approver::Operator, _) | (Approver::Any, Some(Approver::Operator)) => (operators, None),
        (Approver::Any, _) if !has_origin && reviewer.is_some() => (operators, None),
        (Approver::Any, _) => (Route::Any, None),
    }
}

/// The strictest of the policy's quorum and those of the roles involved.
fn bar(quorum: Quorum, route: &Route, required: &[Name], directory: &Directory) -> (u32, Vec<Group>) {
    let own_group = match route {
        Route::Members(group) => Some(group.clone()),
        _ => None,
    };
    let of_roles = route.role().into_iter().chain(required).filter_map(|name| directory.roles.get(name));
    let demands = of_roles.map(|role| (role.quorum, Some(Group::Role(role.name.clone()))));

    let (mut needed, mut everyone_in) = (1, Vec::new());
    for demand in demands.chain([(quorum, own_group)]) {
        let count = match demand {
            (Quorum::Any, _) => 1,
            (Quorum::Count(count), _) => count.get(),
            // The config check refuses this; were it to get here, nobody could meet it.
            (Quorum::All, None) => u32::MAX,
            (Quorum::All, Some(group)) => {
                // The end user counts too, or a caller could drop a member by naming them as `origin.user`.
                let heads = directory.one_per_person(directory.members(&group)).len();
                if !everyone_in.contains(&group) {
                    everyone_in.push(group);
                }
                heads.try_into().unwrap_or(u32::MAX)
            }
        };
        needed = needed.max(count);
    }
    (needed, everyone_in)
}

impl Group {
    /// One account for each member. The end user never approves as a member, so is left out.
    pub fn people<'a>(&'a self, call: &Call, directory: &'a Directory) -> Vec<&'a Identity> {
        let mut people = directory.one_per_person(directory.members(self));
        people.retain(|member| !call.end_user().is_some_and(|user| directory.same_person(user, member)));
        people
    }
}
