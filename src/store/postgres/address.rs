//! Reads a connection URL. No message from here quotes it, since it holds a password.

use std::net::IpAddr;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{Check, Files};
use super::with_causes;

/// For each host, so that the next one in the URL still gets its turn.
const CONNECT_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, String> {
        let (url, mode, files) = take_tls_options(url.trim())?;
        let mut config: Config = url.parse().map_err(with_causes)?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err("it names no host; for a socket, add ?host=/var/run/postgresql".into());
        }
        let local = is_local(&config);
        let (mode, check) = protection(mode.as_deref(), files.root.is_some(), local)?;
        if check == Check::Nothing && !local {
            tracing::warn!("this sslmode does not check who the database is; use verify-full");
        }
        let only_sockets = config.get_hosts().iter().all(|host| !matches!(host, Host::Tcp(_)));
        config.ssl_mode(if local && only_sockets { SslMode::Disable } else { mode });
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_PATIENCE);
        }
        if config.get_application_name().is_none() {
            config.application_name("signoff");
        }
        // A standby lags, and a stale read could show a spent approval as unspent.
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        Ok(Self { config, tls: files.connector(check)? })
    }
}

/// Gives the URL without the options that the client library does not know, then `sslmode` and the files.
fn take_tls_options(url: &str) -> Result<(String, Option<String>, Files), String> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err("write it like postgres://user:password@host:5432/database".into());
    }
    // Otherwise the rest of a password would be looked up as a host.
    if url.matches('@').count() > 1 {
        return Err("write an @ in a name or a password as %40".into());
    }
    let (credentials, place) = url.split_at(url.find('@').unwrap_or(0));
    let (place, query) = place.split_once('?').unwrap_or((place, ""));
    let (mut mode, mut files, mut others) = (None, Files::default(), Vec::new());
    for option in query.split('&').filter(|option| !option.is_empty()) {
        let slot = match option.split('=').next() {
            Some("sslmode") => &mut mode,
            Some("sslrootcert") => &mut files.root,
            Some("sslcert") => &mut files.certificate,
            Some("sslkey") => &mut files.key,
            _ => {
                others.push(option);
                continue;
            }
        };
        let parsed = reqwest::Url::parse(&format!("option:?{}", option.replace('+', "%2B"))).ok();
        *slot = parsed.and_then(|parsed| Some(parsed.query_pairs().next()?.1.into_owned()));
    }
    Ok((format!("{credentials}{place}?{}", others.join("&")), mode, files))
}

fn is_local(config: &Config) -> bool {
    let is_near = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_near) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

/// A mode that is written means what it means to `psql`. Without one, another machine must prove its name.
fn protection(mode: Option<&str>, has_root: bool, local: bool) -> Result<(SslMode, Check), String> {
    let if_asked = if has_root { Check::Issuer } else { Check::Nothing };
    Ok(match mode {
        None if local && !has_root => (SslMode::Prefer, Check::Nothing),
        None | Some("verify-full") => (SslMode::Require, Check::IssuerAndName),
        Some("verify-ca") => (SslMode::Require, Check::Issuer),
        Some("require") => (SslMode::Require, if_asked),
        Some("prefer" | "allow") => (SslMode::Prefer, if_asked),
        Some("disable") => (SslMode::Disable, Check::Nothing),
        Some(_) => return Err("sslmode is one of verify-full, verify-ca, require, prefer, allow and disable".into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machine_must_prove_its_name_by_default() {
        let default_for = |url: &str| protection(None, false, is_local(&url.parse().unwrap())).unwrap();
        for far in ["db.example", "localhost,db.example", "localhost/db?hostaddr=192.0.2.1"] {
            assert_eq!(default_for(&format!("postgres://{far}")), (SslMode::Require, Check::IssuerAndName), "{far}");
        }
        for near in ["localhost", "127.0.0.1:6432", "[::1]", "/db?host=/run/postgresql"] {
            assert_eq!(default_for(&format!("postgres://{near}")), (SslMode::Prefer, Check::Nothing), "{near}");
        }
    }

    #[test]
    fn tls_options_are_taken_out_and_the_rest_is_kept() {
        let url = "postgres://app:a?b/c@db/app?sslmode=verify-ca&port=6432&sslrootcert=/my%20certs/a+b.pem";
        let (rest, mode, files) = take_tls_options(url).unwrap();
        assert_eq!(rest, "postgres://app:a?b/c@db/app?port=6432");
        assert_eq!((mode.as_deref(), files.root.as_deref()), (Some("verify-ca"), Some("/my certs/a+b.pem")));
    }

    #[test]
    fn a_faulty_url_is_explained_without_its_password() {
        for (url, cause) in [
            ("mysql://app:hunter2@localhost/db", "write it like"),
            ("postgres://app:x@hunter2@localhost/db", "%40"),
            ("postgres://app:hunter2/db", "port"),
            ("postgres://app:hunter2@/db", "no host"),
            ("postgres://app:hunter2@localhost/db?sslmode=on", "sslmode is one of"),
            ("postgres://app:hunter2@localhost/db?pool=3", "pool"),
            ("postgres://app:hunter2@localhost/db?sslrootcert=/no/such.pem", "/no/such.pem"),
            ("postgres://app:hunter2@localhost/db?sslkey=client.key", "go together"),
        ] {
            let problem = Address::parse(url).err().unwrap();
            assert!(problem.contains(cause) && !problem.contains("hunter2"), "{problem}");
        }
    }
}
