//! Reading and writing single approvals.

use std::sync::Arc;

use super::audit::seal;
use super::driver::{Param, Result, Row, params};
use super::{Db, Snapshot, Tx};
use crate::approval::{Approval, Event, READ_GAP};
use crate::time::{DAY, Time};

pub(super) const SELECT: &str = "SELECT number, request, state FROM approvals";
const RANDOM_DIGITS: usize = 16;

/// Hashes by which a later call finds this request.
#[derive(Debug, Clone, Default)]
pub struct Keys {
    /// The token, the tool and the idempotency key.
    pub repeat: Option<String>,
    /// All that makes two calls of the gate identical.
    pub join: Option<String>,
    /// All that two calls must share for one's timed grant to cover the other.
    pub allowance: Option<String>,
}

/// The id holds the row's number, so that it needs no index, and random digits, so that it cannot be guessed.
pub fn request_id(number: i64) -> String {
    format!("apr_{}{number:06x}", crate::random_hex::<{ RANDOM_DIGITS / 2 }>())
}

pub fn number_of(request_id: &str) -> Option<i64> {
    i64::from_str_radix(request_id.strip_prefix("apr_")?.get(RANDOM_DIGITS..)?, 16).ok()
}

pub(super) fn read(row: &dyn Row) -> Result<Approval> {
    Ok(Approval { number: row.int(0)?, request: Arc::new(row.json(1)?), state: row.json(2)? })
}

impl Db {
    fn approval_where(&mut self, condition: &str, params: &[Param]) -> Result<Option<Approval>> {
        self.one(&format!("{SELECT} WHERE {condition}"), params, read)
    }

    pub fn approval(&mut self, number: i64) -> Result<Option<Approval>> {
        self.approval_where("number = $1", params![number])
    }

    /// With the size of its stored request, in bytes.
    pub(super) fn sized_approval(&mut self, number: i64) -> Result<Option<(Approval, usize)>> {
        self.one(&format!("{SELECT} WHERE number = $1"), params![number], |row| Ok((read(row)?, row.text(1)?.len())))
    }

    pub fn approval_by_id(&mut self, id: &str) -> Result<Option<Approval>> {
        let Some(number) = number_of(id) else { return Ok(None) };
        Ok(self.approval(number)?.filter(|approval| approval.request.id == id))
    }

    pub fn snapshot(&mut self, approval: Approval) -> Result<Snapshot> {
        Ok(Snapshot { deliveries: self.deliveries_of(approval.number)?, approval })
    }

    pub fn approval_by_repeat_key(&mut self, key: &str) -> Result<Option<Approval>> {
        self.approval_where("repeat_key = $1", params![key])
    }

    pub fn latest_by_join_key(&mut self, key: &str) -> Result<Option<Approval>> {
        self.approval_where("join_key = $1 ORDER BY number DESC LIMIT 1", params![key])
    }

    pub fn claimed_by_call(&mut self, call_id: &str, join_key: &str) -> Result<Option<Approval>> {
        self.approval_where("call_id = $1 AND '' || join_key = $2 LIMIT 1", params![call_id, join_key])
    }

    /// The approvals whose timed grants have not run out; all of them, or those for one key.
    pub fn allowing(&mut self, key: Option<&str>, now: Time) -> Result<Vec<Approval>> {
        let sql = format!("{SELECT} WHERE allows_until > $1 AND allowance_key = COALESCE($2, allowance_key)");
        let mut givers = self.all(&sql, params![now, key], read)?;
        // Not in SQL, where it would tempt the planner to walk the whole table.
        givers.sort_by_key(|giver| giver.number);
        Ok(givers)
    }

    /// The number, code and time of the newest request.
    pub fn last_request(&mut self) -> Result<Option<(i64, String, Time)>> {
        let sql = "SELECT number, code, created_at FROM approvals ORDER BY number DESC LIMIT 1";
        self.one(sql, &[], |row| Ok((row.int(0)?, row.text(1)?.to_owned(), row.time(2)?)))
    }

    /// Whether a request that lasts longer than a day still needs this code.
    pub fn code_is_held(&mut self, code: &str, now: Time) -> Result<bool> {
        let sql = "SELECT 1 FROM approvals WHERE code = $1 AND expires_at - created_at > 86400000 AND expires_at > $2";
        Ok(self.one(sql, params![code, now - DAY], |_| Ok(()))?.is_some())
    }

