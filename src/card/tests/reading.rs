//! What cards and notes say, and to whom.

use super::*;
use crate::approval::{Ineligible, OnTimeout, Opening, Reason, Refusal, Ruling, Severity, Silence, Status};
use crate::time::MINUTE;

/// A card as text, with other people's words in ‹ ›, the config's in ⟦ ⟧ and stressed ones in * *.
fn drawn(card: &Card) -> String {
    let span = |span: &Span| match span {
        Span::Plain(words) => words.clone(),
        Span::Bold(words) => format!("*{words}*"),
        Span::Literal(words) => format!("‹{words}›"),
        Span::Trusted(words) => format!("⟦{words}⟧"),
    };
    let lines = card.text.0.iter().map(|line| line.iter().map(span).collect::<String>());
    let buttons = card.buttons.iter().map(|row| row.iter().map(|button| format!("[{}]", button.label)).collect());
    lines.chain(buttons).collect::<Vec<_>>().join("\n")
}

fn timed_out(policy: Policy) -> Scene {
    let Scene { mut approval, directory, staff, now } = Scene::refund(policy);
    let now = now + MINUTE * 10;
    approval.age(Silence::Vouched, World { now, directory: &directory, staff: &staff }, &mut Vec::new());
    Scene { approval, directory, staff, now }
}

fn cancelled(mut scene: Scene, reason: Reason) -> Scene {
    scene.approval.cancel(reason, "root", scene.now, &mut Vec::new());
    scene
}

fn ruled(ruling: Ruling, policy: Policy, covered_by: Option<&Approval>) -> Scene {
    let mut scene = Scene::refund(policy);
    let opening = Opening { number: 1, request: (*scene.approval.request).clone(), ruling, covered_by };
    scene.approval = Approval::open(opening, scene.seen_by(Audience::Staff).world, &mut Vec::new());
    scene
}

/// A request closed in each way there is.
fn endings() -> Vec<Scene> {
    let plain = || Scene::refund(Policy::default());
    let half_way = || Scene::refund(two_needed()).vote(ANNA, Choice::Approve, None);
    let timed = Scene::refund(Policy { allow_for_secs: Some(900), ..Policy::default() });
    vec![
        half_way().vote(BORIS, Choice::Approve, Some("чек проверен")),
        half_way().vote(BORIS, Choice::Deny, Some("чек не тот")),
        timed.vote(ANNA, Choice::ApproveForAWhile, None),
        timed_out(Policy::default()),
        timed_out(Policy { on_timeout: OnTimeout::Allow, ..Policy::default() }),
        cancelled(half_way(), Reason::Cancelled),
        cancelled(plain(), Reason::Revoked),
        cancelled(plain().vote(ANNA, Choice::Approve, None), Reason::Cancelled),
        ruled(Ruling::Approve("finance limit".into()), Policy::default(), None),
        ruled(Ruling::Deny("finance limit".into()), Policy::default(), None),
        ruled(Ruling::Error("finance limit: no field".into()), Policy::default(), None),
        ruled(Ruling::Ask, Policy::default(), Some(&plain().approval)),
        ruled(Ruling::Ask, Policy { quorum: "9".parse().unwrap(), ..Policy::default() }, None),
    ]
}

