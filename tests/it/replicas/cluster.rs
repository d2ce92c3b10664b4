//! A PostgreSQL of the test's own, to crash or to configure.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::Port;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/replicas/cluster.sh");

pub struct Cluster {
    folder: TempDir,
    pub port: Port,
}

impl Cluster {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), port: Port::reserve() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@{}/postgres", self.port.address())
    }

    pub async fn start(&self, options: &str) {
        succeed(self.script("start", &[&self.port.number().to_string(), options])).await;
    }

    pub async fn crash(&self) {
        succeed(self.script("stop", &["immediate"])).await;
    }

    fn script(&self, action: &str, args: &[&str]) -> Command {
        let mut command = Command::new(SCRIPT);
        command.arg(action).arg(self.folder.path()).args(args);
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        drop(self.script("stop", &["immediate"]).output());
    }
}

pub async fn succeed(command: Command) {
    let output = tokio::process::Command::from(command).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
}
