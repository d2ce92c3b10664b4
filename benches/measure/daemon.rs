use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, Command};

use crate::wire::Wire;

pub const BINARY: &str = env!("CARGO_BIN_EXE_signoff");
pub const AGENT: &str = "bench-agent-token";
pub const OPERATOR: &str = "bench-operator-token";
pub const REFUNDS: &str = "approval: { required_tools: [refund], default_timeout_secs: 3600 }";
const COMMON: &str = "
tokens: [{ name: bench, role: agent, token_env: AGENT }, { name: anna, role: operator, token_env: OPERATOR }]
limits: { max_pending_per_agent: 1000000 }
";

pub struct Daemon {
    process: Option<Child>,
    pub address: String,
    folder: TempDir,
}

impl Daemon {
    /// `secret` is the value of the variable `SECRET`.
    pub async fn start(yaml: &str, secret: &str) -> Self {
        // In the build folder, since /tmp may be memory, where fsync costs nothing.
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        std::fs::write(folder.path().join("server.yaml"), format!("{yaml}{COMMON}")).unwrap();
        std::fs::write(folder.path().join(".env"), format!("AGENT={AGENT}\nOPERATOR={OPERATOR}\nSECRET='{secret}'\n"))
            .unwrap();
        let address = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap().to_string();
        let mut daemon = Self { process: None, address, folder };
        daemon.restart().await;
        daemon
    }

    /// Kills it if it is running, and returns when it is ready.
    pub async fn restart(&mut self) {
        if let Some(process) = &mut self.process {
            process.kill().await.unwrap();
        }
        let mut process = self.command(&["serve", "--listen", &self.address]).env("RUST_LOG", "warn").spawn().unwrap();
        while TcpStream::connect(&self.address).await.is_err() {
            assert!(process.try_wait().unwrap().is_none(), "the daemon ended");
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        self.agent().await.get("/readyz").await;
        self.process = Some(process);
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.program(BINARY, args)
    }

    pub fn program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.folder.path()).stdin(Stdio::null()).kill_on_drop(true);
        command.env("SIGNOFF_URL", format!("http://{}", self.address)).env("SIGNOFF_TOKEN", AGENT);
        command
    }

    pub async fn agent(&self) -> Wire {
        Wire::connect(&self.address, &format!("Authorization: Bearer {AGENT}")).await
    }

    pub async fn operator(&self) -> Wire {
        Wire::connect(&self.address, &format!("Authorization: Bearer {OPERATOR}")).await
    }

    fn proc(&self, file: &str) -> String {
        let id = self.process.as_ref().and_then(Child::id).unwrap();
        std::fs::read_to_string(format!("/proc/{id}/{file}")).unwrap()
    }

    /// Resident memory.
    pub fn mebibytes(&self) -> f64 {
        let status = self.proc("status");
        let kibibytes = status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap();
        kibibytes.parse::<f64>().unwrap() / 1024.0
    }

    /// User and system time so far, to the kernel's tick of 10 ms.
    pub fn cpu_millis(&self) -> f64 {
        self.proc("stat").split_whitespace().skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() * 10.0).sum()
    }
}
