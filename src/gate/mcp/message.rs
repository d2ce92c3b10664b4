//! Reads the client's lines. What the server might read differently is refused, since it could hide a call.

use serde_json::value::RawValue;

use crate::approval::Payload;
use crate::gate::fields::{Fields, fold, twin};
use crate::payload::Json;

pub const LONGEST_LINE: usize = 64 << 20;

const CALL: &str = "tools/call";
const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
const INVALID_PARAMS: i32 = -32602;

/// A request's id or a progress token, as JSON in one spelling: `1` is not `"1"`, but `"\u0031"` is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Id(String);

impl Id {
    pub fn of(value: &RawValue) -> Option<Self> {
        match serde_json::from_str::<String>(value.get()) {
            Ok(text) => serde_json::to_string(&text).ok().map(Self),
            Err(_) => value.get().parse::<serde_json::Number>().ok().map(|_| Self(value.get().into())),
        }
    }

    pub fn json(&self) -> &str {
        &self.0
    }
}

pub enum Message {
    Call(ToolCall),
    ListTools(Id),
    Cancel(Id),
    Other,
}

pub struct ToolCall {
    pub id: Id,
    pub name: String,
    pub arguments: Payload,
    pub progress_token: Option<Id>,
    /// It says that it goes on with a call for which the server asked for more input.
    pub resumes: bool,
    pub request_state: Option<String>,
}

pub struct Refusal {
    pub code: i32,
    pub cause: String,
    pub whom: Addressee,
}

pub enum Addressee {
    Unknown,
    /// A notification is never answered.
    Nobody,
    Request(Id),
    Batch(Vec<Id>),
}

/// One message, or the several of a batch, which then holds no call.
pub fn read(line: &[u8]) -> Result<Vec<Message>, Refusal> {
    let unreadable = |cause: String| Refusal { code: PARSE_ERROR, cause, whom: Addressee::Unknown };
    if line.len() > LONGEST_LINE {
        return Err(unreadable("the line is over 64 MiB".into()));
    }
    let text = std::str::from_utf8(line).map_err(|_| unreadable("the line is not UTF-8".into()))?;
    // JSON takes it for a space, but Python's and Node's line readers for the start of another message.
    if text.trim_ascii_end().contains('\r') {
        return Err(unreadable("the line has a carriage return inside it".into()));
    }
    let not_json = |error| unreadable(format!("the line is not a JSON-RPC message: {error}"));
    if !text.trim_ascii_start().starts_with('[') {
        let fields: Fields = serde_json::from_str(text).map_err(not_json)?;
        return classify(&fields).map(|message| vec![message]).map_err(|(code, cause)| {
            let silent = if fields.raw("id").is_none() { Addressee::Nobody } else { Addressee::Unknown };
            Refusal { code, cause, whom: request_id(&fields).map_or(silent, Addressee::Request) }
        });
    }
    let batch: Vec<Fields> = serde_json::from_str(text).map_err(not_json)?;
    let alone = |fields| match classify(fields)? {
        Message::Call(_) => Err((INVALID_REQUEST, "send each tools/call on a line of its own, not in a batch".into())),
        message => Ok(message),
    };
    batch.iter().map(alone).collect::<Result<_, _>>().map_err(|(code, cause)| Refusal {
        code,
        cause,
        whom: Addressee::Batch(batch.iter().filter_map(request_id).collect()),
    })
}

/// The id of a response is the server's own, and must not be answered.
fn request_id(fields: &Fields) -> Option<Id> {
    fields.0.iter().any(|(key, _)| fold(key) == "method").then(|| Id::of(fields.raw("id")?))?
}

fn classify(fields: &Fields) -> Result<Message, (i32, String)> {
    let ambiguous = |key| format!("the key {key:?} is repeated, or differs from another only in case");
    if let Some(key) = fields.doubtful_key(&["id", "method", "params"]) {
        return Err((INVALID_REQUEST, ambiguous(key)));
    }
    if fields.raw("method").is_none() {
        return Ok(Message::Other);
    }
    let method: String = fields.get("method").ok_or((INVALID_REQUEST, "the method is not a string".into()))?;
    let (id, params) = (request_id(fields), || fields.get::<Fields>("params").unwrap_or_default());
    Ok(match method.as_str() {
        CALL => {
            let id = id.ok_or((INVALID_REQUEST, "a tools/call needs an id, a string or a number".into()))?;
            let params = params();
            if let Some(key) = params.doubtful_key(&["name", "arguments"]) {
                return Err((INVALID_PARAMS, ambiguous(key)));
            }
            Message::Call(tool_call(id, &params).map_err(|cause| (INVALID_PARAMS, cause.into()))?)
        }
        "tools/list" => id.map_or(Message::Other, Message::ListTools),
        "notifications/cancelled" => params().raw("requestId").and_then(Id::of).map_or(Message::Other, Message::Cancel),
        other if fold(other).trim() == CALL => return Err((INVALID_REQUEST, format!("write {other:?} as {CALL:?}"))),
        _ => Message::Other,
    })
}

fn tool_call(id: Id, params: &Fields) -> Result<ToolCall, &'static str> {
    let arguments = match params.raw("arguments").filter(|arguments| arguments.get() != "null") {
        Some(arguments) if arguments.get().starts_with('{') => Payload(arguments.to_owned()),
        Some(_) => return Err("params.arguments must be an object"),
        None => Payload::default(),
    };
    let request_state = params.get("requestState");
    Ok(ToolCall {
        id,
        name: params.get("name").ok_or("params.name must be a string")?,
        arguments,
        progress_token: params.get::<Fields>("_meta").and_then(|meta| Id::of(meta.raw("progressToken")?)),
        resumes: request_state.is_some() || params.raw("inputResponses").is_some(),
        request_state,
    })
}

/// A rule would read `amount` where a server that ignores case reads `Amount`.
pub fn twin_key(json: &Json) -> Option<&str> {
    match json {
        Json::Object(fields) => twin(fields.iter().map(|(key, _)| key.as_str()))
            .or_else(|| fields.iter().find_map(|(_, value)| twin_key(value))),
        Json::Array(items) => items.iter().find_map(twin_key),
        _ => None,
    }
}
