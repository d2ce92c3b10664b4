use std::process::Command;

use signoff::store::{Db, Postgres};

use super::cluster::{Cluster, succeed};

/// An authority, a server and a client that it vouches for, and a stranger.
const CERTIFICATES: &str = r#"
    make() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
        -keyout $name.key -out $name.pem "$@"; }
    leaf="-CA authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE"
    make authority -subj /CN=authority
    make stranger -subj /CN=stranger -addext subjectAltName=DNS:localhost
    make server -subj /CN=server -addext subjectAltName=DNS:localhost $leaf
    make client -subj /CN=postgres $leaf
    echo 'hostssl all postgres 127.0.0.1/32 trust' > anyone.conf
    echo 'hostssl all postgres 127.0.0.1/32 cert' > clients.conf
"#;

/// Starts the server, and tries each host with its options: `None` must connect, and a text must be in the error.
async fn check(certificate: Option<&str>, access: &str, cases: &[(&str, &str, Option<&str>)]) {
    let cluster = Cluster::new();
    let folder = cluster.path("").display().to_string();
    let mut openssl = Command::new("sh");
    openssl.args(["-ec", CERTIFICATES]).current_dir(&folder);
    succeed(openssl).await;
    let options = certificate.map(|name| {
        format!(
            "-c ssl=on -c ssl_cert_file={folder}{name}.pem -c ssl_key_file={folder}{name}.key \
             -c ssl_ca_file={folder}authority.pem -c hba_file={folder}{access}.conf"
        )
    });
    cluster.start(&options.unwrap_or_default()).await;
    for (host, options, expected) in cases {
        let options = options.replace("./", &folder);
        let url = format!("postgres://postgres:hunter2@{host}:{}/postgres?{options}", cluster.port.number());
        let connect = move || Db::connect(&Postgres::new(&url.into())?).map(drop);
        match (tokio::task::spawn_blocking(connect).await.unwrap(), expected) {
            (Ok(()), None) => {}
            (Err(error), Some(text)) if error.0.contains(text) && !error.0.contains("hunter2") => {}
            (outcome, _) => panic!("{host} with {options}: {outcome:?}"),
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_sslmode_checks_what_it_promises() {
    let cases = [
        ("localhost", "", None),
        ("localhost", "sslmode=disable", Some("no encryption")),
        ("localhost", "sslmode=require", None),
        ("localhost", "sslmode=require&sslrootcert=./stranger.pem", Some("UnknownIssuer")),
        ("localhost", "sslmode=verify-full", Some("sslrootcert=FILE")),
        ("localhost", "sslrootcert=system", Some("UnknownIssuer")),
        ("localhost", "sslmode=verify-full&sslrootcert=./authority.pem", None),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=./authority.pem", Some("not valid for name")),
        ("127.0.0.1", "sslrootcert=./authority.pem", Some("not valid for name")),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=./authority.pem", None),
    ];
    check(Some("server"), "anyone", &cases).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_self_signed_server_and_a_client_certificate_work() {
    let cases = [
        ("localhost", "sslrootcert=./stranger.pem&sslcert=./client.pem&sslkey=./client.key", None),
        ("localhost", "sslrootcert=./stranger.pem", Some("client certificate")),
        ("localhost", "sslrootcert=./authority.pem", Some("sslrootcert=FILE")),
    ];
    check(Some("stranger"), "clients", &cases).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_server_without_tls_is_refused_when_tls_is_required() {
    check(None, "", &[("localhost", "sslmode=require", Some("does not support TLS")), ("localhost", "", None)]).await;
}
