//! Short-lived tokens, each for one end user in one session.

use std::time::Duration;

use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::{Answer, Authenticated, Body, Reply};
use crate::approval::{Id, Identity};
use crate::kernel::{Caller, Error, Kernel, Settings, Standing};
use crate::store::inbox::PassKind;
use crate::time::Time;
use crate::web::salted;

pub(super) const PREFIX: &str = "signoff_widget_";
const LIFETIME: Duration = Duration::from_secs(15 * 60);
const LONGEST_SESSION_ID: usize = 256;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = WidgetVisitor)]
pub struct Visitor {
    /// As in the requests' `origin.user`, such as `web:42`.
    user: Identity,
    /// As in the requests' `session_id`.
    #[serde(deserialize_with = "Id::required")]
    #[schema(value_type = Id)]
    session_id: String,
}

#[derive(Serialize, ToSchema)]
struct WidgetToken {
    token: String,
    expires_at: Time,
}

#[derive(Serialize, Deserialize)]
struct Holder {
    visitor: Visitor,
    /// The name of the `frontend` token that vouched for the visitor.
    frontend: String,
    /// Ties the pass to that token's value, and is of no use for guessing it.
    seal: String,
    expires_at: Time,
}

/// A widget token that was found in the store.
pub(super) struct Pass {
    secret: String,
    holder: Holder,
}

/// Get a token for the widget
///
/// For `frontend` tokens. It lasts 15 minutes, and sees only the requests of this user in this session.
#[utoipa::path(post, path = "/v1/widget/tokens", operation_id = "issue_widget_token", request_body = Visitor,
    responses((status = 200, description = "A token to hand to that user's browser", body = WidgetToken)))]
pub async fn issue(
    State(kernel): State<Kernel>,
    Authenticated(caller): Authenticated,
    Body(visitor): Body<Visitor>,
) -> Answer {
    let frontend = kernel.settings().caller_named(&caller.name).filter(|_| caller.standing == Standing::Frontend);
    let (_, fingerprint) = frontend.ok_or(Error::Forbidden("this needs a token with the role frontend"))?;
    let visitor = visitor.checked()?;
    let issued = kernel.write(move |desk| {
        let (frontend, expires_at) = (caller.name.clone(), desk.tx.now + LIFETIME);
        let holder = |secret: &str| Holder { visitor, frontend, seal: salted(secret, &fingerprint), expires_at };
        let secret = desk.tx.issue_pass(PassKind::Widget, holder, expires_at)?;
        Ok(WidgetToken { token: format!("{PREFIX}{secret}"), expires_at })
    });
    Ok(Reply::ok(&issued.await?))
}

impl Visitor {
    fn checked(self) -> Result<Self, Error> {
        let user = self.user.person().map_err(|problem| Error::invalid("user", problem))?;
        if self.session_id.trim().is_empty() || self.session_id.chars().count() > LONGEST_SESSION_ID {
            return Err(Error::invalid("session_id", format!("must be 1 to {LONGEST_SESSION_ID} characters")));
        }
        Ok(Self { user, session_id: self.session_id })
    }
}

impl Pass {
    /// `secret` is what follows the prefix.
    pub fn find(kernel: &Kernel, secret: String) -> impl Future<Output = Result<Option<Self>, Error>> {
        let now = kernel.clock().now();
        kernel.read(move |db| Ok(db.pass(PassKind::Widget, &secret, now)?.map(|holder| Self { secret, holder })))
    }

    pub fn expires_at(&self) -> Time {
        self.holder.expires_at
    }

    /// `None` once the token that vouched for it is removed, replaced or given another role.
    pub fn caller(&self, settings: &Settings) -> Option<Caller> {
        let (frontend, fingerprint) = settings.caller_named(&self.holder.frontend)?;
        let Visitor { user, session_id } = &self.holder.visitor;
        let standing = Standing::Widget { user: user.clone(), session_id: session_id.clone() };
        let vouched = frontend.standing == Standing::Frontend && salted(&self.secret, &fingerprint) == self.holder.seal;
        vouched.then(|| Caller { standing, ..Caller::clone(&frontend) })
    }
}
