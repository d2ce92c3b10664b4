//! A note that holds a secret waits in the outbox encrypted, so that a copy of the database gives nothing away.
//!
//! The key is the bot's token, which every replica has and the store never does.

use hmac::{Hmac, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

use crate::card::Note;
use crate::config::{ChannelKind, Config};
use crate::kernel::{Address, Desk, Error, Result};

impl Desk<'_, '_> {
    pub fn send_secret_note(&mut self, to: Address, note: &Note) -> Result<()> {
        let token = bot_token(&self.settings.config, &to.lane.channel).ok_or(Error::NotFound("bot"))?;
        let sealed = seal(note, token);
        self.send_note(to, sealed, None)
    }
}

/// The note inside; `None` unless this one was sealed with the token that the channel has now.
pub(super) fn open(note: &Note, config: &Config, channel: &str) -> Option<Note> {
    let Note::Sealed { nonce, bytes } = note else { return None };
    serde_json::from_slice(&masked(bytes, bot_token(config, channel)?, nonce)).ok()
}

fn seal(note: &Note, token: &SecretString) -> Note {
    let (nonce, plain) = (crate::random_hex::<16>(), serde_json::to_vec(note).expect("a note is plain data"));
    Note::Sealed { bytes: masked(&plain, token, &nonce), nonce }
}

/// HMAC-SHA256 in counter mode, which is its own inverse.
fn masked(bytes: &[u8], token: &SecretString, nonce: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(token.expose_secret().as_bytes()).expect("HMAC takes a key of any length");
    let block = |count: u64| mac.clone().chain_update(nonce).chain_update(count.to_be_bytes()).finalize().into_bytes();
    bytes.iter().zip((0..).flat_map(block)).map(|(byte, mask)| byte ^ mask).collect()
}

fn bot_token<'a>(config: &'a Config, channel: &str) -> Option<&'a SecretString> {
    match &config.channels.iter().find(|known| known.name == channel)?.kind {
        ChannelKind::Messenger { connection, .. } => Some(&connection.token),
        ChannelKind::Webhook { .. } => None,
    }
}
