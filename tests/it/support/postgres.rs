use tokio_postgres::{Client, NoTls};

/// The server that the whole suite runs on, in place of SQLite.
pub fn server() -> Option<String> {
    std::env::var("SIGNOFF_TEST_POSTGRES").ok().filter(|url| !url.is_empty())
}

pub async fn connect(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.expect("PostgreSQL can be reached");
    tokio::spawn(connection);
    client
}

/// The URL of a new, empty schema on the suite's server.
pub async fn fresh_schema() -> String {
    let server = server().expect("this test needs SIGNOFF_TEST_POSTGRES; .ci/postgres sets it up");
    let schema = format!("test_{:x}", rand::random::<u64>());
    connect(&server).await.batch_execute(&format!("CREATE SCHEMA {schema}")).await.unwrap();
    format!("{server}{}options=-csearch_path%3D{schema}", if server.contains('?') { '&' } else { '?' })
}
