//! JSON as CEL values, with every number exact.

use std::collections::HashMap;
use std::sync::Arc;

use bigdecimal::{BigDecimal, ToPrimitive};
use cel::Value;
use cel::objects::Opaque;

use crate::payload::Json;

// Exact arithmetic on `1e999999999` would take all the memory there is.
const LONGEST_NUMBER: usize = 80;
const LARGEST_EXPONENT: u64 = 400;

/// A number that neither `int` nor `double` holds; `None` when it is too long to compute with.
#[derive(Debug, PartialEq, Eq)]
struct Wide(Option<BigDecimal>);

impl Opaque for Wide {
    fn runtime_type_name(&self) -> &str {
        "decimal"
    }
}

pub(super) fn from_json(json: Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(value),
        Json::Number(text) => text.parse().map_or_else(|_| from_decimal(parse_decimal(&text)), Value::Int),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(from_json).collect::<Vec<_>>().into(),
        Json::Object(fields) => {
            fields.into_iter().map(|(key, value)| (key, from_json(value))).collect::<HashMap<_, _>>().into()
        }
    }
}

pub(super) fn parse_decimal(text: &str) -> Option<BigDecimal> {
    Some(text).filter(|text| text.len() <= LONGEST_NUMBER)?.parse().ok().filter(is_bounded)
}

fn is_bounded(number: &BigDecimal) -> bool {
    number.fractional_digit_count().unsigned_abs().max(number.digits()) <= LARGEST_EXPONENT
}

/// The plainest value that stands for exactly this number, so that `5`, `5.0` and `0.5e1` are alike.
pub(super) fn from_decimal(number: Option<BigDecimal>) -> Value {
    let number = number.filter(is_bounded);
    let plain = number.as_ref().and_then(|number| {
        if number.is_integer() {
            return number.to_i64().map(Value::Int);
        }
        Some(Value::Float(number.to_f64()?)).filter(|double| to_decimal(double).as_ref() == Some(number))
    });
    plain.unwrap_or_else(|| Value::Opaque(Arc::new(Wide(number))))
}

/// A `double` stands for its shortest decimal spelling: `0.1` is one tenth.
pub(super) fn to_decimal(value: &Value) -> Option<BigDecimal> {
    match value {
        Value::Int(number) => Some((*number).into()),
        Value::UInt(number) => Some((*number).into()),
        Value::Float(number) => parse_decimal(&format!("{number:e}")),
        Value::Opaque(opaque) => opaque.downcast_ref::<Wide>()?.0.clone(),
        _ => None,
    }
}

/// Describes a value without showing it, since it may be a secret.
pub(super) fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::String(_) => "a string",
        Value::List(_) => "a list",
        Value::Map(_) => "an object",
        number if to_decimal(number).is_some() => "a number",
        _ => "a number too long to compare",
    }
}
