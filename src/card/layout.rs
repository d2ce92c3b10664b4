//! Fitting a request into a messenger: what goes in the card, what is shortened and what follows it.

use minijinja::{Value, context};
use signoff_channels::{Button, Line, Span, Text, Tone, keep_order};

use super::details::Details;
use super::markup::{own, shorten};
use super::split::split;
use super::templates::{Rendered, or_warn};
use super::view::Painter;
use super::{Card, Cards, Overflow, Press, Purpose, Shown, Subject};
use crate::approval::{Approval, Audience, Choice, Directory, Staff, State, World};

const MOST_PARTS: usize = 3;
/// No three messages hold more, so longer details are not even tried.
const MOST_BYTES_IN_MESSAGES: usize = 64 * 1024;
const LONGEST_LABEL: usize = 40;
/// Kept free in a new card for progress, the outcome or a question, as they are in the tightest room.
const RESERVED_LINES: usize = 6;
const RESERVED_PER_LINE: usize = 100;

/// How much is shown of the parts that may be shortened. Lengths are in characters.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub turns: usize,
    pub turn: usize,
    /// The rows and the length of each field in the preview of details that overflow.
    pub rows: usize,
    pub field: usize,
    /// A comment, or a list of names.
    pub remark: usize,
}

const TIGHTEST: Room = Room { turns: 0, turn: 0, rows: 0, field: 40, remark: 50 };
/// Tried in order until the card fits.
pub(super) const ROOMS: [Room; 4] = [
    Room { turns: usize::MAX, turn: 200, rows: 8, field: 120, remark: 300 },
    Room { turns: 6, turn: 100, rows: 5, field: 80, remark: 200 },
    Room { turns: 2, turn: 50, rows: 3, field: 40, remark: 100 },
    TIGHTEST,
];

type Fits<'a> = &'a dyn Fn(&Text) -> bool;

/// Everything that decides a card's text, apart from the room.
struct Draft<'a> {
    subject: Subject<'a>,
    details: &'a Details<'a>,
    purpose: Purpose,
    overflow: &'a Overflow,
    shown: Shown,
}

pub(super) fn card(cards: &Cards, subject: Subject, purpose: Purpose, shown: Shown, fits: Fits) -> Card {
    if subject.audience == Audience::Bystander {
        let text = cards.paint(|painter| {
            painter.templates.render("bystander.j2", context! { state => painter.state(subject, TIGHTEST.remark)? })
        });
        return Card { text, buttons: Vec::new(), overflow: Overflow::None };
    }
    let details = Details::of(&subject.approval.request);
    let overflow = overflow(cards, subject, &details, fits);
    let draft = Draft { subject, details: &details, purpose, overflow: &overflow, shown };
    let fitting = cards
        .painters()
        .find_map(|painter| ROOMS.iter().map_while(|room| or_warn(draft.text(painter, *room))).find(|text| fits(text)));
    let text = fitting.unwrap_or_else(|| cards.paint(|painter| draft.text(painter, TIGHTEST)));
    let buttons = cards.paint(|painter| draft.buttons(painter));
    Card { text, buttons, overflow }
}

fn overflow(cards: &Cards, subject: Subject, details: &Details, fits: Fits) -> Overflow {
    let may_fit_messages = details.bytes() <= MOST_BYTES_IN_MESSAGES;
    if may_fit_messages && fits_in_card(cards, subject, details, fits) {
        return Overflow::None;
    }
    let code = &subject.approval.request.code;
    cards.paint(|Painter { templates, .. }| {
        let whole = templates.render("details.j2", context! { details => details.whole() })?;
        let heading = |part: usize, parts: usize| -> Rendered<Line> {
            Ok(vec![Span::Bold(templates.say("overflow.part", context! { code => own(code), part, parts })?)])
        };
        let any_heading = heading(MOST_PARTS, MOST_PARTS)?;
        if let Some(mut parts) = may_fit_messages.then(|| split(&whole, &any_heading, MOST_PARTS, fits)).flatten() {
            let count = parts.len();
            for (index, part) in parts.iter_mut().enumerate() {
                part.0[0] = heading(index + 1, count)?;
            }
            return Ok(Overflow::Messages(parts));
        }
        let heading = templates.say("overflow.file", context! { code => own(code) })?;
        // Without the byte order mark, some viewers guess a legacy encoding and garble Cyrillic.
        let content = format!("\u{FEFF}{heading}\n\n{}\n", keep_order(&whole.to_string())).into_bytes();
        Ok(Overflow::File { name: format!("request-{code}.txt"), content })
    })
}

