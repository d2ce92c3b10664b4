//! Secrets that stand for a holder until a time. Only their hashes are stored.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::store::audit::seal;
use crate::store::driver::params;
use crate::store::{Db, Result, Tx};
use crate::time::Time;

/// A secret of one kind is never taken for another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum PassKind {
    Session,
    Link,
    Widget,
}

impl Db {
    /// The holder of a pass that has not expired.
    pub fn pass<T: DeserializeOwned>(&mut self, kind: PassKind, secret: &str, now: Time) -> Result<Option<T>> {
        let sql = "SELECT holder FROM passes WHERE hash = $1 AND kind = $2 AND expires_at > $3";
        self.one(sql, params![&seal(secret), <&str>::from(kind), now], |row| row.json(0))
    }

    pub fn pass_holders<T: DeserializeOwned>(&mut self, kind: PassKind, now: Time) -> Result<Vec<T>> {
        let sql = "SELECT holder FROM passes WHERE kind = $1 AND expires_at > $2";
        self.all(sql, params![<&str>::from(kind), now], |row| row.json(0))
    }
}

impl Tx<'_> {
    /// Gives the new secret, as 64 hex digits, on which the holder may depend. Clears the expired passes away.
    pub fn issue_pass<T: Serialize>(
        &mut self,
        kind: PassKind,
        holder: impl FnOnce(&str) -> T,
        until: Time,
    ) -> Result<String> {
        self.drop_expired_passes()?;
        let secret = crate::random_hex::<32>();
        self.execute(
            "INSERT INTO passes (hash, kind, holder, expires_at) VALUES ($1, $2, $3, $4)",
            params![&seal(&secret), <&str>::from(kind), &serde_json::to_string(&holder(&secret))?, until],
        )?;
        Ok(secret)
    }

    /// Gives the holder, once.
    pub fn spend_pass<T: DeserializeOwned>(&mut self, kind: PassKind, secret: &str) -> Result<Option<T>> {
        let now = self.now;
        let holder = self.pass(kind, secret, now)?;
        self.execute("DELETE FROM passes WHERE hash = $1 AND kind = $2", params![&seal(secret), <&str>::from(kind)])?;
        Ok(holder)
    }

    pub fn drop_expired_passes(&mut self) -> Result<()> {
        let now = self.now;
        self.execute("DELETE FROM passes WHERE expires_at <= $1", params![now]).map(drop)
    }
}
