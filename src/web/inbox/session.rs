//! Who is signed in. A session holds only a token's name, so it follows that token's role and scope.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{Extensions, HeaderMap, Uri, header};
use cookie::Cookie;
use serde::{Deserialize, Serialize};

use super::page::Go;
use crate::approval::Identity;
use crate::kernel::{Caller, Desk, Error, Kernel, Result, Settings, Standing};
use crate::store::inbox::PassKind;
use crate::store::{self, Db, number_of};
use crate::time::Time;
use crate::web::salted;

pub const COOKIE: &str = "signoff_session";
pub const SESSION_LIFE: Duration = Duration::from_secs(12 * 60 * 60);
const LINK_LIFE: Duration = Duration::from_secs(10 * 60);

#[derive(Clone)]
pub struct Session {
    pub caller: Arc<Caller>,
    pub secret: String,
}

/// Whom a session or a link stands for.
#[derive(Serialize, Deserialize)]
pub struct Holder {
    pub token: String,
    /// The account that was sent the link. The pass lasts only while it stays linked to the token.
    pub account: Option<Identity>,
    /// Ties the pass to the token's value. Salted with the secret, so that the database is no help in guessing it.
    seal: String,
}

impl Session {
    pub async fn of(kernel: &Kernel, headers: &HeaderMap) -> Result<Option<Self>> {
        let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let ours = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == COOKIE);
        match ours {
            Some(cookie) => Self::find(kernel, PassKind::Session, cookie.value()).await,
            None => Ok(None),
        }
    }

    pub async fn find(kernel: &Kernel, kind: PassKind, secret: &str) -> Result<Option<Self>> {
        let (settings, now, secret) = (kernel.settings(), kernel.clock().now(), secret.to_owned());
        let read = kernel.read(move |db| {
            Ok(standing_pass(db, &settings, kind, &secret, now)?.map(|(caller, _)| Self { caller, secret }))
        });
        read.await
    }

    /// The session that the frame found, or the way to sign in and come back.
    pub fn required(extensions: &Extensions, uri: &Uri) -> std::result::Result<Self, Go> {
        let page = uri.path().strip_prefix("/approvals/").and_then(destination);
        let sign_in = || Go(page.map_or_else(|| "/sign-in".into(), |page| format!("/sign-in?next={page}")));
        extensions.get::<Option<Self>>().cloned().flatten().ok_or_else(sign_in)
    }

    pub fn csrf(&self) -> String {
        salted(&self.secret, b"csrf")
    }
}

impl<S: Sync> FromRequestParts<S> for Session {
    type Rejection = Go;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> std::result::Result<Self, Go> {
        Self::required(&parts.extensions, &parts.uri)
    }
}

/// The name of a page that signing in may lead to.
pub fn destination(page: &str) -> Option<&str> {
    let is_request = number_of(page).is_some() && page.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    (is_request || ["history", "grants", "people", "channels"].contains(&page)).then_some(page)
}

/// A token that decides for others, or not at all, is no person.
pub fn may_sign_in(caller: &Caller) -> bool {
    matches!(caller.standing, Standing::Operator { on_behalf: false, .. })
}

/// A pass whose token is still in the config with the same value, and may still sign in.
pub fn standing_pass(
    db: &mut Db,
    settings: &Settings,
    kind: PassKind,
    secret: &str,
    now: Time,
) -> store::Result<Option<(Arc<Caller>, Holder)>> {
    let Some(holder) = db.pass::<Holder>(kind, secret, now)? else { return Ok(None) };
    let Some((caller, value)) = settings.caller_named(&holder.token) else { return Ok(None) };
    let is_linked = match &holder.account {
        Some(account) => db.directory()?.same_person(account, &Identity::of_token(&holder.token)),
        None => true,
    };
    Ok((is_linked && may_sign_in(&caller) && holder.seal == salted(secret, &value)).then_some((caller, holder)))
}

/// Gives the secret of a new session or link.
pub fn issue(desk: &mut Desk, kind: PassKind, token: &str, account: Option<Identity>) -> Result<String> {
    let known = desk.settings.caller_named(token).filter(|(caller, _)| may_sign_in(caller));
    let (_, value) = known.ok_or(Error::NotFound("operator"))?;
    let until = desk.tx.now + if kind == PassKind::Link { LINK_LIFE } else { SESSION_LIFE };
    let holder = |secret: &str| Holder { token: token.to_owned(), account, seal: salted(secret, &value) };
    Ok(desk.tx.issue_pass(kind, holder, until)?)
}

pub fn link_path(secret: &str) -> String {
    format!("/approvals/enter?pass={secret}")
}

/// A path that signs one browser in as this operator, within ten minutes.
pub async fn sign_in_link(kernel: &Kernel, token_name: &str) -> Result<String> {
    let name = token_name.to_owned();
    Ok(link_path(&kernel.write(move |desk| issue(desk, PassKind::Link, &name, None)).await?))
}
