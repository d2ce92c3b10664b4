use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use serde_json::Value;
use signoff::config::Config;
use signoff::kernel::Kernel;
use signoff::time::Clock;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;

use super::{Api, Bot, eventually, postgres};

/// Every daemon has these, unless its config has a `tokens` key of its own. A token's value is `<name>-secret`.
const TOKENS: [(&str, &str); 8] = [
    ("agent", "role: agent"),
    ("other-agent", "role: agent"),
    ("shop", "role: frontend"),
    ("anna", "role: operator"),
    ("boris", "role: operator"),
    ("scoped", "role: operator, templates: [support]"),
    ("desk", "role: operator, on_behalf: true"),
    ("root", "role: admin"),
];

/// A folder with a `server.yaml` and an `.env`, before its daemon starts.
pub struct Setup {
    folder: TempDir,
    variables: String,
    yaml: String,
    database: Database,
}

#[derive(Clone)]
enum Database {
    Sqlite,
    /// A schema that the first start makes on the suite's server.
    FreshSchema,
    Postgres(String),
}

enum Running {
    Process(Child),
    InProcess(Kernel, JoinHandle<anyhow::Result<()>>),
}

pub struct Daemon {
    running: Option<Running>,
    clock: Option<Clock>,
    address: String,
    http: reqwest::Client,
    setup: Setup,
}

impl Setup {
    /// On PostgreSQL if `SIGNOFF_TEST_POSTGRES` is set, unless the test has `sqlite` in its name.
    pub fn new(yaml: impl ToString) -> Self {
        let needs_sqlite = std::thread::current().name().is_some_and(|test| test.contains("sqlite"));
        let database =
            if postgres::server().is_none() || needs_sqlite { Database::Sqlite } else { Database::FreshSchema };
        Self { folder: TempDir::new().unwrap(), variables: String::new(), yaml: yaml.to_string(), database }
    }

    pub fn on_sqlite(self) -> Self {
        Self { database: Database::Sqlite, ..self }
    }

    pub fn on_postgres(self, url: &str) -> Self {
        Self { database: Database::Postgres(url.into()), ..self }
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables += &format!("{name}={value}\n");
        self
    }

    /// Sets the variable that [`Bot::entry`] names.
    pub fn bot(self, bot: &Bot) -> Self {
        self.variable(&bot.variable(), &bot.token())
    }

    /// Starts the real binary.
    pub async fn spawn(self) -> Daemon {
        self.start(None).await
    }

    /// Starts the daemon inside the test, on a clock that the test moves.
    pub async fn simulate(self, clock: &Clock) -> Daemon {
        self.start(Some(clock.clone())).await
    }

    async fn start(self, clock: Option<Clock>) -> Daemon {
        let mut daemon = self.unstarted().await;
        daemon.clock = clock;
        daemon.start().await;
        daemon
    }

    /// Writes the files and starts nothing.
    pub async fn unstarted(mut self) -> Daemon {
        if matches!(self.database, Database::FreshSchema) {
            self.database = Database::Postgres(postgres::fresh_schema().await);
        }
        self.write();
        let http = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).pool_max_idle_per_host(0);
        Daemon { running: None, clock: None, address: "127.0.0.1:0".into(), http: http.build().unwrap(), setup: self }
    }

    fn write(&self) {
        let (mut yaml, mut variables) = (self.yaml.clone(), self.variables.clone());
        if !yaml.contains("tokens:") {
            yaml += "\ntokens:\n";
            for (index, (name, settings)) in TOKENS.iter().enumerate() {
                yaml += &format!("  - {{ name: {name}, token_env: TOKEN_{index}, {settings} }}\n");
                variables += &format!("TOKEN_{index}={name}-secret\n");
            }
        }
        if let Database::Postgres(url) = &self.database {
            yaml += "\ndatabase_url_env: TEST_DATABASE_URL\n";
            variables += &format!("TEST_DATABASE_URL='{url}'\n");
        }
        fs::write(self.folder.path().join("server.yaml"), yaml).unwrap();
        fs::write(self.folder.path().join(".env"), variables).unwrap();
    }
}

impl Daemon {
    /// Starts it again after [`Self::kill`] or [`Self::stop`], on the same address.
    pub async fn start(&mut self) {
        self.setup.write();
        match self.clock.clone() {
            Some(clock) => self.start_in_process(clock).await,
            None => self.start_process().await,
        }
    }

