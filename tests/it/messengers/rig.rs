use std::time::Duration;

use serde_json::{Value, json};
use signoff::kernel::{self, Desk};
use signoff::time::{Clock, Time};
use signoff_channels::Service;
use signoff_channels::sim::{SimMessage, WebhookReceiver};

use crate::support::{Api, Bot, Chat, Daemon, Setup, eventually};

/// Where a [`Rig`] can send.
pub struct Ends {
    pub bot: Bot,
    /// In another messenger.
    pub other: Bot,
    pub hook: WebhookReceiver,
}

/// A daemon on a simulated clock, with one policy for every tool.
pub struct Rig {
    pub clock: Clock,
    pub daemon: Daemon,
    pub agent: Api,
    pub root: Api,
}

pub const HOOK_TOKEN: &str = "the-bearer-of-the-hook";
pub const HOOK_SECRET: &str = "the-signing-key-of-the-hook";

impl Ends {
    pub async fn start(service: Service) -> (Self, Clock) {
        let clock = Clock::simulated(Time(1_800_000_000_000));
        let other = if service == Service::Vk { Service::Telegram } else { Service::Vk };
        let (bot, other) = (Bot::on_clock(service, &clock).await, Bot::on_clock(other, &clock).await);
        (Self { bot, other, hook: WebhookReceiver::start().await }, clock)
    }

    pub fn hook_entry(&self, more: &str) -> String {
        format!("{{ type: webhook, name: hook, url: \"{}\", {more} }}", self.hook.url())
    }

    /// `policy` is the keys of an `approval` block, in YAML's flow style.
    pub fn setup(&self, policy: &str, notify: &[String]) -> Setup {
        let yaml = format!(
            "public_url: https://approvals.example.com\n\
             tools: [{{ name: \"*\", approval: {{ {policy} }} }}]\n\
             approvals: {{ escalation_sla_minutes: 300 }}\n\
             approval: {{ default_timeout_secs: 200000, operator_notify: [{}] }}\n",
            notify.join(", ")
        );
        let setup = Setup::new(yaml).bot(&self.bot).bot(&self.other);
        setup.variable("HOOK_TOKEN", HOOK_TOKEN).variable("HOOK_SECRET", HOOK_SECRET)
    }
}

impl Rig {
    /// Does not wait for the channels.
    pub async fn launch(setup: Setup, clock: Clock) -> Self {
        let daemon = setup.simulate(&clock).await;
        Self { clock, agent: daemon.api("agent"), root: daemon.api("root"), daemon }
    }

    pub async fn start(service: Service, policy: &str, notify: impl FnOnce(&Ends) -> Vec<String>) -> (Self, Ends) {
        let (ends, clock) = Ends::start(service).await;
        let rig = Self::launch(ends.setup(policy, &notify(&ends)), clock).await;
        rig.daemon.healthy().await;
        (rig, ends)
    }

    /// Person 1 is the operator, alone with the bot.
    pub async fn private(service: Service, policy: &str) -> (Self, Ends) {
        Self::start(service, policy, |ends| vec![ends.bot.entry(Some(&ends.bot.private(1)), "")]).await
    }

    /// The operators are in the bot's first group.
    pub async fn group(service: Service, policy: &str) -> (Self, Ends) {
        Self::start(service, policy, |ends| vec![ends.bot.entry(Some(&ends.bot.in_group(1)), "")]).await
    }

    /// The same, and the other messenger's bot writes to people directly.
    pub async fn two_bots(service: Service, policy: &str) -> (Self, Ends) {
        let notify = |ends: &Ends| vec![ends.bot.entry(Some(&ends.bot.in_group(1)), ""), ends.other.entry(None, "")];
        Self::start(service, policy, notify).await
    }

    pub fn pass(&self, secs: u64) {
        self.clock.advance(Duration::from_secs(secs));
    }

    /// Lets time run until there is an answer.
    pub async fn until<T>(&self, what: &str, look: impl AsyncFnMut() -> Option<T>) -> T {
        self.daemon.until(what, look).await
    }

    pub async fn channels(&self) -> Vec<Value> {
        self.daemon.channels().await
    }

