//! The inbox over plain HTTP. What needs a real browser is in `tests/browser`.

mod deciding;
mod directory;
mod history;
mod queue;
mod sign_in;
mod visitor;

use signoff::time::{Clock, Time};

use crate::support::{Daemon, Setup};
use visitor::Page;
pub use visitor::Visitor;

fn clock() -> Clock {
    Clock::simulated("2027-03-10T12:00:00Z".parse::<Time>().unwrap())
}

async fn start(yaml: &str) -> (Daemon, Clock) {
    let clock = clock();
    (Setup::new(format!("timezone: UTC\n{yaml}")).simulate(&clock).await, clock)
}

fn id(approval: &serde_json::Value) -> &str {
    approval["request_id"].as_str().unwrap()
}
