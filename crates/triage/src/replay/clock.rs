//! Which stamps a line can have that the kernel prints now.

use std::time::Duration;

use boardhand_console::Stamp;

/// A line may be stamped this long before it is printed, and `/proc/uptime` counts in hundredths.
const SLACK: Duration = Duration::from_millis(50);

/// The board's two clocks, each as last read and with our own time of that. They need not agree:
/// the stamps stand still while a board is suspended.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    pub(super) uptime: Option<(Stamp, u64)>,
    pub(super) heard: Option<(Stamp, u64)>,
}

impl Clock {
    pub(super) fn floor(&self, now_ms: u64) -> Option<Stamp> {
        // The board's crystal may be slower than ours.
        self.readings(now_ms, 999).min().map(|now| now - SLACK)
    }

    pub(super) fn ceiling(&self, now_ms: u64) -> Stamp {
        self.readings(now_ms, 1000).max().map_or(Stamp::MAX, Stamp::with_drift)
    }

    fn readings(&self, now_ms: u64, us_per_ms: u64) -> impl Iterator<Item = Stamp> {
        let readings = [self.uptime, self.heard].into_iter().flatten();
        readings.map(move |(stamp, at_ms)| stamp + Duration::from_micros(now_ms.saturating_sub(at_ms) * us_per_ms))
    }
}
