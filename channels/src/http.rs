//! The HTTP client behind every adapter: proxies, certificates, deadlines, and errors that hold no secret.

use std::error::Error as _;
use std::fmt;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Client, Proxy, RequestBuilder, Response, StatusCode, Url, redirect};
use rustls::{ClientConfig, RootCertStore};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::{Connection, Error, text};

pub(crate) const CALL_DEADLINE: Duration = Duration::from_secs(30);
pub(crate) const UPLOAD_DEADLINE: Duration = Duration::from_secs(120);
/// How much longer than its wait a poll may take.
const POLL_GRACE: Duration = Duration::from_secs(15);
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// A longer pause is more likely a mistake than a request.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const LONGEST_QUOTE: usize = 300;

/// Reading the store takes tens of milliseconds, so all clients share one copy.
static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        tracing::warn!("no CA certificates were found: install ca-certificates or set SSL_CERT_FILE");
    }
    Arc::new(roots)
});

/// A client for one server that follows no redirect, and loads the system's certificates only if it needs them.
pub fn http_client(url: &str) -> Result<Client, Error> {
    Http::new(url, None).map(|http| http.client)
}

/// A client for one server.
pub(crate) struct Http {
    pub client: Client,
    pub url: Url,
    secrets: Vec<SecretString>,
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    /// `Null` unless the body is JSON. Other bodies are dropped unread, since an error page may echo the URL.
    pub json: Value,
}

impl Http {
    pub fn new(url: &str, proxy: Option<&SecretString>) -> Result<Self, Error> {
        let url = parse_url(url, &["http", "https"])
            .ok_or_else(|| Error::Setup("the address must be a URL that starts with http:// or https://".into()))?;
        let bad_proxy = || {
            Error::Setup("the proxy must be a URL that starts with http://, https://, socks5:// or socks5h://".into())
        };
        let proxy = proxy
            .map(|proxy| {
                parse_url(proxy.expose_secret(), &["http", "https", "socks5", "socks5h"]).ok_or_else(bad_proxy)
            })
            .transpose()?;

        let builder = Client::builder()
            .user_agent(concat!("signoff/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_DEADLINE);
        let (builder, proxy_may_use_tls) = match &proxy {
            Some(proxy) => {
                (builder.proxy(Proxy::all(proxy.clone()).map_err(|_| bad_proxy())?), proxy.scheme() == "https")
            }
            None if is_loopback(&url) => (builder.no_proxy(), false),
            None => (builder, environment_names_a_tls_proxy()),
        };
        let roots = if url.scheme() == "https" || proxy_may_use_tls {
            Arc::clone(&SYSTEM_ROOTS)
        } else {
            Arc::new(RootCertStore::empty())
        };
        let client = builder
            .use_preconfigured_tls(tls(roots))
            .build()
            .map_err(|error| Error::Setup(format!("cannot set up the HTTP client: {}", error.without_url())))?;

        let password = proxy.as_ref().and_then(Url::password).unwrap_or_default();
        Ok(Self { client, url, secrets: Vec::new() }.hiding(password))
    }

    /// A client for a messenger's API, to whose URL the adapter adds path segments.
    pub fn for_bot(connection: &Connection, default_url: &str) -> Result<Self, Error> {
        let token = checked_token(&connection.token)?;
        let url = connection.api_url.as_deref().unwrap_or(default_url).trim().trim_end_matches('/');
        // Only what follows a colon is matched, because an echoed URL may spell the colon as %3A.
        Ok(Self::new(url, connection.proxy.as_ref())?.hiding(token.rsplit(':').next().unwrap_or(token)))
    }

    pub fn hiding(mut self, secret: &str) -> Self {
        if !secret.is_empty() {
            self.secrets.push(secret.into());
        }
        self
    }

    pub fn url_of(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{path}", self.url.path().trim_end_matches('/')));
        url
    }

    /// The host and port, which are all of the URL that an error may show.
    pub fn host(&self) -> String {
        let host = self.url.host_str().unwrap_or_default();
        self.url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
    }

    pub async fn fetch(&self, request: RequestBuilder, deadline: Duration) -> Result<Reply, Error> {
        let exchange = async {
            let response = request.send().await?;
            let (status, retry_after) = (response.status(), retry_after(&response));
            let json = serde_json::from_slice(&response.bytes().await?).unwrap_or_default();
            Ok(Reply { status, retry_after, json })
        };
        self.within(deadline, exchange).await?.map_err(|error| self.network_error(&error))
    }

    pub async fn within<T>(&self, deadline: Duration, call: impl IntoFuture<Output = T>) -> Result<T, Error> {
        tokio::time::timeout(deadline, call)
            .await
            .map_err(|_| Error::Temporary(format!("{} did not answer within {} s", self.host(), deadline.as_secs())))
    }

    pub fn network_error(&self, error: &reqwest::Error) -> Error {
        // The outermost error prints the URL; the innermost names the fault.
        let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
        let cause = cause.map_or_else(|| "the request failed".to_owned(), |cause| self.quote(&cause.to_string()));
        Error::Temporary(format!("the connection to {} failed: {cause}", self.host()))
    }

    /// The error for a reply that is not in the service's format, and so probably a proxy's.
    pub fn foreign_reply(&self, reply: &Reply) -> Error {
        match reply.status {
            StatusCode::TOO_MANY_REQUESTS => reply.rate_limited(),
            StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                Error::Setup("the proxy refused its login or password: check the proxy URL".into())
            }
            status => self.unreadable(&format!("HTTP {}", status.as_u16())),
        }
    }

    pub fn unreadable(&self, what: &str) -> Error {
        Error::Temporary(format!(
            "{} gave an unexpected reply ({what}); if this lasts, check api_url and the proxy",
            self.host()
        ))
    }

    /// Makes someone else's text fit to appear in an error.
    pub fn quote(&self, text: &str) -> String {
        let hidden =
            self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret.expose_secret(), "[hidden]"));
        text::shorten(&hidden.replace(char::is_control, " "), LONGEST_QUOTE)
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.host())
    }
}

