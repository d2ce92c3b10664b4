//! A stdio proxy in front of an MCP server. It relays lines as they are, so both eras of the protocol pass.

mod calls;
pub mod message;
mod questions;
mod replies;
mod results;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{BufRead, Read};
use std::process::{ExitCode, ExitStatus, Stdio};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Context;
use futures_util::FutureExt;
use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::passage::{self, FAREWELL};
use super::{process, warn};
use crate::client::Client;
use crate::time::Time;
use message::{Id, LONGEST_LINE, Message};

/// Lines that may wait for a slow reader before their writer waits too.
const QUEUE: usize = 64;
/// What a pipe holds.
const CHUNK: usize = 1 << 16;

/// One message, with its line feed.
type Line = Vec<u8>;

pub struct Options {
    pub prefix: Option<String>,
    pub hold: Duration,
    pub template: Option<String>,
}

struct Proxy {
    client: Client,
    options: Options,
    /// Keeps this server's requests apart from those of another that has the same token and tool names.
    session_id: String,
    to_client: mpsc::Sender<Line>,
    /// Taken away to close the server's input.
    to_server: RefCell<Option<mpsc::Sender<Line>>>,
    /// The calls that are neither forwarded nor answered yet, and what tells each that the client gave up.
    held: RefCell<HashMap<Id, CancellationToken>>,
    /// The requests that no call has seen close, and their deadlines.
    open: RefCell<HashMap<String, Time>>,
    approved: RefCell<results::Approved>,
    questions: RefCell<questions::Questions>,
    /// No more input will come, so no call waits for a person any longer.
    closing: CancellationToken,
    /// Nothing more may be forwarded.
    stopped: CancellationToken,
    calls: TaskTracker,
    /// Reports of results, and lists of tools on their way to the client.
    errands: TaskTracker,
}

/// Runs until the server ends or the proxy is stopped, and gives the server's exit code.
pub fn serve(options: Options, command: &[OsString]) -> anyhow::Result<ExitCode> {
    super::block_on(async {
        let (client, signal) = (Client::from_env()?, crate::signals::stop_signal(true)?.shared());
        let mut server = start(command)?;
        let (to_server, _) = writer(server.stdin.take().expect("it is piped"));
        let (to_client, written) = writer(tokio::io::stdout());
        let stopped = CancellationToken::new();
        let proxy = Rc::new(Proxy {
            client,
            options,
            session_id: format!("mcp-{}", crate::random_hex::<8>()),
            to_client,
            to_server: RefCell::new(Some(to_server)),
            held: RefCell::default(),
            open: RefCell::default(),
            approved: RefCell::default(),
            questions: RefCell::default(),
            closing: stopped.child_token(),
            stopped,
            calls: TaskTracker::new(),
            errands: TaskTracker::new(),
        });
        let requests = spawn_local(Rc::clone(&proxy).relay_requests());
        let responses = spawn_local(Rc::clone(&proxy).relay_responses(server.stdout.take().expect("it is piped")));

        tokio::select! {
            _ = server.wait() => {}
            () = signal.clone() => {}
            () = proxy.to_client.closed() => {}
        }
        proxy.stopped.cancel();
        let (status, _) = tokio::join!(end(&mut server), timeout(FAREWELL, requests));
        let last_words = async move {
            drop(responses.await);
            proxy.errands.close();
            proxy.errands.wait().await;
            drop(proxy);
            drop(written.await);
        };
        tokio::select! {
            () = last_words => {}
            () = signal.then(|()| sleep(FAREWELL)) => {}
        }
        Ok(process::exit_code(status?))
    })
}

fn start(command: &[OsString]) -> anyhow::Result<Child> {
    let mut server = Command::new(&command[0]);
    server.args(&command[1..]).env_remove("SIGNOFF_TOKEN").stdin(Stdio::piped()).stdout(Stdio::piped());
    server.kill_on_drop(true).spawn().with_context(|| format!("cannot start {}", command[0].display()))
}

async fn end(server: &mut Child) -> std::io::Result<ExitStatus> {
    process::send(server, Signal::TERM);
    if timeout(FAREWELL, server.wait()).await.is_err() {
        server.kill().await?;
    }
    server.wait().await
}

