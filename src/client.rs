//! A client of the HTTP API, shared by every command that talks to a running daemon.
//!
//! It holds no approval rule. Any error means that the action must not run.

use std::time::Duration;

use reqwest::{Method, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::api::Problem;
use crate::approval::{Approver, Call, Decision, Outcome, Reason, ResultStatus, Status};
use crate::kernel::{ClaimRequest, GateStatus};
use crate::payload::visible;
use crate::time::{Clock, Time};

/// Short enough for the proxies that close idle connections after a minute.
pub const WAIT_SECS: u64 = 50;
const PATIENCE: Duration = Duration::from_secs(15);
/// Long enough for the daemon to restart, and short enough to hear soon that it is down.
const RESTART: Duration = Duration::from_secs(3);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Setup(String),
    /// `sent` unless the connection could not be made, so that the daemon may have acted.
    #[error("cannot reach the daemon at {url}: {cause}. Is `signoff serve` running, and is SIGNOFF_URL right?")]
    Unreachable { url: String, cause: String, sent: bool },
    #[error("{0}")]
    Refused(Box<Problem>),
    #[error("the reply with HTTP status {0} is not signoff's; check SIGNOFF_URL")]
    BadReply(u16),
}

impl Error {
    /// Whether the same call could succeed later.
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Setup(_) => false,
            Self::Unreachable { .. } => true,
            Self::Refused(problem) => problem.status >= 500,
            Self::BadReply(status) => matches!(status, 408 | 429 | 500..),
        }
    }
}

