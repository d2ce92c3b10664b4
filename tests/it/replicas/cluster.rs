//! A PostgreSQL of the test's own, to crash or to configure.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/replicas/cluster.sh");

pub struct Cluster {
    folder: TempDir,
    pub port: u16,
}

impl Cluster {
    pub fn new() -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self { folder: TempDir::new().unwrap(), port }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    pub async fn start(&self, options: &str) {
        succeed(self.script("start", &[&self.port.to_string(), options])).await;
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
