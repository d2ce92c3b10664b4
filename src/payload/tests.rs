use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

mod masking;

/// Property tests try the same cases on every run.
pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn json(text: &str) -> Json {
    Json::parse(&text.parse().unwrap()).unwrap()
}

fn refusal(text: &str) -> String {
    Json::parse(&text.parse().unwrap()).unwrap_err().to_string()
}

fn digest(tool: &str, details: &Json) -> String {
    DigestKey::new([7; 32]).digest(tool, details)
}

#[test]
fn numbers_and_key_order_survive() {
    let parsed = json("{ \"z\": 100.10,\n \"a\": [1e999, 18446744073709551617, -0, 1E+2], \"s\": \"\\u0416\\n\\\\\" }");
    assert_eq!(parsed.to_payload().as_str(), r#"{"z":100.10,"a":[1e999,18446744073709551617,-0,1E+2],"s":"Ж\n\\"}"#);
    assert_eq!(parsed.get("z"), Some(&Json::Number("100.10".into())));
}

#[test]
fn a_refusal_names_the_path() {
    assert_eq!(refusal(r#"{"items":[0,{"sum":1,"x":2,"s\u0075m":3}]}"#), "duplicate key at items[1].sum");
    assert_eq!(refusal(r#"{"a":"\ud800"}"#), "lone surrogate in a \\u escape at a");
    assert_eq!(refusal(r#"{"\udc00":1}"#), "lone surrogate in a \\u escape");
    assert_eq!(
        refusal(r#"{"a":{"$serde_json::private::Number":"1"}}"#),
        r#"reserved key at a."$serde_json::private::Number""#
    );
}

#[test]
fn nesting_stops_at_the_limit() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(json(&nested(MAX_DEPTH)).to_payload().as_str(), nested(MAX_DEPTH));
    for depth in [MAX_DEPTH + 1, 100_000] {
        assert!(refusal(&nested(depth)).starts_with("nesting deeper than 64 levels at [0][0]"));
    }
}

#[test]
fn the_digest_sees_every_digit_the_tool_and_the_key() {
    let payloads = ["9007199254740993", "9007199254740992", "\"9007199254740993\"", "1.0", "1.00", "[1,2]", "[2,1]"];
    let mut digests: Vec<_> = payloads.iter().map(|payload| digest("refund", &json(payload))).collect();
    digests.extend([digest("Refund", &json("1.0")), digest("refund1", &json("0")), digest("refund", &json("10"))]);
    digests.push(DigestKey::new([8; 32]).digest("refund", &json("1.0")));
    assert_eq!(digests.iter().collect::<std::collections::HashSet<_>>().len(), digests.len());
    assert_eq!(format!("{:?}", DigestKey::new([7; 32])), "DigestKey(..)");
}

/// Stored digests must still match after an upgrade.
#[test]
fn the_digest_is_stable() {
    assert_eq!(
        digest("refund", &json(r#"{"b": 1.50, "a": "я"}"#)),
        "017e5da9e2f33ba8a117b40898a51ffb42f789572a7d7f9b5985a064757cab49"
    );
}

#[test]
fn rows_cannot_be_misread() {
    let payload = r#"{"n":5,"s":"5","a.b":1,"a":{"b":2},"":"","o":{},"l":[],"x":null,"y":"null","pad":" a",
        "args":["rm","-rf"],"items":[{"sku":"A\u202e1"}],"text":"one\ntwo","k\ney":true}"#;
    let rows: Vec<_> = json(payload).rows().into_iter().map(|row| format!("{}: {}", row.key, row.value)).collect();
    insta::assert_snapshot!(rows.join("\n"), @r#"
    n: 5
    s: "5"
    "a.b": 1
    a.b: 2
    "": ""
    o: {}
    l: []
    x: null
    y: "null"
    pad: " a"
    args: ["rm", "-rf"]
    items[0].sku: A\u{202E}1
    text: one
    two
    "k\ney": true
    "#);
    assert_eq!(json("{}").rows(), []);
}

#[test]
fn a_long_key_is_not_repeated_for_each_item() {
    let payload = format!(r#"{{"{}":[{}[0]]}}"#, "k".repeat(100_000), "[0],".repeat(50_000));
    assert_eq!(json(&payload).rows().len(), 1);
}

#[test]
fn hidden_characters_are_shown_and_ordinary_ones_left() {
    assert_eq!(visible("a\u{200B}b\u{202E}\t\r\n\0\u{2028}"), "a\\u{200B}b\\u{202E}\\t\\r\n\\u{0000}\\u{2028}");
    assert_eq!(visible("a\u{200D}b\u{FE0F}🏴\u{E0072}"), "a\\u{200D}b\\u{FE0F}🏴\\u{E0072}");
    assert_eq!(visible("❤\u{FE0F}\u{FE0F}"), "❤\u{FE0F}\\u{FE0F}");
    let scotland = "🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}";
    for text in ["👩🏽\u{200D}💻 🏳\u{FE0F}\u{200D}🌈 1\u{FE0F}\u{20E3}", scotland, "می\u{200C}خواهم", "שלום 你好 й"]
    {
        assert_eq!(visible(text), text);
    }
}

fn any_json() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::Bool),
        "-?(0|[1-9][0-9]{0,25})(\\.[0-9]{1,4})?(e[0-9]{1,3})?".prop_map(Json::Number),
        "(?s).{0,6}".prop_map(Json::String),
    ];
    leaf.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Json::Array),
            prop::collection::btree_map("(?s).{0,3}", inner, 0..4).prop_map(|map| Json::Object(Vec::from_iter(map))),
        ]
    })
}

/// The same value with keys reversed, spaces added and every character escaped.
fn respelled(value: &Json) -> String {
    let escaped = |text: &str| text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>();
    match value {
        Json::String(text) => format!("\"{}\"", escaped(text)),
        Json::Array(items) => format!("[ {} ]", items.iter().map(respelled).collect::<Vec<_>>().join(" ,\n")),
        Json::Object(fields) => {
            let fields =
                fields.iter().rev().map(|(key, value)| format!("\"{}\" :\t{}", escaped(key), respelled(value)));
            format!("{{ {} }}", fields.collect::<Vec<_>>().join(", "))
        }
        other => other.compact(),
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_payload_reads_back_as_written(value in any_json()) {
        prop_assert_eq!(Json::parse(&value.to_payload()), Ok(value));
    }

    #[test]
    fn the_digest_follows_the_value_and_not_its_spelling(one in any_json(), other in any_json()) {
        prop_assert_eq!(digest("t", &one), digest("t", &json(&respelled(&one))));
        prop_assert_eq!(digest("t", &one) == digest("t", &other), one == other);
    }

    #[test]
    fn visible_text_holds_no_control_and_needs_no_second_pass(text in "(?s)(.|[\u{200B}-\u{202E}\u{FE0F}👩ب]){0,12}") {
        let shown = visible(&text);
        let hides = |character: char| (character.is_control() && character != '\n') || character == '\u{202E}';
        prop_assert!(!shown.contains(hides));
        prop_assert_eq!(visible(&shown), shown.as_ref());
    }
}