/// Whole lines from many tasks, until the last sender is gone or the reader is.
fn writer(mut output: impl AsyncWrite + Unpin + 'static) -> (mpsc::Sender<Line>, tokio::task::JoinHandle<()>) {
    let (sender, mut lines) = mpsc::channel::<Line>(QUEUE);
    let writing = spawn_local(async move {
        // Each write to stdout is a trip to another thread, so short lines that wait go out together.
        while let Some(mut bytes) = lines.recv().await {
            while bytes.len() < CHUNK
                && let Ok(line) = lines.try_recv()
            {
                bytes.extend(line);
            }
            if output.write_all(&bytes).await.is_err() || output.flush().await.is_err() {
                break;
            }
        }
    });
    (sender, writing)
}

/// On a thread of its own, since stdin may be a pipe, a socket, a terminal or a file.
fn stdin_lines() -> mpsc::Receiver<Line> {
    let (sender, lines) = mpsc::channel(QUEUE);
    std::thread::spawn(move || {
        let mut stdin = std::io::stdin().lock();
        loop {
            let mut line = Line::new();
            let Ok(1..) = (&mut stdin).take(LONGEST_LINE as u64).read_until(b'\n', &mut line) else { return };
            if !line.ends_with(b"\n") {
                if line.len() == LONGEST_LINE {
                    drop(stdin.skip_until(b'\n'));
                }
                line.push(b'\n');
            }
            if sender.blocking_send(line).is_err() {
                return;
            }
        }
    });
    lines
}

impl Proxy {
    async fn relay_requests(self: Rc<Self>) {
        let reading = async {
            let (mut lines, mut last_turn) = (stdin_lines(), oneshot::channel().1);
            while let Some(line) = lines.recv().await {
                if !line.trim_ascii().is_empty() {
                    self.route(line, &mut last_turn).await;
                }
            }
        };
        self.closing.run_until_cancelled(reading).await;
        self.closing.cancel();
        self.calls.close();
        self.calls.wait().await;
        let open = self.open.take();
        let withdrawals = open.keys().map(|id| passage::withdraw(&self.client, id));
        drop(timeout(FAREWELL, futures_util::future::join_all(withdrawals)).await);
        self.to_server.take();
    }

    async fn route(self: &Rc<Self>, line: Line, last_turn: &mut oneshot::Receiver<()>) {
        let messages = match message::read(&line) {
            Ok(messages) => messages,
            Err(refusal) => {
                warn(format_args!("not forwarded: {}", refusal.cause));
                if let Some(reply) = replies::refusal(&refusal) {
                    self.tell(reply).await;
                }
                return;
            }
        };
        for message in messages {
            match message {
                Message::Call(call) => return self.admit(call, line, last_turn).await,
                Message::ListTools(id) => self.questions.borrow_mut().expect_list(id),
                // The server hears of it too, and ignores an id that it has not seen.
                Message::Cancel(id) => self.held.borrow_mut().remove(&id).iter().for_each(CancellationToken::cancel),
                Message::Other => {}
            }
        }
        self.forward(line).await;
    }

    async fn relay_responses(self: Rc<Self>, output: ChildStdout) {
        let mut output = BufReader::with_capacity(CHUNK, output);
        loop {
            let mut line = Line::new();
            tokio::select! {
                biased;
                read = output.read_until(b'\n', &mut line) => if !matches!(read, Ok(1..)) { return },
                // A process that the server left behind may keep its output open.
                () = self.stopped.cancelled().then(|()| sleep(FAREWELL)) => return,
            }
            if !line.ends_with(b"\n") {
                line.push(b'\n');
            }
            if let Some(line) = self.inspect(line) {
                self.tell(line).await;
            }
        }
    }

    async fn tell(&self, line: Line) {
        drop(self.to_client.send(line).await);
    }

    async fn forward(&self, line: Line) {
        let to_server = self.to_server.borrow().clone();
        if let Some(to_server) = to_server {
            drop(to_server.send(line).await);
        }
    }
}
