//! Live checks of a set-up. Each gives one line, and a line that is not `ok` says what to do.

mod bots;
mod machine;
mod people;
mod records;
mod silence;

use std::fmt;

use records::Records;

use crate::config::Config;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Grade {
    #[strum(serialize = "ok")]
    Ok,
    #[strum(serialize = "warn")]
    Warn,
    #[strum(serialize = "FAIL")]
    Fail,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    pub grade: Grade,
    pub subject: String,
    pub finding: String,
}

impl Check {
    fn new(grade: Grade, subject: impl fmt::Display, finding: impl fmt::Display) -> Self {
        Self { grade, subject: subject.to_string(), finding: finding.to_string() }
    }

    fn ok(subject: impl fmt::Display, finding: impl fmt::Display) -> Self {
        Self::new(Grade::Ok, subject, finding)
    }

    fn warn(subject: impl fmt::Display, finding: impl fmt::Display) -> Self {
        Self::new(Grade::Warn, subject, finding)
    }

    pub fn fail(subject: impl fmt::Display, finding: impl fmt::Display) -> Self {
        Self::new(Grade::Fail, subject, finding)
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = format!("{:<4}  {}: {}", <&str>::from(self.grade), self.subject, self.finding);
        f.write_str(&line.replace(char::is_control, " "))
    }
}

/// Blocks, and starts a runtime of its own for the calls to the messengers.
pub fn examine(config: &Config, send_test: bool) -> anyhow::Result<Vec<Check>> {
    let mut checks = vec![match (super::vet(config), &config.path) {
        (Err(error), _) => Check::fail("config", format_args!("{error:#}")),
        (Ok(()), Some(path)) => Check::ok("config", format_args!("{} is valid", path.display())),
        (Ok(()), None) => Check::warn("config", "there is no server.yaml here; name it with --config, or run init"),
    }];
    checks.extend(config.warnings.iter().map(|warning| Check::warn("config", warning)));
    checks.extend(machine::secrets_file(config));
    let records = Records::read(config, &mut checks);

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let bots = runtime.block_on(bots::connect_all(config));
    checks.extend(bots::health(config, &bots, &records));
    checks.extend(runtime.block_on(bots::reach(config, &bots, &records, send_test)));
    checks.extend(runtime.block_on(silence::objections(config, &bots, &records.directory)));
    checks.extend(people::roles_and_quorums(config, &records.directory));
    checks.extend(records.rules);
    checks.extend(machine::disk(config));
    checks.push(machine::clock(bots.iter().find_map(|bot| bot.clock_ahead), records.last_event_at));
    Ok(checks)
}
