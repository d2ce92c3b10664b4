use std::fmt;

use hmac::{Hmac, Mac};
use sha2::Sha256;

use super::json::{Json, KeyOrder, write_string};

/// Ties an approval to one call. The hash is keyed so that a masked password cannot be guessed from it.
#[derive(Clone)]
pub struct DigestKey(Hmac<Sha256>);

impl DigestKey {
    pub fn new(key: [u8; 32]) -> Self {
        Self(Hmac::new_from_slice(&key).expect("HMAC takes a key of any length"))
    }

    /// HMAC-SHA256 in hex. Key order, spacing and escapes do not count; the tool's name and each number's text do.
    pub fn digest(&self, tool: &str, details: &Json) -> String {
        let mut canonical = Vec::with_capacity(256);
        write_string(tool, &mut canonical);
        details.write(KeyOrder::Sorted, &mut canonical);
        hex::encode(self.0.clone().chain_update(canonical).finalize().into_bytes())
    }
}

impl fmt::Debug for DigestKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DigestKey(..)")
    }
}
