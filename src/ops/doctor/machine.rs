//! The secrets file, the disk and the clock.

use std::os::unix::fs::PermissionsExt;

use jiff::SignedDuration;
use rustix::fs::{Access, access, statvfs};

use super::{Check, Grade};
use crate::config::Config;
use crate::time::{Clock, Time};

const MIB: u64 = 1 << 20;
/// A typed answer is placed among the cards by the service's time, so a larger error changes what it answers.
const LARGEST_SKEW: SignedDuration = SignedDuration::from_secs(30);

pub(super) fn secrets_file(config: &Config) -> Option<Check> {
    let path = config.path.as_ref()?.with_file_name(".env");
    Some(match path.metadata().ok()?.permissions().mode() & 0o007 {
        0 => Check::ok("secrets", format_args!("{} is closed to other users", path.display())),
        _ => Check::warn("secrets", format_args!("every user can read them; run `chmod 600 {}`", path.display())),
    })
}

pub(super) fn disk(config: &Config) -> Option<Check> {
    let data_dir = std::path::absolute(&config.data_dir).ok().filter(|_| config.database_url.is_none())?;
    let folder = data_dir.ancestors().find(|folder| folder.exists())?;
    let room = access(folder.join("."), Access::WRITE_OK).and_then(|()| statvfs(folder));
    Some(match room.ok().filter(|_| folder.is_dir()) {
        Some(room) => free_space(room.f_bavail.saturating_mul(room.f_frsize)),
        None => Check::fail(
            "disk",
            format_args!("{} is not a folder that this user can write; fix that, or data_dir", folder.display()),
        ),
    })
}

fn free_space(bytes: u64) -> Check {
    let free = format!("{} MiB free for the database", bytes / MIB);
    let grade = match bytes / MIB {
        ..100 => Grade::Fail,
        100..1024 => Grade::Warn,
        _ => return Check::ok("disk", free),
    };
    Check::new(grade, "disk", format_args!("only {free}; make room, since a full disk stops every request"))
}

pub(super) fn clock(ahead_of_messenger: Option<SignedDuration>, last_event_at: Option<Time>) -> Check {
    const FIX: &str = "turn on time sync, as with `timedatectl set-ntp true`";
    let behind_log = last_event_at.map(|at| at.since(Clock::default().now())).unwrap_or_default();
    match ahead_of_messenger {
        Some(skew) if skew.abs() > LARGEST_SKEW => {
            let side = if skew.is_positive() { "ahead of" } else { "behind" };
            Check::fail("clock", format_args!("is {} s {side} the messenger's; {FIX}", skew.abs().as_secs()))
        }
        _ if behind_log > LARGEST_SKEW.unsigned_abs() => {
            Check::fail("clock", format_args!("is {} s behind the last logged event; {FIX}", behind_log.as_secs()))
        }
        Some(_) => Check::ok("clock", "agrees with the messenger's"),
        None => Check::ok("clock", "is not behind the log; there is no messenger's to compare it with"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_that_is_filling_warns_and_then_fails() {
        let grades = [5000, 900, 99].map(|mib| free_space(mib * MIB).grade);
        assert_eq!(grades, [Grade::Ok, Grade::Warn, Grade::Fail]);
        assert!(free_space(0).finding.contains("make room"));
    }
}
