//! Says who is being waited for: once in a log, and with the time left on a terminal.

use std::convert::Infallible;
use std::io::{IsTerminal, Write, stderr};
use std::time::Duration;

use crate::approval::Approver;
use crate::client::Ticket;
use crate::gate::warn;
use crate::payload::visible;
use crate::time::Clock;

const FRAME: Duration = Duration::from_millis(125);
const USUAL_WIDTH: u16 = 80;

/// Goes on until it is dropped, and then clears its line.
pub async fn show(ticket: &Ticket) -> Infallible {
    let (who, until) = (who(ticket), ticket.expires_at.timestamp());
    if ticket.decision.is_none() {
        warn(format_args!("waiting for {who} until {until:.0} ({}, code {})", ticket.request_id, ticket.code));
    }
    if !stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|term| term == "dumb") {
        return std::future::pending().await;
    }
    let line = Line;
    loop {
        for frame in ['|', '/', '-', '\\'] {
            let left = ticket.expires_at.since(Clock::default().now()).as_secs();
            line.draw(&format!("{frame} {}:{:02} left for {who}", left / 60, left % 60));
            tokio::time::sleep(FRAME).await;
        }
    }
}

fn who(ticket: &Ticket) -> String {
    let places: Vec<&str> = ticket.deliveries.iter().map(|delivery| delivery.to.as_str()).collect();
    let group = match (&ticket.role, ticket.approver) {
        (Some(role), _) => format!("the role {role}"),
        (None, Approver::Admin) => "an admin".into(),
        (None, _) if places.is_empty() => "an approver in the inbox".into(),
        (None, _) => places.join(", "),
    };
    match ticket.quorum.needed {
        0 | 1 => visible(&group).into_owned(),
        needed => format!("{} ({needed} approvals)", visible(&group)),
    }
}

struct Line;

impl Line {
    /// A line that wraps could not be drawn over.
    fn draw(&self, text: &str) {
        let width = rustix::termios::tcgetwinsize(stderr()).map(|size| size.ws_col).ok().filter(|width| *width > 0);
        let text: String = text.chars().take(usize::from(width.unwrap_or(USUAL_WIDTH)) - 1).collect();
        drop(write!(stderr(), "\r{text}\x1b[K"));
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.draw("");
    }
}
