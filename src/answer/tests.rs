use proptest::prelude::*;
use proptest::sample::select;

use super::{Answer, NO, YES, codes, parse};
use crate::payload::tests::seeded;

#[test]
fn every_labelled_reply_means_what_its_row_says() {
    for row in include_str!("replies.tsv").lines().skip(2) {
        let mut cells = row.split('\t').map(|cell| cell.replace("\\n", "\n").replace("\\u00a0", "\u{a0}"));
        let [text, verdict, code, comment] = std::array::from_fn(|_| cells.next().unwrap_or_default());
        let (meant, found_code, found_comment) = match parse(&text) {
            Answer::Vote { approved, code, comment } => (if approved { "approve" } else { "deny" }, code, comment),
            Answer::Unclear => ("unclear", None, None),
            Answer::Start => ("start", None, None),
            Answer::Pending => ("pending", None, None),
            Answer::Other => ("other", None, None),
        };
        let found = (meant, found_code.unwrap_or_default(), found_comment.unwrap_or_default());
        assert_eq!(found, (verdict.as_str(), code, comment), "{text:?}");
    }
}

#[test]
fn a_code_has_at_least_four_digits() {
    assert_eq!(Vec::from_iter(codes("да 4821 и 48225, но 500")), ["4821", "48225"]);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn one_more_word_spoils_an_approval(
        yes in select(YES),
        gap in "[ ,.!\n-]{1,3}",
        word in prop_oneof!["[а-яa-z]{1,9}", "[0-9]{1,3}", "[?…]", select(NO).prop_map(String::from)],
    ) {
        prop_assume!(!YES.contains(&word.as_str()));
        for text in [format!("{yes}{gap}{word}"), format!("{word}{gap}{yes}")] {
            prop_assert!(matches!(parse(&text), Answer::Unclear), "{text:?}");
        }
    }

    #[test]
    fn a_code_and_a_comment_come_back_as_typed(
        (approved, word) in prop_oneof![(Just(true), select(YES)), (Just(false), select(NO))],
        gap in " ?[#№]?",
        code in "[0-9]{4,7}",
        comment in "Чек \\PC{0,20}я",
    ) {
        let typed = format!("{}{gap}{code}: {comment}", word.to_uppercase());
        prop_assert_eq!(parse(&typed), Answer::Vote { approved, code: Some(code), comment: Some(comment) });
    }

    #[test]
    fn no_text_votes_without_its_word(text in "(да|нет|4821|[ ,:#-]|\\PC){0,6}") {
        if let Answer::Vote { approved, .. } = parse(&text) {
            prop_assert!(text.contains(if approved { "да" } else { "нет" }), "{text:?}");
        }
    }
}
