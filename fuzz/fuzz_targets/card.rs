#![no_main]

use std::sync::{Arc, LazyLock};

use signoff::approval::{Approval, Audience, Call, Directory, Payload, Request, Staff, Terms, World};
use signoff::card::{Cards, Look, Overflow, Purpose, Shown, Subject};
use signoff::time::Time;
use signoff_channels::{Connection, Messenger, Service};

static CARDS: LazyLock<Cards> = LazyLock::new(|| {
    let timezone = jiff::tz::TimeZone::UTC;
    Cards::new(Look { language: "ru", timezone, public_url: None, context_template: None, templates_dir: None })
        .unwrap()
});

/// Only asked what fits; nothing is sent.
static MESSENGERS: LazyLock<[Arc<dyn Messenger>; 3]> = LazyLock::new(|| {
    let connection = Connection { token: "1:token".into(), api_url: Some("http://127.0.0.1:9".into()), proxy: None };
    Service::ALL.map(|service| service.open(connection.clone()).unwrap())
});

libfuzzer_sys::fuzz_target!(|input: (u8, u8, &str, &str, &str)| {
    let (messenger, repeats, action, key, value) = input;
    let details =
        Payload::of(&serde_json::json!({"fields": {format!("k{key}"): value.repeat(repeats.into())}})).unwrap();
    let call = Call { action: Some(action.into()), ..Call::new("tool", details) };
    let (directory, staff) = (Directory::default(), Staff::default());
    let terms = Terms::new(&Default::default(), &Default::default(), &call, &directory);
    let request = serde_json::json!({
        "id": "apr_1", "code": "1024", "requested_by": "agent", "digest": "", "created_at": Time(0), "call": call, "terms": terms,
    });
    let request: Request = serde_json::from_str(&request.to_string()).unwrap();
    let approval = Approval { number: 1, request: Arc::new(request), state: Default::default() };

    let world = World { now: Time(0), directory: &directory, staff: &staff };
    let messenger = &MESSENGERS[usize::from(messenger) % MESSENGERS.len()];
    let subject = Subject { approval: &approval, audience: Audience::Staff, world };
    let card = CARDS.card(subject, Purpose::Card, Shown::Following, &|text| messenger.fits(text));
    let parts = if let Overflow::Messages(parts) = card.overflow { parts } else { Vec::new() };
    assert!(parts.len() <= 3);
    for text in parts.iter().chain([&card.text]) {
        assert!(messenger.fits(text));
        let hides = |letter: char| letter.is_control() || matches!(letter, '\u{200b}' | '\u{2028}'..='\u{202e}');
        assert!(!text.0.iter().flatten().any(|span| span.as_str().contains(hides)));
    }
});