impl Reply {
    pub fn rate_limited(&self) -> Error {
        Error::RateLimited(self.retry_after.unwrap_or(Duration::from_secs(1)))
    }
}

/// The whole seconds that a long poll asks for, and the deadline of that call.
pub(crate) fn poll_timing(wait: Duration, longest_secs: u32) -> (u32, Duration) {
    let secs = u32::try_from(wait.as_millis().div_ceil(1000)).unwrap_or(u32::MAX).min(longest_secs);
    (secs, Duration::from_secs(secs.into()) + POLL_GRACE)
}

pub(crate) fn retry_after(response: &Response) -> Option<Duration> {
    let secs = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim().parse().ok()?;
    Some(Duration::from_secs(secs).clamp(Duration::from_secs(1), LONGEST_PAUSE))
}

pub(crate) fn checked_token(token: &SecretString) -> Result<&str, Error> {
    let token = token.expose_secret();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::Setup(
            "the token is empty, or holds a space or a non-ASCII character: copy it again".into(),
        ));
    }
    Ok(token)
}

fn parse_url(url: &str, schemes: &[&str]) -> Option<Url> {
    Url::parse(url).ok().filter(|url| schemes.contains(&url.scheme()) && url.has_host())
}

/// Among the variables that apply to a plain `http://` address.
fn environment_names_a_tls_proxy() -> bool {
    let mut proxies = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"].into_iter().flat_map(std::env::var);
    proxies.any(|proxy| parse_url(&proxy, &["https"]).is_some())
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

#[allow(deprecated, reason = "ring is the provider that reqwest is built with")]
fn tls(roots: Arc<RootCertStore>) -> ClientConfig {
    ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default TLS versions")
        .with_root_certificates(roots)
        .with_no_client_auth()
}
