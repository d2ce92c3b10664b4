//! The `tokens` list.

use secrecy::ExposeSecret;

use super::error::Result;
use super::field::Field;
use super::secrets::Secrets;
use super::{Token, TokenRole};
use crate::approval::{Operator, Scope};

pub(super) fn read(list: &Field, secrets: &Secrets) -> Result<Vec<Token>> {
    let mut tokens: Vec<Token> = Vec::new();
    for item in list.items()? {
        let token = read_token(&item, secrets)?;
        if tokens.iter().any(|other| other.name.to_lowercase() == token.name.to_lowercase()) {
            return Err(item.section("name").error(format_args!("repeats {}; give each token its own", token.name)));
        }
        if let Some(other) = tokens.iter().find(|other| other.value.expose_secret() == token.value.expose_secret()) {
            let complaint = format!("gives {} the same value as {}; each token needs its own", token.name, other.name);
            return Err(item.section("token_env").error(complaint));
        }
        tokens.push(token);
    }
    Ok(tokens)
}

pub(super) fn operators(tokens: &[Token]) -> Vec<Operator> {
    let operator = |token: &Token| Operator {
        name: token.name.clone(),
        admin: token.role == TokenRole::Admin,
        on_behalf: token.on_behalf,
        scope: token.scope.clone(),
    };
    tokens.iter().filter(|token| decides(token.role)).map(operator).collect()
}

fn decides(role: TokenRole) -> bool {
    matches!(role, TokenRole::Operator | TokenRole::Admin)
}

fn read_token(item: &Field, secrets: &Secrets) -> Result<Token> {
    item.allow(&["name", "role", "token_env", "templates", "on_behalf"])?;
    let token = Token {
        name: item.required("name", name)?,
        role: item.required("role", Field::choice)?,
        scope: Scope(item.optional("templates", |list| list.filled_list(template))?),
        on_behalf: item.optional("on_behalf", Field::boolean)?.unwrap_or(false),
        value: item.required("token_env", |name| secrets.token(name))?,
    };
    if token.on_behalf && !decides(token.role) {
        return Err(item.section("on_behalf").error("is for operator and admin tokens; remove it"));
    }
    Ok(token)
}

fn name(field: &Field) -> Result<String> {
    let name = field.word()?;
    // A `/` would make `ext:<token name>/<id>` ambiguous.
    if name.chars().count() > 64 || name.contains(|c: char| c == '/' || c.is_control()) {
        return Err(field.error("must be at most 64 characters on one line, with no `/`"));
    }
    Ok(name)
}

fn template(field: &Field) -> Result<String> {
    let name = field.word()?;
    if name.contains('*') {
        return Err(field.error("must be a template's exact name; remove `templates` to allow them all"));
    }
    Ok(name)
}
