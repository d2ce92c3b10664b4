#![no_main]

use signoff::answer::{Answer, parse};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Answer::Vote { code: Some(code), .. } = parse(text) {
        assert!(code.len() >= 4 && code.bytes().all(|digit| digit.is_ascii_digit()) && text.contains(&code));
    }
    assert!(!matches!(parse(&format!("не {text}")), Answer::Vote { approved: true, .. }));
});