/// The part of an approval that clients act on.
#[derive(Debug, Clone, Deserialize)]
pub struct Ticket {
    pub request_id: String,
    pub code: String,
    pub status: Status,
    pub expires_at: Time,
    pub decision: Option<Decision>,
    pub approver: Approver,
    pub role: Option<String>,
    pub quorum: Needed,
    pub deliveries: Vec<Recipient>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Needed {
    pub needed: u32,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Recipient {
    pub to: String,
}

impl Ticket {
    /// How it ended, for a person at a terminal.
    pub fn summary(&self) -> String {
        let mut line = String::from(<&str>::from(self.status));
        let Some(decision) = &self.decision else { return line };
        if let Some(approver) = &decision.approver {
            line += &format!(" by {approver}");
        }
        match (&decision.comment, decision.reason) {
            (Some(comment), _) => line += &format!(": {}", visible(comment)),
            (None, Reason::Timeout) => line += ": timed out with no decision",
            (None, _) => {}
        }
        line
    }
}

/// The gate's answer.
#[derive(Debug, Deserialize)]
pub struct Verdict {
    pub allowed: bool,
    pub status: GateStatus,
    /// For the model.
    pub message: String,
    pub approval: Option<Ticket>,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: SecretString,
}

impl Client {
    pub fn new(url: &str, token: &str) -> Result<Self, Error> {
        let bad_url = |problem: String| Error::Setup(format!("SIGNOFF_URL: {problem}"));
        let http = signoff_channels::http_client(url.trim()).map_err(|error| bad_url(error.to_string()))?;
        let base = url.trim().parse::<Url>().map_err(|error| bad_url(error.to_string()))?;
        Ok(Self { http, base, token: token.trim().into() })
    }

    /// From `SIGNOFF_URL` and `SIGNOFF_TOKEN`.
    pub fn from_env() -> Result<Self, Error> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let token = variable("SIGNOFF_TOKEN")
            .ok_or_else(|| Error::Setup("SIGNOFF_TOKEN is not set; give it one of the daemon's tokens".into()))?;
        Self::new(variable("SIGNOFF_URL").as_deref().unwrap_or("http://127.0.0.1:8417"), &token)
    }

    /// `path` is what follows `/v1`, a segment at a time.
    pub async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)]) -> Result<T, Error> {
        self.send(Method::GET, path, query, None::<&()>).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.send(Method::POST, path, query, Some(body)).await
    }

    pub async fn delete<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Error> {
        self.send(Method::DELETE, path, &[], None::<&()>).await
    }

    /// Every item of a list, page by page.
    pub async fn list(
        &self,
        path: &[&str],
        plural: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<serde_json::Value>, Error> {
        let (mut items, mut cursor) = (Vec::new(), None::<String>);
        loop {
            let query: Vec<_> =
                query.iter().copied().chain(cursor.as_deref().map(|cursor| ("cursor", cursor))).collect();
            let mut page: serde_json::Value = self.get(path, &query).await?;
            items.append(page.get_mut(plural).and_then(|items| items.as_array_mut()).ok_or(Error::BadReply(200))?);
            let Some(next) = page["next"].as_str() else { return Ok(items) };
            cursor = Some(next.to_owned());
        }
    }

    /// Always asks. A lost response is recovered by an idempotency key, which is random unless the call has one.
    pub async fn request_approval(&self, mut call: Call) -> Result<Ticket, Error> {
        call.idempotency_key.get_or_insert_with(crate::random_hex::<8>);
        let create = async || self.post(&["approvals"], &[], &call).await;
        match persist(Clock::default().now() + RESTART, create).await {
            Err(error @ Error::Unreachable { sent: false, .. }) => Err(error),
            Err(error) if error.is_passing() => persist(Clock::default().now() + PATIENCE, create).await,
            outcome => outcome,
        }
    }

    /// Waits for the request to close, through restarts of the daemon, until a little past its deadline.
    pub async fn outcome(&self, mut ticket: Ticket) -> Result<Ticket, Error> {
        let wait = WAIT_SECS.to_string();
        while ticket.status == Status::Pending {
            let look = async || self.get(&["approvals", &ticket.request_id], &[("wait", &wait)]).await;
            ticket = persist(ticket.expires_at + PATIENCE, look).await?;
        }
        Ok(ticket)
    }

    /// Applies the policy without waiting, and claims an approval that is there already. Give the call a `call_id`.
    pub async fn gate(&self, call: &Call) -> Result<Verdict, Error> {
        persist(Clock::default().now() + RESTART, async || self.post(&["gate"], &[], call).await).await
    }

    /// Whether the policy can stop this tool, with any arguments.
    pub async fn is_gated(&self, tool: &str) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Tool {
            gated: bool,
        }
        let look = async || self.get::<Tool>(&["tools", tool], &[]).await;
        Ok(persist(Clock::default().now() + RESTART, look).await?.gated)
    }

    /// Spends the approval on one attempt to execute this call.
    pub async fn claim(&self, request_id: &str, call: &Call) -> Result<Ticket, Error> {
        let call_id = Some(call.call_id.clone().unwrap_or_else(crate::random_hex::<16>));
        let claim = ClaimRequest { tool: call.tool.clone(), details: call.details.clone(), call_id };
        let spend = async || self.post(&["approvals", request_id, "claim"], &[], &claim).await;
        persist(Clock::default().now() + PATIENCE, spend).await
    }

    /// Records how a claimed call went: well, or else why not.
    pub async fn report(&self, request_id: &str, result: Result<(), String>) -> Result<(), Error> {
        let result_status = if result.is_ok() { ResultStatus::Success } else { ResultStatus::Failure };
        let outcome = Outcome { result_status, tool_principal: None, failure_reason: result.err() };
        let record = async || self.post::<IgnoredAny>(&["approvals", request_id, "result"], &[], &outcome).await;
        persist(Clock::default().now() + PATIENCE, record).await.map(drop)
    }

    pub async fn cancel(&self, request_id: &str) -> Result<Ticket, Error> {
        self.send(Method::POST, &["approvals", request_id, "cancel"], &[], None::<&()>).await
    }

    async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<&impl Serialize>,
    ) -> Result<T, Error> {
        // A URL drops these, and the call would go to another path.
        if let Some(segment) = path.iter().find(|segment| ["", ".", ".."].contains(segment)) {
            return Err(Error::Setup(format!("{segment:?} is not a name or an id")));
        }
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().push("v1").extend(path);
        let wait = query.iter().find(|(name, _)| *name == "wait").and_then(|(_, secs)| secs.parse().ok());
        let mut request = self.http.request(method, url).query(query).bearer_auth(self.token.expose_secret());
        request = request.timeout(PATIENCE + Duration::from_secs(wait.unwrap_or(0)));
        if let Some(body) = body {
            request = request.json(body);
        }
        let exchange = async {
            let response = request.send().await?;
            Ok((response.status(), response.bytes().await?))
        };
        let (status, bytes) = exchange.await.map_err(|error| self.unreachable(error))?;
        let not_ours = |_| Error::BadReply(status.as_u16());
        if !status.is_success() {
            return Err(Error::Refused(serde_json::from_slice(&bytes).map_err(not_ours)?));
        }
        serde_json::from_slice(if bytes.is_empty() { b"null" } else { &bytes }).map_err(not_ours)
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        if error.is_builder() {
            return Error::Setup("SIGNOFF_TOKEN holds a character that a token cannot have".into());
        }
        let sent = !error.is_connect();
        let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
        Error::Unreachable { url: self.base.origin().ascii_serialization(), cause, sent }
    }
}

/// Repeats a call that is safe to repeat for as long as it fails for a passing reason, until `deadline`.
pub async fn persist<T>(deadline: Time, call: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
    loop {
        match call().await {
            Err(error) if error.is_passing() && Clock::default().now() < deadline => {
                tokio::time::sleep(RETRY_PAUSE).await
            }
            outcome => return outcome,
        }
    }
}
