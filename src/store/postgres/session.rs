//! One connection, with the settings that the store's promises rest on.

use std::time::Duration;

use tokio::sync::mpsc;
use tokio_postgres::{AsyncMessage, Client};
use tokio_util::task::AbortOnDropHandle;

use super::address::Address;
use crate::store::{Error, Result};

/// How long the database gets to answer. Its own `statement_timeout` is a little shorter, and explains more.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

/// The idle limit ends a frozen replica's transaction, and so frees the write lock before the others give up.
/// Every query has an index, which the planner must take even if it last saw the table empty.
const SETTINGS: &str = "
    SET statement_timeout = '9s';
    SET idle_in_transaction_session_timeout = '5s';
    SET tcp_user_timeout = '6s';
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') <> 'remote_apply'";

const FACTS: &str = "SELECT current_setting('server_version_num')::int >= 140000,
    current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII'), current_schema() IS NOT NULL";

/// What to say when each of [`FACTS`] is false.
const NEEDS: [&str; 3] = [
    "signoff needs version 14 or later",
    "signoff needs a database with the encoding UTF8",
    "no schema in this user's search_path exists and is open to it",
];

pub(super) struct Session {
    pub client: Client,
    /// The payloads of notifications. Ends when the connection does.
    pub heard: mpsc::UnboundedReceiver<String>,
    _connection: AbortOnDropHandle<()>,
}

impl Session {
    pub async fn open(address: &Address) -> Result<Self> {
        within(PATIENCE, async {
            let (client, mut connection) = address.config.connect(address.tls.clone()).await.map_err(with_advice)?;
            let (pass_on, heard) = mpsc::unbounded_channel();
            let task = AbortOnDropHandle::new(tokio::spawn(async move {
                while let Some(Ok(message)) = std::future::poll_fn(|context| connection.poll_message(context)).await {
                    if let AsyncMessage::Notification(notification) = message {
                        drop(pass_on.send(notification.payload().to_owned()));
                    }
                }
            }));
            let facts = client.query_typed_one(FACTS, &[]).await?;
            if let Some((_, need)) = NEEDS.iter().enumerate().find(|(column, _)| !facts.get::<_, bool>(column)) {
                return Err(Error(format!("PostgreSQL: {need}")));
            }
            client.batch_execute(SETTINGS).await?;
            Ok(Self { client, heard, _connection: task })
        })
        .await
    }
}

pub(super) async fn within<T, E>(patience: Duration, work: impl Future<Output = std::result::Result<T, E>>) -> Result<T>
where
    Error: From<E>,
{
    let silent = |_| Error(format!("PostgreSQL gave no answer within {} seconds", patience.as_secs()));
    Ok(tokio::time::timeout(patience, work).await.map_err(silent)??)
}

fn with_advice(error: tokio_postgres::Error) -> Error {
    let Error(text) = error.into();
    let advice = if text.contains("does not support TLS") {
        "; turn it on there, or on a network that you trust add sslmode=disable to the URL"
    } else if text.contains("UnknownIssuer") || text.contains("CaUsedAsEndEntity") {
        "; name its authority's certificate in the URL, with sslrootcert=FILE"
    } else if text.contains("UnsupportedCertVersion") {
        "; give the server an X.509 version 3 certificate, with its name in subjectAltName"
    } else {
        ""
    };
    Error(text + advice)
}
