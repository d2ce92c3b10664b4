//! People and group chats have positive ids. Negative ones are communities, which never decide.

/// A group chat's id is this plus the chat's number.
pub(crate) const GROUP_BASE: i64 = 2_000_000_000;

pub(crate) fn parse(id: &str) -> Option<i64> {
    id.trim().parse().ok().filter(|&id| id > 0 && id != GROUP_BASE)
}

pub(crate) fn is_group(id: &str) -> bool {
    parse(id).is_some_and(|id| id > GROUP_BASE)
}
