//! Checks the chain, and every stored request against the seals in it.

use super::audit::{COLUMNS, read, seal};
use super::driver::{Result, Row, params};
use super::{Db, Head, approvals};
use crate::approval::{Decision, Directory, Event, State};

/// Rows per query, so that memory stays level however long the log is.
const STRETCH: i64 = 2000;

/// The first sign of tampering.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Finding {
    #[error("event {0} is missing")]
    MissingEvent(i64),
    #[error("event {0} was changed or moved")]
    ChangedEvent(i64),
    #[error("the log was cut off: it ends at event {ends_at}, and the given head is event {expected}")]
    CutOff { ends_at: i64, expected: i64 },
    #[error("the log was rewritten at or before event {0}: its hash differs from the given head")]
    Rewritten(i64),
    #[error("stored request number {0} is missing")]
    MissingRequest(i64),
    #[error("stored request number {number} differs from what event {event} recorded, or later events are missing")]
    ChangedRequest { number: i64, event: i64 },
    #[error("stored request number {0} has no event in the log")]
    UnloggedRequest(i64),
    #[error("stored request number {0} has a vote, decision or claim that its events do not bear out")]
    UnloggedChange(i64),
    #[error("the stored roles or people differ from what the log recorded")]
    ChangedDirectory,
}

type Verdict<T> = Result<std::result::Result<T, Finding>>;

impl Db {
    /// Gives the chain's head if all is in order. `earlier` is a head that was noted before.
    pub fn verify(&mut self, earlier: Option<&Head>) -> Verdict<Head> {
        let (stored, mut logged) = (self.directory()?, Directory::default());
        let (head, requests) = match self.verify_chain(earlier, &mut logged)? {
            Ok(chain) => chain,
            Err(finding) => return Ok(Err(finding)),
        };
        if (&stored.roles, &stored.links) != (&logged.roles, &logged.links) {
            // A running daemon may have changed them meanwhile.
            return if self.directory()? == stored { Ok(Err(Finding::ChangedDirectory)) } else { self.verify(earlier) };
        }
        Ok(self.verify_requests(requests)?.map(|()| head))
    }

    /// Gives the head, and the highest request number that the log names. Replays the changes of roles and people.
    fn verify_chain(&mut self, earlier: Option<&Head>, directory: &mut Directory) -> Verdict<(Head, i64)> {
        let sql = format!("SELECT {COLUMNS} FROM audit WHERE seq > $1 ORDER BY seq LIMIT $2");
        let (mut head, mut requests, mut after) = (Head::default(), 0, i64::MIN);
        loop {
            let entries = self.all(&sql, params![after, STRETCH], read)?;
            if entries.is_empty() {
                break;
            }
            for entry in entries {
                if entry.seq > head.seq + 1 {
                    return Ok(Err(Finding::MissingEvent(head.seq + 1)));
                }
                if entry.hash != entry.hash_after(&head.hash) {
                    return Ok(Err(Finding::ChangedEvent(entry.seq)));
                }
                match entry.approval {
                    Some(number) => requests = requests.max(number),
                    None => replay(entry.parse()?, directory),
                }
                head = Head { seq: entry.seq, hash: entry.hash };
                if earlier.is_some_and(|earlier| earlier.seq == head.seq && *earlier != head) {
                    return Ok(Err(Finding::Rewritten(head.seq)));
                }
            }
            after = head.seq;
        }
        Ok(match earlier.filter(|earlier| earlier.seq > head.seq) {
            Some(earlier) => Err(Finding::CutOff { ends_at: head.seq, expected: earlier.seq }),
            None => Ok((head, requests)),
        })
    }