    async fn start_process(&mut self) {
        let logged = self.log().len();
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut command = self.command("", &["serve", "--listen", &self.address, "--log-format", "json"]);
        let mut child = command.env("RUST_LOG", "trace").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        self.address = eventually("the daemon to listen", async || {
            let log = self.log();
            assert!(child.try_wait().unwrap().is_none(), "the daemon ended: {log}");
            let mut lines = log[logged..].lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            Some(lines.find(|line| line["message"] == "listening")?["url"].as_str()?.replace("http://", ""))
        })
        .await;
        self.running = Some(Running::Process(child));
    }

    async fn start_in_process(&mut self, clock: Clock) {
        let config = Config::load(Some(&self.path("server.yaml"))).unwrap();
        // The kernel before it lets go of the folder when its last task has ended.
        let open =
            async || Kernel::open(config.clone(), clock.clone()).await.inspect_err(|error| println!("{error:#}")).ok();
        let (kernel, _) = eventually("the store to open", open).await;
        let listener = TcpListener::bind(&self.address).await.unwrap();
        self.address = listener.local_addr().unwrap().to_string();
        self.running = Some(Running::InProcess(kernel.clone(), tokio::spawn(signoff::daemon::serve(kernel, listener))));
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        let Some(Running::Process(mut child)) = self.running.take() else { panic!("only a process can be killed") };
        child.kill().await.unwrap();
    }

    /// SIGTERM, or its equal inside the test. Gives a process's exit status.
    pub async fn stop(&mut self) -> Option<ExitStatus> {
        match self.running.take().expect("the daemon is running") {
            Running::Process(mut child) => {
                signal(&child, "TERM").await;
                Some(child.wait().await.unwrap())
            }
            Running::InProcess(kernel, serving) => {
                kernel.stopping().cancel();
                serving.await.unwrap().unwrap();
                None
            }
        }
    }

    /// Changes the config, for the next start.
    pub fn configure(&mut self, change: impl FnOnce(&mut String)) {
        change(&mut self.setup.yaml);
        self.setup.write();
    }

    /// Names another database for the next start: a PostgreSQL one, or none for SQLite.
    pub fn use_database(&mut self, url: Option<&str>) {
        self.setup.database = url.map_or(Database::Sqlite, |url| Database::Postgres(url.into()));
        self.setup.write();
    }

    /// The same config and database, in another folder.
    pub fn replica(&self) -> Setup {
        let Setup { variables, yaml, database, .. } = &self.setup;
        Setup { variables: variables.clone(), database: database.clone(), ..Setup::new(yaml) }
    }

    /// Sends the process a signal, such as `HUP` or `STOP`.
    pub async fn send_signal(&self, name: &str) {
        let Some(Running::Process(child)) = &self.running else { panic!("only a process takes signals") };
        signal(child, name).await;
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The API as the token of this name.
    pub fn api(&self, token: &str) -> Api {
        Api { http: self.http.clone(), url: self.url(), token: format!("{token}-secret") }
    }

    /// The binary, run in the daemon's folder as the token of this name, with nothing else in its environment.
    pub fn command(&self, token: &str, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_signoff"));
        command.args(args).current_dir(self.folder()).env_clear().stdin(Stdio::null()).kill_on_drop(true);
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("SIGNOFF_URL", self.url()).env("SIGNOFF_TOKEN", format!("{token}-secret"));
        command
    }

    /// Waits until every channel has been polled.
    pub async fn healthy(&self) {
        eventually("healthy channels", async || {
            let channels = self.api("root").get("/v1/channels").await.expect(200);
            channels["channels"].as_array().unwrap().iter().all(|channel| channel["healthy"] == true).then_some(())
        })
        .await;
    }

    /// Waits until every send and edit so far is made and on record.
    pub async fn settled(&self) {
        eventually("an empty outbox", async || {
            let channels = self.api("root").get("/v1/channels").await.expect(200);
            channels["channels"].as_array().unwrap().iter().all(|channel| channel["backlog"] == 0).then_some(())
        })
        .await;
    }

    pub fn folder(&self) -> &Path {
        self.setup.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    /// All that the process has printed, over every start.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("log")).unwrap_or_default()).into_owned()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("The daemon's log:\n{}", self.log());
        }
    }
}

pub async fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id().expect("the process is running"));
    assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
}
