//! Puts a changed config in force.

use std::sync::Arc;

use tokio::sync::watch;

use super::{Kernel, Settings};

impl Kernel {
    /// Changes each time that a reloaded config is put in force.
    pub fn reloads(&self) -> watch::Receiver<Arc<Settings>> {
        self.0.settings.subscribe()
    }
}
