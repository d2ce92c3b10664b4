//! VK's API for a community, and its Bots Long Poll server.

mod events;
mod messages;

use serde_json::{Value, json};

use super::exchange::{Answer, Request};
use super::queue::Queue;
use super::world::{Act, BOT_LOGIN, BOT_NAME, Dialect, World};
use super::{Call, GroupKind, Quirk, VkPollFailure};
use crate::payload;
use crate::vk::id::GROUP_BASE;

const POLL_PATH: &str = "/lp/a_check";
const VERSION: &str = "5.199";
/// VK lists every type of event in the settings, and typed clients insist on them.
const OTHER_EVENTS: &str = "\
    audio_new board_post_delete board_post_edit board_post_new board_post_restore group_change_photo \
    group_change_settings group_join group_leave group_officers_edit market_comment_delete market_comment_edit \
    market_comment_new market_comment_restore message_allow message_deny message_read message_reply \
    message_typing_state message_edit photo_comment_delete photo_comment_edit photo_comment_new \
    photo_comment_restore photo_new poll_vote_new user_block user_unblock video_comment_delete video_comment_edit \
    video_comment_new video_comment_restore video_new message_reaction_event wall_post_new wall_reply_delete \
    wall_reply_edit wall_reply_new wall_reply_restore wall_repost wall_schedule_post_new wall_schedule_post_delete \
    donut_subscription_create donut_subscription_prolonged donut_subscription_cancelled donut_subscription_expired \
    donut_subscription_price_changed donut_money_withdraw donut_money_withdraw_error";

pub(super) struct Vk;

#[derive(Default)]
pub(super) struct State {
    /// The `failed` code that each earlier key gets. The current key's number is their count.
    retired_keys: Vec<u8>,
    /// A poll from before this `ts` has lost events.
    oldest_ts: i64,
}

impl Dialect for Vk {
    fn user(&self, n: u32) -> String {
        (1000 + u64::from(n)).to_string()
    }

    fn group(&self, n: usize, _kind: GroupKind) -> String {
        (GROUP_BASE + n as i64).to_string()
    }

    fn token(&self, bot: i64) -> String {
        format!("vk1.a.simulated-vk-token-{bot:010}")
    }

    fn mention(&self, bot: i64) -> String {
        format!("[club{}|@{BOT_LOGIN}]", community(bot))
    }

    fn payload(&self, data: &str) -> Value {
        payload::wrap(data)
    }

    fn announce(&self, world: &mut World, act: &Act) {
        let (kind, object) = events::describe(world, act);
        if world.has(Quirk::VkLongPollOff) || (kind == "message_event" && world.has(Quirk::VkTapEventsOff)) {
            return;
        }
        let event_id = format!("{:040x}", world.queue.next_id);
        let event = json!({ "group_id": community(world.bot), "type": kind, "event_id": event_id, "v": VERSION, "object": object });
        world.queue.push(event, i64::MAX);
    }

    fn call(&self, request: &Request) -> Call {
        match request.method() {
            _ if request.path == POLL_PATH => Call::Poll,
            "messages.send" => Call::Send,
            "messages.edit" => Call::Edit,
            "messages.sendMessageEventAnswer" => Call::Acknowledge,
            _ => Call::Connect,
        }
    }

    fn answer(&self, world: &mut World, request: &Request) -> Answer {
        let bearer = request.authorization.strip_prefix("Bearer ").map(str::to_owned);
        let response = match self.call(request) {
            Call::Poll => return poll(world, request),
            _ if !request.path.starts_with("/method/") => return Answer::new(404, Value::Null),
            _ if bearer.or_else(|| request.text("access_token")) != Some(world.token()) => {
                Err(error(5, "User authorization failed: invalid access_token (4)."))
            }
            _ if request.is_json || !request.params.contains_key("v") => {
                Err(error(8, "Invalid request: v is required"))
            }
            Call::Send => messages::send(world, request),
            Call::Edit => messages::edit(world, request),
            Call::Acknowledge => messages::answer_tap(world, request),
            Call::Connect | Call::File => about_community(world, request),
        };
        response.map_or_else(|error| error, |response| Answer::new(200, json!({ "response": response })))
    }

