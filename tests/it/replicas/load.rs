//! Agents and operators that keep working through a failure, and the check of all that they were told.

use std::cell::{Cell, RefCell};

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::{call, claim_path};
use crate::support::{Api, Daemon, Reply, eventually};

const AGENTS: usize = 4;

struct Cycle {
    approval: Value,
    /// The only `call_id` whose claim succeeded.
    claimed_by: String,
}

pub struct Load {
    agents: Vec<Api>,
    started: Cell<usize>,
    done: RefCell<Vec<Cycle>>,
}

impl Load {
    pub fn on(replicas: &[Daemon]) -> Self {
        let agents = replicas.iter().map(|replica| replica.api("agent")).collect();
        Self { agents, started: Cell::new(0), done: RefCell::default() }
    }

    /// Works from before `failure` until well after it.
    pub async fn through(&self, failure: impl Future<Output = ()>) {
        let over = Cell::new(false);
        let work = async || {
            while !over.get() {
                let cycle = self.cycle(self.started.replace(self.started.get() + 1)).await;
                self.done.borrow_mut().push(cycle);
            }
        };
        tokio::join!(join_all((0..AGENTS).map(|_| work())), async {
            self.progress().await;
            failure.await;
            self.progress().await;
            over.set(true);
        });
    }

    async fn progress(&self) {
        let enough = self.done.borrow().len() + 3 * AGENTS;
        eventually("more cycles", async || (self.done.borrow().len() >= enough).then_some(())).await;
    }

    /// Two operators race to decide, and then two callers race to claim, each through another replica.
    async fn cycle(&self, n: usize) -> Cycle {
        let with = |key: &str, value: String| {
            let mut call = call(n);
            call[key] = value.into();
            call
        };
        let asked = self.post(n, "agent", "/v1/approvals", with("idempotency_key", n.to_string())).await;
        assert!(asked.status < 300, "{asked:?}");
        let (approval, yes) = (asked.json, json!({"approved": true}));
        let (path, claim) = (Api::path(&approval), claim_path(&approval));
        tokio::join!(self.post(n + 1, "anna", &path, yes.clone()), self.post(n + 2, "boris", &path, yes));
        let ids = [format!("first-{n}"), format!("second-{n}")];
        let claims = (n..).zip(&ids).map(|(at, id)| self.post(at, "agent", &claim, with("call_id", id.clone())));
        let claims = join_all(claims).await;
        let winners: Vec<_> = ids.iter().zip(&claims).filter(|(_, claim)| claim.status == 200).collect();
        assert_eq!(winners.len(), 1, "{claims:?}");
        Cycle { claimed_by: winners[0].0.clone(), approval }
    }

    /// As behind a load balancer: tries the next replica until one gives an answer other than 503.
    async fn post(&self, mut turn: usize, token: &str, path: &str, body: Value) -> Reply {
        eventually("a replica to answer", async || {
            turn += 1;
            let api = Api { token: format!("{token}-secret"), ..self.agents[turn % self.agents.len()].clone() };
            api.send(Method::POST, path, body.to_string()).await.ok().filter(|reply| reply.status != 503)
        })
        .await
    }

    /// Every acknowledged request is there, made once, decided once and claimed once, in one unbroken chain.
    pub async fn check(self, replica: &Daemon) {
        let (root, agent, done) = (replica.api("root"), replica.api("agent"), self.done.take());
        for Cycle { approval, claimed_by } in &done {
            assert_eq!(root.current(approval).await["status"], "approved");
            let log = root.audit(approval).await;
            for event in ["approval_requested", "approval_resolved", "tool_called"] {
                assert_eq!(log.iter().filter(|row| row["event"] == event).count(), 1, "{event} in {log:#?}");
            }
            let again =
                json!({"tool": "refund", "details": approval["details"], "call_id": format!("not-{claimed_by}")});
            agent.post(&claim_path(approval), again).await.expect_problem(409, "already_used");
        }
        let pending = root.get("/v1/approvals?status=pending").await.expect(200);
        assert_eq!(pending["approvals"], json!([]), "a retry made a second request");
        replica.stdout_of(&["audit", "verify"]).await;
    }
}
