//! The real daemon with simulated messengers and a scripted agent, on one page.

mod agent;
mod page;
mod phone;
mod story;
mod words;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use minijinja::value::Serde;
use minijinja::{Environment, context};
use signoff_channels::Service;
use signoff_channels::sim::WebhookReceiver;
use tokio::net::TcpListener;

use self::agent::Agent;
use self::phone::Phone;
use self::words::Words;
use crate::approval::{Identity, Quorum, Role};
use crate::client::Client;
use crate::config::{Config, Language};
use crate::kernel::{Kernel, Person};
use crate::time::Clock;

/// The name of the admin token, as which the visitor enters the inbox.
const VISITOR: &str = "visitor";

pub struct Demo {
    stage: Arc<Stage>,
    listener: TcpListener,
    url: String,
    agent_token: String,
}

/// All that the page shows and drives.
struct Stage {
    kernel: Kernel,
    words: Words,
    phones: Vec<Phone>,
    webhook: WebhookReceiver,
    agent: Agent,
    /// The shop's backend, which holds the `frontend` token.
    shop: Client,
}

impl Demo {
    /// Keeps its data in `folder`.
    pub async fn open(language: Language, folder: &Path, listener: TcpListener) -> anyhow::Result<Self> {
        let url = format!("http://{}", listener.local_addr()?);
        let words = Words::of(language)?;
        let start_phone = |service: Service| Phone::start(service, &words.people[service.name()]);
        let phones = futures_util::future::join_all(Service::ALL.map(start_phone)).await;
        let webhook = WebhookReceiver::start().await;

        let own = ["AGENT", "SHOP", "VISITOR"].map(|name| (name, crate::random_hex::<16>()));
        let bots = phones.iter().map(|phone| (phone.service.name(), phone.simulator.token()));
        let secrets: HashMap<_, _> = own.into_iter().chain(bots).collect();
        let yaml = server_yaml(language, &words, &phones, &webhook)?;
        let config = Config::parse(&yaml, folder, &|name| secrets.get(name).cloned())?;
        let (kernel, _) = Kernel::open(config, Clock::default()).await?;
        form_finance_team(&kernel, &secrets["VISITOR"], &phones).await?;

        let agent = Agent::new(Client::new(&url, &secrets["AGENT"])?);
        let stage = Stage { kernel, words, phones, webhook, agent, shop: Client::new(&url, &secrets["SHOP"])? };
        Ok(Self { stage: Arc::new(stage), listener, url, agent_token: secrets["AGENT"].clone() })
    }

    /// What to print in the terminal.
    pub fn greeting(&self) -> String {
        self.stage.words.greeting.replace("{url}", &self.url).replace("{token}", &self.agent_token)
    }

    pub async fn serve(self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let Self { stage, listener, .. } = self;
        let daemon = crate::daemon::serve_with(stage.kernel.clone(), listener, page::router(stage.clone())?);
        let mut daemon = std::pin::pin!(daemon);
        tokio::select! {
            ended = &mut daemon => return ended,
            () = stage.agent.work(&stage.words) => {}
            () = stop => {}
        }
        stage.kernel.stopping().cancel();
        daemon.await
    }
}

fn server_yaml(language: Language, words: &Words, phones: &[Phone], hook: &WebhookReceiver) -> anyhow::Result<String> {
    let variables = context! {
        language => language.code(),
        visitor => VISITOR,
        titles => Serde(&words.titles),
        messengers => phones.iter().map(Phone::config_entry).collect::<Vec<_>>(),
        webhook => hook.url(),
    };
    Ok(Environment::new().render_str(include_str!("../../templates/demo/server.yaml.j2"), variables)?)
}

/// Names the phones' owners and gives them the role that large refunds need.
async fn form_finance_team(kernel: &Kernel, admin_token: &str, phones: &[Phone]) -> anyhow::Result<()> {
    let admin = kernel.settings().authenticate(admin_token).expect("the config has this token");
    let account = |phone: &Phone| Identity::in_messenger(phone.service, &phone.user);
    for phone in phones {
        let person = Person { name: phone.owner.clone(), accounts: [account(phone)].into() };
        kernel.put_person(&admin, person).await?;
    }
    let name = "finance".parse().map_err(anyhow::Error::msg)?;
    let members = phones.iter().map(account).collect();
    kernel.put_role(&admin, Role { name, quorum: Quorum::default(), members, enabled: true }).await?;
    Ok(())
}
