use super::{Error, Result};
use crate::approval::{Approval, Identity, Scope};
use crate::config::TokenRole;

/// Who is calling, once their token has been checked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller {
    /// The token's name.
    pub name: String,
    pub standing: Standing,
    pub scope: Scope,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    Agent,
    Frontend,
    /// One end user in one session, vouched for by a `frontend` token.
    Widget {
        user: Identity,
        session_id: String,
    },
    Operator {
        admin: bool,
        on_behalf: bool,
    },
}

impl Caller {
    /// An agent of any template, for a program that embeds the kernel.
    pub fn agent(name: &str) -> Self {
        Self::of_token(name, TokenRole::Agent, Scope::default(), false)
    }

    pub fn of_token(name: &str, role: TokenRole, scope: Scope, on_behalf: bool) -> Self {
        let standing = match role {
            TokenRole::Agent => Standing::Agent,
            TokenRole::Frontend => Standing::Frontend,
            TokenRole::Operator => Standing::Operator { admin: false, on_behalf },
            TokenRole::Admin => Standing::Operator { admin: true, on_behalf },
        };
        Self { name: name.to_owned(), standing, scope }
    }

    pub fn sees(&self, approval: &Approval) -> bool {
        let call = &approval.request.call;
        let in_scope = self.scope.covers(call.template.as_deref());
        match &self.standing {
            Standing::Agent => approval.request.requested_by == self.name,
            Standing::Operator { .. } => in_scope,
            Standing::Frontend => in_scope && call.end_user().is_some(),
            Standing::Widget { user, session_id } => {
                in_scope && call.end_user() == Some(user) && call.session_id.as_ref() == Some(session_id)
            }
        }
    }

    /// Whether what this caller is shown may reach an end user.
    pub fn faces_end_user(&self) -> bool {
        matches!(self.standing, Standing::Frontend | Standing::Widget { .. })
    }

    pub fn is_admin(&self) -> bool {
        matches!(self.standing, Standing::Operator { admin: true, .. })
    }

    pub fn require_agent(&self) -> Result<()> {
        require(self.standing == Standing::Agent, "this needs a token with the role agent")
    }

    pub fn require_operator(&self) -> Result<()> {
        require(
            matches!(self.standing, Standing::Operator { .. }),
            "this needs a token with the role operator or admin",
        )
    }

    /// Roles and people hold for every template, so an admin who is limited to some may not change them.
    pub fn require_full_admin(&self) -> Result<()> {
        require(self.is_admin(), "this needs a token with the role admin")?;
        require(self.scope.0.is_none(), "this needs an admin token that is not limited to templates")
    }
}

pub(super) fn require(allowed: bool, otherwise: &'static str) -> Result<()> {
    if allowed { Ok(()) } else { Err(Error::Forbidden(otherwise)) }
}
