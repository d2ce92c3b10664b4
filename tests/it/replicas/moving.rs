//! `signoff move-to-postgres`.

use serde_json::Value;

use super::{call, claim_path};
use crate::support::postgres::{connect, fresh_schema};
use crate::support::{Daemon, Setup};

const MOVE: &[&str] = &["move-to-postgres"];

/// A stopped daemon on SQLite with an approval that is not yet spent, and a config that names an empty PostgreSQL.
async fn ready_to_move() -> (Daemon, Value, String) {
    let (mut daemon, url) = (Setup::new("").on_sqlite().spawn().await, fresh_schema().await);
    let approval = daemon.api("agent").ask(call(1)).await;
    daemon.api("anna").vote(&approval, true).await.expect(200);
    assert!(daemon.complaint_of(MOVE).await.contains("add database_url_env"));
    daemon.use_database(Some(&url));
    assert!(daemon.complaint_of(MOVE).await.contains("another signoff is already using"));
    daemon.stop().await;
    (daemon, approval, url)
}

fn edit_the_file(daemon: &Daemon, sql: &str) {
    let config = signoff::config::Config::load(Some(&daemon.path("server.yaml"))).unwrap();
    rusqlite::Connection::open(config.data_dir.join("signoff.db")).unwrap().execute_batch(sql).unwrap();
}

async fn spends_once(daemon: &mut Daemon, approval: &Value) {
    daemon.start().await;
    daemon.api("agent").post(&claim_path(approval), call(1)).await.expect(200);
    daemon.api("agent").post(&claim_path(approval), call(1)).await.expect_problem(409, "already_used");
    daemon.stdout_of(&["audit", "verify"]).await;
    daemon.stop().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_approval_moves_and_cannot_be_spent_anywhere_else() {
    let (mut daemon, approval, url) = ready_to_move().await;
    assert!(daemon.refusal_to_serve().await.contains("run `signoff move-to-postgres`"));
    let moved = daemon.stdout_of(MOVE).await;
    spends_once(&mut daemon, &approval).await;

    for again in [url, fresh_schema().await] {
        daemon.use_database(Some(&again));
        assert!(daemon.complaint_of(MOVE).await.contains("already been moved"));
    }
    daemon.use_database(None);
    assert!(daemon.refusal_to_serve().await.contains("was moved to PostgreSQL"));
    let old = daemon.stdout_of(&["audit", "verify"]).await;
    assert!(moved.contains(old.lines().find(|line| line.starts_with("head: ")).unwrap()));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_move_that_fails_between_its_commits_leaves_one_database_in_service_at_most() {
    let (mut daemon, approval, url) = ready_to_move().await;
    edit_the_file(
        &daemon,
        "CREATE TRIGGER fault BEFORE INSERT ON settings BEGIN SELECT RAISE(FAIL, 'not retired'); END",
    );
    assert!(daemon.complaint_of(MOVE).await.contains("not retired"));
    assert!(daemon.refusal_to_serve().await.contains("unfinished"));
    edit_the_file(&daemon, "DROP TRIGGER fault");

    let database = connect(&url).await;
    let fault = "CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''not opened''; END';
        CREATE TRIGGER fault BEFORE DELETE ON settings EXECUTE FUNCTION fault()";
    database.batch_execute(fault).await.unwrap();
    assert!(daemon.complaint_of(MOVE).await.contains("not opened"));
    assert!(daemon.refusal_to_serve().await.contains("unfinished"));
    daemon.use_database(None);
    assert!(daemon.refusal_to_serve().await.contains("was moved to PostgreSQL"));
    database.batch_execute("DROP TRIGGER fault ON settings").await.unwrap();

    daemon.use_database(Some(&url));
    daemon.stdout_of(MOVE).await;
    spends_once(&mut daemon, &approval).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_used_database_and_a_broken_chain_are_refused_and_the_file_stays_in_service() {
    let (mut daemon, approval, url) = ready_to_move().await;
    let _other = Setup::new("").on_postgres(&url).spawn().await;
    assert!(daemon.complaint_of(MOVE).await.contains("already used"));

    daemon.use_database(Some(&fresh_schema().await));
    edit_the_file(&daemon, "UPDATE audit SET at = at + 1 WHERE seq = 1");
    assert!(daemon.complaint_of(MOVE).await.contains("event 1 was changed"));
    edit_the_file(&daemon, "UPDATE audit SET at = at - 1 WHERE seq = 1");
    daemon.use_database(None);
    spends_once(&mut daemon, &approval).await;
}
