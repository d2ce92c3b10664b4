//! Finding requests by the words in them. Done here, since SQLite folds the case of Latin letters only.

use crate::approval::{Approval, Identity};

const MOST_WORDS: usize = 12;

#[derive(Clone)]
pub struct Words(Vec<String>);

impl Words {
    pub fn new(typed: &str) -> Self {
        Self(fold(typed).split_whitespace().take(MOST_WORDS).map(str::to_owned).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn are_all_in(&self, approval: &Approval) -> bool {
        if self.is_empty() {
            return true;
        }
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
        let text = fold(&texts.join("\n"));
        // An id counts only whole: its random digits would match a search for an amount.
        self.0.iter().all(|word| *word == request.id || text.contains(word))
    }
}

fn fold(text: &str) -> String {
    text.to_lowercase().replace('ё', "е")
}