fn notes() -> Vec<Note> {
    use Ineligible::*;
    let waiting =
        vec![Waiting { code: "4821".into(), headline: "Возврат 4900.00 ₽".into(), severity: Severity::High }];
    let share = |tool: &str, severity, count| Share { tool: tool.into(), severity, count };
    let whys = [NotMember, NotOperator, NotAdmin, NotEndUser, OwnRequest, MissingRole, PublicChat, WrongChat];
    let refusals = whys.into_iter().chain([PayloadNotShown, NoTimedGrant]).map(Refusal::NotEligible);
    let refusals = refusals.chain([Refusal::AlreadyClosed, Refusal::Expired, Refusal::AlreadyUsed]);
    let hints = [Hint::Unclear, Hint::NameTheRequest, Hint::UnknownCode, Hint::CodeDisagrees, Hint::NotACard];
    let others = [
        Note::Identity { you: account("tg:5"), chat: Some(account("tg:-100123")) },
        Note::Accepted { approved: true, more: 2 },
        Note::ReasonSaved,
        Note::Pending { waiting, more: 3 },
        Note::Backlog(Backlog::new(
            vec![share("refund", Severity::High, 2), share("mail", Severity::Low, 40)],
            35,
            true,
        )),
        Note::Backlog(Backlog::default()),
        Note::NothingOpen,
        Note::PassedToOperator,
        Note::Outcome,
        Note::NoApprover,
        Note::DeliveryFailed { to: BORIS.into(), error: "the person has not allowed messages".into() },
        Note::Escalated { waiting_for: vec![account(BORIS), account("ym:vera@corp.ru")] },
        Note::ChannelDown { channel: "telegram".into(), error: "the token was refused".into() },
        Note::ChannelUp { channel: "telegram".into() },
        Note::Test,
        Note::Sealed { nonce: [0; 12], bytes: Vec::new() },
        Note::SignIn { url: "https://approvals.example.com/sign-in/link#abc".into() },
    ];
    let refused = refusals.map(|refusal| Note::Refused { refusal });
    others.into_iter().chain(refused).chain(hints.map(|hint| Note::Hint { hint })).collect()
}

#[test]
fn cards_read_well() {
    let rule = Some("details.amount > 1000".into());
    let quorum = Scene::refund(Policy { severity: Severity::High, rule, ..two_needed() });
    let timed =
        Policy { allow_for_secs: Some(5400), on_timeout: OnTimeout::Allow, timeout_secs: 90, ..Policy::default() };
    let delegated = json!({"tool": "shell", "action": "Clean the build folder", "reason": "The disk is full",
        "details": {"command": "cd build\nrm -rf *"}, "session_id": "s1", "agent_id": "builder",
        "sandbox_context": {"network": "denied"}, "delegated_principal_id": "anna", "delegated_scope": "repo:write",
        "context": {"summary": "The user wants free space", "messages": [{"role": "user", "content": "unseen"}]}});
    let long = Scene::new(json!({"tool": "shell", "details": {"command": "echo 1; ".repeat(700)}}), Policy::default());
    let bare = Scene::new(json!({"tool": "restart"}), Policy::default());
    for language in ["ru", "en"] {
        let cards = cards(language);
        let draw = |scene: &Scene, purpose, shown| {
            drawn(&cards.card(scene.seen_by(Audience::Staff), purpose, shown, &|text| text.to_string().len() < 4096))
        };
        let all = [
            draw(&Scene::refund(Policy::default()), Purpose::Card, Shown::Following),
            draw(&quorum.clone().vote(ANNA, Choice::Approve, None), Purpose::Reminder, Shown::Whole),
            draw(&Scene::new(delegated.clone(), timed.clone()), Purpose::Card, Shown::Whole),
            draw(&bare, Purpose::Question { more: 2 }, Shown::Whole),
            draw(&long, Purpose::Card, Shown::Following),
            draw(&long, Purpose::Card, Shown::Whole),
            draw(&long, Purpose::Card, Shown::Failed),
            draw(&endings()[1], Purpose::Card, Shown::Whole),
            drawn(&quorum.card(&cards, Audience::EndUser)),
            drawn(&quorum.card(&cards, Audience::Bystander)),
            drawn(&endings()[1].card(&cards, Audience::Bystander)),
        ];
        insta::assert_snapshot!(format!("cards_{language}"), all.join("\n\n────────\n\n"));
    }
}

