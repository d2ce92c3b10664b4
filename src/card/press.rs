use std::fmt;
use std::str::FromStr;

use crate::approval::Choice;

const LONGEST_ID: usize = 40;

/// What a button means. As text it is the button's data, which must still be understood after an upgrade.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Press {
    pub request_id: String,
    pub choice: Choice,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("this is not the data of one of signoff's buttons")]
pub struct NotAPress;

fn word(choice: Choice) -> &'static str {
    match choice {
        Choice::Approve => "approve",
        Choice::ApproveForAWhile => "allow",
        Choice::Deny => "deny",
    }
}

impl fmt::Display for Press {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", word(self.choice), self.request_id)
    }
}

impl FromStr for Press {
    type Err = NotAPress;

    fn from_str(data: &str) -> Result<Self, NotAPress> {
        let (said, id) = data.split_once(':').ok_or(NotAPress)?;
        let mut choices = [Choice::Approve, Choice::ApproveForAWhile, Choice::Deny].into_iter();
        let choice = choices.find(|choice| word(*choice) == said).ok_or(NotAPress)?;
        let is_id = (1..=LONGEST_ID).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic());
        is_id.then(|| Self { request_id: id.to_owned(), choice }).ok_or(NotAPress)
    }
}
