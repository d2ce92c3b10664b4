#![no_main]

use serde_json::Value;
use signoff::gate::mcp::message::{Message, read};

// Whatever another parser takes for a call must be refused, or be seen as a call of that same tool.
libfuzzer_sys::fuzz_target!(|line: &[u8]| {
    let (Ok(ours), Ok(theirs)) = (read(line), serde_json::from_slice::<Value>(line)) else { return };
    let theirs = theirs.as_array().cloned().unwrap_or_else(|| vec![theirs]);
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(theirs) {
        let called = if let Message::Call(call) = ours { Some(call.name.as_str()) } else { None };
        assert_eq!(called.is_some(), theirs["method"] == "tools/call");
        assert!(called.is_none() || called == theirs["params"]["name"].as_str());
    }
});