    fn verify_requests(&mut self, logged: i64) -> Verdict<()> {
        // One statement reads a row and its seals, so a daemon that is writing causes no false alarm.
        let of_kind = |kind: &str| format!(r#"CASE WHEN event LIKE '{{"event":"{kind}"%' THEN event END"#);
        let [decision, claim, vote, drop] =
            ["approval_resolved", "tool_called", "approval_vote", "payload_dropped"].map(of_kind);
        // The command line checks a database without upgrading it.
        let latest_seq = if self.format()? > 1 { "latest_seq" } else { "last_seq" };
        let sql = format!(
            "SELECT number, request, state, first_seq, (SELECT seal FROM audit WHERE seq = first_seq),
                last_seq, (SELECT seal FROM audit WHERE seq = last_seq), decision, decisions, claims, votes, created_at,
                status, token, tool, template, trace_id, session_id, tenant_id, agent_id, delegate, drops, {latest_seq}
            FROM approvals LEFT JOIN (
                SELECT approval, MIN(seq) AS first_seq, MAX(seq) AS last_seq, MIN({decision}) AS decision,
                    COUNT({decision}) AS decisions, COUNT({claim}) AS claims, COUNT({vote}) AS votes,
                    COUNT({drop}) AS drops
                FROM audit WHERE approval > $1 AND approval <= $3 GROUP BY approval
            ) AS logged ON approval = number
            WHERE number > $1 ORDER BY number LIMIT $2"
        );
        let (mut checked, mut after) = (0, i64::MIN);
        loop {
            let check = |row: &dyn Row| Ok((row.int(0)?, check_request(row)?));
            let rows = self.all(&sql, params![after, STRETCH, checked + STRETCH], check)?;
            if rows.is_empty() {
                return Ok(if checked < logged { Err(Finding::MissingRequest(checked + 1)) } else { Ok(()) });
            }
            for (number, finding) in rows {
                checked += 1;
                if let Some(finding) = (number > checked).then_some(Finding::MissingRequest(checked)).or(finding) {
                    return Ok(Err(finding));
                }
            }
            after = checked;
        }
    }
}

fn check_request(row: &dyn Row) -> Result<Option<Finding>> {
    let number = row.int(0)?;
    let (Some(opened), Some(latest)) = (row.optional_int(3)?, row.optional_int(5)?) else {
        return Ok(Some(Finding::UnloggedRequest(number)));
    };
    let changed_since = |event| Ok(Some(Finding::ChangedRequest { number, event }));
    let (whole, bare) = row.optional_text(4)?.and_then(|seals| seals.split_at_checked(64)).unwrap_or_default();
    if seal(row.text(1)?) != if row.int(21)? > 0 { bare } else { whole } {
        return changed_since(opened);
    }
    let state_is_sealed = match latest == opened {
        true => row.json::<State>(2).is_ok_and(|state| state == State::default()),
        false => row.optional_text(6)? == Some(&seal(row.text(2)?)),
    };
    if !state_is_sealed {
        return changed_since(latest);
    }
    let approval = approvals::read(row)?;
    if !is_borne_out(&approval.state, row)? {
        return Ok(Some(Finding::UnloggedChange(number)));
    }
    // A changed label would hide the request from lists, exports and revocations.
    let call = &approval.request.call;
    let labels = [
        Some(approval.state.status.into()),
        Some(approval.request.requested_by.as_str()),
        Some(call.tool.as_str()),
        call.template.as_deref(),
        call.trace_id.as_deref(),
        call.session_id.as_deref(),
        call.tenant_id.as_deref(),
        call.agent_id.as_deref(),
        call.delegated_principal_id.as_deref(),
    ];
    if row.time(11)? != approval.request.created_at {
        return changed_since(opened);
    }
    if row.int(22)? < latest {
        return changed_since(latest);
    }
    for (column, label) in (12..).zip(labels) {
        if row.optional_text(column)? != label {
            return changed_since(latest);
        }
    }
    Ok(None)
}

/// The daemon seals whatever state it finds, so an edit that a later event sealed shows only against the events.
fn is_borne_out(state: &State, row: &dyn Row) -> Result<bool> {
    // The reason for a denial can be added afterwards.
    let without_comment = |decision: Decision| Decision { comment: None, ..decision };
    let logged = match row.optional_text(7)?.map(serde_json::from_str).transpose()? {
        Some(Event::ApprovalResolved { status, decision, .. }) => (status, Some(without_comment(decision))),
        _ => Default::default(),
    };
    Ok(logged == (state.status, state.decision.clone().map(without_comment))
        && row.int(8)? <= 1
        && row.int(9)? == i64::from(state.claim.is_some())
        && row.int(10)? >= state.votes.len() as i64)
}

fn replay(event: Event, directory: &mut Directory) {
    match event {
        Event::RoleChanged { role, .. } => drop(directory.roles.insert(role.name.clone(), role)),
        Event::RoleDeleted { name, .. } => drop(directory.roles.remove(&name)),
        Event::PersonChanged { name, accounts, .. } => {
            directory.unlink(&name);
            directory.links.extend(accounts.into_iter().map(|account| (account, name.clone())));
        }
        Event::PersonDeleted { name, .. } => directory.unlink(&name),
        _ => {}
    }
}
