//! What templates are told about a request and its people.

use std::sync::Arc;

use minijinja::value::Serde;
use minijinja::{Value, context};

use crate::approval::{Approval, Directory, Identity};
use crate::store::{self, Db, Delivery};
use crate::view::ApprovalView;
use crate::web::rows;

/// A larger payload gets no preview in a list.
const LARGEST_PREVIEWED: usize = 16 << 10;
const PREVIEW_ROWS: usize = 4;

/// The request as the API shows it, and the little that pages need besides.
pub fn summary(approval: &Approval, deliveries: &[Delivery]) -> Value {
    let (request, details) = (&approval.request, &approval.request.call.details);
    let mut preview = if details.as_str().len() <= LARGEST_PREVIEWED { rows(details) } else { Vec::new() };
    preview.truncate(PREVIEW_ROWS);
    context! {
        preview => Value::from(Serde(&preview)),
        in_agents_words => request.title.is_none() && request.call.action.is_some(),
        decider => approval.deciding_vote().map(|vote| vote.display_name()),
        // Where everyone in a role must agree, a new member raises the bar.
        needed => request.terms.needed.max(approval.state.have + u32::from(approval.is_pending())),
        ..Value::from(Serde(&ApprovalView::new(approval, deliveries)))
    }
}

pub fn summaries(db: &mut Db, numbers: impl IntoIterator<Item = i64>) -> store::Result<Vec<Value>> {
    let mut found = Vec::new();
    for number in numbers {
        let deliveries = db.deliveries_of(number)?;
        found.extend(db.approval(number)?.map(|approval| summary(&approval, &deliveries)));
    }
    Ok(found)
}

/// A template function that gives an account's person, or else the account.
pub fn names(directory: Arc<Directory>) -> Value {
    Value::from_function(move |account: &str| {
        let person = account.parse::<Identity>().ok().and_then(|account| directory.person(&account));
        person.unwrap_or(account).to_owned()
    })
}
