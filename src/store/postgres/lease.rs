//! The right to talk to the messengers: a lock that lasts as long as its holder's connection.

use std::time::Duration;

use super::session::{PATIENCE, Session, within};
use super::{Postgres, WRITE_LOCK};
use crate::store::driver::Driver;
use crate::store::{Db, Error, Result};
use crate::time::SECOND;

const LOCK_KEY: &str = "hashtext('signoff lease'), hashtext(current_schema())";
/// The database drops a holder that froze or lost its network.
const EXPIRY: &str = "SET idle_session_timeout = '6s'";
const RENEW_EVERY: Duration = SECOND;
/// With the pause before it, less than the expiry: a holder stops before another can start.
const RENEWAL_PATIENCE: Duration = Duration::from_secs(4);
const TRY_EVERY: Duration = Duration::from_millis(500);

/// One term of holding the lease. The latest is stored, which shuts out writes under any earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lease(u64);

/// A replica's connection for the lease. Dropping it gives the lease up.
pub struct Candidate(Session);

impl Postgres {
    pub async fn candidate(&self) -> Result<Candidate> {
        let session = Session::open(&self.address).await?;
        within(PATIENCE, session.client.batch_execute(EXPIRY)).await?;
        Ok(Candidate(session))
    }
}

/// Whether any replica is running. It waits first, so that a lease which was just given up has been taken again.
pub(super) fn is_held(driver: &mut dyn Driver) -> Result<bool> {
    driver.execute(&format!("SELECT pg_sleep({})", 3.0 * TRY_EVERY.as_secs_f64()), &[])?;
    Ok(driver.execute(&format!("SELECT 1 WHERE pg_try_advisory_xact_lock({LOCK_KEY})"), &[])? == 0)
}

impl Candidate {
    /// Waits until no other replica has the lease, and takes it.
    pub async fn win(&mut self) -> Result<Lease> {
        let (client, try_lock) = (&self.0.client, format!("SELECT pg_try_advisory_lock({LOCK_KEY})"));
        while !within(PATIENCE, client.query_typed_one(&try_lock, &[])).await?.try_get::<_, bool>(0)? {
            tokio::time::sleep(TRY_EVERY).await;
        }
        let term = rand::random();
        // On the connection that has the lock, so that a winner who has lost it again cannot store its term.
        let begin_term = format!(
            "SELECT {WRITE_LOCK};
             INSERT INTO settings (key, value) VALUES ('lease', '{term}')
             ON CONFLICT (key) DO UPDATE SET value = excluded.value"
        );
        within(PATIENCE, client.batch_execute(&begin_term)).await?;
        Ok(Lease(term))
    }

    /// Renews the lease until that fails, and says why it did.
    pub async fn keep(&mut self) -> Error {
        loop {
            // Nothing is heard on this connection but its end.
            drop(tokio::time::timeout(RENEW_EVERY, self.0.heard.recv()).await);
            if let Err(error) = within(RENEWAL_PATIENCE, self.0.client.batch_execute("SELECT 1")).await {
                return error;
            }
        }
    }
}

impl Lease {
    /// Fails if another term has begun.
    pub fn check(self, db: &mut Db) -> Result<()> {
        let current = db.setting("lease")? == Some(self.0);
        current.then_some(()).ok_or_else(|| Error("another replica has taken over the messengers".into()))
    }
}
