//! Posts events to an HTTP endpoint, signed as Standard Webhooks 1.0 describes.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use hmac::{Hmac, Mac};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use sha2::Sha256;

use crate::Error;
use crate::http::{self, CALL_DEADLINE, Http};

#[derive(Clone)]
pub struct WebhookConnection {
    /// Its path and query are treated as secret.
    pub url: String,
    /// Sent as a bearer token.
    pub token: Option<SecretString>,
    /// Signs each body: `whsec_` and base64, or any other text, whose bytes are then the key.
    pub secret: Option<SecretString>,
    pub proxy: Option<SecretString>,
}

impl fmt::Debug for WebhookConnection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WebhookConnection").finish_non_exhaustive()
    }
}

#[derive(Debug)]
pub struct Webhook {
    http: Http,
    token: Option<SecretString>,
    signing_key: Option<SecretSlice<u8>>,
}

impl Webhook {
    pub fn new(connection: WebhookConnection) -> Result<Self, Error> {
        connection.token.as_ref().map(http::checked_token).transpose()?;
        Ok(Self {
            http: Http::new(&connection.url, connection.proxy.as_ref())?,
            signing_key: connection.secret.as_ref().map(signing_key).transpose()?,
            token: connection.token,
        })
    }

    /// Makes one attempt. `id` holds no dot and is the same on a retry; `unix_secs` is the time of this attempt.
    pub async fn post(&self, id: &str, unix_secs: i64, body: String) -> Result<(), Error> {
        let mut request = (self.http.client.post(self.http.url.clone()))
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", unix_secs);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose_secret());
        }
        if let Some(key) = &self.signing_key {
            request = request.header("webhook-signature", signature(key, id, unix_secs, &body));
        }
        let response = self.http.within(CALL_DEADLINE, request.body(body).send()).await?;
        self.judge(&response.map_err(|error| self.http.network_error(&error))?)
    }

    fn judge(&self, response: &Response) -> Result<(), Error> {
        let status = response.status().as_u16();
        let answered = format!("{} answered HTTP {status}", self.http.host());
        Err(match (status, http::retry_after(response)) {
            (200..=299, _) => return Ok(()),
            (300..=399, _) => Error::Permanent(format!("{answered}; redirects are not followed, so set the final URL")),
            (401 | 403, _) => Error::Setup(format!("{answered}: check the webhook's token and secret")),
            (407, _) => Error::Setup(format!("{answered}: check the proxy's login and password")),
            (429 | 503, Some(pause)) => Error::RateLimited(pause),
            (408 | 429 | 500.., _) => Error::Temporary(answered),
            _ => Error::Permanent(answered),
        })
    }
}

fn signing_key(secret: &SecretString) -> Result<SecretSlice<u8>, Error> {
    let secret = secret.expose_secret();
    let key = match secret.strip_prefix("whsec_") {
        Some(encoded) => STANDARD_NO_PAD
            .decode(encoded.trim_end_matches('='))
            .map_err(|_| Error::Setup("the signing secret starts with whsec_, but the rest is not base64".into()))?,
        None => secret.as_bytes().to_vec(),
    };
    if key.is_empty() {
        return Err(Error::Setup("the signing secret is empty".into()));
    }
    Ok(key.into())
}

fn signature(key: &SecretSlice<u8>, id: &str, unix_secs: i64, body: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key.expose_secret()).expect("HMAC takes a key of any length");
    let mac = mac.chain_update(format!("{id}.{unix_secs}.")).chain_update(body);
    format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
}
