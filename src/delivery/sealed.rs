//! A note that holds a secret waits in the outbox encrypted, so that a copy of the database gives nothing away.
//!
//! The key is the bot's token, which every replica has and the store never does.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use ring::hkdf::{HKDF_SHA256, Salt};
use secrecy::{ExposeSecret, SecretString};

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
    let (key, mut bytes) = (key(bot_token(config, channel)?), bytes.clone());
    serde_json::from_slice(key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), &mut bytes).ok()?).ok()
}

fn seal(note: &Note, token: &SecretString) -> Note {
    let (nonce, mut bytes) = (rand::random(), serde_json::to_vec(note).expect("a note is plain data"));
    let sealing = key(token).seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes);
    sealing.expect("a note is far below the cipher's limit");
    Note::Sealed { nonce, bytes }
}

fn key(token: &SecretString) -> LessSafeKey {
    let secret = Salt::new(HKDF_SHA256, b"signoff outbox").extract(token.expose_secret().as_bytes());
    LessSafeKey::new(UnboundKey::from(secret.expand(&[], &CHACHA20_POLY1305).expect("a key is short enough")))
}

fn bot_token<'a>(config: &'a Config, channel: &str) -> Option<&'a SecretString> {
    match &config.channel(channel)?.kind {
        ChannelKind::Messenger { connection, .. } => Some(&connection.token),
        ChannelKind::Webhook { .. } => None,
    }
}
