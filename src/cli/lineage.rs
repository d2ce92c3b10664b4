//! `signoff inspect-approvals` and `signoff resolve-approval`. An absent value is an empty string.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::print_json;
use crate::approval::{Payload, Status};
use crate::client::Client;
use crate::kernel::Resolution;
use crate::view::record_status;

const LABELS: [&str; 4] = ["trace_id", "session_id", "tenant_id", "agent_id"];

/// An approval, a field at a time: a number in its payload may be one that [`Value`] cannot hold.
type Fields = BTreeMap<String, Payload>;

#[derive(Deserialize)]
struct Page {
    approvals: Vec<Fields>,
    next: Option<String>,
}

#[derive(clap::Args)]
pub struct InspectArgs {
    #[arg(long)]
    trace_id: Option<String>,
    #[arg(long)]
    session_id: Option<String>,
    #[arg(long)]
    tenant_id: Option<String>,
    #[arg(long)]
    agent_id: Option<String>,
    /// pending, approved, rejected, expired, cancelled or all
    #[arg(long, default_value = "all")]
    status: String,
}

#[derive(clap::Args)]
pub struct ResolveArgs {
    #[arg(long, value_name = "ID")]
    approval_id: String,
    /// approved or rejected
    #[arg(long, value_parser = decision, action = clap::ArgAction::Set, required = true)]
    decision: bool,
    /// A comment for the record and the agent
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Who decides, for an on_behalf token
    #[arg(long, value_name = "ID")]
    approver: Option<String>,
}

fn decision(text: &str) -> Result<bool, String> {
    match text {
        "approved" => Ok(true),
        "rejected" => Ok(false),
        other => Err(format!("Approval status is not supported: {other}; use approved or rejected")),
    }
}

pub async fn inspect(args: InspectArgs) -> anyhow::Result<ExitCode> {
    let values = [&args.trace_id, &args.session_id, &args.tenant_id, &args.agent_id];
    let filters: Vec<_> =
        LABELS.into_iter().zip(values).filter_map(|(label, value)| Some((label, value.as_deref()?))).collect();
    let entries = entries(&Client::from_env()?, &filters, &args.status).await?;

    let mut report = overview(&entries);
    for (label, asked) in LABELS.into_iter().zip(values) {
        let found: Vec<&str> = distinct(entries.iter(), label).into_iter().collect();
        let shared = found.first().filter(|only| entries.iter().all(|entry| entry[label] == **only));
        report.insert(label.into(), asked.as_deref().or(shared.copied()).unwrap_or_default().into());
    }
    report.insert("count".into(), entries.len().into());
    report.insert("approvals".into(), entries.into());
    print_json(&report)
}

pub async fn resolve(args: ResolveArgs) -> anyhow::Result<ExitCode> {
    let client = Client::from_env()?;
    let resolution = Resolution { approved: args.decision, comment: args.note, approver: args.approver, scope: None };
    let decided = entry(&client.post(&["approvals", args.approval_id.trim()], &[], &resolution).await?)?;

    // Its lineage is its session, else its trace, else itself.
    let label = |name: &'static str| Some((name, decided[name].as_str().filter(|value| !value.is_empty())?));
    let related = match label("session_id").or(label("trace_id")) {
        Some(filter) => entries(&client, &[filter], "all").await?,
        None => vec![decided.clone()],
    };
    let mut report = overview(&related);
    report.extend(decided.as_object().cloned().unwrap_or_default());
    print_json(&report)
}

/// Oldest first.
async fn entries(client: &Client, filters: &[(&str, &str)], status: &str) -> anyhow::Result<Vec<Value>> {
    let query = [filters, &[("status", status), ("limit", "1000")]].concat();
    let (mut entries, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(from) = cursor {
        let page: Page = client.get(&["approvals"], &[&query[..], &[("cursor", &from)]].concat()).await?;
        entries.extend(page.approvals.iter().map(entry).collect::<anyhow::Result<Vec<_>>>()?);
        cursor = page.next;
    }
    if status != "pending" {
        entries.reverse();
    }
    Ok(entries)
}

fn entry(fields: &Fields) -> anyhow::Result<Value> {
    let readable = fields.iter().filter_map(|(name, json)| Some((name.clone(), json.as_str().parse().ok()?)));
    let approval = Value::Object(readable.collect());
    let text = |pointer: &str| approval.pointer(pointer).and_then(Value::as_str);
    let field = |name: &str| approval[name].as_str().unwrap_or_default();
    let status = record_status(serde_json::from_value::<Status>(approval["status"].clone())?);
    let is_delegated = !field("delegated_principal_id").is_empty() || !field("delegated_scope").is_empty();
    Ok(json!({
        "approval_id": field("request_id"),
        "trace_id": field("trace_id"),
        "session_id": field("session_id"),
        "tenant_id": field("tenant_id"),
        "agent_id": field("agent_id"),
        "capability_name": field("tool"),
        "requested_by": text("/user_id").unwrap_or(field("requested_by")),
        "reviewer": text("/decision/approver").or(text("/required_role")).or(text("/role")).unwrap_or_default(),
        "reason": field("reason"),
        "status": status,
        "resolution_note": text("/decision/comment").unwrap_or_default(),
        "capability_session_id": field("capability_session_id"),
        "capability_session_status": text("/capability_session_id").map_or("", |_| status),
        "authorization_mode": text("/authorization_mode").unwrap_or(if is_delegated { "user_delegated" } else { "platform_owned" }),
        "delegated_principal_id": field("delegated_principal_id"),
        "delegated_scope": field("delegated_scope"),
        "idempotency_key": field("idempotency_key"),
    }))
}

fn overview(entries: &[Value]) -> Map<String, Value> {
    let pending = || entries.iter().filter(|entry| entry["status"] == "pending");
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    entries
        .iter()
        .filter_map(|entry| entry["status"].as_str())
        .for_each(|status| *counts.entry(status).or_default() += 1);
    let fields = [
        ("approval_ids", entries.iter().map(|entry| entry["approval_id"].clone()).collect()),
        ("pending_approval_ids", pending().map(|entry| entry["approval_id"].clone()).collect()),
        ("approval_capability_names", json!(distinct(entries.iter(), "capability_name"))),
        ("pending_approval_capability_names", json!(distinct(pending(), "capability_name"))),
        ("idempotency_keys", json!(distinct(entries.iter(), "idempotency_key"))),
        ("approval_status_counts", json!(counts)),
    ];
    fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

fn distinct<'a>(entries: impl Iterator<Item = &'a Value>, key: &str) -> BTreeSet<&'a str> {
    entries.filter_map(|entry| entry[key].as_str()).filter(|value| !value.is_empty()).collect()
}
