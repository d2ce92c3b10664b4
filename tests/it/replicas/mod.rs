//! Several daemons on one PostgreSQL. `.ci/postgres` runs these.

mod cluster;
mod failures;
mod load;
mod moving;
mod sharing;
mod store;
mod tls;

use serde_json::{Value, json};

use crate::support::{Bot, Daemon, Setup, eventually};

const HOLDS_THE_LEASE: &str = "this replica now talks to the messengers";

fn call(n: usize) -> Value {
    json!({"tool": "refund", "details": {"order": n}})
}

fn claim_path(approval: &Value) -> String {
    format!("{}/claim", crate::support::Api::path(approval))
}

/// Sends every card to person 1.
fn with_bot(bot: &Bot) -> Setup {
    Setup::new(format!("approval: {{ operator_notify: [{}] }}", bot.entry(Some(&bot.private(1)), ""))).bot(bot)
}

/// Three replicas, of which the first holds the lease.
async fn three(setup: Setup, url: &str) -> [Daemon; 3] {
    let first = setup.on_postgres(url).spawn().await;
    first.prints(HOLDS_THE_LEASE).await;
    let (second, third) = tokio::join!(first.replica().spawn(), first.replica().spawn());
    [first, second, third]
}

impl Daemon {
    async fn prints(&self, text: &str) {
        eventually(text, async || self.log().contains(text).then_some(())).await;
    }

    /// What a command that must succeed prints.
    async fn stdout_of(&self, args: &[&str]) -> String {
        let output = self.command("root", args).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Why a command that must fail did.
    async fn complaint_of(&self, args: &[&str]) -> String {
        let output = tokio::time::timeout(crate::support::PATIENCE, self.command("root", args).output()).await;
        let output = output.expect("the command ends").unwrap();
        assert_eq!(output.status.code(), Some(2), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    async fn refusal_to_serve(&self) -> String {
        self.complaint_of(&["serve", "--listen", "127.0.0.1:0"]).await
    }
}
