//! What a person meets in a messenger, and what a webhook is sent.

mod bare;
mod chats;
mod closing;
mod failures;
mod health;
mod long_requests;
mod people;
mod proxies;
mod rig;
mod silence;
mod storms;
mod typed;
mod webhooks;
