use signoff_channels::Service;

use super::cluster::Cluster;
use super::load::Load;
use super::{HOLDS_THE_LEASE, call, three, with_bot};
use crate::support::postgres::{connect, fresh_schema};
use crate::support::{Bot, Daemon, Setup, eventually};

/// A card goes out, and a tap on it comes back.
async fn messenger_works(bot: &Bot, replica: &Daemon) {
    let (agent, chat) = (replica.api("agent"), bot.private(1));
    let approval = agent.ask(call(0)).await;
    chat.approve(&chat.card(&approval).await);
    assert_eq!(agent.closed(&approval).await["decision"]["approver"], chat.who());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn killing_the_polling_replica_under_load_loses_nothing() {
    let bot = Bot::start(Service::Telegram).await;
    let mut replicas = three(with_bot(&bot), &fresh_schema().await).await;
    let (agent, chat) = (replicas[2].api("agent"), bot.private(1));
    let earlier = agent.ask(call(0)).await;
    let card = chat.card(&earlier).await;
    replicas[0].settled().await;

    let load = Load::on(&replicas);
    load.through(async {
        replicas[0].kill().await;
        chat.approve(&card);
        assert_eq!(agent.closed(&earlier).await["status"], "approved");
    })
    .await;
    load.check(&replicas[1]).await;
    assert_eq!(replicas[1..].iter().filter(|replica| replica.log().contains(HOLDS_THE_LEASE)).count(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_crash_of_the_database_gives_503_and_loses_nothing() {
    let (bot, cluster) = (Bot::start(Service::Telegram).await, Cluster::new());
    // The daemon must overrule this, or the crash would take acknowledged commits with it.
    let careless = "-c synchronous_commit=off -c wal_writer_delay=10s";
    cluster.start(careless).await;
    let replicas = three(with_bot(&bot), &cluster.url()).await;

    let load = Load::on(&replicas);
    load.through(async {
        cluster.crash().await;
        for replica in &replicas {
            replica.api("agent").post("/v1/approvals", call(0)).await.expect(503);
            replica.api("root").get("/v1/approvals").await.expect(503);
            replica.api("root").get("/readyz").await.expect(503);
            replica.api("root").get("/healthz").await.expect(200);
        }
        cluster.start(careless).await;
    })
    .await;
    load.check(&replicas[1]).await;
    messenger_works(&bot, &replicas[2]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_first_calls_after_a_restart_of_the_database_succeed() {
    let cluster = Cluster::new();
    cluster.start("").await;
    let daemon = Setup::new("").on_postgres(&cluster.url()).spawn().await;
    let agent = daemon.api("agent");
    let approval = agent.ask(call(1)).await;
    futures_util::future::join_all((0..16).map(|_| agent.current(&approval))).await;
    cluster.crash().await;
    cluster.start("").await;
    futures_util::future::join_all((0..16).map(|_| agent.current(&approval))).await;
    daemon.api("anna").vote(&approval, true).await.expect(200);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_frozen_replica_loses_the_write_lock_and_the_lease() {
    let (bot, url) = (Bot::start(Service::Telegram).await, fresh_schema().await);
    let [frozen, other, _third] = three(with_bot(&bot), &url).await;
    frozen.healthy().await;
    // Holds the replica up in the middle of a transaction, so that it freezes with the write lock.
    let blocker = connect(&url).await;
    blocker.batch_execute("BEGIN; LOCK approvals IN SHARE MODE").await.unwrap();
    let agent = frozen.api("agent");
    let (unanswered, ()) = tokio::join!(agent.post("/v1/approvals", call(1)), async {
        let waiting = "SELECT 1 FROM pg_locks WHERE relation = 'approvals'::regclass AND NOT granted";
        eventually("the write to wait", async || blocker.query_opt(waiting, &[]).await.unwrap()).await;
        frozen.send_signal("STOP").await;
        blocker.batch_execute("COMMIT").await.unwrap();
        messenger_works(&bot, &other).await;
        frozen.send_signal("CONT").await;
    });
    unanswered.expect(503);
    frozen.prints("this replica no longer talks to the messengers").await;
    messenger_works(&bot, &frozen).await;
    frozen.stdout_of(&["audit", "verify"]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_that_hangs_gives_503_to_all_who_wait() {
    let url = fresh_schema().await;
    let daemon = Setup::new("").on_postgres(&url).spawn().await;
    let (agent, blocker) = (daemon.api("agent"), connect(&url).await);
    let approval = agent.ask(call(0)).await;
    // Waiting for one table while holding the other could deadlock with the daemon's background work.
    let lock = "ROLLBACK; BEGIN; LOCK approvals, audit NOWAIT";
    eventually("both tables to be free", async || blocker.batch_execute(lock).await.ok()).await;
    let path = crate::support::Api::path(&approval);
    let calls = (1..=40).map(async |n| tokio::join!(agent.post("/v1/approvals", call(n)), agent.get(&path)));
    let replies = tokio::time::timeout(crate::support::PATIENCE, futures_util::future::join_all(calls)).await;
    for (write, read) in replies.expect("nobody hangs") {
        assert_eq!((write.status, read.status), (503, 503));
    }
    blocker.batch_execute("COMMIT").await.unwrap();
    daemon.api("anna").vote(&approval, true).await.expect(200);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_waiter_learns_of_a_decision_that_its_replica_did_not_hear_of() {
    let url = fresh_schema().await;
    let name = format!("deaf{}", rand::random::<u32>());
    let deciding = Setup::new("").on_postgres(&url).spawn().await;
    let deaf = deciding.replica().on_postgres(&format!("{url}&application_name={name}")).spawn().await;
    let (agent, database) = (deaf.api("agent"), connect(&url).await);
    let approval = agent.ask(call(1)).await;
    let woken = tokio::time::timeout(crate::support::PATIENCE / 2, agent.closed(&approval));
    let (closed, ()) = tokio::join!(woken, async {
        let listeners =
            "FROM pg_stat_activity WHERE application_name = $1 AND state = 'idle' AND query LIKE '%pg_notify%'";
        let find = format!("SELECT 1 {listeners}");
        eventually("the listener", async || database.query(&find, &[&name]).await.unwrap().pop()).await;
        agent.current(&approval).await;
        deaf.send_signal("STOP").await;
        let cut = "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = $1
            AND query NOT LIKE '%FROM approvals%' AND query NOT LIKE '%FROM deliveries%'";
        database.query(cut, &[&name]).await.unwrap();
        deciding.api("anna").vote(&approval, true).await.expect(200);
        deaf.send_signal("CONT").await;
    });
    assert_eq!(closed.expect("the waiter is woken")["status"], "approved");
}
