//! What the sessions of one board share.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use boardhand_triage::SeenLines;
use tokio::sync::watch;

use crate::Feed;

/// A device with one or more links. What one link sees happen to it holds for the others: a panic
/// shows on the serial console, and explains why SSH has gone silent.
pub struct Board {
    name: String,
    pub(crate) feed: Arc<Feed>,
    /// Wakes whoever waits on any of the board's sessions.
    pub(crate) changed: watch::Sender<()>,
    resets: AtomicU64,
    crashed: AtomicBool,
    /// The kernel has reported a lockup, and no shell has answered since.
    locked_up: AtomicBool,
    pub(crate) seen_lines: Mutex<SeenLines>,
}

impl Board {
    pub fn new(name: &str, feed: Arc<Feed>) -> Arc<Self> {
        let (changed, resets, crashed, locked_up, seen_lines) = Default::default();
        Arc::new(Self { name: name.to_owned(), feed, changed, resets, crashed, locked_up, seen_lines })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn resets(&self) -> u64 {
        self.resets.load(Relaxed)
    }

    pub(crate) fn count_reset(&self) {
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
