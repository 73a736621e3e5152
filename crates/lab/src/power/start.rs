//! Where in the console's log the board's new start is.
//!
//! A command does not tell when it resets the board. What arrives while it runs may be the old
//! firmware's last output, or the new one's first.

use std::{ops::Range, pin::pin, sync::Arc, time::Duration};

use boardhand_console::Cursor;
use boardhand_session::{Session, Watch};
use tokio::time::{Instant, timeout_at};

/// Output that follows this much silence is taken for a new start.
const SILENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(crate) struct Start {
    pub(crate) at: Cursor,
    /// Output around it that may be from either side of the reset.
    pub(crate) unsure: Range<Cursor>,
}

impl Start {
    pub(super) fn certain(at: Cursor) -> Self {
        Self { at, unsure: at..at }
    }

    /// Runs `command`, and finds the start in what the console does meanwhile.
    pub(super) async fn during<T>(
        console: &Arc<Session>,
        is_flasher: bool,
        command: impl Future<Output = T>,
    ) -> (T, Self) {
        let before = console.snapshot();
        let (mut watch, mut command) = (Watch::new(console, before.end), pin!(command));
        let mut silences = Silences { end: before.end, heard_at: before.heard_at, last: None };
        let result = loop {
            let result = tokio::select! {
                result = &mut command => Some(result),
                () = watch.changed() => None,
            };
            watch.skip();
            silences.look(watch.snapshot.end, Instant::now());
            if let Some(result) = result {
                break result;
            }
        };
        let after = watch.snapshot;
        let banner = (after.reset_signs != before.reset_signs).then(|| after.reset_at.max(before.end));
        // Firmware in a boot loop prints its banner too, until a flasher halts it.
        let banner = banner.filter(|banner| !is_flasher || silences.last.is_none_or(|silence| silence <= *banner));
        let unsure = Self { at: silences.last.unwrap_or(after.end), unsure: before.end..after.end };
        (result, banner.map_or(unsure, Self::certain))
    }
}

/// Waits until the old firmware has either printed more, or has been silent for long enough to count as silent.
pub(super) async fn listen_to_old_firmware(console: &Arc<Session>) {
    let before = console.snapshot();
    let mut watch = Watch::new(console, before.end);
    while watch.snapshot.end == before.end && timeout_at(before.heard_at + SILENCE, watch.changed()).await.is_ok() {
        watch.skip();
    }
}

struct Silences {
    end: Cursor,
    heard_at: Instant,
    /// Where the log ended during the last one.
    last: Option<Cursor>,
}

impl Silences {
    fn look(&mut self, end: Cursor, now: Instant) {
        if now >= self.heard_at + SILENCE {
            self.last = Some(self.end);
        }
        if end > self.end {
            (self.end, self.heard_at) = (end, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each look is a time in milliseconds, and the log's end then.
    fn last_silence(looks: &[(u64, Cursor)]) -> Option<Cursor> {
        let heard_at = Instant::now();
        let mut silences = Silences { end: 0, heard_at, last: None };
        looks.iter().for_each(|(ms, end)| silences.look(*end, heard_at + Duration::from_millis(*ms)));
        silences.last
    }

    #[test]
    fn the_new_start_follows_the_last_silence() {
        assert_eq!(last_silence(&[(1010, 20), (1020, 30), (1050, 30)]), Some(0), "a silent board is reset");
        assert_eq!(last_silence(&[(100, 6), (200, 12), (4000, 40), (4100, 40)]), Some(12), "a flasher halts a talker");
        assert_eq!(last_silence(&[(5000, 6), (9000, 6)]), Some(6), "a rare heartbeat, and then no banner");
        assert_eq!(last_silence(&[(600, 6), (1200, 12), (1800, 18)]), None, "it has never stopped");
    }
}
