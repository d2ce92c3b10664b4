//! Long and hostile requests, against the messengers' real limits.

use proptest::prelude::*;

use super::*;
use crate::card::split::{CONTINUED, split};
use crate::payload::tests::seeded;

const LAST_WORDS: &str = "; rm -rf /srv";

fn command(text: &str) -> Scene {
    Scene::new(json!({"tool": "shell", "details": {"command": format!("{text}{LAST_WORDS}")}}), two_needed())
}

fn card_in(messenger: &dyn Messenger, cards: &Cards, scene: &Scene, purpose: Purpose, shown: Shown) -> Card {
    cards.card(scene.seen_by(Audience::Staff), purpose, shown, &|text| messenger.fits(text))
}

/// The details as a person gets them, with cut lines joined again.
fn delivered(card: &Card) -> String {
    match &card.overflow {
        Overflow::None => card.text.to_string(),
        Overflow::Messages(parts) => rejoined(parts),
        Overflow::File { content, .. } => String::from_utf8(content.clone()).unwrap(),
    }
}

fn rejoined(parts: &[Text]) -> String {
    let lines = parts.iter().flat_map(|part| part.0[1..].to_vec());
    Text(lines.collect()).to_string().replace(&format!("\n{CONTINUED}"), "")
}

#[test]
fn a_long_command_follows_in_messages_and_a_longer_one_as_a_file() {
    let cards = cards("ru");
    for messenger in messengers() {
        let card = |length, shown| card_in(&*messenger, &cards, &command(&"я".repeat(length)), Purpose::Card, shown);
        let choices = |card: Card| -> Vec<Choice> {
            card.buttons.concat().iter().map(|button| button.data.parse::<Press>().unwrap().choice).collect()
        };
        assert_eq!(card(2500, Shown::Following).overflow, Overflow::None);
        assert!(matches!(card(6000, Shown::Whole).overflow, Overflow::Messages(parts) if parts.len() == 2));
        assert!(
            matches!(card(20_000, Shown::Whole).overflow, Overflow::File { name, .. } if name == "request-4821.txt")
        );
        assert_eq!(choices(card(2500, Shown::Following)), [Choice::Approve, Choice::Deny]);
        assert_eq!(choices(card(6000, Shown::Whole)), [Choice::Approve, Choice::Deny]);
        assert_eq!(choices(card(6000, Shown::Following)), [Choice::Deny]);
        assert_eq!(choices(card(6000, Shown::Failed)), [Choice::Deny]);
    }
}

#[test]
fn the_fullest_card_still_has_room_for_its_outcome() {
    let (cards, wide) = (cards("ru"), "😀".repeat(400));
    for messenger in messengers() {
        for piece in ["я", "😀", "x\n"] {
            let scene = |count: usize| command(&piece.repeat(count));
            let counts: Vec<usize> = (0..7000).collect();
            let overflows_at = counts.partition_point(|count| {
                card_in(&*messenger, &cards, &scene(*count), Purpose::Card, Shown::Whole).overflow == Overflow::None
            });
            let mut open = scene(overflows_at - 1);
            open.directory.links.values_mut().for_each(|name| *name = format!("{wide}{name}"));
            let open = open.vote(ANNA, Choice::Approve, None);
            for scene in [open.clone().vote(BORIS, Choice::Deny, Some(&wide)), open] {
                let card = card_in(&*messenger, &cards, &scene, Purpose::Question { more: 1000 }, Shown::Failed);
                assert!(card.overflow == Overflow::None && messenger.fits(&card.text));
                assert!(card.text.to_string().contains(LAST_WORDS));
            }
        }
    }
}

#[test]
fn the_dialogue_gives_way_before_the_payload() {
    let turns = vec![json!({"role": "user", "content": "д".repeat(900)}); 10];
    let call = json!({"tool": "t", "details": {"text": "я".repeat(2800)}, "context": {"messages": turns}});
    let (cards, scene) = (cards("ru"), Scene::new(call, Policy::default()));
    let card = card_in(&*messengers()[0], &cards, &scene, Purpose::Card, Shown::Following);
    assert_eq!(card.overflow, Overflow::None);
    assert!(card.text.to_string().contains(&format!("👤 {}…", "д".repeat(99))));
    let in_inbox = cards.context(scene.approval.request.call.context.as_ref().unwrap());
    assert_eq!(in_inbox, vec![format!("👤 {}…", "д".repeat(199)); 10].join("\n"));
}

