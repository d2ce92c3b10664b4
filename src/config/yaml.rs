//! A YAML file as a tree that remembers its lines.

use std::fmt;
use std::path::Path;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Error, NonFiniteFloatPolicy, Spanned, UserMessageFormatter};

use super::error::{ConfigError, Result, shown};
use super::field::Field;
use super::text;

pub(super) struct Document {
    file: String,
    root: Node,
}

pub(super) enum Node {
    Null,
    Bool(bool),
    Integer(i128),
    /// No key takes one, so its value is not kept.
    Fraction,
    Text(String),
    List(Vec<Spanned<Node>>),
    Map(Vec<(Spanned<String>, Node)>),
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path.display().to_string(), &text::read(path)?)
    }

    pub fn parse(file: String, yaml: &str) -> Result<Self> {
        // A snippet would quote the lines around a fault, and one of them may hold a secret.
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
            with_snippet: false,
        };
        match serde_saphyr::from_str_with_options(yaml, options) {
            Ok(root) => Ok(Self { file, root }),
            Err(fault) => {
                let message = describe(&fault) + &text::no_break_hint(yaml);
                Err(ConfigError::new(file, fault.location().map(|at| at.line()), message))
            }
        }
    }

    pub fn root(&self) -> Field<'_> {
        Field::root(&self.file, &self.root)
    }
}

fn describe(fault: &Error) -> String {
    match fault {
        Error::DuplicateMappingKey { key, .. } => {
            format!("{} is given twice; keep one", key.as_deref().map_or("a key", shown))
        }
        Error::MultipleDocuments { .. } => "a second YAML document starts here; remove the `---`".into(),
        _ => format!(
            "this is not valid YAML: {}; indent with spaces, and quote text that holds `: ` or starts with * {{ [ or !",
            fault.render_with_formatter(&UserMessageFormatter)
        ),
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> std::result::Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> std::result::Result<Node, E> {
        Ok(Node::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> std::result::Result<Node, E> {
        Ok(Node::Integer(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> std::result::Result<Node, E> {
        Ok(Node::Integer(value.into()))
    }

    fn visit_f64<E>(self, _: f64) -> std::result::Result<Node, E> {
        Ok(Node::Fraction)
    }

    fn visit_str<E>(self, value: &str) -> std::result::Result<Node, E> {
        Ok(Node::Text(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<std::result::Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> std::result::Result<Node, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<std::result::Result<_, _>>().map(Node::Map)
    }
}