    fn rate_limited(&self, _secs: u32) -> Answer {
        error(6, "Too many requests per second")
    }

    fn server_error(&self) -> Answer {
        error(10, "Internal server error")
    }
}

pub(super) fn fail_long_poll(world: &mut World, failure: VkPollFailure) {
    match failure {
        VkPollFailure::HistoryLost => {}
        VkPollFailure::KeyExpired => return world.vk.retired_keys.push(2),
        VkPollFailure::SessionLost => world.vk.retired_keys.push(3),
    }
    world.queue = Queue::starting_at(world.queue.next_id + 1);
    world.vk.oldest_ts = world.queue.next_id;
}

fn about_community(world: &World, request: &Request) -> Result<Value, Answer> {
    let id = community(world.bot);
    match request.method() {
        "groups.getById" => {
            Ok(json!({ "groups": [{ "id": id, "name": BOT_NAME, "screen_name": BOT_LOGIN }], "profiles": [] }))
        }
        "groups.getLongPollSettings" | "groups.getLongPollServer"
            if world.has(Quirk::VkTokenWithoutManage) || request.integer("group_id") != Some(id) =>
        {
            Err(error(15, "Access denied: no access to call this method"))
        }
        "groups.getLongPollSettings" => {
            let mut events: Value = OTHER_EVENTS.split(' ').map(|event| (event, 0)).collect();
            events["message_new"] = 1.into();
            events["message_event"] = u8::from(!world.has(Quirk::VkTapEventsOff)).into();
            Ok(json!({ "is_enabled": !world.has(Quirk::VkLongPollOff), "api_version": VERSION, "events": events }))
        }
        "groups.getLongPollServer" if world.has(Quirk::VkLongPollOff) => {
            Err(bad_parameter("longpoll for this group is not enabled"))
        }
        "groups.getLongPollServer" => Ok(json!({
            "key": key(world, world.vk.retired_keys.len()),
            "server": format!("{}{POLL_PATH}", world.url),
            "ts": world.queue.next_id.to_string(),
        })),
        "messages.getConversationMembers" if world.has(Quirk::MentionsOnly) => {
            Err(error(917, "You don't have access to this chat"))
        }
        "messages.getConversationMembers" => Ok(json!({ "count": 1, "items": [{ "member_id": -id }] })),
        _ => Err(error(3, "Unknown method passed")),
    }
}

fn poll(world: &mut World, request: &Request) -> Answer {
    let (given, retired) = (request.text("key").unwrap_or_default(), &world.vk.retired_keys);
    if given != key(world, retired.len()) || world.has(Quirk::VkLongPollOff) {
        let code = retired.iter().enumerate().find(|(number, _)| key(world, *number) == given);
        return Answer::new(200, json!({ "failed": code.map_or(2, |(_, code)| *code) }));
    }
    let latest = world.queue.next_id;
    let Some(ts) = request.integer("ts").filter(|ts| (world.vk.oldest_ts..=latest).contains(ts)) else {
        // Only here is `ts` a number.
        return Answer::new(200, json!({ "failed": 1, "ts": latest }));
    };
    world.queue.unconfirm();
    let updates: Vec<_> = world.queue.read(ts, usize::MAX, world.now()).into_iter().map(|(_, event)| event).collect();
    let wait = request.integer("wait").unwrap_or(0).clamp(0, 90);
    if updates.is_empty() && wait > 0 && request.may_wait {
        return Answer::Wait(wait);
    }
    Answer::new(200, json!({ "ts": latest.to_string(), "updates": updates }))
}

fn community(bot: i64) -> i64 {
    200_000_000 + bot
}

fn key(world: &World, number: usize) -> String {
    format!("simulated-poll-key-{}-{number}", world.bot)
}

fn error(code: u16, message: &str) -> Answer {
    let echo = [json!({ "key": "v", "value": VERSION })];
    Answer::new(200, json!({ "error": { "error_code": code, "error_msg": message, "request_params": echo } }))
}

fn bad_parameter(reason: &str) -> Answer {
    error(100, &format!("One of the parameters specified was missing or invalid: {reason}"))
}
