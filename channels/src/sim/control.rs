//! Faults, settings and counters: the ways to make a simulated service misbehave, and to see what it was asked.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::{Simulator, telegram, vk};

/// A kind of call, whatever each service names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Call {
    /// Asks about the bot or its settings. Unknown methods count here too.
    Connect,
    Poll,
    Send,
    Edit,
    File,
    Acknowledge,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    /// The service's own "slow down", with a pause in seconds where it names one.
    RateLimited(u32),
    /// The service's own server error. teloxide sleeps 10 s before it reports one.
    ServerError,
    /// An HTML page that echoes the URL and the credentials, as a careless proxy's would.
    Garbage,
    /// No answer and no effect until [`Simulator::release`].
    Hang,
    /// The connection breaks before the call takes effect.
    Disconnect,
    /// The call takes effect, and then the connection breaks.
    LostReply,
    /// This status and body, and no effect.
    Reply(u16, Value),
}

/// A setting, or a behaviour that the service may or may not have. All are off at the start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Quirk {
    /// In groups the bot gets only mentions of it and replies to it.
    MentionsOnly,
    /// VK and Yandex do not name the first message when they drop a repeated send.
    RepeatsWithoutId,
    VkLongPollOff,
    VkTapEventsOff,
    VkBotFeaturesOff,
    VkTokenWithoutManage,
    /// A reply arrives without the message that it answers.
    YandexHidesReplies,
}

/// The `failed` codes 1, 2 and 3. The first and the last lose the unread events.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VkPollFailure {
    HistoryLost,
    KeyExpired,
    SessionLost,
}

#[derive(Default)]
pub(super) struct Traffic {
    pub by_call: HashMap<Call, usize>,
    pub by_method: HashMap<String, usize>,
    pub rate_limited: usize,
    /// How often hung calls were let go.
    pub releases: usize,
    queued_faults: HashMap<Call, VecDeque<Fault>>,
    standing_faults: HashMap<Call, Fault>,
}

impl Call {
    pub const ALL: [Self; 6] = [Self::Connect, Self::Poll, Self::Send, Self::Edit, Self::File, Self::Acknowledge];
}

impl Traffic {
    pub fn next_fault(&mut self, call: Call) -> Option<Fault> {
        let queued = self.queued_faults.get_mut(&call).and_then(VecDeque::pop_front);
        queued.or_else(|| self.standing_faults.get(&call).cloned())
    }
}

impl Simulator {
    /// Queues a fault for one call of this kind. A long poll that is already waiting takes it at once.
    pub fn fail(&self, call: Call, fault: Fault) {
        self.world.change(|world| world.traffic.queued_faults.entry(call).or_default().push_back(fault));
    }

    /// Fails every call of this kind until [`Self::recover`].
    pub fn fail_always(&self, call: Call, fault: Fault) {
        self.world.change(|world| world.traffic.standing_faults.insert(call, fault));
    }

    /// Lets the calls that hang now go on.
    pub fn release(&self) {
        self.world.change(|world| world.traffic.releases += 1);
    }

    /// Clears every fault and releases hung calls.
    pub fn recover(&self) {
        self.world.change(|world| (world.traffic.queued_faults, world.traffic.standing_faults) = Default::default());
        self.release();
    }

    /// Calls are counted as they arrive, whatever becomes of them.
    pub fn calls(&self, call: Call) -> usize {
        self.world.lock().traffic.by_call.get(&call).copied().unwrap_or(0)
    }

    /// By the service's own name for the method, such as `sendMessage` or `groups.getLongPollServer`.
    pub fn calls_to(&self, method: &str) -> usize {
        self.world.lock().traffic.by_method.get(&method.to_lowercase()).copied().unwrap_or(0)
    }

    /// How many calls broke a rate limit. Injected faults do not count.
    pub fn rate_limited(&self) -> usize {
        self.world.lock().traffic.rate_limited
    }

    /// They are on at the start, and count sends, edits and files.
    pub fn set_rate_limits(&self, on: bool) {
        self.world.change(|world| world.enforces_rates = on);
    }

    pub fn set_quirk(&self, quirk: Quirk, on: bool) {
        self.world.change(|world| if on { world.quirks.insert(quirk) } else { world.quirks.remove(&quirk) });
    }

    /// Stops polls in Telegram and Yandex. The URL is never called.
    pub fn set_webhook(&self, url: Option<&str>) {
        self.world.change(|world| world.webhook = url.map(str::to_owned));
    }

    pub fn webhook(&self) -> Option<String> {
        self.world.lock().webhook.clone()
    }

    /// Replaces the bot with one that has another id, another [`Self::token`] and lower update ids.
    pub fn swap_bot(&self) {
        self.world.change(|world| world.swap_bot());
    }

    /// The next poll gets every update again, confirmed or not.
    pub fn replay_updates(&self) {
        self.world.change(|world| world.queue.rewind());
    }

    /// Queues an update in the service's own format. Where it has an `update_id`, that is filled in.
    pub fn push_update(&self, update: Value) {
        self.world.change(|world| world.queue.push(update, i64::MAX));
    }

    /// Turns a Telegram group into a supergroup and returns its new id.
    pub fn migrate(&self, group: &str) -> String {
        self.world.change(|world| telegram::migrate(world, group))
    }

    pub fn fail_long_poll(&self, failure: VkPollFailure) {
        self.world.change(|world| vk::fail_long_poll(world, failure));
    }
}
