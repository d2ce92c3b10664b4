//! Guided set-up: from a bot's token to a config, and to a first approved card.

mod files;
mod pairing;
mod prompt;
mod trial;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use files::{Plan, Starter, Variables};
use pairing::Chat;
use prompt::Prompt;
use signoff_channels::{Connection, Service};

use crate::approval::Identity;
use crate::config::Config;
use crate::kernel;
use crate::store::{Db, Sqlite};
use crate::time::{Clock, MINUTE};

const EXAMPLES: &str = "Examples:
  signoff init
  TG_TOKEN=… signoff init --yes --messenger telegram --chat -100123456789 --policy coding --no-test

The token is read from TG_TOKEN, VK_TOKEN or YM_TOKEN, in the environment or in .env, and else asked for.
Exit code 1 means that the files are written but the test card was not approved.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The config file to write; .env goes beside it [default: server.yaml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the bot lives
    #[arg(long, value_parser = PossibleValuesParser::new(Service::ALL.map(Service::name)).map(|name| service(&name)))]
    messenger: Option<Service>,
    /// The chat for cards, in place of a pairing code: its id, or a Yandex login
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    chat: Option<String>,
    /// The language of cards [default: ru]
    #[arg(long, value_parser = ["ru", "en"])]
    language: Option<String>,
    /// Ask about every tool, or let a coding agent read freely [default: all]
    #[arg(long, value_parser = ["all", "coding"])]
    policy: Option<String>,
    /// The variable that holds a proxy's URL
    #[arg(long, value_name = "VARIABLE")]
    proxy_env: Option<String>,
    /// Another server for the messenger's API
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// How long to wait for the pairing code, and for the answer to the test card
    #[arg(long, value_name = "SECS", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..=86_400))]
    timeout: u32,
    /// Send no test card
    #[arg(long)]
    no_test: bool,
    /// Ask nothing, and take the defaults
    #[arg(long, short)]
    yes: bool,
    /// Replace a config file that exists
    #[arg(long)]
    force: bool,
}

fn service(name: &str) -> Service {
    Service::ALL.into_iter().find(|service| service.name() == name).expect("the name is one of those offered")
}

/// Tells whether the set-up is proven, or no test was wanted.
pub async fn run(options: Options) -> anyhow::Result<bool> {
    let prompt = Prompt { unattended: options.yes };
    let path = options.config.as_deref().or_else(Config::default_file).unwrap_or(Path::new("server.yaml"));
    let replaces = path.symlink_metadata().is_ok();
    if replaces && !options.force && !prompt.confirm(&format!("{} exists. Replace it?", path.display()), false)? {
        bail!("{} exists, and is left as it is; --force replaces it", path.display());
    }
    let service = match options.messenger {
        Some(service) => service,
        None => service(prompt.choose("Which messenger?", &Service::ALL.map(Service::name), None, "--messenger")?),
    };

    let mut variables = Variables::read(path.with_file_name(".env"))?;
    let connection = connection(&options, service, &mut variables, &prompt)?;
    let messenger = service.open(connection)?;
    let bot = messenger.connect().await.context("the bot cannot be used (if it is blocked here, see --proxy-env)")?;
    println!("The token works: this is {}.", bot.name);
    if options.chat.is_none() || !options.no_test {
        let (path, bot) = (path.to_owned(), Identity::in_messenger(service, &bot.id));
        tokio::task::spawn_blocking(move || ensure_no_daemon(&path, &bot)).await??;
        println!("init now reads this bot's messages. Any other program that reads them, signoff too, will miss some.");
        ensure!(prompt.confirm("Is the bot free for signoff alone?", true)?, "stop that program, or make another bot");
    }

    let chat = match &options.chat {
        Some(id) => Chat::named(service, id)?,
        None => pairing::pair(service, &*messenger, &bot, Duration::from_secs(options.timeout.into())).await?,
    };
    let chosen = |given: &Option<String>, question, among: &[&'static str], flag| match given {
        Some(given) => Ok(given.clone()),
        None => prompt.choose(question, among, among.first().copied(), flag).map(str::to_owned),
    };
    let language = chosen(&options.language, "Language of cards?", &["ru", "en"], "--language")?;
    let question = "Ask about all tools, or let a coding agent read freely and ask about the rest?";
    let starter = match &*chosen(&options.policy, question, &["all", "coding"], "--policy")? {
        "coding" => Starter::Coding,
        _ => Starter::Everything,
    };
    let plan = Plan { service, chat, language, starter, api_url: options.api_url, proxy_env: options.proxy_env };
    plan.write(path, variables, replaces)?;

    let is_proven = options.no_test || trial::send_card(Config::load(Some(path))?, options.timeout).await?;
    println!("{}", next_steps(path));
    Ok(is_proven)
}

fn connection(
    options: &Options,
    service: Service,
    known: &mut Variables,
    prompt: &Prompt,
) -> anyhow::Result<Connection> {
    let name = files::token_variable(service);
    let token = match known.take(&name) {
        Some(token) => {
            println!("Using the token in {name}.");
            token
        }
        None => {
            let source = match service {
                Service::Telegram => "send /newbot to @BotFather for one",
                Service::Vk => "a community's token with the rights to manage and to message, and Long Poll on",
                Service::Yandex => "from admin.yandex.ru/bot-platform",
            };
            known.add(&name, prompt.secret(&format!("The bot's token ({source}):"), &name)?)
        }
    };
    let proxy = options.proxy_env.as_ref().map(|name| {
        known.take(name).context("--proxy-env must name a variable that is set, such as TG_PROXY, not hold the URL")
    });
    Ok(Connection { token: token.into(), api_url: options.api_url.clone(), proxy: proxy.transpose()?.map(Into::into) })
}

/// Refuses if a daemon runs on the config at `path`, or in the data folder that the new one will name.
fn ensure_no_daemon(path: &Path, bot: &Identity) -> anyhow::Result<()> {
    const FIX: &str = "init would take its updates; stop it first, or give --chat and --no-test";
    let old = Config::load(Some(path)).ok();
    let folders = old.iter().map(|old| old.data_dir.clone()).chain([path.with_file_name("data")]);
    for folder in folders.filter(|folder| Sqlite::existing(folder).is_ok()) {
        Sqlite::for_daemon(&folder).with_context(|| format!("a daemon may be running here, and {FIX}"))?;
    }
    if let Some(old) = old.filter(|old| old.database_url.is_some()) {
        let reading = kernel::backend(&old, false).and_then(|backend| Db::connect(&*backend)?.reading(bot.as_str()));
        let polled_at = reading.ok().flatten().map(|reading| reading.polled_at).unwrap_or_default();
        ensure!(Clock::default().now().since(polled_at) > MINUTE, "a daemon read this bot within a minute, and {FIX}");
    }
    Ok(())
}

fn next_steps(path: &Path) -> String {
    let config = if Config::default_file() == Some(path) { String::new() } else { format!(" --config {path:?}") };
    format!(
        "
Start the daemon:

  signoff serve{config}

Your programs ask with AGENT_TOKEN from {env}:

  SIGNOFF_TOKEN=<AGENT_TOKEN> signoff ask 'Deploy to production?'

ADMIN_TOKEN signs in to the inbox at http://{listen}/approvals.
Keep that file where no agent can read it: whoever has it can approve.",
        env = path.with_file_name(".env").display(),
        listen = Config::default().listen,
    )
}
