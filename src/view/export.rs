//! The audit log as a file.

use serde_json::Value;

use super::AuditRow;
use crate::approval::Approval;
use crate::store::{Entry, Error, Result};

/// The mark makes Excel read the file as UTF-8.
const CSV_HEADER: &str =
    "\u{feff}seq,at,kind,event,request_id,tool,trace_id,session_id,who,status,comment,action,details,data,hash\r\n";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExportFormat {
    /// One JSON object a line
    Jsonl,
    /// For spreadsheets
    Csv,
}

impl ExportFormat {
    pub fn header(self) -> &'static str {
        match self {
            Self::Jsonl => "",
            Self::Csv => CSV_HEADER,
        }
    }

    pub fn lines(self, page: &[(Entry, Option<Approval>)]) -> Result<Vec<u8>> {
        let mut rows = page.iter().map(|(entry, approval)| AuditRow::new(entry, approval.as_ref()));
        let mut out = Vec::new();
        match self {
            Self::Jsonl => rows.try_for_each(|row| -> Result<()> {
                serde_json::to_writer(&mut out, &row?)?;
                out.push(b'\n');
                Ok(())
            })?,
            Self::Csv => {
                let mut builder = csv::WriterBuilder::new();
                builder.terminator(csv::Terminator::CRLF).quote_style(csv::QuoteStyle::Always);
                let mut csv = builder.from_writer(&mut out);
                rows.try_for_each(|row| csv.write_record(cells(&row?)?).map_err(|error| Error(error.to_string())))?;
            }
        }
        Ok(out)
    }
}

fn cells(row: &AuditRow) -> Result<Vec<String>> {
    let subject = ["decision", "vote"].iter().find_map(|key| row.data.get(*key)?.as_object()).unwrap_or(&row.data);
    let text =
        |keys: &[&str]| keys.iter().find_map(|key| subject.get(*key).or(row.data.get(*key)).and_then(Value::as_str));
    let call = row.request.as_ref().map(|request| &request.call);
    let data = serde_json::to_string(&row.data)?;
    let texts = [
        row.request_id,
        row.tool,
        row.trace_id,
        row.session_id,
        text(&["approver", "by", "from"]),
        text(&["status", "result_status"]),
        text(&["comment", "failure_reason"]),
        call.and_then(|call| call.action.as_deref()),
        call.map(|call| call.details.as_str()),
        Some(&data),
    ];
    let ours = [row.seq.to_string(), row.at.to_string(), row.kind.into(), row.event.into()];
    Ok(ours.into_iter().chain(texts.map(|text| as_text(text.unwrap_or_default()))).chain([row.hash.into()]).collect())
}

/// An apostrophe keeps a spreadsheet from taking a cell for a formula, a number or a date.
fn as_text(cell: &str) -> String {
    let is_plain = cell.chars().next().is_none_or(|first| first.is_alphabetic() || "{[".contains(first));
    let mut text = String::from(if is_plain { "" } else { "'" });
    // Where the list separator is `;`, as in Russian Excel, a cell can also start after one, or after a line break.
    let mut at_start = false;
    for letter in cell.chars() {
        if at_start && "=+-@".contains(letter) {
            text.push('\'');
        }
        at_start = ";\n\r".contains(letter) || at_start && (letter == '"' || letter.is_whitespace());
        text.push(letter);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn a_cell_stays_text() {
        let cases = [
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("9007199254740993", "'9007199254740993"),
            ("да;=1+1", "да;'=1+1"),
            ("Возврат 7-1", "Возврат 7-1"),
            (r#"{"a":-1}"#, r#"{"a":-1}"#),
        ];
        for (cell, text) in cases {
            assert_eq!(as_text(cell), text);
        }
    }
}