/// Judges the request as it was when new, so that the answer never changes during its life.
fn fits_in_card(cards: &Cards, subject: Subject, details: &Details, fits: Fits) -> bool {
    let Approval { number, request, .. } = subject.approval;
    let approval = &Approval { number: *number, request: request.clone(), state: State::default() };
    let world = World { now: request.created_at, directory: &Directory::default(), staff: &Staff::default() };
    let subject = Subject { approval, world, ..subject };
    let draft = Draft { subject, details, purpose: Purpose::Card, overflow: &Overflow::None, shown: Shown::Whole };
    let half_line = "ж".repeat(RESERVED_PER_LINE / 2);
    let reserve = vec![vec![Span::Bold(half_line.clone()), Span::Literal(half_line)]; RESERVED_LINES];
    // A user's template may fail later, so the embedded one must have room as well.
    cards.painters().filter_map(|painter| draft.text(painter, TIGHTEST).ok()).all(|mut text| {
        text.0.extend_from_slice(&reserve);
        fits(&text)
    })
}

impl Draft<'_> {
    fn can_approve(&self) -> bool {
        self.subject.approval.is_pending() && (matches!(self.overflow, Overflow::None) || self.shown == Shown::Whole)
    }

    fn text(&self, painter: Painter, room: Room) -> Rendered<Text> {
        let (purpose, more) = match self.purpose {
            Purpose::Card => ("card", 0),
            Purpose::Question { more } => ("question", more),
            Purpose::Reminder => ("reminder", 0),
        };
        let overflow = match self.overflow {
            Overflow::None => None,
            Overflow::Messages(_) => Some("messages"),
            Overflow::File { .. } => Some("file"),
        };
        let dialogue = self.subject.approval.request.call.context.as_ref();
        let variables = context! {
            request => painter.request(self.subject)?,
            state => painter.state(self.subject, room.remark)?,
            details => if overflow.is_some() { self.details.preview(room) } else { self.details.whole() },
            dialogue => dialogue.map(|dialogue| painter.dialogue(dialogue, room)).transpose()?,
            dialogue_left_out => dialogue.is_some_and(|dialogue| room.turns == 0 && *dialogue != Default::default()),
            staff => self.subject.audience == Audience::Staff,
            can_approve => self.can_approve(),
            shown => <&str>::from(self.shown),
            purpose,
            more,
            overflow,
        };
        painter.templates.render("card.j2", variables)
    }

    fn buttons(&self, painter: Painter) -> Rendered<Vec<Vec<Button>>> {
        let request = &self.subject.approval.request;
        let button = |choice, key, tone, span: Option<Value>| -> Rendered<Button> {
            let label = shorten(&painter.templates.say(key, context! { span })?, LONGEST_LABEL);
            Ok(Button { label, data: Press { request_id: request.id.clone(), choice }.to_string(), tone })
        };
        if !self.subject.approval.is_pending() {
            return Ok(Vec::new());
        }
        let deny = button(Choice::Deny, "button.deny", Tone::Negative, None)?;
        if !self.can_approve() {
            return Ok(vec![vec![deny]]);
        }
        let mut rows = vec![vec![button(Choice::Approve, "button.approve", Tone::Positive, None)?, deny]];
        if let Some(secs) = request.terms.allow_for_secs {
            let span = Some(painter.span(secs)?);
            rows.push(vec![button(Choice::ApproveForAWhile, "button.approve_for_a_while", Tone::Neutral, span)?]);
        }
        Ok(rows)
    }
}
