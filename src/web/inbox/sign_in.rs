//! Signing in with a token or a one-time link, and signing out.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{ConnectInfo, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use cookie::{Cookie, SameSite};
use minijinja::context;

use super::attempts::Attempts;
use super::fields::{Fields, Submitted};
use super::frame::header_text;
use super::page::{Answer, Go, Page, Trouble};
use super::session::{self, COOKIE, Holder, SESSION_LIFE, Session, destination, may_sign_in};
use super::test_card::private_lane;
use crate::approval::{Audience, Identity};
use crate::card::Note;
use crate::kernel::{self, Address, Desk, Kernel};
use crate::store::inbox::PassKind;

/// A token this long cannot be guessed, so it is checked even from an address that is over its limit.
/// Behind a proxy everyone has one address, and a stranger could otherwise lock the operators out.
const UNGUESSABLE: usize = 24;
/// Whoever asks, an account is sent no more than this many links that still work.
const MOST_LINKS: usize = 3;

pub async fn show(
    State(kernel): State<Kernel>,
    Extension(session): Extension<Option<Session>>,
    fields: Fields,
) -> Response {
    if session.is_some() { onward(&fields).into_response() } else { form(&kernel, &fields, false).into_response() }
}

fn form(kernel: &Kernel, fields: &Fields, link_sent: bool) -> Page {
    let config = &kernel.settings().config;
    let offers_link = config.public_url.is_some() && !config.staff.posts.is_empty();
    Page::new("sign_in.html", context! { next => destination(fields.text("next")), offers_link, link_sent })
}

fn onward(fields: &Fields) -> Go {
    Go(destination(fields.text("next")).map(|page| format!("/{page}")).unwrap_or_default())
}

pub async fn submit(
    State(kernel): State<Kernel>,
    Extension(attempts): Extension<Arc<Attempts>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    fields: Fields,
) -> Answer<Response> {
    if let Some(who) = fields.optional("who") {
        let (who, next) = (who.to_owned(), destination(fields.text("next")).map(str::to_owned));
        kernel.write(move |desk| send_links(desk, &who, next.as_deref())).await?;
        // The same page for any name, so that it gives none away.
        return Ok(form(&kernel, &fields, true).into_response());
    }
    let token = fields.text("token");
    let check =
        |over_limit: bool| kernel.settings().authenticate(token).filter(|_| !over_limit || token.len() >= UNGUESSABLE);
    let refuse = |status, key| Err(form(&kernel, &fields, false).with(Trouble::new(status, key)));
    let name = match attempts.judge(peer.ip(), kernel.clock().now(), check) {
        Ok(caller) if may_sign_in(&caller) => caller.name.clone(),
        Ok(_) => return refuse(StatusCode::FORBIDDEN, "not_a_person"),
        Err(false) => return refuse(StatusCode::FORBIDDEN, "wrong_token"),
        Err(true) => return refuse(StatusCode::TOO_MANY_REQUESTS, "too_many_attempts"),
    };
    let secret = kernel.write(move |desk| session::issue(desk, PassKind::Session, &name, None)).await?;
    Ok(with_cookie(&headers, &secret, SESSION_LIFE, onward(&fields)))
}

/// `who` is an operator's name, or an account linked to one.
fn send_links(desk: &mut Desk, who: &str, next: Option<&str>) -> kernel::Result<()> {
    let (settings, directory, now) = (desk.settings.clone(), desk.directory.clone(), desk.tx.now);
    let typed: Option<Identity> = who.parse().ok();
    let operator = settings.config.staff.operators.iter().filter(|operator| !operator.on_behalf).find(|operator| {
        let is_linked = |account| directory.same_person(account, &Identity::of_token(&operator.name));
        operator.name.to_lowercase() == who.to_lowercase() || typed.as_ref().is_some_and(is_linked)
    });
    let (Some(operator), Some(public_url)) = (operator, &settings.config.public_url) else { return Ok(()) };
    let unused: Vec<Holder> = desk.tx.pass_holders(PassKind::Link, now)?;
    for account in directory.accounts(&Identity::of_token(&operator.name)) {
        let sent = unused.iter().filter(|link| link.token == operator.name && link.account.as_ref() == Some(account));
        let Some(lane) = private_lane(&settings, account).filter(|_| sent.count() < MOST_LINKS) else { continue };
        let path = session::link_path(&session::issue(desk, PassKind::Link, &operator.name, Some(account.clone()))?);
        let url = format!("{public_url}{path}{}", next.map(|page| format!("&next={page}")).unwrap_or_default());
        let to = Address { lane, thread: None, audience: Audience::Staff, reply_to: None };
        desk.send_secret_note(to, &Note::SignIn { url })?;
    }
    Ok(())
}

/// Only shows a button, because scanners and previews fetch links too.
pub async fn show_link(State(kernel): State<Kernel>, fields: Fields) -> Answer {
    let link = Session::find(&kernel, PassKind::Link, fields.text("pass")).await?;
    let link = link.ok_or_else(|| spent(&kernel, &fields))?;
    let next = destination(fields.text("next"));
    Ok(Page::new("enter.html", context! { name => &link.caller.name, pass => link.secret, next }))
}

pub async fn use_link(State(kernel): State<Kernel>, headers: HeaderMap, fields: Fields) -> Answer<Response> {
    let link = fields.text("pass").to_owned();
    let exchange = kernel.write(move |desk| {
        let now = desk.tx.now;
        let found = session::standing_pass(desk.tx, &desk.settings, PassKind::Link, &link, now)?;
        desk.tx.spend_pass::<Holder>(PassKind::Link, &link)?;
        found.map(|(_, holder)| session::issue(desk, PassKind::Session, &holder.token, holder.account)).transpose()
    });
    let secret = exchange.await?.ok_or_else(|| spent(&kernel, &fields))?;
    Ok(with_cookie(&headers, &secret, SESSION_LIFE, onward(&fields)))
}

fn spent(kernel: &Kernel, fields: &Fields) -> Page {
    form(kernel, fields, false).with(Trouble::new(StatusCode::GONE, "spent_link"))
}

pub async fn sign_out(
    State(kernel): State<Kernel>,
    headers: HeaderMap,
    Submitted(session, _): Submitted,
) -> Answer<Response> {
    kernel.write(move |desk| Ok(desk.tx.spend_pass::<Holder>(PassKind::Session, &session.secret)?)).await?;
    Ok(with_cookie(&headers, "", Duration::ZERO, Go::to("/sign-in")))
}

/// `Lax`, so that a card's link opens signed in. With no `Path` it covers the inbox alone, under any prefix.
fn with_cookie(headers: &HeaderMap, secret: &str, life: Duration, go: Go) -> Response {
    let cookie = Cookie::build((COOKIE, secret))
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(header_text(headers, "origin").is_some_and(|origin| origin.starts_with("https://")))
        .max_age(life.try_into().unwrap_or_default());
    ([(header::SET_COOKIE, cookie.to_string())], go).into_response()
}