    /// Whether the token has `limit` open requests, all numbered below `next`.
    pub fn has_pending(&mut self, token: &str, limit: i64, next: i64) -> Result<bool> {
        let nth =
            "SELECT number FROM approvals WHERE token = $1 AND wake_at IS NOT NULL ORDER BY number LIMIT 1 OFFSET $2";
        // Counting is slow in a long queue, and the oldest one's number often settles it.
        let could_have = self.int(nth, params![token, 0])?.is_some_and(|oldest| next - oldest >= limit);
        Ok(could_have && self.int(nth, params![token, limit - 1])?.is_some())
    }

    pub fn next_wake(&mut self) -> Result<Option<Time>> {
        Ok(self.int("SELECT MIN(wake_at) FROM approvals WHERE wake_at IS NOT NULL", &[])?.map(Time))
    }

    pub fn due(&mut self, now: Time, limit: i64) -> Result<Vec<Approval>> {
        self.all(&format!("{SELECT} WHERE wake_at <= $1 ORDER BY wake_at LIMIT $2"), params![now, limit], read)
    }

    /// Requests that are past their deadline and still open.
    pub fn overdue(&mut self, now: Time) -> Result<Vec<Approval>> {
        self.all(&format!("{SELECT} WHERE wake_at <= $1 AND expires_at <= $2"), params![now + READ_GAP, now], read)
    }
}

impl Tx<'_> {
    /// Stores a new request with its events, and gives the first event's sequence number.
    pub fn insert_approval(&mut self, approval: &Approval, keys: &Keys, log: &[Event]) -> Result<i64> {
        let (request, call) = (&*approval.request, &approval.request.call);
        let (request_json, state_json) = (serde_json::to_string(request)?, serde_json::to_string(&approval.state)?);
        let (wake_at, latest_seq) = (approval.wake_at(self.now), self.head.seq + log.len() as i64);
        self.known.last_request = Some((approval.number, request.code.clone(), request.created_at));
        self.known.undelivered = Some(approval.number);
        self.change(
            "INSERT INTO approvals (number, status, wake_at, expires_at, created_at, severity, code, token, tool,
                 template, trace_id, session_id, tenant_id, agent_id, delegate, repeat_key, join_key, allowance_key,
                 state, request, latest_seq)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)",
            params![
                approval.number,
                <&str>::from(approval.state.status),
                wake_at,
                request.expires_at(),
                request.created_at,
                request.terms.severity as i64,
                &request.code,
                &request.requested_by,
                &call.tool,
                &call.template,
                &call.trace_id,
                &call.session_id,
                &call.tenant_id,
                &call.agent_id,
                &call.delegated_principal_id,
                &keys.repeat,
                &keys.join,
                &keys.allowance,
                &state_json,
                &request_json,
                latest_seq,
            ],
        )?;
        self.changes.wake_by(wake_at);
        let first = self.head.seq + 1;
        // Both forms are sealed now, so that retention can later take the payload away and change nothing else.
        let opening = seal(&request_json) + &seal(&serde_json::to_string(&request.without_payload())?);
        for (index, event) in log.iter().enumerate() {
            let sealed = if index == 0 { &opening } else { &seal(&state_json) };
            self.append(event, Some((approval.number, sealed)))?;
        }
        Ok(first)
    }

    /// Stores a new state with the events that led to it, and gives the first event's sequence number.
    pub fn update_approval(&mut self, approval: &Approval, log: &[Event]) -> Result<i64> {
        let (state, state_json) = (&approval.state, serde_json::to_string(&approval.state)?);
        let (wake_at, latest_seq) = (approval.wake_at(self.now), self.head.seq + log.len() as i64);
        self.change(
            "UPDATE approvals SET status = $2, wake_at = $3, allows_until = $4, call_id = $5, state = $6, latest_seq = $7
             WHERE number = $1",
            params![
                approval.number,
                <&str>::from(state.status),
                wake_at,
                state.allowance.map(|allowance| allowance.until),
                state.claim.as_ref().and_then(|claim| claim.call_id.as_deref()),
                &state_json,
                latest_seq,
            ],
        )?;
        self.changes.wake_by(wake_at);
        let (first, seal) = (self.head.seq + 1, seal(&state_json));
        log.iter().try_for_each(|event| self.append(event, Some((approval.number, &seal))))?;
        Ok(first)
    }

    /// Moves the timer of a request whose state has not changed.
    pub fn reschedule(&mut self, approval: &Approval) -> Result<()> {
        let wake_at = approval.wake_at(self.now);
        self.changes.wake_by(wake_at);
        self.change("UPDATE approvals SET wake_at = $2 WHERE number = $1", params![approval.number, wake_at])
    }
}
