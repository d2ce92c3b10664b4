//! What the people in a simulated messenger can do.

use serde_json::Value;

use super::world::{Act, World};
use super::{Quirk, SimButton, SimMessage, Simulator};

/// Ways for words to appear in a chat without being a person's own, fresh message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Disguise {
    Forwarded,
    /// The person's own words on top of a forward. Telegram sends such words as a message of their own.
    AboveForward,
    /// Sent as an edit. Yandex has no such event, so there nothing arrives.
    Edited,
    /// Written by another bot.
    Bot,
    /// Written in the chat's own name, as by an anonymous admin or a channel.
    Anonymous,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the message has no such button")]
pub struct NoSuchButton;

impl Simulator {
    /// Returns the message's id, as the other ways to write do.
    pub fn say(&self, chat: &str, user: &str, text: &str) -> i64 {
        self.write(chat, draft(user, text), None)
    }

    pub fn say_in_thread(&self, chat: &str, thread: i64, user: &str, text: &str) -> i64 {
        self.write(chat, SimMessage { thread: Some(thread), ..draft(user, text) }, None)
    }

    pub fn say_disguised(&self, chat: &str, user: &str, text: &str, disguise: Disguise) -> i64 {
        self.write(chat, draft(user, text), Some(disguise))
    }

    pub fn reply(&self, chat: &str, user: &str, to_message_id: i64, text: &str) -> i64 {
        let thread = self.world.lock().message(chat, to_message_id).and_then(|parent| parent.thread);
        self.write(chat, SimMessage { thread, reply_to: Some(to_message_id), ..draft(user, text) }, None)
    }

    pub fn tap(&self, chat: &str, user: &str, message_id: i64, button: usize) -> Result<(), NoSuchButton> {
        self.tap_among(chat, user, message_id, |message| message.buttons.get(button))
    }

    /// Taps as an app does that has not yet shown the last edit.
    pub fn tap_removed(&self, chat: &str, user: &str, message_id: i64, button: usize) -> Result<(), NoSuchButton> {
        self.tap_among(chat, user, message_id, |message| message.removed_buttons.get(button))
    }

    /// Sends any [`crate::Button::data`], whether or not the message has such a button.
    pub fn tap_data(&self, chat: &str, user: &str, message_id: i64, data: &str) {
        self.world.change(|world| press(world, chat, user, message_id, &world.dialect.payload(data)));
    }

    /// Also stands for a group that has removed the bot.
    pub fn block(&self, chat: &str) {
        self.world.change(|world| world.chat_mut(chat).is_blocked = true);
    }

    pub fn unblock(&self, chat: &str) {
        self.world.change(|world| world.chat_mut(chat).is_blocked = false);
    }

    pub fn set_name(&self, user: &str, name: &str) {
        self.world.change(|world| world.names.insert(user.to_owned(), name.to_owned()));
    }

    /// No update announces a deletion.
    pub fn delete(&self, chat: &str, message_id: i64) {
        self.world.change(|world| world.chat_mut(chat).messages.retain(|message| message.id != message_id));
    }

    fn write(&self, chat: &str, draft: SimMessage, disguise: Option<Disguise>) -> i64 {
        self.world.change(|world| {
            let message = world.post(chat, draft);
            if reaches_bot(world, chat, &message) {
                world.dialect.announce(world, &Act::Wrote { chat, message: &message, disguise });
            }
            message.id
        })
    }

    fn tap_among(
        &self,
        chat: &str,
        user: &str,
        message_id: i64,
        pick: impl FnOnce(&SimMessage) -> Option<&SimButton>,
    ) -> Result<(), NoSuchButton> {
        self.world.change(|world| {
            let payload = world.message(chat, message_id).and_then(pick).ok_or(NoSuchButton)?.payload.clone();
            press(world, chat, user, message_id, &payload);
            Ok(())
        })
    }
}

fn draft(user: &str, text: &str) -> SimMessage {
    SimMessage { sender: Some(user.to_owned()), text: text.to_owned(), ..SimMessage::default() }
}

fn reaches_bot(world: &World, chat: &str, message: &SimMessage) -> bool {
    let answers_bot = message.reply_to.and_then(|id| world.message(chat, id)).is_some_and(|parent| parent.from_bot);
    let is_filtered = world.has(Quirk::MentionsOnly) && world.service.is_group(chat);
    !is_filtered || answers_bot || message.text.contains(&world.mention())
}

fn press(world: &mut World, chat: &str, user: &str, message_id: i64, payload: &Value) {
    let receipt = format!("476{}", world.queue.next_id);
    world.open_taps.insert(receipt.clone(), (user.to_owned(), world.now()));
    world.dialect.announce(world, &Act::Tapped { chat, user, message_id, payload, receipt: &receipt });
}
