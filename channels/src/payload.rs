//! Loose JSON: a button's data where buttons carry an object, and numbers that may be quoted.

use serde_json::{Value, json};

pub(crate) fn wrap(data: &str) -> Value {
    json!({ "d": data })
}

pub(crate) fn unwrap(payload: &Value) -> Option<String> {
    field(payload, "d")
}

/// Apps send a payload back as an object, or as a string that holds one.
pub(crate) fn field(payload: &Value, name: &str) -> Option<String> {
    let read = |object: &Value| object[name].as_str().map(str::to_owned);
    match payload {
        Value::String(text) => read(&serde_json::from_str(text).ok()?),
        object => read(object),
    }
}

/// The services write the same number with or without quotes, depending on the reply.
pub(crate) fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}
