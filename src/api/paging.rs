//! Lists come a page at a time.

use serde::Deserialize;
use utoipa::IntoParams;

use crate::kernel::Error;

const USUAL_PAGE: usize = 100;
const LONGEST_PAGE: usize = 1000;

/// Checks a list's `cursor` and `limit`.
pub fn paging(cursor: Option<&str>, limit: Option<usize>) -> Result<(Option<i64>, usize), Error> {
    if cursor.is_some_and(|cursor| cursor.len() > 18 || !cursor.bytes().all(|byte| byte.is_ascii_digit())) {
        return Err(Error::invalid("cursor", "pass back the `next` of the page before"));
    }
    let cursor = cursor.and_then(|cursor| cursor.parse().ok());
    match limit.unwrap_or(USUAL_PAGE) {
        0 => Err(Error::invalid("limit", "must be at least 1")),
        limit => Ok((cursor, limit.min(LONGEST_PAGE))),
    }
}

/// For a list that is short enough to be read whole.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    #[param(minimum = 1)]
    limit: Option<usize>,
    /// The `next` of the page before.
    #[param(pattern = "^[0-9]{0,18}$")]
    cursor: Option<String>,
}

impl Paging {
    /// One page of the list, and the cursor of the next.
    pub fn cut<T>(&self, all: Vec<T>) -> Result<(Vec<T>, Option<String>), Error> {
        let (cursor, limit) = paging(self.cursor.as_deref(), self.limit)?;
        let start = cursor.unwrap_or(0) as usize;
        let next = Some(start.saturating_add(limit)).filter(|next| *next < all.len());
        Ok((all.into_iter().skip(start).take(limit).collect(), next.map(|next| next.to_string())))
    }
}
