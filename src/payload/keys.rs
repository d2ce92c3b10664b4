//! What a key's name says about its value. The lists are closed, so `idempotency_key` is never a secret.

/// Each list holds names as [`fold`] leaves them.
const SECRET_NAMES: &[&str] = &["secret", "pass", "cookie", "setcookie", "mnemonic", "seedphrase"];
#[rustfmt::skip]
const SECRET_ENDINGS: &[&str] = &[
    "password", "passwd", "passphrase", "пароль", "dbpass", "smtppass", "mysqlpwd",
    "apikey", "secretkey", "secretaccesskey", "privatekey", "signingkey", "encryptionkey", "accountkey",
    "clientsecret", "appsecret", "apisecret", "webhooksecret", "signingsecret", "jwtsecret",
    "accesstoken", "refreshtoken", "authtoken", "apitoken", "bottoken", "sessiontoken", "bearertoken", "privatetoken",
];
const AUTHORIZATION_NAMES: &[&str] = &["authorization", "proxyauthorization"];
const AMBIGUOUS_NAMES: &[&str] = &["auth", "pwd", "credential", "credentials"];
const AMBIGUOUS_ENDINGS: &[&str] = &["secret", "accesskey"];
const TOKEN_ENDINGS: &[&str] = &["token", "токен"];
const PIN_NAMES: &[&str] = &["pin", "pincode", "cardpin", "otp", "cvv", "cvv2", "cvc", "cvc2", "cardcvv", "cardcvc"];
const CARD_NAMES: &[&str] = &["pan", "cc", "ccnumber", "ccnum"];
const CARD_ENDINGS: &[&str] = &["card", "cards", "cardnumber", "cardnum", "cardno", "cardpan", "карта", "карты"];

const SHORTEST_CREDENTIAL: usize = 12;
const LONG_TOKEN: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Holds {
    Anything,
    Secret,
    /// A secret as a key, but in a text the word may be prose or be followed by a scheme.
    Authorization,
    /// A secret if it is long or looks random: a `token` may as well be `USDT`.
    Token,
    /// A secret if it looks random: `delete_secret` may as well hold a secret's name.
    MaybeSecret,
    /// A secret if it is a few digits.
    Pin,
    PaymentCard,
    /// Named by the policy's `redact`.
    Redacted,
    /// Named by the policy's `reveal`.
    Revealed,
}

impl super::Mask<'_> {
    pub(super) fn holds(&self, key: &str) -> Holds {
        let key: String = fold(key).collect();
        let in_policy = |names: &[String]| names.iter().any(|name| fold(name).eq(key.chars()));
        let is_one_of = |names: &[&str]| names.contains(&key.as_str());
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| key.ends_with(ending));
        if in_policy(self.redact) {
            Holds::Redacted
        } else if in_policy(self.reveal) {
            Holds::Revealed
        } else if is_one_of(SECRET_NAMES) || ends_in(SECRET_ENDINGS) {
            Holds::Secret
        } else if is_one_of(AUTHORIZATION_NAMES) {
            Holds::Authorization
        } else if ends_in(TOKEN_ENDINGS) && !key.contains("idempotency") {
            Holds::Token
        } else if is_one_of(AMBIGUOUS_NAMES) || ends_in(AMBIGUOUS_ENDINGS) {
            Holds::MaybeSecret
        } else if is_one_of(PIN_NAMES) {
            Holds::Pin
        } else if is_one_of(CARD_NAMES) || ends_in(CARD_ENDINGS) {
            Holds::PaymentCard
        } else {
            Holds::Anything
        }
    }
}

impl Holds {
    pub(super) fn hides(self, value: &str) -> bool {
        match self {
            Self::Secret | Self::Authorization | Self::Redacted => true,
            Self::Token => is_opaque_word(value) && (value.len() >= LONG_TOKEN || looks_random(value)),
            Self::MaybeSecret => is_opaque_word(value) && looks_random(value),
            Self::Pin => (3..=8).contains(&value.len()) && value.bytes().all(|byte| byte.is_ascii_digit()),
            Self::Anything | Self::PaymentCard | Self::Revealed => false,
        }
    }
}

/// `X-Api-Key`, `apiKey` and `API_KEY` are one name.
fn fold(key: &str) -> impl Iterator<Item = char> {
    key.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
}

/// One word that is not a ticker, a path, a URL or a coin's contract address.
fn is_opaque_word(value: &str) -> bool {
    let is_address = value.len() == 42 && value.starts_with("0x");
    let is_one_word = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:+/=~%".contains(&byte));
    let is_place = value.starts_with(['/', '.', '~']) || value.contains("://");
    value.len() >= SHORTEST_CREDENTIAL && is_one_word && !is_address && !is_place
}

/// Tells a generated string from words joined by dashes.
pub(super) fn looks_random(text: &str) -> bool {
    text.split(|letter: char| !letter.is_ascii_alphanumeric()).any(|run| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        run.len() >= 16 || (run.len() >= 8 && (1..run.len()).contains(&digits))
    })
}
