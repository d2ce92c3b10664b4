//! `signoff audit verify` against edits made straight in the database.

use rusqlite::Connection;
use sha2::{Digest, Sha256};

use super::*;

/// Event 1 makes a role; 2 to 5 take request 1 to its claim; 6 opens request 2; 7 makes another role.
async fn with_history() -> (Daemon, Connection, [Value; 2], String) {
    let (daemon, _) = start("").await;
    put_role(&daemon, "finance", json!(1), &["op:anna"]).await;
    let claimed = approved(&daemon, refund(json!({"trace_id": "t", "tenant_id": "acme"}))).await;
    act(&daemon.api("agent"), &claimed, "claim", REFUND).await.expect(200);
    let open = daemon.api("agent").ask(REFUND).await;
    put_role(&daemon, "finance", json!(1), &["op:anna"]).await;
    let head = cli(&daemon, "", &["audit", "verify"], 0).await.split_once("head: ").unwrap().1.trim().to_owned();
    let database = Connection::open(daemon.path("data/signoff.db")).unwrap();
    (daemon, database, [claimed, open], head)
}

async fn assert_finds(daemon: &Daemon, more: &[&str], finding: &str) {
    let report = cli(daemon, "", &[&["audit", "verify"], more].concat(), 1).await;
    assert!(report.contains(finding), "{finding:?} is not in {report}");
}

#[tokio::test]
async fn each_kind_of_edit_is_named() {
    for (edit, finding) in [
        ("UPDATE audit SET event = replace(event, 'anna', 'boris') WHERE seq = 3", "event 3 was changed"),
        ("UPDATE audit SET at = at + 1 WHERE seq = 4", "event 4 was changed"),
        ("DELETE FROM audit WHERE seq = 3", "event 3 is missing"),
        ("DELETE FROM audit WHERE seq = 1", "event 1 is missing"),
        (
            "UPDATE audit SET seq = -seq WHERE seq IN (3, 4); UPDATE audit SET seq = 7 + seq WHERE seq < 0",
            "event 3 was changed or moved",
        ),
        ("INSERT INTO audit SELECT 8, at, approval, event, seal, hash FROM audit WHERE seq = 4", "event 8 was changed"),
        ("DELETE FROM audit WHERE seq >= 5", "number 1 differs"),
        ("UPDATE approvals SET request = replace(request, ':900', ':9000')", "number 1 differs from what event 2"),
        ("UPDATE approvals SET state = replace(state, 'anna', 'boris')", "number 1 differs from what event 5"),
        ("UPDATE approvals SET trace_id = NULL", "number 1 differs"),
        ("UPDATE approvals SET tenant_id = NULL", "number 1 differs"),
        ("UPDATE approvals SET latest_seq = 2 WHERE number = 1", "number 1 differs from what event 5"),
        ("DELETE FROM approvals WHERE number = 1", "number 1 is missing"),
        ("DELETE FROM approvals WHERE number = 2", "number 2 is missing"),
        (
            "UPDATE settings SET value = replace(value, 'op:anna', 'op:boris') WHERE key = 'directory'",
            "roles or people differ",
        ),
    ] {
        let (daemon, database, ..) = with_history().await;
        database.execute_batch(edit).unwrap();
        assert_finds(&daemon, &[], finding).await;
    }
}

#[tokio::test]
async fn an_edited_state_shows_even_after_the_daemon_has_acted_on_it() {
    let unclaimed = "(SELECT json_remove(state, '$.claim') FROM approvals WHERE number = 1)";
    for number in [1, 2] {
        let (daemon, database, requests, _) = with_history().await;
        database.execute_batch(&format!("UPDATE approvals SET state = {unclaimed} WHERE number = {number}")).unwrap();
        act(&daemon.api("agent"), &requests[number - 1], "claim", REFUND).await.expect(200);
        assert_finds(&daemon, &[], &format!("number {number} has a vote, decision or claim")).await;
    }
}

#[tokio::test]
async fn an_earlier_head_catches_a_log_that_was_cut_off() {
    let (daemon, database, _, head) = with_history().await;
    daemon.api("root").post("/v1/delegations/revoke", json!({"delegated_principal_id": "u"})).await.expect(200);
    cli(&daemon, "", &["audit", "verify", "--head", &head], 0).await;
    database.execute_batch("DELETE FROM audit WHERE seq >= 7").unwrap();
    assert_finds(&daemon, &["--head", &head], "cut off").await;
}

#[tokio::test]
async fn only_an_earlier_head_catches_a_log_that_was_hashed_anew_by_the_documented_format() {
    let (daemon, database, _, head) = with_history().await;
    database.execute_batch("UPDATE audit SET event = replace(event, 'root', 'anna') WHERE seq = 1").unwrap();
    let mut previous = String::new();
    for seq in 1..=7 {
        let fields = "SELECT printf('%d\n%d\n%d\n%s\n%s', seq, at, approval, seal, event) FROM audit WHERE seq = ?";
        let fields: String = database.query_row(fields, [seq], |row| row.get(0)).unwrap();
        previous = hex::encode(Sha256::digest(format!("{previous}\n{fields}")));
        database.execute("UPDATE audit SET hash = ? WHERE seq = ?", (&previous, seq)).unwrap();
    }
    cli(&daemon, "", &["audit", "verify"], 0).await;
    assert_finds(&daemon, &["--head", &head], "rewritten").await;
}
