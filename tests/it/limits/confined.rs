use std::fs::File;
use std::process::Stdio;

use rustix::process::Pid;
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::support::{Api, Daemon, PATIENCE, Setup, eventually};

/// Counts all writable memory, used or not, such as the allocator's reserve and each thread's stack. Past it the process aborts.
const MEMORY_KIB: u32 = 512 << 10;

/// The real binary, under a cap on memory.
pub struct Confined {
    process: Child,
    url: String,
    /// Its folder and its log.
    pub home: Daemon,
}

impl Confined {
    pub async fn start(setup: Setup) -> Self {
        Self::start_by(setup.unstarted().await, "exec").await
    }

    /// `launch` is shell text that ends in `exec`, or in a program that runs its arguments.
    pub fn command(home: &Daemon, launch: &str) -> Command {
        let script = format!(r#"ulimit -d {MEMORY_KIB} && {launch} "$0" serve --listen 127.0.0.1:0 --log-format json"#);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_signoff")]).current_dir(home.folder());
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).stdin(Stdio::null()).kill_on_drop(true);
        shell
    }

    pub async fn start_by(home: Daemon, launch: &str) -> Self {
        let log = File::create(home.path("log")).unwrap();
        let mut process = Self::command(&home, launch).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let url = eventually("the daemon to listen", async || {
            let log = home.log();
            assert!(process.try_wait().unwrap().is_none(), "the daemon ended: {log}");
            let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            lines.find(|line| line["message"] == "listening")?["url"].as_str().map(str::to_owned)
        });
        Self { url: url.await, process, home }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.process.id().unwrap().cast_signed()).unwrap()
    }

    /// The API as the token of this name. It follows no redirect, and no call may outlast the patience.
    pub fn api(&self, token: &str) -> Api {
        let http = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).pool_max_idle_per_host(0);
        let http = http.redirect(reqwest::redirect::Policy::none()).timeout(PATIENCE).build().unwrap();
        Api { http, url: self.url.clone(), ..self.home.api(token) }
    }

    /// The API as the widget of this user in the session `chat`.
    pub async fn widget(&self, user: &str) -> Api {
        let issued = self.api("shop").post("/v1/widget/tokens", json!({"user": user, "session_id": "chat"})).await;
        Api { token: issued.expect(200)["token"].as_str().unwrap().into(), ..self.api("shop") }
    }

    /// A page of the inbox, as an operator sees it.
    pub async fn page(&self, path: &str) -> reqwest::Response {
        let Api { http, url, token } = self.api("anna");
        let signed_in = http.post(format!("{url}/approvals/sign-in")).form(&[("token", token)]).send().await.unwrap();
        let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
        http.get(format!("{url}/approvals{path}")).header("cookie", cookie).send().await.unwrap()
    }
}
