//! An adapter wired to a simulator whose clock the test moves.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};
use std::time::Duration;

use signoff_channels::sim::{Call, SimMessage, Simulator};
use signoff_channels::{
    Batch, Button, Connection, Error, Event, Incoming, Message, Messenger, Service, Span, Tap, Target, Text, Tone,
};

pub const START_SECS: i64 = 1_800_000_000;
pub const LONG_WAIT: Duration = Duration::from_secs(25);

pub struct Rig {
    pub sim: Simulator,
    pub bot: Arc<dyn Messenger>,
    pub service: Service,
    pub anna: String,
    pub position: Option<String>,
    now_ms: Arc<AtomicI64>,
}

impl Rig {
    /// Connected, and with rate limits off.
    pub async fn start(service: Service) -> Self {
        let now_ms = Arc::new(AtomicI64::new(START_SECS * 1000));
        let clock = Arc::clone(&now_ms);
        let sim = Simulator::start_with_clock(service, Arc::new(move || clock.load(Ordering::SeqCst))).await;
        sim.set_rate_limits(false);
        let bot = service.open(sim.connection()).unwrap();
        bot.connect().await.unwrap();
        Self { anna: sim.user(1), sim, bot, service, position: None, now_ms }
    }

    /// Another adapter on the same simulator, as after a restart.
    pub fn open(&self, change: impl FnOnce(&mut Connection)) -> Arc<dyn Messenger> {
        let mut connection = self.sim.connection();
        change(&mut connection);
        self.service.open(connection).unwrap()
    }

    pub fn advance(&self, by: Duration) {
        self.now_ms.fetch_add(by.as_millis() as i64, Ordering::SeqCst);
    }

    pub async fn try_poll(&mut self) -> Result<Batch, Error> {
        let batch = self.bot.poll(self.position.as_deref(), Duration::ZERO).await?;
        self.position = Some(batch.position.clone());
        Ok(batch)
    }

    pub async fn poll(&mut self) -> Batch {
        self.try_poll().await.unwrap()
    }

    pub async fn events(&mut self) -> Vec<Event> {
        self.poll().await.updates.into_iter().map(|update| update.event).collect()
    }

    pub async fn only_message(&mut self) -> Incoming {
        match &self.events().await[..] {
            [Event::Message(message)] => message.clone(),
            other => panic!("expected one message, got {other:?}"),
        }
    }

    pub async fn only_tap(&mut self) -> Tap {
        match &self.events().await[..] {
            [Event::Tap(tap)] => tap.clone(),
            other => panic!("expected one tap, got {other:?}"),
        }
    }

    /// Starts a long poll, and returns once the simulator has it.
    pub async fn start_long_poll(&self) -> tokio::task::JoinHandle<Result<Batch, Error>> {
        let (bot, position, polls) = (Arc::clone(&self.bot), self.position.clone(), self.sim.calls(Call::Poll));
        let poll = tokio::spawn(async move { bot.poll(position.as_deref(), LONG_WAIT).await });
        self.sim.wait_for(|sim| sim.calls(Call::Poll) > polls).await;
        poll
    }

    pub async fn try_card(&self, chat: &str) -> Result<i64, Error> {
        self.bot.send(&to(chat), &card()).await
    }

    pub async fn card(&self, chat: &str) -> i64 {
        self.try_card(chat).await.unwrap()
    }

    /// Sends one line to Anna and returns what she sees.
    pub async fn show(&self, line: Vec<Span>) -> SimMessage {
        self.bot.send(&to(&self.anna), &message(Text(vec![line]))).await.unwrap();
        self.last(&self.anna)
    }

    pub fn last(&self, chat: &str) -> SimMessage {
        self.sim.messages(chat).pop().expect("the chat has a message")
    }
}

pub fn to(chat: &str) -> Target {
    Target { chat: chat.to_owned(), thread: None }
}

pub fn plain(text: &str) -> Span {
    Span::Plain(text.to_owned())
}

pub fn literal(text: &str) -> Span {
    Span::Literal(text.to_owned())
}

/// With a key of its own.
pub fn message(text: Text) -> Message {
    static KEYS: AtomicUsize = AtomicUsize::new(0);
    Message { text, key: format!("key-{}", KEYS.fetch_add(1, Ordering::Relaxed)), ..Message::default() }
}

pub fn note(text: &str) -> Message {
    message(Text(vec![vec![plain(text)]]))
}

pub fn card() -> Message {
    let button = |label: &str, data: &str, tone| Button { label: label.into(), data: data.into(), tone };
    Message {
        buttons: vec![vec![button("Да", "yes:1", Tone::Positive), button("Нет", "no:1", Tone::Negative)]],
        ..message(Text(vec![vec![Span::Bold("Возврат 💸".into())], vec![plain("сумма: "), literal("4900.00")]]))
    }
}

pub fn texts(batch: &Batch) -> Vec<&str> {
    let messages = batch.updates.iter().filter_map(|update| match &update.event {
        Event::Message(message) => Some(message.text.as_str()),
        _ => None,
    });
    messages.collect()
}

#[track_caller]
pub fn assert_setup<T: std::fmt::Debug>(result: Result<T, Error>, advice: &str) {
    assert!(matches!(&result, Err(Error::Setup(text)) if text.contains(advice)), "{result:?} should say {advice:?}");
}

#[track_caller]
pub fn assert_permanent<T: std::fmt::Debug>(result: Result<T, Error>, advice: &str) {
    assert!(
        matches!(&result, Err(Error::Permanent(text)) if text.contains(advice)),
        "{result:?} should say {advice:?}"
    );
}

#[track_caller]
pub fn assert_temporary<T: std::fmt::Debug>(result: Result<T, Error>, cause: &str) {
    assert!(matches!(&result, Err(Error::Temporary(text)) if text.contains(cause)), "{result:?} should say {cause:?}");
}
