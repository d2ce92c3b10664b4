//! What a person meets in a messenger, and what a webhook is sent.

mod bare;
mod chats;
mod closing;
mod deaf_bots;
mod failures;
mod health;
mod long_requests;
mod people;
mod proxies;
mod rig;
mod secret_notes;
mod silence;
mod storms;
mod typed;
mod values;
mod webhooks;
