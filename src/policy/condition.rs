//! The `when` of a rule: a CEL expression that is checked once and fails closed.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators as op};
use cel::{Context, Deadline, Env, ExecutionError, IdedExpr, RuntimeOptions, Value};
use regex::Regex;

use super::{operators, values};
use crate::approval::Call;
use crate::payload::Json;

const VARIABLES: [&str; 5] = ["tool", "details", "agent_id", "tenant_id", "template"];
const TYPES: [&str; 9] = ["int", "uint", "double", "string", "bool", "bytes", "list", "map", "null_type"];
const FUNCTIONS: [&str; 9] =
    ["size", "contains", "startsWith", "endsWith", "matches", "int", "double", "string", "type"];
const LONGEST_CONDITION: usize = 4096;
/// The parser recurses, and at its default depth it can overflow a thread's stack.
const DEEPEST_NESTING: u16 = 12;
const MOST_ITERATIONS: u64 = 100_000;
const LONGEST_RUN: Duration = Duration::from_secs(1);

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib().with_optional_support(false);
    env.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS).with_interrupt_check_frequency(1));
    Arc::new(env)
});

static ROOT: LazyLock<Context<'static, 'static>> = LazyLock::new(|| {
    let mut root = Context::with_env(ENV.clone());
    operators::install(&mut root);
    root
});

#[derive(Debug, Clone, serde::Serialize)]
#[serde(transparent)]
pub struct Condition {
    source: String,
    #[serde(skip)]
    expression: IdedExpr,
    /// Each field of `details` that it reads, to name in an error.
    #[serde(skip)]
    fields: Vec<(String, IdedExpr)>,
    /// The only top-level keys of `details` that it can see; `None` if it may see any.
    #[serde(skip)]
    keys: Option<Vec<String>>,
}

/// What conditions can see of one call.
pub(super) struct Facts(Context<'static, 'static>);

impl Facts {
    /// Leaves out the arguments that are not `wanted`, since a large one is slow to convert.
    pub fn new(tool: &str, call: &Call, wanted: impl Fn(&str) -> bool) -> Result<Self, String> {
        let mut details = Json::parse(&call.details).map_err(|fault| fault.to_string())?;
        if let Json::Object(fields) = &mut details {
            fields.retain(|(key, _)| wanted(key));
        }
        let details = values::from_json(details);
        let text = |value: &Option<String>| Value::from(value.as_deref().unwrap_or_default());
        let values = [tool.into(), details, text(&call.agent_id), text(&call.tenant_id), text(&call.template)];
        let mut scope = ROOT.new_inner_scope();
        for (name, value) in VARIABLES.into_iter().zip(values) {
            scope.add_variable_from_value(name, value);
        }
        Ok(Self(scope))
    }
}

impl Condition {
    pub(super) fn may_read(&self, key: &str) -> bool {
        self.keys.as_ref().is_none_or(|keys| keys.iter().any(|own| own == key))
    }

    /// The error names the fields that were read, and never shows their values.
    pub(super) fn holds(&self, facts: &Facts) -> Result<bool, String> {
        let deadline = Deadline::after(LONGEST_RUN);
        let mut scope = facts.0.new_inner_scope();
        scope.set_interrupt(&deadline);
        let cause = match catch_unwind(AssertUnwindSafe(|| scope.resolve(&self.expression))) {
            Ok(Ok(Value::Bool(holds))) => return Ok(holds),
            Ok(Ok(other)) => format!("it gives {}, not true or false", values::kind(&other)),
            Ok(Err(ExecutionError::Interrupted | ExecutionError::IterationBudgetExceeded { .. })) => {
                "it takes too long on this call".into()
            }
            // A key that the condition does not spell came from the payload.
            Ok(Err(ExecutionError::NoSuchKey(key))) if self.source.contains(key.as_str()) => {
                format!("there is no field `{key}`")
            }
            Ok(Err(_)) => "a value does not suit its operator".into(),
            Err(_) => "the evaluator failed".into(),
        };
        let fields = self.fields.iter().map(|(path, field)| {
            format!("; {path} is {}", facts.0.resolve(field).as_ref().map_or("missing", values::kind))
        });
        Err(format!("the rule `{self}` cannot be evaluated: {cause}{}", fields.collect::<String>()))
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        let source = source.trim();
        if source.len() > LONGEST_CONDITION {
            return Err(format!("it is over {LONGEST_CONDITION} bytes long; split it into several rules"));
        }
        let parse = || ENV.parser().max_recursion_depth(DEEPEST_NESTING).parse(source);
        let parsed = catch_unwind(parse).map_err(|_| "it is not a CEL expression")?;
        let mut expression = parsed.map_err(|faults| {
            let first = faults.errors.first().map(|fault| format!("column {}: {}", fault.pos.1, fault.msg));
            format!("it is not a CEL expression ({})", first.unwrap_or_default())
        })?;
        check_names(&expression)?;
        check_decimals(source)?;
        let mut fields = Vec::new();
        prepare(&mut expression, &mut fields)?;
        Ok(Self { source: source.into(), keys: named_keys(expression.clone()), expression, fields })
    }
}

