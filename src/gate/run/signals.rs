//! The signals that stop the wait, and later belong to the command.

use std::fs::{self, File};

use rustix::process::{Signal, getpgrp};
use rustix::termios::tcgetpgrp;
use tokio::process::Child;
use tokio::signal::unix;

use crate::gate::process;

pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        let hangup = (!is_under_nohup()).then_some(Signal::HUP);
        let listen = |signal: Signal| Ok((signal, unix::signal(signal.as_raw().into())?));
        let signals = [Signal::INT, Signal::QUIT, Signal::TERM].into_iter().chain(hangup);
        signals.map(listen).collect::<std::io::Result<_>>().map(Self)
    }

    pub async fn next(&mut self) -> Signal {
        let arrivals = self.0.iter_mut().map(|(_, stream)| Box::pin(stream.recv()));
        let (_, index, _) = futures_util::future::select_all(arrivals).await;
        self.0[index].0
    }
}

/// A terminal sends Ctrl-C to the command as well, and many programs take a second one for "skip the clean-up".
pub fn pass_on(signal: Signal, child: &Child) {
    let in_foreground = || File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()));
    if !([Signal::INT, Signal::QUIT].contains(&signal) && in_foreground()) {
        process::send(child, signal);
    }
}

/// Listening for an ignored hang-up would undo `nohup`, for the command too.
fn is_under_nohup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & (1 << (Signal::HUP.as_raw() - 1)) != 0)
}