    /// Lets time run until everything is sent.
    pub async fn drain(&self) {
        self.daemon.drain().await;
    }

    /// Makes a request and sends its cards.
    pub async fn ask(&self, call: Value) -> Value {
        let approval = self.agent.ask(call).await;
        self.drain().await;
        approval
    }

    pub async fn ask_to(&self, action: &str) -> Value {
        self.ask(json!({"tool": "act", "action": action})).await
    }

    /// Does something in the chat a few seconds from now, and gives the bot's new messages there.
    pub async fn after<T>(&self, chat: &Chat<'_>, act: impl FnOnce() -> T) -> Vec<SimMessage> {
        self.pass(4);
        let before = chat.received().len();
        act();
        read(chat.bot).await;
        self.drain().await;
        chat.received().split_off(before)
    }

    /// All that the bot says to this text.
    pub async fn says(&self, chat: &Chat<'_>, text: &str) -> String {
        texts(&self.after(chat, || chat.say(text)).await)
    }

    pub async fn replies(&self, chat: &Chat<'_>, to: &SimMessage, text: &str) -> String {
        texts(&self.after(chat, || chat.reply(to, text)).await)
    }

    /// Taps Approve as the card first showed it, and gives the pop-up.
    pub async fn taps(&self, chat: &Chat<'_>, card: &SimMessage) -> String {
        let before = chat.bot.toasts(&chat.user).len();
        chat.approve(card);
        eventually("a toast", async || chat.bot.toasts(&chat.user).get(before).cloned()).await
    }

    pub async fn status(&self, approval: &Value) -> String {
        self.agent.current(approval).await["status"].as_str().unwrap().to_owned()
    }

    /// The state of the delivery to this recipient.
    pub async fn delivery(&self, approval: &Value, to: &str) -> Value {
        let deliveries = self.root.current(approval).await["deliveries"].take();
        deliveries.as_array().unwrap().iter().find(|row| row["to"] == to).cloned().unwrap_or_default()
    }

    pub async fn count_in_audit(&self, approval: &Value, event: &str) -> usize {
        self.root.audit(approval).await.iter().filter(|row| row["event"] == event).count()
    }

    /// Runs a command on the store between a stop and a start.
    pub async fn offline<T: Send + 'static>(
        &mut self,
        command: impl FnOnce(&mut Desk) -> kernel::Result<T> + Send + 'static,
    ) -> T {
        self.daemon.stop().await;
        let outcome = self.daemon.open_kernel(&self.clock).await.write(command).await.unwrap();
        self.daemon.start().await;
        outcome
    }

    /// As if what is still queued for this request had been failing for days.
    pub async fn use_up_retries(&mut self, approval: &Value) {
        let id = approval["request_id"].as_str().unwrap().to_owned();
        let age = self.offline(move |desk| {
            let number = desk.tx.approval_by_id(&id)?.unwrap().number;
            for row in desk.tx.deliveries_of(number)?.iter().filter(|row| row.shown < row.wanted) {
                desk.tx.change_delivery(row.id, |row| row.attempts = 1_000_000)?;
            }
            Ok(())
        });
        age.await;
    }

    pub async fn restart(&mut self) {
        self.daemon.stop().await;
        self.daemon.start().await;
    }
}

pub async fn make_role(root: &Api, name: &str, quorum: u32, members: &[&Chat<'_>]) {
    let members: Vec<String> = members.iter().map(|member| member.who()).collect();
    root.post("/v1/approvals/roles", json!({"name": name, "quorum": quorum, "members": members})).await.expect(200);
}

pub async fn link(root: &Api, name: &str, accounts: [&Chat<'_>; 2]) {
    root.post("/v1/people", json!({"name": name, "accounts": accounts.map(Chat::who)})).await.expect(200);
}

/// Waits until all that people did is on record.
pub async fn read(bot: &Bot) {
    eventually("the updates to be read", async || (bot.unconfirmed() == 0).then_some(())).await;
}

pub fn texts(messages: &[SimMessage]) -> String {
    messages.iter().map(|message| message.text.as_str()).collect::<Vec<_>>().join("\n\n")
}

pub fn code(approval: &Value) -> &str {
    approval["code"].as_str().unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
