//! The tokens that the daemon makes when the config has none. Only their hashes are stored.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::approval::Event;
use crate::config::TokenRole;
use crate::store::{Db, Result, Tx};

const SETTING: &str = "tokens";

pub struct NewToken {
    pub name: &'static str,
    pub value: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredToken {
    pub name: String,
    pub role: TokenRole,
    pub hash: [u8; 32],
}

/// Tokens are looked up by hash, so the time a lookup takes says nothing about a token's text.
pub(super) fn hash(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

pub(super) fn stored(db: &mut Db) -> Result<Vec<StoredToken>> {
    Ok(db.setting(SETTING)?.unwrap_or_default())
}

pub(super) fn generate(tx: &mut Tx) -> Result<Vec<NewToken>> {
    let make = |(name, role)| {
        let value = format!("signoff_{name}_{}", crate::random_hex::<20>());
        (StoredToken { name: String::from(name), role, hash: hash(&value) }, NewToken { name, value })
    };
    let (stored, made): (Vec<_>, _) =
        [("admin", TokenRole::Admin), ("agent", TokenRole::Agent)].map(make).into_iter().unzip();
    tx.set_setting(SETTING, &stored)?;
    Ok(made)
}

pub fn reset_tokens(tx: &mut Tx) -> Result<Vec<NewToken>> {
    tx.record(&Event::TokensReset)?;
    generate(tx)
}
