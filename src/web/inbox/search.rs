//! Finding requests by the words in them. Done here, since SQLite folds the case of Latin letters only.

use regex::{Regex, RegexBuilder};

use crate::approval::{Approval, Identity};
use crate::store::inbox::Sieve;

const MOST_WORDS: usize = 12;
const LONGEST_WORD: usize = 256;

#[derive(Clone)]
pub struct Words(Vec<Word>);

#[derive(Clone)]
struct Word {
    typed: String,
    pattern: Regex,
    /// JSON would write it in another way.
    is_escaped: bool,
}

impl Word {
    fn new(typed: &str) -> Self {
        let typed: String = typed.chars().take(LONGEST_WORD).collect();
        let pattern = regex::escape(&typed).replace(['е', 'ё', 'Е', 'Ё'], "[её]");
        let pattern = RegexBuilder::new(&pattern).case_insensitive(true).build().expect("a short literal compiles");
        Self { is_escaped: typed.contains(|c| matches!(c, '"' | '\\' | ..' ')), typed, pattern }
    }
}

impl Words {
    pub fn new(typed: &str) -> Self {
        Self(typed.split_whitespace().take(MOST_WORDS).map(Word::new).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Sieve for Words {
    fn may_pass(&self, stored: [&str; 2]) -> bool {
        self.0.iter().all(|word| word.is_escaped || stored.iter().any(|json| word.pattern.is_match(json)))
    }

    fn passes(&self, approval: &Approval) -> bool {
        let (request, call) = (&*approval.request, &approval.request.call);
        let always = [&request.code, &request.requested_by, &call.tool].map(String::as_str);
        let optional = [
            &request.title,
            &call.action,
            &call.reason,
            &call.template,
            &call.session_id,
            &call.user_id,
            &call.trace_id,
            &call.agent_id,
            &call.tenant_id,
            &call.external_id,
            &call.idempotency_key,
        ];
        let votes = approval.state.votes.iter();
        let votes =
            votes.flat_map(|vote| [Some(vote.approver.as_str()), vote.name.as_deref(), vote.comment.as_deref()]);
        let texts = optional.into_iter().map(Option::as_deref).chain([call.end_user().map(Identity::as_str)]);
        let texts: Vec<&str> = texts.chain(votes).flatten().chain(always).chain([call.details.as_str()]).collect();
        // An id counts only whole: its random digits would match a search for an amount.
        self.0.iter().all(|word| {
            word.typed.eq_ignore_ascii_case(&request.id) || texts.iter().any(|text| word.pattern.is_match(text))
        })
    }
}
