//! What the database knows: the roles, how the channels have fared, and which rules have matched.

use std::collections::HashMap;
use std::sync::Arc;

use super::Check;
use crate::approval::{Directory, ToolPatterns};
use crate::config::Config;
use crate::kernel;
use crate::store::upkeep::FILE_NAME;
use crate::store::{self, Db, Health};
use crate::time::Time;

/// Empty where there is no database to read.
#[derive(Default)]
pub(super) struct Records {
    pub directory: Arc<Directory>,
    pub health: HashMap<String, Health>,
    /// Why each chat's latest card failed.
    pub unreached: HashMap<String, String>,
    pub last_event_at: Option<Time>,
    pub rules: Vec<Check>,
}

impl Records {
    pub fn read(config: &Config, checks: &mut Vec<Check>) -> Self {
        if config.database_url.is_none() && config.data_dir.join(FILE_NAME).try_exists().is_ok_and(|exists| !exists) {
            checks.push(Check::warn("store", "there is no database yet; `signoff serve` makes it"));
            return Self::default();
        }
        let records = kernel::backend(config, false).and_then(|backend| Self::of(&mut Db::connect(&*backend)?, config));
        checks.push(match &records {
            Ok(_) => Check::ok("store", "readable"),
            Err(error) => {
                Check::fail("store", format_args!("{error}; run doctor as the daemon's user, after its first start"))
            }
        });
        records.unwrap_or_default()
    }

    fn of(db: &mut Db, config: &Config) -> store::Result<Self> {
        let mut health = HashMap::new();
        for channel in &config.channels {
            health.extend(db.health(&channel.name)?.map(|known| (channel.name.clone(), known)));
        }
        let last = db.head()?.seq;
        Ok(Self {
            directory: db.directory()?,
            health,
            unreached: db.unreached_chats()?.into_iter().collect(),
            last_event_at: (last > 0).then(|| db.entry(last)).transpose()?.map(|entry| entry.at),
            rules: rules(db, config)?,
        })
    }
}

fn rules(db: &mut Db, config: &Config) -> store::Result<Vec<Check>> {
    let mut checks = Vec::new();
    for tool in config.policies.tools() {
        let names = ToolPatterns::new([&tool.name]).unwrap_or_default();
        // A rule with `required: false` leaves no request behind, so nothing can be said of it.
        for rule in tool.rules.iter().filter(|rule| rule.required) {
            let matched = db.tools_matched_by(rule.policy.rule.as_deref().unwrap_or_default())?;
            let subject = format!("rule `{}` of {}", rule.when, tool.name);
            checks.push(if matched.iter().any(|called| names.covers(called)) {
                Check::ok(subject, "has matched")
            } else {
                Check::warn(subject, "has never matched; try a call that it should catch with `signoff explain`")
            });
        }
    }
    Ok(checks)
}
