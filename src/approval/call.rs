use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::openapi::schema::{ObjectBuilder, SchemaType, Type};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::{Approver, Identity, Name, Severity};

/// What a program wants to do, as it posts it. Only `tool` is required.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    #[serde(alias = "capability")]
    pub tool: String,
    /// What will happen, in the caller's words.
    #[serde(alias = "requested_action")]
    pub action: Option<String>,
    /// The tool's arguments: exactly what is approved.
    #[serde(default, alias = "requested_fields")]
    pub details: Payload,
    pub reason: Option<String>,
    /// A repeat with the same key gets the first request back.
    #[serde(default, deserialize_with = "Id::optional")]
    #[schema(value_type = Option<Id>)]
    pub idempotency_key: Option<String>,
    pub template: Option<String>,
    pub origin: Option<Origin>,
    pub context: Option<Context>,
    pub pid: Option<Payload>,
    #[serde(default, deserialize_with = "Id::optional")]
    #[schema(value_type = Option<Id>)]
    pub session_id: Option<String>,
    #[serde(default, deserialize_with = "Id::optional", alias = "principal_id")]
    #[schema(value_type = Option<Id>)]
    pub user_id: Option<String>,
    #[serde(default, deserialize_with = "Id::optional")]
    #[schema(value_type = Option<Id>)]
    pub trace_id: Option<String>,
    #[serde(default, deserialize_with = "Id::optional")]
    #[schema(value_type = Option<Id>)]
    pub agent_id: Option<String>,
    #[serde(default, deserialize_with = "Id::optional")]
    #[schema(value_type = Option<Id>)]
    pub tenant_id: Option<String>,
    /// A role that every approver must hold, on top of the policy.
    pub required_role: Option<Name>,
    pub sandbox_context: Option<Payload>,
    pub authorization_mode: Option<AuthorizationMode>,
    #[serde(default, deserialize_with = "Id::optional")]
    #[schema(value_type = Option<Id>)]
    pub delegated_principal_id: Option<String>,
    pub delegated_scope: Option<String>,
    #[serde(default, deserialize_with = "Id::optional")]
    #[schema(value_type = Option<Id>)]
    pub parent_agent_id: Option<String>,
    #[serde(default, deserialize_with = "Id::optional")]
    #[schema(value_type = Option<Id>)]
    pub capability_session_id: Option<String>,
    /// The caller's own id for this request.
    #[serde(default, deserialize_with = "Id::optional", alias = "request_id", alias = "approval_id")]
    #[schema(value_type = Option<Id>)]
    pub external_id: Option<String>,

    // These four are not stored with the call: the terms and the claim hold the values in force.
    /// Can only raise the policy's.
    #[serde(alias = "risk_tier")]
    pub severity: Option<Severity>,
    /// Can only shorten the policy's, unless the call is a question.
    #[serde(default, deserialize_with = "seconds")]
    #[schema(minimum = 1)]
    pub timeout_secs: Option<u32>,
    /// Can only move from `any` to `operator`, or from either to `admin`.
    pub approver: Option<Approver>,
    /// Random for each attempt to execute; repeating it recovers a lost response from the gate.
    #[serde(default, deserialize_with = "Id::optional")]
    #[schema(value_type = Option<Id>)]
    pub call_id: Option<String>,

    // Accepted and ignored, so that a record can be posted as it stands.
    #[serde(skip_serializing)]
    #[schema(ignore, value_type = Option<String>)]
    pub kind: Option<IgnoredAny>,
    #[serde(skip_serializing)]
    #[schema(ignore, value_type = Option<String>)]
    pub status: Option<IgnoredAny>,
    #[serde(skip_serializing)]
    #[schema(ignore, value_type = Option<String>)]
    pub timestamp: Option<IgnoredAny>,
}

impl Call {
    /// The tool of a question that has no tool of its own, as from `signoff ask`.
    pub const ASK: &str = "ask";

    pub fn new(tool: impl Into<String>, details: Payload) -> Self {
        Self { tool: tool.into(), details, ..Self::default() }
    }

    pub fn end_user(&self) -> Option<&Identity> {
        self.origin.as_ref()?.user.as_ref()
    }

    pub fn origin_chat(&self) -> Option<&Identity> {
        self.origin.as_ref()?.chat.as_ref()
    }

    pub fn mode(&self) -> AuthorizationMode {
        let implied =
            if self.is_delegated() { AuthorizationMode::UserDelegated } else { AuthorizationMode::PlatformOwned };
        self.authorization_mode.unwrap_or(implied)
    }

