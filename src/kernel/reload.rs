//! Puts a changed config in force.

use std::sync::Arc;

use anyhow::ensure;
use tokio::sync::watch;

use super::{Kernel, Settings, tokens};
use crate::config::{Config, exposed};

impl Kernel {
    /// Changes each time that a reloaded config is put in force.
    pub fn reloads(&self) -> watch::Receiver<Arc<Settings>> {
        self.0.settings.subscribe()
    }

    /// Swaps the settings, or on an error leaves them. Gives the changed keys that only a restart applies.
    ///
    /// Follow it with [`Self::review_open_requests`], since the staff may have changed.
    pub async fn reload(&self, mut config: Config) -> anyhow::Result<Vec<&'static str>> {
        let old = &self.settings().config;
        // A file that was cut short must not bring the first start's admin token back to life.
        ensure!(
            old.tokens.is_empty() || !config.tokens.is_empty(),
            "it has no `tokens` any more; restart to go back to generated ones"
        );
        let fixed = [
            ("listen", config.listen != old.listen),
            ("data_dir", config.data_dir != old.data_dir),
            ("database_url_env", exposed(&config.database_url) != exposed(&old.database_url)),
        ];
        (config.listen, config.data_dir, config.database_url) =
            (old.listen, old.data_dir.clone(), old.database_url.clone());
        let (cards, generated) = (Settings::cards(&config)?, self.read(tokens::stored).await?);
        self.0.settings.send_replace(Arc::new(Settings::new(config, cards, &generated)));
        Ok(fixed.into_iter().filter_map(|(key, changed)| changed.then_some(key)).collect())
    }
}
