//! Checks the chain, and every stored request against the seals in it.

use super::audit::{COLUMNS, read, seal};
use super::driver::{Result, Row, params};
use super::{Db, Head, approvals};
use crate::approval::State;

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
}

type Verdict<T> = Result<std::result::Result<T, Finding>>;

impl Db {
    /// Gives the chain's head if all is in order. `earlier` is a head that was noted before.
    pub fn verify(&mut self, earlier: Option<&Head>) -> Verdict<Head> {
        Ok(match self.verify_chain(earlier)? {
            Ok((head, requests)) => self.verify_requests(requests)?.map(|()| head),
            Err(finding) => Err(finding),
        })
    }

    /// Gives the head, and the highest request number that the log names.
    fn verify_chain(&mut self, earlier: Option<&Head>) -> Verdict<(Head, i64)> {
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
                requests = requests.max(entry.approval.unwrap_or(0));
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
        let sql = "SELECT number, request, state, opened.seq, opened.seal, latest.seq, latest.seal,
                status, tool, template, trace_id, session_id
            FROM approvals
            LEFT JOIN audit opened ON opened.seq = (SELECT MIN(seq) FROM audit WHERE approval = number)
            LEFT JOIN audit latest ON latest.seq = (SELECT MAX(seq) FROM audit WHERE approval = number)
            WHERE number > $1 ORDER BY number LIMIT $2";
        let (mut checked, mut after) = (0, i64::MIN);
        loop {
            let rows = self.all(sql, params![after, STRETCH], |row| Ok((row.int(0)?, check_request(row)?)))?;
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
    if row.optional_text(4)? != Some(&seal(row.text(1)?)) {
        return changed_since(opened);
    }
    let state_is_sealed = match latest == opened {
        true => row.json::<State>(2).is_ok_and(|state| state == State::default()),
        false => row.optional_text(6)? == Some(&seal(row.text(2)?)),
    };
    if !state_is_sealed {
        return changed_since(latest);
    }
    // A changed label would hide the request from lists and exports.
    let approval = approvals::read(row)?;
    let call = &approval.request.call;
    let labels = [
        Some(approval.state.status.into()),
        Some(call.tool.as_str()),
        call.template.as_deref(),
        call.trace_id.as_deref(),
        call.session_id.as_deref(),
    ];
    for (column, label) in (7..).zip(labels) {
        if row.optional_text(column)? != label {
            return changed_since(latest);
        }
    }
    Ok(None)
}
