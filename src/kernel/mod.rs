//! The daemon's core: every way in calls these methods, and each is one transaction.
//!
//! The kernel knows no messenger. It leaves what is to be sent in the store's outbox.

mod bus;
mod caller;
mod channels;
mod decisions;
mod desk;
mod directory;
mod dispatch;
mod error;
mod gate;
mod grants;
mod intake;
mod reload;
mod replicas;
mod requests;
mod review;
mod settings;
mod summary;
mod timers;
mod tokens;
mod waiters;

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use bus::Bus;
pub use caller::{Caller, Standing};
pub use channels::ChannelStatus;
pub use decisions::{Resolution, clean_comment};
pub use desk::Desk;
pub use directory::Person;
pub use dispatch::Address;
pub use error::{Error, Result};
pub use gate::{ClaimRequest, Execution, GateAnswer, GateStatus};
pub use grants::{Revocation, Revoked};
pub use settings::Settings;
pub use tokens::{NewToken, reset_tokens};

use crate::config::Config;
use crate::payload::DigestKey;
use crate::store::{self, Backend, Db, Lease, Postgres, Sqlite, Store};
use crate::time::Clock;

/// A handle to the core; clones share it.
#[derive(Clone)]
pub struct Kernel(Arc<Core>, Option<Lease>);

struct Core {
    store: Store,
    postgres: Option<Postgres>,
    bus: Arc<Bus>,
    clock: Clock,
    digests: DigestKey,
    settings: watch::Sender<Arc<Settings>>,
    stopping: CancellationToken,
}

/// The database that a config names. `for_daemon` creates it, and keeps other daemons out of an SQLite one.
pub fn backend(config: &Config, for_daemon: bool) -> store::Result<Arc<dyn Backend>> {
    if let Some(url) = &config.database_url {
        return Ok(Arc::new(Postgres::new(url)?));
    }
    let sqlite = if for_daemon { Sqlite::for_daemon(&config.data_dir) } else { Sqlite::existing(&config.data_dir) };
    Ok(Arc::new(sqlite?))
}

impl Kernel {
    /// Opens the store. Also gives the tokens made on a first start with none configured, which are shown once.
    pub async fn open(config: Config, clock: Clock) -> anyhow::Result<(Self, Vec<NewToken>)> {
        let bus = Arc::new(Bus::default());
        let publisher = bus.clone();
        let postgres = config.database_url.as_ref().map(Postgres::new).transpose()?;
        let backend = match &postgres {
            Some(postgres) => Arc::new(postgres.clone()),
            None => backend(&config, true)?,
        };
        let store = Store::open(backend, clock.clone(), move |changes| publisher.publish(changes)).await?;
        let cards = Settings::cards(&config)?;
        let needs_tokens = config.tokens.is_empty();
        let left_behind = postgres.is_some() && Sqlite::existing(&config.data_dir).is_ok();
        let prepare = move |tx: &mut store::Tx| {
            tx.check_in_service()?;
            let key = tx.setting("digest_key")?;
            if key.is_none() && left_behind {
                let problem = "data_dir holds an SQLite database, and the PostgreSQL one is empty; \
                    run `signoff move-to-postgres`, or name another data_dir to start afresh";
                return Err(store::Error(problem.into()));
            }
            let key: [u8; 32] = key.unwrap_or_else(rand::random);
            tx.set_setting("digest_key", &key)?;
            let made = if needs_tokens && tokens::stored(tx)?.is_empty() { tokens::generate(tx)? } else { Vec::new() };
            Ok((key, tokens::stored(tx)?, made))
        };
        let (key, stored, made) = store.write(prepare).await?;
        let settings = watch::Sender::new(Arc::new(Settings::new(config, cards, &stored)));
        let core = Core {
            store,
            postgres,
            bus,
            clock,
            digests: DigestKey::new(key),
            settings,
            stopping: CancellationToken::new(),
        };
        Ok((Self(Arc::new(core), None), made))
    }

    /// The database, if other replicas may share it.
    pub(crate) fn postgres(&self) -> Option<&Postgres> {
        self.0.postgres.as_ref()
    }

    /// A handle whose writes fail once another replica has taken the lease.
    pub fn under(&self, lease: Lease) -> Self {
        Self(self.0.clone(), Some(lease))
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.0.settings.borrow().clone()
    }

    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    pub fn bus(&self) -> &Bus {
        &self.0.bus
    }

    /// Cancelled when the daemon stops: waits end, streams close and background work winds down.
    pub fn stopping(&self) -> &CancellationToken {
        &self.0.stopping
    }

    /// Runs a command in a transaction. A refusal is committed too, with whatever it put in the audit log.
    pub async fn write<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Desk) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (settings, lease) = (self.settings(), self.1);
        let run = move |tx: &mut store::Tx| {
            lease.map_or(Ok(()), |lease| lease.check(tx))?;
            match command(&mut Desk::new(tx, settings)?) {
                Err(Error::Store(error)) => Err(error),
                outcome => Ok(outcome),
            }
        };
        self.0.store.write(run).await?
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Db) -> store::Result<T> + Send + 'static,
    ) -> Result<T> {
        Ok(self.0.store.read(query).await?)
    }
}
