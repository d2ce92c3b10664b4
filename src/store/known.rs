//! What a batch need not ask twice. Nobody else can write while it runs, and on PostgreSQL each
//! query saved is a round trip.

use std::sync::Arc;

use super::{Db, Delivery, Result, Snapshot, Tx};
use crate::approval::{Approval, Directory};
use crate::time::Time;

/// Passes from each command that is kept to the next, and ends with the batch.
#[derive(Clone, Default)]
pub(super) struct Known {
    directory: Option<Arc<Directory>>,
    pub last_request: Option<(i64, String, Time)>,
    /// A request that has no row in the outbox.
    pub undelivered: Option<i64>,
}

impl Tx<'_> {
    pub fn directory(&mut self) -> Result<Arc<Directory>> {
        let directory = self.known.directory.clone().map_or_else(|| Db::directory(self), Ok)?;
        Ok(self.known.directory.insert(directory).clone())
    }

    pub fn set_directory(&mut self, directory: &Directory) -> Result<()> {
        self.known.directory = None;
        self.set_setting("directory", directory)?;
        self.set_setting("directory_stamp", &crate::random_hex::<8>())
    }

    pub fn last_request(&mut self) -> Result<Option<(i64, String, Time)>> {
        self.known.last_request.clone().map_or_else(|| Db::last_request(self), |last| Ok(Some(last)))
    }

    pub fn deliveries_of(&mut self, approval: i64) -> Result<Vec<Delivery>> {
        if self.known.undelivered == Some(approval) {
            return Ok(Vec::new());
        }
        let deliveries = Db::deliveries_of(self, approval)?;
        self.known.undelivered = deliveries.is_empty().then_some(approval);
        Ok(deliveries)
    }

    pub fn snapshot(&mut self, approval: Approval) -> Result<Snapshot> {
        Ok(Snapshot { deliveries: self.deliveries_of(approval.number)?, approval })
    }
}
