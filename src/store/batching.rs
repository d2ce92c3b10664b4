//! When the writer begins a batch and when it ends one.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

/// Bounds how long the first command of a batch waits for the last.
const LARGEST: usize = 256;
/// Enough to share the cost of a quick commit.
const WORTHWHILE: usize = 20;
/// About how long a caller on the same machine takes to send its next command.
const TURNAROUND: Duration = Duration::from_micros(200);

/// The commands that wait for the writer.
pub(super) struct Waiting<T> {
    commands: Receiver<T>,
    taken: usize,
    began: Instant,
    last_commit: Duration,
}

impl<T> Waiting<T> {
    pub fn new(commands: Receiver<T>) -> Self {
        Self { commands, taken: 0, began: Instant::now(), last_commit: Duration::ZERO }
    }

    /// Begins a batch; `None` once the store is closed.
    pub fn first(&mut self) -> Option<T> {
        // Being woken is a large part of a lone caller's wait, so the thread stays awake for a moment.
        let awake_until = Instant::now() + if self.taken == 1 { TURNAROUND } else { Duration::ZERO };
        let first = loop {
            match self.commands.try_recv() {
                Ok(command) => break command,
                Err(_) if Instant::now() < awake_until => std::thread::yield_now(),
                Err(_) => break self.commands.recv().ok()?,
            }
        };
        (self.taken, self.began) = (1, Instant::now());
        Some(first)
    }

    /// Another command for this batch.
    ///
    /// A batch that took every caller's would leave the other threads idle until its commit. So it ends once it has
    /// taken as long as a commit does, which on a slow disk is late.
    pub fn more(&mut self) -> Option<T> {
        if self.taken == LARGEST || self.taken >= WORTHWHILE && self.began.elapsed() > self.last_commit {
            return None;
        }
        self.commands.try_recv().ok().inspect(|_| self.taken += 1)
    }

    pub fn all(&self) -> impl Iterator<Item = T> {
        self.commands.try_iter()
    }

    pub fn note_commit(&mut self, took: Duration) {
        self.last_commit = took;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_are_large_only_after_a_slow_commit_and_keep_the_order() {
        let (sender, commands) = std::sync::mpsc::channel();
        (0..1000).for_each(|number| sender.send(number).unwrap());
        drop(sender);
        let (mut waiting, mut taken) = (Waiting::new(commands), Vec::new());
        for (last_commit, size) in [(Duration::ZERO, WORTHWHILE), (Duration::MAX, LARGEST)] {
            waiting.note_commit(last_commit);
            let mut batch = vec![waiting.first().unwrap()];
            waiting.began -= Duration::from_millis(1);
            batch.extend(std::iter::from_fn(|| waiting.more()));
            assert_eq!(batch.len(), size);
            taken.extend(batch);
        }
        assert!(taken.into_iter().chain(waiting.all()).eq(0..1000));
        assert_eq!(waiting.first(), None);
    }
}
