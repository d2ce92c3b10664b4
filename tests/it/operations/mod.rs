//! Setting a daemon up and looking after it.

mod backup;
mod deafness;
mod doctor;
mod init;
mod metrics;
mod reload;
mod retention;
#[cfg(target_os = "linux")]
mod serving;

use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

use crate::support::{Bot, Chat, Setup};

/// The binary, run in this folder with an empty environment.
fn signoff(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_signoff"));
    command.args(args).current_dir(folder).env_clear().stdin(Stdio::null()).kill_on_drop(true);
    command
}

/// All that the command printed, once it has ended with this code.
async fn ends_with(code: i32, mut command: Command) -> String {
    let output = command.output().await.unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{text}");
    text
}

/// A config whose cards go to these chats.
fn notifying(chats: &[&Chat]) -> Setup {
    let entries: Vec<_> = chats.iter().map(|chat| chat.bot.entry(Some(chat), "")).collect();
    let setup = Setup::new(format!("language: en\napproval: {{ operator_notify: [{}] }}\n", entries.join(", ")));
    chats.iter().map(|chat| chat.bot).fold(setup, |setup, bot: &Bot| setup.bot(bot))
}

fn mode(path: &Path) -> u32 {
    std::os::unix::fs::PermissionsExt::mode(&path.metadata().unwrap().permissions()) & 0o777
}

fn sqlite(path: &Path, sql: &str) {
    rusqlite::Connection::open(path).unwrap().execute_batch(sql).unwrap();
}
