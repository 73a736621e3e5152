//! What is kept for each slot between calls.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
    sync::{Arc, Mutex, atomic::AtomicBool},
    time::Duration,
};

use boardhand_console::Cursor;
use boardhand_lab::{Context, Entry, limits};
use boardhand_link::wait_at_most;
use boardhand_session::{Session, Snapshot, Watch, lock};

use super::request::Mode;

/// The caller's name, and the slot's.
pub type SlotKey = (String, String);

#[derive(Default)]
pub struct Slots(Mutex<HashMap<SlotKey, Arc<Slot>>>);

impl Slots {
    pub fn get(&self, key: &SlotKey) -> Option<Arc<Slot>> {
        lock(&self.0).get(key).cloned()
    }

    pub fn insert(&self, key: SlotKey, slot: Arc<Slot>) {
        let mut slots = lock(&self.0);
        if slots.len() >= limits::SESSIONS {
            slots.retain(|_, slot| !slot.entry.has_ended());
        }
        slots.insert(key, slot);
    }

    pub fn remove(&self, key: &SlotKey) {
        lock(&self.0).remove(key);
    }

    /// Their sessions stay open, under the names that everyone can use.
    pub fn forget_callers(&self, prefix: &str) {
        lock(&self.0).retain(|(caller, _), _| !caller.starts_with(prefix));
    }
}

pub struct Slot {
    pub entry: Arc<Entry>,
    pub mode: Mode,
    /// What has been sent of a line that has not ended, so that nothing banned passes in pieces.
    pub unfinished_line: Mutex<Vec<u8>>,
    /// Whether a prompt has been seen with no newline after it.
    pub has_inline_prompts: AtomicBool,
    /// Held during a read, so that two reads at once do not get the same bytes.
    pub reading: Mutex<()>,
    pub reported: Mutex<ReportedEvents>,
}

/// How far a listener's events have been reported.
#[derive(Default)]
pub struct ReportedEvents {
    /// The number of the last client that was reported.
    pub client: u64,
    pub is_connected: bool,
    pub cursor: Cursor,
    pub has_stopped: bool,
    /// The refused clients that are still to be reported.
    pub refusals: VecDeque<String>,
}

impl Slot {
    pub fn new(entry: Arc<Entry>, mode: Mode) -> Self {
        let (unfinished_line, has_inline_prompts, reading, reported) = Default::default();
        Self { entry, mode, unfinished_line, has_inline_prompts, reading, reported }
    }

    pub fn session(&self) -> &Arc<Session> {
        self.entry.session()
    }

    pub fn is_listener(&self) -> bool {
        self.session().endpoint().listener().is_some()
    }

    /// Waits until the session `is_ready`, or `limit` has passed.
    pub async fn wait_until(&self, limit: Duration, is_ready: impl Fn(&Snapshot) -> bool) {
        let mut watch = Watch::new(self.session(), 0);
        let waiting = async {
            watch.skip();
            while !is_ready(&watch.snapshot) {
                watch.changed().await;
                watch.skip();
            }
        };
        wait_at_most(limit, waiting).await;
    }

    /// Where what the log still has of `range` starts, and those bytes with secrets masked.
    pub fn bytes(&self, cx: &Context<'_>, range: Range<Cursor>) -> (Cursor, Vec<u8>) {
        let (mut start, mut bytes) = (None, Vec::new());
        cx.reporter(&self.entry).reader().bytes(range.clone(), |at, piece| {
            start.get_or_insert(at);
            bytes.extend_from_slice(piece);
        });
        (start.unwrap_or(range.start), bytes)
    }
}
