//! The `approval.operator_notify` list: bots, their chats, and webhooks.

use reqwest::Url;
use secrecy::ExposeSecret;
use signoff_channels::{Connection, Service};

use super::error::Result;
use super::field::Field;
use super::secrets::Secrets;
use super::{Channel, ChannelKind, Config, exposed};
use crate::approval::{Filter, Identity, Post, PublicEvent, Subscriber, ToolPatterns};

const COMMON_KEYS: [&str; 6] = ["type", "name", "token_env", "proxy_env", "templates", "tools"];
const MESSENGER_KEYS: [&str; 3] = ["api_url", "members", "roles"];
const WEBHOOK_KEYS: [&str; 3] = ["url", "secret_env", "events"];

/// The keys that say where in a messenger the cards go, and what a chat's id looks like there.
fn address_keys(service: Service) -> (&'static [&'static str], &'static str) {
    match service {
        Service::Telegram => (&["chat_id", "thread_id"], "a number such as -100123456789, not a @name or a link"),
        Service::Vk => (&["peer_id"], "a user's id, or 2000000000 plus the number of a group chat"),
        Service::Yandex => (&["chat_id", "login"], "a chat's id such as 0/0/<guid>, or a login such as anna@corp.ru"),
    }
}

/// The key under which this chat is written.
pub fn chat_key(service: Service, id: &str) -> &'static str {
    if service == Service::Yandex && !service.is_group(id) { "login" } else { address_keys(service).0[0] }
}

/// The entries that share one token.
struct Bot<'a> {
    first: Field<'a>,
    name: Option<String>,
    service: Service,
    connection: Connection,
}

pub(super) fn read(list: &Field, secrets: &Secrets, config: &mut Config) -> Result<()> {
    let types: Vec<_> = Service::ALL.map(Service::name).into_iter().chain(["webhook"]).collect();
    let (mut bots, mut posts, mut webhooks) = (Vec::new(), Vec::new(), Vec::new());
    for entry in list.items()? {
        entry.entries()?;
        let kind = entry.required("type", |kind| kind.one_of(&types))?;
        if let Some(service) = Service::ALL.into_iter().find(|service| service.name() == kind) {
            entry.allow(&[&COMMON_KEYS, &MESSENGER_KEYS[..], address_keys(service).0].concat())?;
            posts.push((join_bot(&entry, service, secrets, &mut bots)?, entry));
        } else {
            entry.allow(&[&COMMON_KEYS, &WEBHOOK_KEYS[..]].concat())?;
            webhooks.push((entry.required("url", Field::url)?, entry));
        }
    }

    for Bot { first, name, service, connection } in bots {
        let name = name.unwrap_or(format!("{}:{}", service.name(), first.required("token_env", Field::text)?));
        add_channel(&first, Channel { name, kind: ChannelKind::Messenger { service, connection } }, config)?;
    }
    for (bot, entry) in posts {
        if let Channel { name, kind: ChannelKind::Messenger { service, .. } } = &config.channels[bot] {
            config.staff.posts.push(read_post(&entry, name.clone(), *service)?);
        }
    }
    for (at, (url, entry)) in webhooks.iter().enumerate() {
        let name = entry.optional("name", Field::word)?.unwrap_or_else(|| webhook_name(at, &webhooks));
        let events = entry.optional("events", |events| events.filled_list(Field::choice))?;
        let events = events.unwrap_or(vec![PublicEvent::ApprovalRequest]);
        config.staff.webhooks.push(Subscriber { channel: name.clone(), events, filter: read_filter(entry)? });
        let kind = ChannelKind::Webhook {
            url: url.to_string(),
            token: entry.optional("token_env", |name| secrets.token(name))?,
            secret: entry.optional("secret_env", |name| secrets.value(name))?,
            proxy: entry.optional("proxy_env", |name| secrets.proxy(name))?,
        };
        add_channel(entry, Channel { name, kind }, config)?;
    }
    Ok(())
}

