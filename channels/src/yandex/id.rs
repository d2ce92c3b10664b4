//! People are named by login, and groups by `0/0/<guid>` (channels by `1/0/<guid>`).

pub(crate) fn canonical(id: &str) -> Option<String> {
    let id = id.trim().to_lowercase();
    if is_group(&id) {
        return Some(id);
    }
    // Only this domain is implied: `ivan` and `ivan@corp.ru` are different people.
    let login = id.strip_suffix("@yandex.ru").filter(|name| !name.contains('@')).unwrap_or(&id);
    is_login(login).then(|| login.to_owned())
}

pub(crate) fn is_group(id: &str) -> bool {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    let is_guid = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
    matches!(
        id.trim().split('/').collect::<Vec<_>>()[..],
        [kind, space, guid] if is_number(kind) && is_number(space) && is_guid(guid)
    )
}

fn is_login(login: &str) -> bool {
    let is_word = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "._-+".contains(c));
    login.splitn(2, '@').all(is_word)
}
