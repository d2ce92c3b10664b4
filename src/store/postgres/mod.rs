//! PostgreSQL, which any number of replicas can share. They take turns as one writer.

mod address;
mod arrival;
mod driver;
mod lease;
mod news;
mod session;
mod tls;

use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use tokio_postgres::error::SqlState;

pub use arrival::move_to_postgres;
pub use lease::{Candidate, Lease};
pub use news::{Listener, News, Prompt};

use super::driver::{Backend, Driver, Error, Result};
use address::Address;
use news::Voice;

/// Keyed by the schema, so that installations in one database do not wait for each other.
const WRITE_LOCK: &str = "pg_advisory_xact_lock(hashtext('signoff writer'), hashtext(current_schema()))";

#[derive(Clone)]
pub struct Postgres {
    address: Arc<Address>,
    voice: Arc<Voice>,
}

impl Postgres {
    /// Checks the URL and reads the certificates that it names, without connecting.
    pub fn new(url: &SecretString) -> Result<Self> {
        let address = Address::parse(url.expose_secret());
        let address = address.map_err(|problem| Error(format!("the URL in database_url_env: {problem}")))?;
        Ok(Self { address: Arc::new(address), voice: Arc::default() })
    }
}

impl Backend for Postgres {
    fn connect(&self) -> Result<Box<dyn Driver>> {
        Ok(Box::new(driver::PostgresDriver::connect(self.clone())?))
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        // A server's `detail` can quote a stored row, so only its message is taken.
        let text = error.as_db_error().map(|refusal| refusal.message().to_owned());
        let unused = error.code() == Some(&SqlState::UNDEFINED_TABLE);
        let advice = if unused { "; no daemon has run on this database yet" } else { "" };
        Self(format!("PostgreSQL: {}{advice}", text.unwrap_or_else(|| with_causes(error))))
    }
}

fn with_causes(error: tokio_postgres::Error) -> String {
    format!("{:#}", anyhow::Error::new(error))
}
