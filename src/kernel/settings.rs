use std::collections::HashMap;
use std::sync::Arc;

use secrecy::ExposeSecret;

use super::Caller;
use super::tokens::{self, StoredToken};
use crate::approval::{Directory, Operator, Scope, World};
use crate::card::{Cards, Look};
use crate::config::{Config, TokenRole};
use crate::time::Time;

/// The config in force, and what is built from it.
pub struct Settings {
    pub config: Config,
    pub cards: Cards,
    callers: HashMap<[u8; 32], Arc<Caller>>,
}

impl Settings {
    pub fn cards(config: &Config) -> anyhow::Result<Cards> {
        Ok(Cards::new(Look {
            language: config.language.code(),
            timezone: config.timezone.clone(),
            public_url: config.public_url.clone(),
            context_template: config.context_template.clone(),
            templates_dir: config.templates_dir.clone(),
        })?)
    }

    /// The generated tokens count only while the config names none.
    pub(super) fn new(mut config: Config, cards: Cards, generated: &[StoredToken]) -> Self {
        let mut callers = HashMap::new();
        for token in &config.tokens {
            let caller = Caller::of_token(&token.name, token.role, token.scope.clone(), token.on_behalf);
            callers.insert(tokens::hash(token.value.expose_secret()), Arc::new(caller));
        }
        for token in generated.iter().filter(|_| config.tokens.is_empty()) {
            callers.insert(token.hash, Arc::new(Caller::of_token(&token.name, token.role, Scope::default(), false)));
            if token.role == TokenRole::Admin {
                let admin =
                    Operator { name: token.name.clone(), admin: true, on_behalf: false, scope: Scope::default() };
                config.staff.operators.push(admin);
            }
        }
        Self { config, cards, callers }
    }

    pub fn authenticate(&self, token: &str) -> Option<Arc<Caller>> {
        self.callers.get(&tokens::hash(token)).cloned()
    }

    /// The caller with this token name, and a fingerprint that changes with the token's value.
    pub fn caller_named(&self, name: &str) -> Option<(Arc<Caller>, [u8; 32])> {
        let (hash, caller) = self.callers.iter().find(|(_, caller)| caller.name == name)?;
        Some((caller.clone(), *hash))
    }

    pub fn world<'a>(&'a self, now: Time, directory: &'a Directory) -> World<'a> {
        World { now, directory, staff: &self.config.staff }
    }
}
