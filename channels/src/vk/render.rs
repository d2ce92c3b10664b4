//! A message's text and buttons, as VK takes them.

use serde_json::json;

use super::disarm;
use crate::text::utf16_len;
use crate::{Button, Error, Text, Tone, keep_order, payload};

const MAX_UTF16_UNITS: usize = 4096;

pub(super) fn text(source: &Text) -> Result<String, Error> {
    let text =
        source.0.iter().map(|spans| keep_order(&disarm::line(spans)).into_owned()).collect::<Vec<_>>().join("\n");
    if utf16_len(&text) > MAX_UTF16_UNITS {
        return Err(Error::too_long());
    }
    Ok(text)
}

pub(super) fn keyboard(rows: &[Vec<Button>]) -> String {
    let button = |button: &Button| {
        let payload = payload::wrap(&button.data).to_string();
        let mut shown = json!({ "action": { "type": "callback", "label": button.label, "payload": payload } });
        match button.tone {
            Tone::Positive => shown["color"] = "positive".into(),
            Tone::Negative => shown["color"] = "negative".into(),
            // VK's sources disagree on this colour's name, and it is the default.
            Tone::Neutral => {}
        }
        shown
    };
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(button).collect()).collect();
    json!({ "inline": true, "buttons": rows }).to_string()
}