#[test]
fn no_field_that_binds_the_approver_is_cut() {
    let (cards, messengers) = (cards("en"), messengers());
    for field in ["tool", "action", "reason", "idempotency_key", "sandbox_context", "delegated_scope"] {
        for length in [300, 7000] {
            let (mut call, text) = (json!({"tool": "t"}), "я".repeat(length) + LAST_WORDS);
            call[field] = json!(text);
            let card = card_in(&*messengers[1], &cards, &Scene::new(call, two_needed()), Purpose::Card, Shown::Whole);
            assert!(messengers[1].fits(&card.text) && delivered(&card).contains(&text), "{field}");
        }
    }
}

#[test]
fn a_megabyte_follows_as_a_file() {
    let (cards, messengers) = (cards("ru"), messengers());
    for details in [json!({"text": "строка\n".repeat(75_000)}), json!(vec![json!({"id": 1}); 110_000])] {
        let scene = Scene::new(json!({"tool": "t", "details": details}), two_needed());
        let card = card_in(&*messengers[1], &cards, &scene, Purpose::Card, Shown::Whole);
        assert!(matches!(card.overflow, Overflow::File { content, .. } if content.len() > 1_000_000));
    }
}

#[test]
fn foreign_text_is_literal_and_cannot_start_a_line() {
    let cards = cards("ru");
    let hostile =
        "(\n|\r|\u{2}|\u{3}|\u{E}|\u{202E}|\u{2028}|\\{\\{ 1 }}|</code>|\\[id1\\||@all|```|_|Код: 1|EVIL){1,8}";
    proptest!(seeded(48), |(text in hostile)| {
        let text = format!("EVIL{text}\nEVIL");
        let call = json!({"tool": text, "action": text, "reason": text, "details": {&text: text}, "agent_id": text,
            "idempotency_key": text, "sandbox_context": [text], "delegated_scope": text, "user_id": text,
            "context": {"user_request": text, "messages": [{"role": text, "content": text}]}});
        let mut scene = Scene::new(call, Policy { title: Some("{{ action }}".into()), ..two_needed() });
        scene.directory.links.values_mut().for_each(|name| name.insert_str(0, &text));
        let scene = scene.vote(ANNA, Choice::Approve, None).vote(BORIS, Choice::Deny, Some(&text));
        let outcome = cards.note(&Note::Outcome, Some(scene.seen_by(Audience::Staff)));
        for shown in [scene.card(&cards, Audience::Staff).text, outcome] {
            prop_assert!(!own_words(&shown).contains("EVIL"), "{shown}");
            prop_assert!(!shown.0.iter().any(|line| matches!(line.first(), Some(Span::Literal(_)))), "{shown}");
            let hides = |character: char| character.is_control() || "\u{202E}\u{2028}".contains(character);
            prop_assert!(!shown.0.iter().flatten().any(|span| span.as_str().contains(hides)));
        }
    });
}

#[test]
fn any_payload_arrives_whole_and_overflows_the_same_in_every_state() {
    let (cards, messengers) = (cards("ru"), messengers());
    proptest!(seeded(18), |(piece in "[я😀a`@.*]{1,30}[ \n]?", length in 0..9000_usize, service in 0..3_usize)| {
        let (messenger, text) = (&*messengers[service], piece.repeat(length / piece.chars().count()));
        let open = command(&text);
        let new = card_in(messenger, &cards, &open, Purpose::Card, Shown::Following);
        let closed = card_in(messenger, &cards, &open.vote(ANNA, Choice::Deny, Some(&text)), Purpose::Reminder, Shown::Failed);
        prop_assert_eq!(&new.overflow, &closed.overflow);
        prop_assert!(messenger.fits(&new.text) && messenger.fits(&closed.text));
        if let Overflow::Messages(parts) = &new.overflow {
            prop_assert!(parts.len() <= 3 && parts.iter().all(|part| messenger.fits(part)));
        }
        prop_assert!(delivered(&new).replace("\n  │ ", "\n").contains(&(text + LAST_WORDS)));
    });
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn splitting_loses_nothing(lines in prop::collection::vec("([я😀a]{1,9} ?){0,20}a", 1..6), limit in 40..200_usize) {
        let text = Text(lines.into_iter().map(|line| vec![Span::Plain("• ".into()), Span::Literal(line)]).collect());
        let fits = |text: &Text| text.to_string().len() <= limit;
        let parts = split(&text, &vec![Span::Bold("part".into())], 1000, &fits).unwrap();
        prop_assert!(parts.iter().all(|part| fits(part) && !part.to_string().ends_with(' ')));
        prop_assert!(!parts.iter().any(|part| own_words(part).contains(['я', '😀'])));
        prop_assert_eq!(rejoined(&parts), text.to_string());
    }
}