    /// The first field in which the two calls act for someone else, or under another authority.
    pub fn other_authority(&self, earlier: &Self) -> Option<&'static str> {
        let differences = [
            ("template", self.template != earlier.template),
            ("tenant_id", self.tenant_id != earlier.tenant_id),
            ("user_id", self.user_id != earlier.user_id),
            ("origin.user", self.end_user() != earlier.end_user()),
            ("required_role", self.required_role != earlier.required_role),
            ("delegated_principal_id", self.delegated_principal_id != earlier.delegated_principal_id),
            ("delegated_scope", self.delegated_scope != earlier.delegated_scope),
            ("parent_agent_id", self.parent_agent_id != earlier.parent_agent_id),
            ("authorization_mode", self.mode() != earlier.mode()),
        ];
        differences.into_iter().find_map(|(field, differs)| differs.then_some(field))
    }

    /// Naming a principal or a scope is a delegation, whatever mode the caller states.
    pub fn is_delegated(&self) -> bool {
        self.authorization_mode == Some(AuthorizationMode::UserDelegated)
            || self.delegated_principal_id.is_some()
            || self.delegated_scope.is_some()
    }
}

/// Reads a caller's id, which is text or a whole number, as text.
pub struct Id;

impl Id {
    pub fn optional<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text)),
            other => match whole_number(&other) {
                Some(number) => Ok(Some(number.to_string())),
                None => Err(D::Error::custom("must be text, or a whole number of up to 64 bits")),
            },
        }
    }

    pub fn required<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        Self::optional(deserializer)?.ok_or_else(|| D::Error::custom("must not be null"))
    }
}

impl PartialSchema for Id {
    fn schema() -> RefOr<Schema> {
        let types = SchemaType::from_iter([Type::String, Type::Integer]);
        ObjectBuilder::new().schema_type(types).description(Some("A number is taken as its digits.")).into()
    }
}

impl ToSchema for Id {}

/// Also `30.0`, but no float so large that it may have been rounded, and could then name someone else.
fn whole_number(value: &Value) -> Option<i128> {
    let is_exact = |float: &f64| float.fract() == 0.0 && float.abs() < 2_f64.powi(53);
    let number = value.as_number()?;
    number.as_i128().or_else(|| number.as_f64().filter(is_exact).map(|float| float as i128))
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    let read = |value: Value| {
        let secs = whole_number(&value).and_then(|secs| secs.try_into().ok());
        secs.ok_or_else(|| {
            D::Error::custom(format!("must be a whole number of seconds, not {:.40}", value.to_string()))
        })
    };
    Option::deserialize(deserializer)?.map(read).transpose()
}

/// Any JSON value, kept as text so that no number is rounded.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(transparent)]
#[schema(value_type = Value)]
pub struct Payload(pub Box<RawValue>);

impl Payload {
    pub fn of(value: &impl Serialize) -> serde_json::Result<Self> {
        serde_json::value::to_raw_value(value).map(Self)
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }
}

impl Default for Payload {
    fn default() -> Self {
        "{}".parse().expect("an empty object is JSON")
    }
}

impl std::str::FromStr for Payload {
    type Err = serde_json::Error;
    fn from_str(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }
}

/// The person whom the agent serves, and where they talk.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    #[serde(default, deserialize_with = "identity")]
    pub user: Option<Identity>,
    /// The end user is written to only when this is given.
    #[serde(default, deserialize_with = "identity")]
    pub chat: Option<Identity>,
}

/// A bare number could be an account in any messenger, so it too is shown the accepted forms.
fn identity<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Identity>, D::Error> {
    Id::optional(deserializer)?.map(|text| text.parse().map_err(D::Error::custom)).transpose()
}

/// The dialogue that led to the call.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Context {
    pub user_request: Option<String>,
    pub summary: Option<String>,
    #[serde(default, deserialize_with = "turns")]
    #[schema(nullable)]
    pub messages: Vec<Turn>,
}

fn turns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Turn>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Turn {
    pub role: String,
    #[serde(default, deserialize_with = "turn_text")]
    #[schema(schema_with = turn_text_schema)]
    pub content: String,
}

fn turn_text_schema() -> ObjectBuilder {
    ObjectBuilder::new()
        .schema_type(SchemaType::from_iter([Type::String, Type::Array, Type::Null]))
        .description(Some("Text; null and a list of parts with `text`, as chat APIs write them, are read too."))
}

fn turn_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text),
        Value::Array(parts) => Ok(parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")),
        _ => Err(D::Error::custom("must be text, or a list of parts with `text`")),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case", try_from = "String")]
#[strum(serialize_all = "snake_case")]
pub enum AuthorizationMode {
    PlatformOwned,
    UserDelegated,
    HumanApproved,
}

impl TryFrom<String> for AuthorizationMode {
    type Error = String;
    fn try_from(mode: String) -> Result<Self, String> {
        let known = [Self::PlatformOwned, Self::UserDelegated, Self::HumanApproved];
        known.into_iter().find(|known| <&str>::from(known) == mode).ok_or_else(|| {
            format!("Authorization mode is not supported: {mode}; use platform_owned, user_delegated or human_approved")
        })
    }
}