fn check_names(expression: &IdedExpr) -> Result<(), String> {
    let used = expression.references();
    let variables = used.variables().into_iter();
    if let Some(name) = variables.filter(|name| !VARIABLES.contains(name) && !TYPES.contains(name)).min() {
        return Err(format!("`{name}` is unknown; use {}, as in details.{name}", VARIABLES.join(", ")));
    }
    let functions = used.functions().into_iter().filter(|name| name.starts_with(char::is_alphabetic));
    match functions.filter(|name| !FUNCTIONS.contains(name)).min() {
        Some(name) => Err(format!("there is no function `{name}`; use {}", FUNCTIONS.join(", "))),
        None => Ok(()),
    }
}

/// The parser reads a decimal as a `double`, so one with too many digits would be rounded unseen.
fn check_decimals(source: &str) -> Result<(), String> {
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|((?:\d*\.\d+|\d+)[eE][+-]?\d+|\d*\.\d+)|\w+"#)
            .expect("the pattern is valid")
    });
    for text in TOKENS.captures_iter(source).filter_map(|token| token.get(1)).map(|number| number.as_str()) {
        let read = text.parse().ok().and_then(|double| values::to_decimal(&Value::Float(double)));
        if read.is_none() || read != values::parse_decimal(text) {
            return Err(format!("{text} would be rounded; write double(\"{text}\")"));
        }
    }
    Ok(())
}

/// Swaps in the strict operators, checks regular expressions and collects the fields that are read.
fn prepare(node: &mut IdedExpr, fields: &mut Vec<(String, IdedExpr)>) -> Result<(), String> {
    if let Some(path) = field_path(&node.expr) {
        if fields.iter().all(|(known, _)| *known != path) {
            fields.push((path, node.clone()));
        }
        return Ok(());
    }
    match &mut node.expr {
        Expr::Call(call) => {
            prepare_literals(call)?;
            operators::tighten(call);
        }
        Expr::Select(select) if select.test => return prepare(&mut select.operand, &mut Vec::new()),
        Expr::Struct(_) => return Err("it builds a message, and there are no message types".into()),
        _ => {}
    }
    children(node).into_iter().try_for_each(|child| prepare(child, fields))
}

fn children(node: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    match &mut node.expr {
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::Comprehension(each) => vec![&mut each.iter_range, &mut each.loop_step],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => {
            let entries = map.entries.iter_mut().filter_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => Some([&mut entry.key, &mut entry.value]),
                EntryExpr::StructField(_) => None,
            });
            entries.flatten().collect()
        }
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Struct(_) | Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    }
}

/// Blanks out each `details.key`; if `details` is still there afterwards, it is used in some other way.
fn named_keys(mut expression: IdedExpr) -> Option<Vec<String>> {
    let (mut keys, mut nodes) = (Vec::new(), vec![&mut expression]);
    while let Some(node) = nodes.pop() {
        match &node.expr {
            Expr::Select(select) if matches!(&select.operand.expr, Expr::Ident(name) if name == "details") => {
                keys.push(select.field.clone());
                node.expr = Expr::Unspecified;
            }
            _ => nodes.extend(children(node)),
        }
    }
    (!expression.references().has_variable("details")).then_some(keys)
}

fn prepare_literals(call: &mut CallExpr) -> Result<(), String> {
    let mut operands = call.target.as_deref().into_iter().chain(&call.args);
    let about_tool = operands.any(|operand| matches!(&operand.expr, Expr::Ident(name) if name == "tool"));
    if call.func_name != "matches" {
        // `tool` is in lower case, so whatever it is compared with must be too.
        call.args.iter_mut().filter(|_| about_tool).for_each(lower_case);
    } else if let Some(Expr::Literal(LiteralValue::String(pattern))) = call.args.last_mut().map(|arg| &mut arg.expr) {
        Regex::new(pattern.inner()).map_err(|_| format!("{:?} is not a regular expression", pattern.inner()))?;
        if about_tool {
            *pattern = format!("(?i){}", pattern.inner()).into();
        }
    }
    Ok(())
}

fn lower_case(node: &mut IdedExpr) {
    match &mut node.expr {
        Expr::Literal(LiteralValue::String(text)) => *text = text.inner().to_lowercase().into(),
        Expr::List(list) => list.elements.iter_mut().for_each(lower_case),
        _ => {}
    }
}

/// The spelling of a plain path into `details`, such as `details.items[0].price`.
fn field_path(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Ident(name) if name == "details" => Some(name.clone()),
        Expr::Select(select) if !select.test => Some(format!("{}.{}", field_path(&select.operand.expr)?, select.field)),
        Expr::Call(call) if call.func_name == op::INDEX => {
            let key = match &call.args.get(1)?.expr {
                Expr::Literal(LiteralValue::String(key)) => format!("{:?}", key.inner()),
                Expr::Literal(LiteralValue::Int(index)) => index.inner().to_string(),
                _ => return None,
            };
            Some(format!("{}[{key}]", field_path(&call.args[0].expr)?))
        }
        _ => None,
    }
}
