//! What a person sees in a messenger, in every language.

mod details;
mod dialogue;
mod layout;
mod markup;
mod note;
mod note_view;
mod press;
mod split;
mod templates;
mod title;
mod view;

use std::path::PathBuf;

use jiff::tz::TimeZone;
use signoff_channels::{Button, Text};

pub use note::{Backlog, Hint, Note, Purpose, Share, Waiting};
pub use press::{NotAPress, Press};
use templates::Templates;
pub use title::title;
use view::Painter;

use crate::approval::{Approval, Audience, Context, World};

/// The most that any messenger shows in answer to a tap.
const LONGEST_TOAST: usize = 200;

/// The settings that shape every card.
#[derive(Debug, Clone)]
pub struct Look {
    /// `ru` or `en`.
    pub language: &'static str,
    pub timezone: TimeZone,
    pub public_url: Option<String>,
    pub context_template: Option<String>,
    /// A file there replaces the embedded one of the same name.
    pub templates_dir: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there are no cards in the language {0:?}; use ru or en")]
    Language(&'static str),
    #[error("cannot read card templates from {path}: {source}")]
    Unreadable { path: PathBuf, source: std::io::Error },
}

/// Draws cards and notes. Templates are compiled on first use.
pub struct Cards {
    look: Look,
    embedded: Templates,
    overridden: Option<Templates>,
}

/// A request, and who is looking at it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub approval: &'a Approval,
    pub audience: Audience,
    pub world: World<'a>,
}

/// What has become of a card's overflow in one chat.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Shown {
    /// It has not been sent yet.
    Following,
    /// All of it arrived.
    Whole,
    /// It could not be sent.
    Failed,
}

/// The whole of a request that is too long for its card.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Overflow {
    None,
    /// At most three.
    Messages(Vec<Text>),
    File {
        name: String,
        content: Vec<u8>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Card {
    pub text: Text,
    pub buttons: Vec<Vec<Button>>,
    pub overflow: Overflow,
}

impl Cards {
    pub fn new(look: Look) -> Result<Cards, Error> {
        let embedded = Templates::embedded(look.language)?;
        let overridden = look.templates_dir.as_deref().map(|dir| Templates::overridden(look.language, dir));
        Ok(Self { embedded, overridden: overridden.transpose()?.flatten(), look })
    }

    /// Names a file in `templates_dir` that does not compile, and so gives way to the embedded one.
    pub fn fault(&self) -> Option<&str> {
        self.overridden.as_ref()?.fault.as_deref()
    }

    /// The card of an open or closed request. Its overflow is the same whatever the state, purpose or `shown`.
    pub fn card(&self, subject: Subject, purpose: Purpose, shown: Shown, fits: &dyn Fn(&Text) -> bool) -> Card {
        layout::card(self, subject, purpose, shown, fits)
    }

    /// Always short enough for one message.
    pub fn note(&self, note: &Note, subject: Option<Subject>) -> Text {
        self.paint(|painter| painter.note(note, subject))
    }

    /// A note as one plain line, with the gist in its first 90 characters.
    pub fn toast(&self, note: &Note, subject: Option<Subject>) -> String {
        markup::shorten(&self.note(note, subject).to_string().replace('\n', " · "), LONGEST_TOAST)
    }

    /// The dialogue as plain text, by `context_template` or the default.
    pub fn context(&self, context: &Context) -> String {
        self.paint(|painter| painter.dialogue(context, layout::ROOMS[0]))
    }

    /// The user's templates, if there are any, and then the embedded ones.
    fn painters(&self) -> impl Iterator<Item = Painter<'_>> {
        self.overridden.iter().chain([&self.embedded]).map(|templates| Painter { look: &self.look, templates })
    }

    /// The first painter's work that does not fail.
    fn paint<T>(&self, work: impl Fn(Painter) -> templates::Rendered<T>) -> T {
        let painted = self.painters().find_map(|painter| templates::or_warn(work(painter)));
        painted.expect("the embedded templates take any request, and have no fuel to run out of")
    }
}

#[cfg(test)]
mod tests;
