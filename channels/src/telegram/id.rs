//! People have positive ids, and groups negative ones.

pub(crate) fn parse(id: &str) -> Option<i64> {
    id.trim().parse().ok().filter(|&id| id != 0)
}

pub(crate) fn is_group(id: &str) -> bool {
    parse(id).is_some_and(i64::is_negative)
}
