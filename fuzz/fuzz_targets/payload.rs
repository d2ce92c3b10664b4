#![no_main]

use signoff::approval::Payload;
use signoff::payload::{DigestKey, Json, Mask};

libfuzzer_sys::fuzz_target!(|text: &str| {
    Mask::default().dialogue(&mut text.to_owned());
    let Some(mut json) = text.parse::<Payload>().ok().and_then(|payload| Json::parse(&payload).ok()) else { return };
    let key = DigestKey::new([7; 32]);
    let digest = key.digest("tool", &json);

    let mut again = Json::parse(&json.to_payload()).expect("what was written can be read");
    if let Json::Object(fields) = &mut again {
        fields.reverse();
    }
    assert_eq!(key.digest("tool", &again), digest);

    Mask::default().json(&mut json);
    Json::parse(&json.to_payload()).expect("a masked payload can be read").rows();
});