#[test]
fn notes_read_well() {
    let open = Scene::refund(two_needed()).vote(ANNA, Choice::Approve, None);
    let endings = endings();
    for language in ["ru", "en"] {
        let cards = cards(language);
        let say = |note: &Note, scene: &Scene| cards.note(note, Some(scene.seen_by(Audience::Staff))).to_string();
        let is_general = |note: &Note| {
            matches!(
                note,
                Note::Backlog(_)
                    | Note::ChannelDown { .. }
                    | Note::ChannelUp { .. }
                    | Note::Test
                    | Note::SignIn { .. }
                    | Note::Sealed { .. }
            )
        };
        let on_open = |note: &Note| match note {
            _ if is_general(note) => cards.note(note, None).to_string(),
            Note::Refused { .. } | Note::Hint { .. } => cards.toast(note, None),
            _ => say(note, &open),
        };
        let mut all: Vec<_> = notes().iter().map(on_open).collect();
        all.extend(endings.iter().map(|scene| say(&Note::Outcome, scene)));
        all.extend([
            say(&Note::Accepted { approved: true, more: 0 }, &endings[0]),
            say(&Note::Accepted { approved: false, more: 1 }, &endings[1]),
            say(&Note::Accepted { approved: true, more: 0 }, &endings[1]),
            say(&Note::NothingOpen, &endings[3]),
            say(&Note::Refused { refusal: Refusal::AlreadyClosed }, &endings[1]),
            cards.toast(&Note::Refused { refusal: Refusal::Expired }, Some(endings[3].seen_by(Audience::Staff))),
        ]);
        insta::assert_snapshot!(format!("notes_{language}"), all.join("\n\n"));
    }
}

#[test]
fn a_closed_card_has_no_buttons_and_says_approved_only_if_it_was() {
    for (language, word) in [("ru", "одобр"), ("en", "approved")] {
        let cards = cards(language);
        for scene in endings() {
            let stands = scene.approval.state.status == Status::Approved && scene.approval.state.voided.is_none();
            for audience in [Audience::Staff, Audience::EndUser, Audience::Bystander] {
                let card = scene.card(&cards, audience);
                let toast =
                    cards.toast(&Note::Refused { refusal: Refusal::AlreadyClosed }, Some(scene.seen_by(audience)));
                assert!(card.buttons.is_empty());
                for text in [card.text.to_string(), toast.chars().take(90).collect()] {
                    assert_eq!(text.to_lowercase().contains(word), stands, "{text}");
                }
            }
        }
    }
}

#[test]
fn end_users_see_nothing_of_the_staff_and_bystanders_no_payload() {
    let open = Scene::refund(Policy { rule: Some("finance limit".into()), ..two_needed() });
    let cards = cards("ru");
    for scene in endings().into_iter().chain([open.vote(ANNA, Choice::Approve, None)]) {
        for audience in [Audience::EndUser, Audience::Bystander] {
            let notes = notes().into_iter().filter(|note| !matches!(note, Note::Pending { .. } | Note::Backlog(_)));
            let notes = notes.map(|note| cards.note(&note, Some(scene.seen_by(audience))));
            for text in notes.chain([scene.card(&cards, audience).text]).map(|text| text.to_string()) {
                for private in ["Анна", "Борис", BORIS, "vera", "чек", "finance", "example.com"] {
                    assert!(!text.contains(private), "{text}");
                }
                assert!(audience == Audience::EndUser || !text.contains("4900"), "{text}");
            }
        }
    }
}

#[test]
fn every_note_fits_one_message_whatever_it_quotes() {
    let long = "😀@a`\u{202E}\n".repeat(2000);
    let scene =
        Scene::new(json!({"tool": "t", "action": long}), Policy::default()).vote(ANNA, Choice::Deny, Some(&long));
    let waiting = vec![Waiting { code: "4821".into(), headline: "😀".repeat(500), severity: Severity::Low }; 200];
    let shares = vec![Share { tool: long.clone(), severity: Severity::Low, count: 1 }; 200];
    let large = [
        Note::Backlog(Backlog::new(shares, 200, true)),
        Note::Pending { waiting, more: 0 },
        Note::DeliveryFailed { to: long.clone(), error: long },
    ];
    let (cards, messengers) = (cards("ru"), messengers());
    for note in notes().iter().chain(&large) {
        for subject in [None, Some(scene.seen_by(Audience::Staff))] {
            let text = cards.note(note, subject);
            assert!(!text.0.is_empty() && messengers.iter().all(|messenger| messenger.fits(&text)), "{text}");
            assert!(cards.toast(note, subject).chars().count() <= LONGEST_TOAST);
        }
    }
}
