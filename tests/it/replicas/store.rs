//! What the store itself promises on PostgreSQL.

use std::sync::Arc;

use futures_util::future::join_all;
use signoff::config::Config;
use signoff::kernel::Kernel;
use signoff::store::{Error, Postgres, Store};
use signoff::time::{Clock, DAY};

use super::{call, claim_path};
use crate::support::Setup;
use crate::support::postgres::{connect, fresh_schema};

fn postgres(url: &str) -> Postgres {
    Postgres::new(&url.into()).unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn nothing_is_committed_under_a_lease_that_was_lost() {
    let (url, folder) = (fresh_schema().await, tempfile::tempdir().unwrap());
    let config = Config::parse("database_url_env: URL", folder.path(), &|_| Some(url.clone())).unwrap();
    let (kernel, _) = Kernel::open(config, Clock::default()).await.unwrap();
    let write = async |kernel: &Kernel, n: i64| kernel.write(move |desk| Ok(desk.tx.set_setting("n", &n)?)).await;
    let win = async || kernel.under(postgres(&url).candidate().await.unwrap().win().await.unwrap());

    let earlier = win().await;
    write(&earlier, 1).await.unwrap();
    let later = win().await;
    write(&later, 2).await.unwrap();
    assert!(write(&earlier, 3).await.unwrap_err().to_string().contains("taken over"));
    assert_eq!(kernel.read(|db| db.setting("n")).await.unwrap(), Some(2));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn format_1_is_upgraded_whole_once_no_replica_runs_and_a_newer_one_is_refused() {
    let url = fresh_schema().await;
    let mut daemon = Setup::new("").on_postgres(&url).spawn().await;
    let approval = daemon.api("agent").ask(call(1)).await;
    daemon.api("anna").vote(&approval, true).await.expect(200);
    let log = daemon.stdout_of(&["audit", "export"]).await;
    daemon.stop().await;

    let database = connect(&url).await;
    let set_format = async |format: &str| {
        database.execute("UPDATE settings SET value = $1 WHERE key = 'format'", &[&format]).await.unwrap()
    };
    set_format("99").await;
    assert!(daemon.refusal_to_serve().await.contains("format 99, from a newer signoff"));
    // On PostgreSQL the two formats differ in this column alone.
    database.batch_execute("ALTER TABLE approvals DROP COLUMN latest_seq").await.unwrap();
    set_format("1").await;
    let mut older_replica = postgres(&url).candidate().await.unwrap();
    older_replica.win().await.unwrap();
    assert!(daemon.refusal_to_serve().await.contains("stop every replica"));
    drop(older_replica);
    daemon.start().await;
    assert!(daemon.log().contains("upgrading the database"));
    assert_eq!(daemon.stdout_of(&["audit", "export"]).await, log);
    daemon.stdout_of(&["audit", "verify"]).await;
    daemon.api("agent").post(&claim_path(&approval), call(1)).await.expect(200);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_command_is_acknowledged_only_if_its_deferred_writes_were_kept() {
    let url = fresh_schema().await;
    let store = Store::open(Arc::new(postgres(&url)), Clock::default(), |_| {}).await.unwrap();
    connect(&url).await.batch_execute("ALTER TABLE settings ADD CHECK (value <> '13')").await.unwrap();
    let write = |n: i64| {
        store.write(move |tx| {
            let key = n.to_string();
            assert_eq!(tx.setting::<i64>(&key)?, None);
            tx.set_setting(&key, &n)?;
            if n < 10 {
                assert_eq!(tx.setting(&key)?, Some(n), "a remembered answer outlived a write");
            }
            if n % 7 == 0 { Err(Error("refused".into())) } else { Ok(()) }
        })
    };
    for batch in [1..10, 10..20, 22..30] {
        for (n, outcome) in batch.clone().zip(join_all(batch.map(write)).await) {
            let stored = store.read(move |db| db.setting::<i64>(&n.to_string())).await.unwrap();
            assert_eq!(stored.is_some(), outcome.is_ok(), "{n}: {outcome:?}");
            assert!((10..20).contains(&n) || outcome.is_ok() == (n % 7 != 0), "{n}: {outcome:?}");
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn time_is_the_database_s() {
    // With `pg_catalog` last in the search path, the schema's own clock is the one that is found.
    let url = format!("{},pg_catalog", fresh_schema().await);
    let tomorrow = "CREATE FUNCTION clock_timestamp() RETURNS timestamptz
        RETURN pg_catalog.clock_timestamp() + interval '24 hours'";
    connect(&url).await.batch_execute(tomorrow).await.unwrap();
    let (before, clock) = (Clock::default().now(), Clock::default());
    let store = Store::open(Arc::new(postgres(&url)), clock.clone(), |_| {}).await.unwrap();
    let inside = store.write(|tx| Ok(tx.now)).await.unwrap();
    assert!(inside >= before + DAY && clock.now() >= inside);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_nul_in_a_text_fails_no_batch() {
    let store = Store::open(Arc::new(postgres(&fresh_schema().await)), Clock::default(), |_| {}).await.unwrap();
    store.write(|tx| tx.set_setting("a\0b", &"c\0d")).await.unwrap();
    assert_eq!(store.read(|db| db.setting::<String>("a\0b")).await.unwrap().as_deref(), Some("c\0d"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_cycle_scans_no_table_even_if_the_statistics_say_it_is_empty() {
    const CYCLES: usize = 150;
    let url = fresh_schema().await;
    let mut daemon = Setup::new("").on_postgres(&url).spawn().await;
    let (agent, anna, database) = (daemon.api("agent"), daemon.api("anna"), connect(&url).await);
    database.batch_execute("ANALYZE approvals, audit, deliveries").await.unwrap();
    for n in 0..CYCLES {
        let approval = agent.ask(call(n)).await;
        anna.vote(&approval, true).await.expect(200);
        agent.current(&approval).await;
        agent.post(&claim_path(&approval), call(n)).await.expect(200);
    }
    daemon.stop().await;
    let tables = "SELECT SUM(n_tup_ins)::bigint, SUM(seq_tup_read + idx_tup_fetch)::bigint FROM pg_stat_user_tables
        WHERE schemaname = current_schema() AND relname = 'approvals'";
    let counted = async || {
        Some(database.query_one(tables, &[]).await.unwrap()).filter(|row| row.get::<_, i64>(0) == CYCLES as i64)
    };
    let rows_read: i64 = crate::support::eventually("the statistics", counted).await.get(1);
    assert!(rows_read < 20 * CYCLES as i64, "{rows_read} rows were read");
    let used = "SELECT indexrelname::text FROM pg_stat_user_indexes
        WHERE schemaname = current_schema() AND relname = 'approvals' AND idx_scan >= $1 ORDER BY 1";
    let used = database.query(used, &[&(CYCLES as i64)]).await.unwrap();
    let used: Vec<&str> = used.iter().map(|row| row.get(0)).collect();
    assert!(
        used.contains(&"approvals_pkey") && !used.iter().any(|index| index.starts_with("approvals_by_")),
        "{used:?}"
    );
}
