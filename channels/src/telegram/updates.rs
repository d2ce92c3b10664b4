//! Turns Telegram's updates into events.

use teloxide::types::{self as tg, CallbackQuery, Chat, MessageKind, UpdateKind, User};

use crate::{Batch, ChatKind, Event, Incoming, Place, ReplyTo, Sender, Tap, Update, mention};

/// The most updates that Telegram queues. A longer jump in ids is a fresh start after an idle week.
const QUEUE_CAP: i64 = 100_000;

pub(super) fn batch(received: Vec<tg::Update>, offset: i32, me: &User) -> Batch {
    let mut batch = Batch::default();
    let mut next = i64::from(offset);
    for update in received {
        let id = i64::from(update.id.0);
        // Ids rise by one, so a gap is an update that expired unread; a tap does so in 150 s.
        batch.lost |= next > 0 && (1..=QUEUE_CAP).contains(&(id - next));
        // Never a maximum: ids can start again from a lower number.
        next = id + 1;
        let event = match update.kind {
            UpdateKind::Message(message) => migration(&message).or_else(|| incoming(&message, me).map(Event::Message)),
            UpdateKind::CallbackQuery(query) => tap(query).map(Event::Tap),
            UpdateKind::Error(_) => {
                tracing::warn!(id, "skipped a Telegram update that could not be read");
                batch.lost = true;
                None
            }
            _ => None,
        };
        batch.updates.extend(event.map(|event| Update { key: id.to_string(), event }));
    }
    Batch { position: next.to_string(), ..batch }
}

fn migration(message: &tg::Message) -> Option<Event> {
    let here = &message.chat.id;
    let (from, to) = match message.migrate_to_chat_id() {
        Some(to) => (here, to),
        None => (message.migrate_from_chat_id()?, here),
    };
    Some(Event::ChatMoved { from: from.to_string(), to: to.to_string() })
}

fn incoming(message: &tg::Message, me: &User) -> Option<Incoming> {
    let is_own_words = match &message.kind {
        MessageKind::Common(common) => common.forward_origin.is_none() && !common.is_automatic_forward,
        // Content newer than teloxide. In a group it may as well be a service message.
        MessageKind::Empty {} => message.chat.is_private(),
        _ => false,
    };
    if !is_own_words || message.sender_chat.is_some() || message.via_bot.is_some() {
        return None;
    }
    Some(Incoming {
        place: place(&message.chat, Some(message)),
        sender: person(message.from.as_ref()?)?,
        message_id: message.id.0.into(),
        written_at: message.date.timestamp(),
        text: without_bot_name(message.text().unwrap_or_default(), me.username.as_deref().unwrap_or_default()),
        reply_to: reply_to(message, me),
    })
}

fn tap(query: CallbackQuery) -> Option<Tap> {
    let card = query.message?;
    Some(Tap {
        place: place(card.chat(), card.regular_message()),
        sender: person(&query.from)?,
        message_id: Some(card.id().0.into()),
        data: query.data?,
        receipt: Some(query.id.0),
    })
}

fn person(user: &User) -> Option<Sender> {
    let is_shared_account = user.is_anonymous() || user.is_channel() || user.is_telegram();
    (!user.is_bot && !is_shared_account).then(|| Sender { id: user.id.to_string(), name: Some(user.full_name()) })
}

fn place(chat: &Chat, message: Option<&tg::Message>) -> Place {
    let kind = match chat.username() {
        _ if chat.is_private() => ChatKind::Private,
        Some(_) => ChatKind::Public,
        None => ChatKind::Group,
    };
    Place { chat: chat.id.to_string(), thread: message.and_then(topic), kind }
}

/// Replies outside forums have a thread id too, so only the flag proves a topic.
fn topic(message: &tg::Message) -> Option<i64> {
    message.thread_id.filter(|_| message.is_topic_message).map(|thread| thread.0.0.into())
}

fn reply_to(message: &tg::Message, me: &User) -> Option<ReplyTo> {
    let MessageKind::Common(common) = &message.kind else { return None };
    if common.external_reply.is_some() || common.reply_to_story.is_some() {
        return Some(ReplyTo::Other);
    }
    let parent = common.reply_to_message.as_deref()?;
    let parent_id = parent.id.0.into();
    // Every message in a topic points at the one that created the topic.
    if topic(message) == Some(parent_id) {
        return None;
    }
    let is_foreign = parent.from.as_ref().is_some_and(|author| author.id != me.id);
    Some(if is_foreign { ReplyTo::Other } else { ReplyTo::Message(parent_id) })
}

fn without_bot_name(text: &str, username: &str) -> String {
    let text = mention::strip(text, username);
    let (first, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    match first.split_once('@') {
        Some((command, bot)) if command.starts_with('/') && bot.eq_ignore_ascii_case(username) => {
            format!("{command}{rest}")
        }
        _ => text.to_owned(),
    }
}
