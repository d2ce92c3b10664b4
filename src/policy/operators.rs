//! Stricter stand-ins for CEL's operators.
//!
//! In plain CEL `"900" != 0` is true, `"1000" <= "500"` is true and `0.1 + 0.2 <= 0.3` is false. Any of
//! these could approve the wrong call, so here unlike types are an error and arithmetic is decimal.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, Zero};
use cel::common::ast::{CallExpr, Expr, LiteralValue, operators as op};
use cel::extractors::Arguments;
use cel::{Context, ExecutionError, ResolveResult, Value};

use super::values::{from_decimal, parse_decimal, to_decimal};

/// `None` where the operands do not suit the operator.
type Operator = fn(&[Value]) -> Option<Value>;

const STRICT: [(&str, Operator); 13] = [
    (op::EQUALS, |args| binary(args, equal).map(Value::Bool)),
    (op::NOT_EQUALS, |args| binary(args, equal).map(|equal| Value::Bool(!equal))),
    (op::IN, |args| binary(args, is_in).map(Value::Bool)),
    (op::LESS, |args| compare(args, Ordering::is_lt)),
    (op::LESS_EQUALS, |args| compare(args, Ordering::is_le)),
    (op::GREATER, |args| compare(args, Ordering::is_gt)),
    (op::GREATER_EQUALS, |args| compare(args, Ordering::is_ge)),
    (op::ADD, |args| compute(args, |left, right| Some(left + right)).or_else(|| binary(args, join))),
    (op::SUBSTRACT, |args| compute(args, |left, right| Some(left - right))),
    (op::MULTIPLY, |args| compute(args, |left, right| Some(left * right))),
    (op::DIVIDE, |args| compute(args, |left, right| (!right.is_zero()).then(|| left / right))),
    (op::NEGATE, |args| Some(from_decimal(Some(-to_decimal(args.first()?)?)))),
    ("double", |args| match args {
        [Value::String(text)] => Some(from_decimal(Some(parse_decimal(text)?))),
        [number] => to_decimal(number).map(|_| number.clone()),
        _ => None,
    }),
];

pub(super) fn install(context: &mut Context) {
    for (name, operator) in STRICT {
        let function = move |Arguments(args): Arguments| -> ResolveResult {
            operator(&args).ok_or_else(|| ExecutionError::function_error(name, "unsuitable operands"))
        };
        context.add_function(&strict_name(name), function).expect("no other function has such a name");
    }
}

/// Points a call at its stand-in, except where CEL's own meaning is the one wanted.
pub(super) fn tighten(call: &mut CallExpr) {
    let name = call.func_name.as_str();
    let orders = [op::LESS, op::LESS_EQUALS, op::GREATER, op::GREATER_EQUALS].contains(&name);
    let keeps_meaning = call.args.iter().any(|arg| match &arg.expr {
        // These ask what type a value has.
        Expr::Literal(LiteralValue::Null) => true,
        Expr::Call(inner) => inner.func_name == "type",
        Expr::Literal(LiteralValue::String(_)) => orders,
        // The accumulator of a macro such as `map`.
        Expr::Ident(variable) => variable.starts_with('@'),
        _ => false,
    });
    if !keeps_meaning && STRICT.iter().any(|(strict, _)| *strict == name) {
        call.func_name = strict_name(name);
    }
}

fn strict_name(operator: &str) -> String {
    format!("strict {operator}")
}

fn binary<T>(args: &[Value], apply: impl Fn(&Value, &Value) -> Option<T>) -> Option<T> {
    let [left, right] = args else { return None };
    apply(left, right)
}

fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
        _ => Some(to_decimal(left)?.cmp(&to_decimal(right)?)),
    }
}

fn compare(args: &[Value], wanted: fn(Ordering) -> bool) -> Option<Value> {
    binary(args, order).map(wanted).map(Value::Bool)
}

fn compute(args: &[Value], apply: fn(BigDecimal, BigDecimal) -> Option<BigDecimal>) -> Option<Value> {
    binary(args, |left, right| apply(to_decimal(left)?, to_decimal(right)?)).map(|result| from_decimal(Some(result)))
}

fn join(left: &Value, right: &Value) -> Option<Value> {
    match (left, right) {
        (Value::String(_), Value::String(_)) | (Value::List(_), Value::List(_)) => (left.clone() + right.clone()).ok(),
        _ => None,
    }
}

fn equal(left: &Value, right: &Value) -> Option<bool> {
    match (left, right) {
        (Value::String(_), Value::String(_))
        | (Value::Bytes(_), Value::Bytes(_))
        | (Value::Bool(_), Value::Bool(_)) => Some(left == right),
        (Value::List(left), Value::List(right)) => {
            let mut pairs = left.iter().zip(right.iter());
            pairs.try_fold(left.len() == right.len(), |same, (left, right)| Some(equal(left, right)? && same))
        }
        (Value::Map(left), Value::Map(right)) => {
            left.map.iter().try_fold(left.map.len() == right.map.len(), |same, (key, value)| {
                Some(right.map.get(key).map_or(Some(false), |other| equal(value, other))? && same)
            })
        }
        _ => order(left, right).map(Ordering::is_eq),
    }
}

fn is_in(item: &Value, collection: &Value) -> Option<bool> {
    let verdicts: Vec<_> = match collection {
        Value::List(items) => items.iter().map(|other| equal(item, other)).collect(),
        Value::Map(fields) => fields.map.keys().map(|key| equal(item, &key.into())).collect(),
        _ => return None,
    };
    if verdicts.contains(&Some(true)) { Some(true) } else { (!verdicts.contains(&None)).then_some(false) }
}