/// The position of the entry's bot, which is added if its token is new.
fn join_bot<'a>(entry: &Field<'a>, service: Service, secrets: &Secrets, bots: &mut Vec<Bot<'a>>) -> Result<usize> {
    let name = entry.optional("name", Field::word)?;
    let connection = Connection {
        token: entry.required("token_env", |name| secrets.token(name))?,
        api_url: entry.optional("api_url", Field::base_url)?,
        proxy: entry.optional("proxy_env", |name| secrets.proxy(name))?,
    };
    let token = connection.token.expose_secret();
    let Some(at) = bots.iter().position(|bot| bot.service == service && bot.connection.token.expose_secret() == token)
    else {
        bots.push(Bot { first: entry.clone(), name, service, connection });
        return Ok(bots.len() - 1);
    };
    let bot = &mut bots[at];
    let agreed = [
        ("api_url", bot.connection.api_url == connection.api_url),
        ("proxy_env", exposed(&bot.connection.proxy) == exposed(&connection.proxy)),
        ("name", bot.name.is_none() || name.is_none() || bot.name == name),
    ];
    if let Some((key, _)) = agreed.into_iter().find(|(_, same)| !same) {
        let complaint = format!("differs from the entry at {} with the same token; make them agree", bot.first.place());
        return Err(entry.section(key).error(complaint));
    }
    bot.name = bot.name.take().or(name);
    Ok(at)
}

fn add_channel(entry: &Field, channel: Channel, config: &mut Config) -> Result<()> {
    if config.channel(&channel.name).is_some() {
        return Err(entry.error(format_args!("is a second channel named {}; give it another `name`", channel.name)));
    }
    config.channels.push(channel);
    Ok(())
}

/// Webhooks on one host are numbered in the order of their URLs, so that moving an entry renames nothing.
fn webhook_name(at: usize, webhooks: &[(Url, Field)]) -> String {
    let host = |url: &Url| {
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        format!("webhook:{}{port}", url.host_str().unwrap_or_default())
    };
    let own = &webhooks[at].0;
    let earlier = webhooks.iter().enumerate().filter(|(other_at, (url, entry))| {
        entry.get("name").is_none() && host(url) == host(own) && (url, *other_at) < (own, at)
    });
    match earlier.count() {
        0 => host(own),
        earlier => format!("{}#{}", host(own), earlier + 1),
    }
}

fn read_post(entry: &Field, channel: String, service: Service) -> Result<Post> {
    let chat = read_chat(entry, service)?;
    let of_chat = ["members", "roles", "thread_id"].into_iter().find_map(|key| entry.get(key));
    if let Some(field) = of_chat.filter(|_| chat.is_none()) {
        return Err(field.error(format_args!("needs a chat; add {}", address_keys(service).0[0])));
    }
    let thread = |field: &Field| {
        field.parsed().ok().filter(|id| *id > 0).ok_or_else(|| field.error("must be a forum topic's number"))
    };
    Ok(Post {
        channel,
        service,
        chat,
        thread: entry.optional("thread_id", thread)?,
        members: entry.optional("members", |members| members.filled_list(Field::person))?,
        roles: entry.section("roles").list(Field::parsed)?,
        filter: read_filter(entry)?,
    })
}

fn read_chat(entry: &Field, service: Service) -> Result<Option<Identity>> {
    let (keys, form) = address_keys(service);
    let mut given = keys.iter().filter(|key| **key != "thread_id").filter_map(|key| entry.get(key));
    let Some(field) = given.next() else { return Ok(None) };
    if let Some(second) = given.next() {
        return Err(second.error(format_args!("cannot stand beside {}; write one entry for each", keys[0])));
    }
    // `/start` tells people their id with its prefix, so that form is taken too.
    let typed = field.word().unwrap_or_default();
    let id = service.canonical_id(typed.strip_prefix(&format!("{}:", service.prefix())).unwrap_or(&typed));
    id.map(|id| Some(Identity::in_messenger(service, &id))).ok_or_else(|| {
        // A word processor's minus or quotes look right.
        let odd = typed.chars().find(|c| !c.is_ascii());
        let hint = odd.map(|c| format!("; it holds {c} (U+{:04X}), so retype it", u32::from(c))).unwrap_or_default();
        field.error(format_args!("must be {form}{hint}"))
    })
}

fn read_filter(entry: &Field) -> Result<Filter> {
    let patterns =
        |list: &Field| ToolPatterns::new(list.filled_list(Field::glob)?).map_err(|fault| list.glob_error(&fault));
    Ok(Filter { templates: entry.optional("templates", patterns)?, tools: entry.optional("tools", patterns)? })
}
