//! What the sessions of one board share.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use boardhand_triage::SeenLines;
use tokio::{sync::watch, time::Instant};

use crate::{Feed, lock};

/// A device with one or more links. What one link sees happen to it holds for the others: a panic
/// shows on the serial console, and explains why SSH has gone silent.
pub struct Board {
    name: String,
    pub(crate) feed: Arc<Feed>,
    /// Wakes whoever waits on any of the board's sessions.
    pub(crate) changed: watch::Sender<()>,
    resets: AtomicU64,
    reset_at: Mutex<Option<Instant>>,
    crashed: AtomicBool,
    /// The kernel has reported a lockup, and no shell has answered since.
    locked_up: AtomicBool,
    pub(crate) seen_lines: Mutex<SeenLines>,
    /// The start of the last time that a debugger has held it, and the end if that has come.
    halt: Mutex<Option<(Instant, Option<Instant>)>>,
}

impl Board {
    pub fn new(name: &str, feed: Arc<Feed>) -> Arc<Self> {
        let (changed, resets, reset_at, crashed, locked_up, seen_lines, halt) = Default::default();
        Arc::new(Self { name: name.to_owned(), feed, changed, resets, reset_at, crashed, locked_up, seen_lines, halt })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Since when a debugger has held it. Its silence from then on means nothing.
    pub fn halted_at(&self) -> Option<Instant> {
        lock(&self.halt).and_then(|(start, end)| end.is_none().then_some(start))
    }

    pub fn is_halted(&self) -> bool {
        self.halted_at().is_some()
    }

    /// The last moment at which a debugger held it.
    pub fn last_halted(&self) -> Option<Instant> {
        lock(&self.halt).map(|(_, end)| end.unwrap_or_else(Instant::now))
    }

    pub fn set_halted(&self, is_halted: bool) {
        let halt = match (self.halted_at(), is_halted) {
            (None, true) => (Instant::now(), None),
            (Some(start), false) => (start, Some(Instant::now())),
            _ => return,
        };
        *lock(&self.halt) = Some(halt);
        self.changed.send_replace(());
    }

    /// Returns once it is halted.
    pub async fn halted(&self) {
        _ = self.changed.subscribe().wait_for(|()| self.is_halted()).await;
    }

    pub(crate) fn resets(&self) -> u64 {
        self.resets.load(Relaxed)
    }

    /// When it was last seen or made to reset.
    pub fn reset_at(&self) -> Option<Instant> {
        *lock(&self.reset_at)
    }

    pub(crate) fn count_reset(&self) {
        *lock(&self.reset_at) = Some(Instant::now());
        self.resets.fetch_add(1, Relaxed);
        self.set_crashed(false);
        self.set_locked_up(false);
    }

    pub fn is_locked_up(&self) -> bool {
        self.locked_up.load(Relaxed)
    }

    pub(crate) fn set_locked_up(&self, locked_up: bool) {
        self.locked_up.store(locked_up, Relaxed);
    }

    pub(crate) fn is_crashed(&self) -> bool {
        self.crashed.load(Relaxed)
    }

    /// Returns whether that changed anything.
    pub(crate) fn set_crashed(&self, crashed: bool) -> bool {
        self.crashed.swap(crashed, Relaxed) != crashed
    }
}
