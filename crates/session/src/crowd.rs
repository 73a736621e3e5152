//! Many sessions at once. Most of what a read or a write costs is that of waking up for it, so they wake together.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

/// From this many links that print at once, those that nobody is talking to are read in turns.
const CROWD: usize = 32;
/// Less than the pause at which a console counts as resting.
const TURN: Duration = Duration::from_millis(50);
/// A quarter of what a serial driver buffers.
const MAX_TURN_BYTES: usize = 1024;

static PRINTING: AtomicUsize = AtomicUsize::new(0);

/// Counts a link as printing, for as long as it lives.
pub(crate) struct Printing(());

impl Printing {
    pub(crate) fn new() -> Self {
        PRINTING.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Printing {
    fn drop(&mut self) {
        PRINTING.fetch_sub(1, Relaxed);
    }
}

/// How long a serial line's next read can wait, if it should. A USB port may deliver far more than its `baud`.
pub(crate) fn wait_for_turn(baud: u32, last_read_bytes: usize) -> Option<Duration> {
    let turn_bytes = (f64::from(baud / 10) * TURN.as_secs_f64()) as usize;
    (PRINTING.load(Relaxed) >= CROWD && turn_bytes.max(last_read_bytes) <= MAX_TURN_BYTES).then(|| until_tick(TURN))
}

/// The time to the next multiple of `period`, which is the same moment for everyone who asks.
pub(crate) fn until_tick(period: Duration) -> Duration {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    period - Duration::from_nanos((now.as_nanos() % period.as_nanos()) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slow_line_in_a_crowd_waits() {
        assert_eq!(wait_for_turn(115_200, 184), None);
        let _crowd = Vec::from_iter((0..CROWD).map(|_| Printing::new()));
        assert!(wait_for_turn(115_200, 184).is_some_and(|wait| wait <= TURN));
        assert_eq!([wait_for_turn(921_600, 184), wait_for_turn(115_200, 4096)], [None, None]);
    }
}
