use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Instant;

use serde_json::Value;
use signoff::config::Config;
use signoff::kernel::Kernel;
use signoff::time::{Clock, MINUTE, SECOND};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;

use super::{Api, Bot, GLANCE, PATIENCE, Port, eventually, postgres};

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
    port: Port,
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
        Daemon { running: None, clock: None, port: Port::reserve(), http: http.build().unwrap(), setup: self }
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
        let mut command = self.command("", &["serve", "--listen", &self.port.address(), "--log-format", "json"]);
        let mut child = command.env("RUST_LOG", "trace").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        eventually("the daemon to listen", async || {
            let log = self.log();
            assert!(child.try_wait().unwrap().is_none(), "the daemon ended: {log}");
            log[logged..].contains(r#""listening""#).then_some(())
        })
        .await;
        self.running = Some(Running::Process(child));
    }

    async fn start_in_process(&mut self, clock: Clock) {
        let kernel = self.open_kernel(&clock).await;
        // A process that another test is starting holds a copy of the last listener for a moment.
        let listener = eventually("the port", async || TcpListener::bind(self.port.address()).await.ok()).await;
        self.running = Some(Running::InProcess(kernel.clone(), tokio::spawn(signoff::daemon::serve(kernel, listener))));
    }

    /// The core alone, while the daemon is not running.
    pub async fn open_kernel(&self, clock: &Clock) -> Kernel {
        let config = Config::load(Some(&self.path("server.yaml"))).unwrap();
        // The kernel before it lets go of the folder when its last task has ended.
        let open =
            async || Kernel::open(config.clone(), clock.clone()).await.inspect_err(|error| println!("{error:#}")).ok();
        eventually("the store to open", open).await.0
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
        format!("http://{}", self.port.address())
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

    pub async fn channels(&self) -> Vec<Value> {
        self.api("root").get("/v1/channels").await.expect(200)["channels"].as_array().unwrap().clone()
    }

    /// How many sends and edits are not yet on record.
    pub async fn backlog(&self) -> u64 {
        self.channels().await.iter().map(|channel| channel["backlog"].as_u64().unwrap()).sum()
    }

    /// Waits until every channel has been polled.
    pub async fn healthy(&self) {
        let all_healthy = async || self.channels().await.iter().all(|channel| channel["healthy"] == true).then_some(());
        eventually("healthy channels", all_healthy).await;
    }

    /// Waits until every send and edit so far is made and on record.
    pub async fn settled(&self) {
        eventually("an empty outbox", async || (self.backlog().await == 0).then_some(())).await;
    }

    /// Lets the simulated clock run until there is an answer.
    ///
    /// It ticks only after the store has done what was asked of it, so a slow disk does not age the requests.
    /// A slow machine takes longer over the ticks, so it gives up only when both clocks say so.
    pub async fn until<T>(&self, what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
        let Some(Running::InProcess(kernel, _)) = &self.running else { panic!("a process is on the machine's clock") };
        let (clock, started) = (kernel.clock(), Instant::now());
        let deadline = clock.now() + 10 * MINUTE;
        loop {
            if let Some(found) = look().await {
                return found;
            }
            assert!(clock.now() < deadline || started.elapsed() < PATIENCE, "gave up waiting for {what}");
            tokio::time::sleep(GLANCE).await;
            kernel.write(|_| Ok(())).await.unwrap();
            clock.advance(SECOND / 5);
        }
    }

    /// Lets the simulated clock run until everything is sent.
    pub async fn drain(&self) {
        self.until("an empty outbox", async || (self.backlog().await == 0).then_some(())).await;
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
        // Left running, it would poll its simulator's port after another simulator has got it.
        if let Some(Running::InProcess(kernel, _)) = &self.running {
            kernel.stopping().cancel();
        }
        if std::thread::panicking() {
            println!("The daemon's log:\n{}", self.log());
        }
    }
}

pub async fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id().expect("the process is running"));
    assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
}
