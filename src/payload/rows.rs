//! A payload as `key: value` rows that a person can read and cannot misread.

use serde::Serialize;

use super::{Json, visible};

/// Below a longer path the value is one row of JSON, or a long key would be repeated for each of its items.
const LONGEST_PATH: usize = 80;
/// Each row holds its own copy of the path, so many tiny values would take a hundred times their size.
const MOST_ROWS: usize = 10_000;
/// A list of strings up to this many bytes reads best on one line.
const SHORT_LIST: usize = 60;

/// One value of a payload. Hidden characters in both parts are already shown as escapes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct Row {
    /// A path such as `items[0].price`; empty where the payload is a single value.
    pub key: String,
    /// A string is quoted only where it could pass for something else. It may hold line breaks.
    pub value: String,
}

impl Json {
    /// No rows for `{}`, which is how a call without arguments looks.
    ///
    /// Where there would be too many, each top-level value is one row of JSON, or else the whole payload is.
    pub fn rows(&self) -> Vec<Row> {
        if matches!(self, Self::Object(fields) if fields.is_empty()) {
            return Vec::new();
        }
        let down_to = |levels| {
            let mut rows = Vec::new();
            self.collect_rows(levels, &mut String::new(), &mut rows).map(|()| rows)
        };
        [usize::MAX, 1, 0].into_iter().find_map(down_to).expect("one row is not too many")
    }

    /// `None` if there are too many.
    fn collect_rows(&self, levels: usize, path: &mut String, rows: &mut Vec<Row>) -> Option<()> {
        let own_length = path.len();
        let can_descend = levels > 0 && path.chars().nth(LONGEST_PATH).is_none();
        match self {
            Self::Object(fields) if can_descend && !fields.is_empty() => {
                for (key, value) in fields {
                    push_key(path, key);
                    value.collect_rows(levels - 1, path, rows)?;
                    path.truncate(own_length);
                }
            }
            Self::Array(items) if can_descend && !fits_one_row(items) => {
                for (index, item) in items.iter().enumerate() {
                    push_index(path, index);
                    item.collect_rows(levels - 1, path, rows)?;
                    path.truncate(own_length);
                }
            }
            _ if rows.len() == MOST_ROWS => return None,
            _ => rows.push(Row { key: path.clone(), value: visible(&self.as_value()).into_owned() }),
        }
        Some(())
    }

    fn as_value(&self) -> String {
        match self {
            Self::String(text) if !needs_quotes(text) => text.clone(),
            // Line breaks stay, so that a script which ends in one is still readable.
            Self::String(text) if text.trim().contains('\n') => format!("\"{text}\""),
            Self::Array(items) => format!("[{}]", items.iter().map(Self::compact).collect::<Vec<_>>().join(", ")),
            other => other.compact(),
        }
    }
}

fn fits_one_row(items: &[Json]) -> bool {
    let text_length = items.iter().try_fold(0, |length, item| match item {
        Json::Array(_) | Json::Object(_) => None,
        Json::String(text) => Some(length + text.len()),
        _ => Some(length),
    });
    text_length.is_some_and(|length| length <= SHORT_LIST)
}

fn needs_quotes(text: &str) -> bool {
    let is_number = text.ends_with(|last: char| last.is_ascii_digit()) && text.parse::<f64>().is_ok();
    is_number
        || matches!(text, "" | "null" | "true" | "false")
        || text.starts_with(['"', '[', '{'])
        || text.trim().len() < text.len()
}

pub(super) fn push_key(path: &mut String, key: &str) {
    if !path.is_empty() {
        path.push('.');
    }
    let is_plain = |letter: char| letter.is_alphanumeric() || "_-$@/ ".contains(letter);
    if !key.is_empty() && key.trim() == key && key.chars().all(is_plain) {
        path.push_str(&visible(key));
    } else {
        path.push_str(&visible(&Json::String(key.to_owned()).compact()));
    }
}

pub(super) fn push_index(path: &mut String, index: usize) {
    path.push('[');
    path.push_str(&index.to_string());
    path.push(']');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_many_values_take_fewer_rows_and_none_is_left_out() {
        let items = |count| Json::Array(vec![Json::Object(vec![("n".into(), Json::Null)]); count]);
        let order = |count| Json::Object(vec![("paid".into(), Json::Bool(true)), ("items".into(), items(count))]);
        assert_eq!(order(MOST_ROWS - 1).rows().len(), MOST_ROWS);
        for (payload, keys) in [(order(MOST_ROWS), &["paid", "items"][..]), (items(MOST_ROWS + 1), &[""])] {
            let rows = payload.rows();
            assert_eq!(rows.iter().map(|row| &row.key).collect::<Vec<_>>(), keys);
            let shown = rows[keys.len() - 1].value.matches(r#"{"n":null}"#).count();
            assert_eq!(shown, payload.compact().matches("null").count());
        }
    }
}
