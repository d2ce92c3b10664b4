use serde_json::value::RawValue;

use crate::approval::Payload;

/// A JSON value that keeps the text of its numbers and the order of its keys.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Json {
    Null,
    Bool(bool),
    /// As it was written: `100.10` stays `100.10`.
    Number(String),
    String(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeyOrder {
    AsWritten,
    Sorted,
}

impl Json {
    /// Compact and on one line, with keys in their order.
    ///
    /// # Panics
    /// If a `Number` was built by hand from text that is not a number.
    pub fn to_payload(&self) -> Payload {
        Payload(RawValue::from_string(self.compact()).expect("numbers come from parsed JSON"))
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        let Self::Object(fields) = self else { return None };
        fields.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub(super) fn compact(&self) -> String {
        let mut out = Vec::with_capacity(128);
        self.write(KeyOrder::AsWritten, &mut out);
        String::from_utf8(out).expect("only whole strings and ASCII were written")
    }

    pub(super) fn write(&self, order: KeyOrder, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.extend(b"null"),
            Self::Bool(true) => out.extend(b"true"),
            Self::Bool(false) => out.extend(b"false"),
            Self::Number(text) => out.extend(text.as_bytes()),
            Self::String(text) => write_string(text, out),
            Self::Array(items) => write_between(*b"[]", items, out, |item, out| item.write(order, out)),
            Self::Object(fields) => {
                let write_field = |(key, value): &(String, Json), out: &mut Vec<u8>| {
                    write_string(key, out);
                    out.push(b':');
                    value.write(order, out);
                };
                match order {
                    KeyOrder::AsWritten => write_between(*b"{}", fields, out, write_field),
                    KeyOrder::Sorted => write_between(*b"{}", sorted(fields), out, write_field),
                }
            }
        }
    }
}

pub(super) fn sorted(fields: &[(String, Json)]) -> Vec<&(String, Json)> {
    let mut fields: Vec<_> = fields.iter().collect();
    fields.sort_unstable_by_key(|(key, _)| key);
    fields
}

pub(super) fn write_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("writing to memory cannot fail");
}

fn write_between<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write_item: impl Fn(T, &mut Vec<u8>),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_item(item, out);
    }
    out.push(close);
}
