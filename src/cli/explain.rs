//! `signoff explain`: the policy and the route that a call would get, and why.

use std::io::Write;
use std::process::ExitCode;

use anyhow::anyhow;

use super::ConfigArg;
use crate::approval::{Call, Directory, Group, Identity, OnTimeout, Origin, Policy, Quorum, Route, Ruling, Terms};
use crate::config::Config;
use crate::payload::Json;
use crate::policy::Resolution;

#[derive(clap::Args)]
pub struct Args {
    /// The tool's name, as the agent calls it
    tool: String,
    /// The call's arguments
    #[arg(long, value_name = "JSON", default_value = "{}")]
    details: String,
    /// The call's template
    #[arg(long)]
    template: Option<String>,
    /// The call's agent_id
    #[arg(long)]
    agent_id: Option<String>,
    /// The call's tenant_id
    #[arg(long)]
    tenant_id: Option<String>,
    /// The end user, such as tg:123
    #[arg(long, value_name = "IDENTITY")]
    user: Option<Identity>,
    #[command(flatten)]
    config: ConfigArg,
}

type Row = (&'static str, String);

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.config.load()?;
    let details = args.details.parse().map_err(|fault| anyhow!("--details is not JSON: {fault}"))?;
    Json::parse(&details).map_err(|fault| anyhow!("--details would be refused: {fault}"))?;
    let call = Call {
        template: args.template,
        agent_id: args.agent_id,
        tenant_id: args.tenant_id,
        origin: Some(Origin { user: args.user, chat: None }),
        ..Call::new(args.tool, details)
    };
    std::io::stdout().write_all(report(&config, &call).as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn report(config: &Config, call: &Call) -> String {
    let (Resolution { required, policy, ruling }, why) = config.policies.explain(call, true);
    let terms = Terms::new(&policy, &config.operating, call, &Directory::default());
    let automatic = match ruling {
        _ if !required => Some("not gated: the call runs without asking".into()),
        Ruling::Deny(rule) => Some(format!("denied by the rule `{rule}`")),
        Ruling::Error(fault) => Some(format!("denied with policy_error: {fault}")),
        Ruling::Approve(rule) => Some(format!("approved without asking, by the rule `{rule}`")),
        Ruling::ApproveIfRoutine(dial) if !terms.names_people() => {
            Some(format!("approved without asking, by `{dial}`"))
        }
        Ruling::ApproveIfRoutine(_) | Ruling::Ask => None,
    };

    let mut rows = vec![("outcome", automatic.clone().unwrap_or("a person is asked".into()))];
    rows.extend(why.into_iter().map(|reason| ("why", reason)));
    if automatic.is_none() {
        rows.extend(who(&policy, &terms, config, call));
        rows.extend(when(&policy, &terms));
    }
    rows.iter().map(|(label, value)| format!("{label:<10} {value}\n")).collect()
}

fn who(policy: &Policy, terms: &Terms, config: &Config, call: &Call) -> [Row; 4] {
    let has_user = call.end_user().is_some();
    let route = match &terms.route {
        Route::Members(Group::Listed(members)) => members.iter().map(Identity::as_str).collect::<Vec<_>>().join(", "),
        Route::Members(Group::Role(role)) if policy.role.is_some() => format!("the role {role}"),
        Route::Members(Group::Role(role)) => format!("the role {role}, which is approvals.default_reviewer"),
        Route::Operator => "an operator".into(),
        Route::Admin => "an admin".into(),
        Route::EndUser if has_user => "the end user".into(),
        Route::EndUser => "the end user; a call with no origin.user is denied".into(),
        Route::Any => "the end user, if the call names one, or an operator".into(),
    };
    let quorum = match (policy.quorum, terms.route.role()) {
        (Quorum::All, Some(_)) => "all; the role's members are read live".into(),
        (_, Some(_)) => format!("{}, or the role's quorum if stricter; roles are read live", terms.needed),
        (_, None) => terms.needed.to_string(),
    };

    let own_place = match terms.route {
        Route::Members(_) => Some("each member privately"),
        Route::EndUser => Some("origin.chat or the widget"),
        Route::Any if has_user => Some("origin.chat or the widget"),
        _ => None,
    };
    let chats = config.staff.chats_for(call).filter_map(|(post, chat)| {
        let lists_role = terms.route.role().is_some_and(|role| post.roles.contains(role));
        (own_place.is_none() || lists_role).then_some(chat.as_str())
    });
    let webhooks = config.staff.webhooks.iter().filter(|webhook| webhook.filter.covers(call));
    let places = own_place.into_iter().chain(chats).chain(webhooks.map(|webhook| webhook.channel.as_str()));
    let places: Vec<_> = places.chain(["the inbox"]).collect();
    [
        ("decides", route),
        ("quorum", quorum),
        ("sent to", places.join(", ")),
        ("severity", <&str>::from(terms.severity).into()),
    ]
}

fn when(policy: &Policy, terms: &Terms) -> impl Iterator<Item = Row> {
    let silence = if terms.on_timeout == OnTimeout::Allow { "allow" } else { "deny" };
    let unless = if policy.question { " unless the call sets another" } else { "" };
    let in_time = |secs: &u32| *secs < terms.timeout_secs;
    let also = terms.escalate_to.as_ref().filter(|_| terms.route != Route::EndUser);
    let also = also.map(|role| format!(", to the role {role}")).unwrap_or_default();
    let rows = [
        ("timeout", Some(format!("{} s{unless}, then {silence}", terms.timeout_secs))),
        ("reminder", terms.remind_after_secs.filter(in_time).map(|secs| format!("after {secs} s"))),
        ("escalation", terms.escalate_after_secs.filter(in_time).map(|secs| format!("after {secs} s{also}"))),
        ("claim", Some(format!("within {} s of the approval", terms.grant_secs))),
        ("allow for", policy.allow_for_secs.map(|secs| format!("{secs} s, with a session_id and a quorum of one"))),
    ];
    rows.into_iter().filter_map(|(label, value)| Some((label, value?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const YAML: &str = r#"
approval:
  operator_notify: [{ type: telegram, token_env: TG, chat_id: -5 }]
tools:
  - name: refund
    approval:
      rules:
        - { when: "details.amount <= 500", then: approve }
        - { when: "details.amount > 100000", role: finance, quorum: 2 }
"#;

    #[test]
    fn each_outcome_is_shown_with_its_cause() {
        let config = Config::parse(YAML, "".as_ref(), &|_| Some("token".into())).unwrap();
        for (tool, details, expected) in [
            ("search", "{}", &["not gated", "no tool matches"][..]),
            ("shop.refund", r#"{"amount": 5}"#, &["approved without asking", "server.yaml:5"]),
            ("refund", r#"{"amount": 900}"#, &["a person is asked", "an operator", "tg:-5", "600 s, then deny"]),
            ("refund", r#"{"amount": 2e5}"#, &["the role finance", "2, or the role's quorum", "read live"]),
            ("refund", "{}", &["policy_error", "details.amount is missing"]),
        ] {
            let report = report(&config, &Call::new(tool, details.parse().unwrap()));
            assert!(expected.iter().all(|part| report.contains(part)), "{expected:?} is not in {report}");
        }
    }
}
