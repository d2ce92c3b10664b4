//! The queries behind metrics, `doctor`, backups and retention.

mod figures;

use std::path::Path;

pub use figures::Outbox;

use super::approvals::{SELECT, read};
use super::audit::seal;
use super::driver::{Error, Result, params};
pub use super::sqlite::FILE_NAME;
use super::{Db, Tx};
use crate::approval::{Approval, Event};

impl Db {
    pub fn approvals_after(&mut self, number: i64, limit: i64) -> Result<Vec<Approval>> {
        self.all(&format!("{SELECT} WHERE number > $1 ORDER BY number LIMIT $2"), params![number, limit], read)
    }

    /// The tools of the requests for which a rule with this condition held.
    pub fn tools_matched_by(&mut self, condition: &str) -> Result<Vec<String>> {
        let literal = serde_json::to_string(condition)?.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let sql = "SELECT DISTINCT tool FROM approvals WHERE request LIKE $1 ESCAPE '!' AND state NOT LIKE $2";
        let (fired, failed) = (format!(r#"%"rule":{literal}%"#), r#"%"reason":"policy_error"%"#);
        self.all(sql, params![&fired, failed], |row| row.text(0).map(str::to_owned))
    }

    /// Each chat whose latest card failed for good, with the cause.
    pub fn unreached_chats(&mut self) -> Result<Vec<(String, String)>> {
        let sql = "SELECT chat, error FROM deliveries failed
            WHERE id IN (SELECT MAX(id) FROM deliveries WHERE state = 'failed' AND kind = 'card' GROUP BY chat)
                AND NOT EXISTS (SELECT 1 FROM deliveries later
                    WHERE later.id > failed.id AND later.chat = failed.chat AND later.state = 'sent')";
        self.all(sql, &[], |row| Ok((row.text(0)?.to_owned(), row.optional_string(1)?.unwrap_or_default())))
    }

    /// Writes an SQLite database, as one moment sees it, into an empty file. Holds up no writer.
    pub fn copy_into(&mut self, file: &Path) -> Result<()> {
        let name = file.to_str().ok_or_else(|| Error(format!("the name {} is not UTF-8", file.display())))?;
        self.execute("VACUUM INTO $1", params![name]).map(drop)
    }
}

impl Tx<'_> {
    /// Takes a request's payload away and logs that. Tells whether it is gone.
    ///
    /// It stays while a send may need it, and in a request that differs from its seal, as that is evidence.
    pub fn drop_payload(&mut self, approval: &Approval) -> Result<bool> {
        let (number, log) = (approval.number, self.entries_of(approval.number)?);
        let event = serde_json::to_string(&Event::PayloadDropped)?;
        if log.iter().any(|entry| entry.event == event) {
            return Ok(true);
        }
        let sql = "SELECT request, state FROM approvals WHERE number = $1";
        let stored = self.one(sql, params![number], |row| Ok((seal(row.text(0)?), seal(row.text(1)?))))?;
        let (request_seal, state_seal) = stored.unwrap_or_default();
        let bare = serde_json::to_string(&approval.request.without_payload())?;
        let is_intact = log.first().is_some_and(|opened| opened.seal == Some(request_seal + &seal(&bare)))
            && log.last().is_some_and(|latest| latest.seal.as_ref() == Some(&state_seal));
        if !is_intact {
            tracing::warn!(number, "a request differs from its seal and keeps its payload; run `signoff audit verify`");
        }
        if !is_intact || self.deliveries_of(number)?.iter().any(|row| row.shown < row.wanted) {
            return Ok(false);
        }
        self.append(&Event::PayloadDropped, Some((number, &state_seal)))?;
        let (sql, latest_seq) = ("UPDATE approvals SET request = $2, latest_seq = $3 WHERE number = $1", self.head.seq);
        self.execute(sql, params![number, &bare, latest_seq])?;
        Ok(true)
    }

    /// Ends every inbox session, sign-in link and widget token.
    pub fn end_all_passes(&mut self) -> Result<()> {
        self.execute("DELETE FROM passes", &[]).map(drop)
    }
}
