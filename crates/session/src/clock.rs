//! Telling the kernel's live lines from old ones that a command prints, by their stamps.

use boardhand_console::Stamp;
use tokio::time::Instant;

/// A line may be stamped this long before it is printed, and `/proc/uptime` counts in hundredths.
const SLACK: Stamp = 50_000;

/// The last stamp that the kernel printed by itself, and when it arrived.
#[derive(Default)]
pub(crate) struct KernelClock(Option<(Stamp, Instant)>);

impl KernelClock {
    pub(crate) fn heard(&mut self, stamp: Stamp) {
        self.0 = Some((stamp, Instant::now()));
    }

    pub(crate) fn now(&self) -> Option<Stamp> {
        self.0.map(|(last, heard_at)| last + heard_at.elapsed().as_micros() as Stamp)
    }

    /// The earliest stamp that a line from now on can have, given the board's uptime.
    ///
    /// The stamps' clock drifts from the uptime, so the lines heard so far have a say as well.
    pub(crate) fn floor(&self, uptime: Option<Stamp>) -> Option<Stamp> {
        // A stamp from far in the future was not this kernel's.
        let is_plausible =
            |(stamp, _): &(Stamp, _)| uptime.is_none_or(|uptime| *stamp < uptime + uptime / 20 + 2_000_000);
        let Some((last, heard_at)) = self.0.filter(is_plausible) else {
            return uptime.map(|uptime| uptime.saturating_sub(SLACK).max(1));
        };
        let now = (last + heard_at.elapsed().as_micros() as Stamp).min(uptime.unwrap_or(Stamp::MAX));
        // A clock that counts in whole ticks gives several lines one stamp.
        Some(now.saturating_sub(SLACK).max(last + Stamp::from(!last.is_multiple_of(1000))))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const SECOND: Stamp = 1_000_000;

    #[tokio::test(start_paused = true)]
    async fn the_floor_follows_whichever_clock_is_behind() {
        let mut clock = KernelClock::default();
        assert_eq!((clock.floor(None), clock.floor(Some(9 * SECOND))), (None, Some(9 * SECOND - SLACK)));
        clock.heard(90 * SECOND + 1);
        assert_eq!(clock.floor(Some(100 * SECOND)), Some(90 * SECOND + 2));
        tokio::time::advance(Duration::from_secs(5)).await;
        assert_eq!(clock.floor(Some(105 * SECOND)), Some(95 * SECOND + 1 - SLACK));
        assert_eq!(clock.floor(Some(9 * SECOND)), Some(9 * SECOND - SLACK));
    }
}
