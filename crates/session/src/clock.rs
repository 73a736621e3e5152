//! Uses time stamps to tell the kernel's live lines from old ones that a command prints.

use std::time::Duration;

use boardhand_console::Stamp;
use tokio::time::Instant;

/// A line may be stamped this long before it is printed, and `/proc/uptime` counts in hundredths.
const SLACK: Duration = Duration::from_millis(50);
const MICROSECOND: Duration = Duration::from_micros(1);

/// The last stamp that the kernel printed by itself, and when it arrived.
#[derive(Default)]
pub(crate) struct KernelClock(Option<(Stamp, Instant)>);

impl KernelClock {
    pub(crate) fn heard(&mut self, stamp: Stamp) {
        self.0 = Some((stamp, Instant::now()));
    }

    pub(crate) fn now(&self) -> Option<Stamp> {
        self.0.map(|(last, heard_at)| last + heard_at.elapsed())
    }

    /// The earliest stamp that a line from now on can have, given the board's uptime.
    ///
    /// The stamps' clock drifts from the uptime, so the stamps seen so far are used as well.
    pub(crate) fn floor(&self, uptime: Option<Stamp>) -> Option<Stamp> {
        // A stamp from far in the future was not this kernel's.
        let is_plausible = |(stamp, _): &(Stamp, _)| uptime.is_none_or(|uptime| *stamp < uptime.with_drift());
        let Some((last, heard_at)) = self.0.filter(is_plausible) else {
            return uptime.map(|uptime| (uptime - SLACK).max(Stamp::ZERO + MICROSECOND));
        };
        let now = (last + heard_at.elapsed()).min(uptime.unwrap_or(Stamp::MAX));
        // A clock that counts in whole ticks gives several lines one stamp.
        let next = if last.as_micros().is_multiple_of(1000) { last } else { last + MICROSECOND };
        Some((now - SLACK).max(next))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Stamp {
        Stamp::from_micros(seconds * 1_000_000)
    }

    #[tokio::test(start_paused = true)]
    async fn the_floor_follows_whichever_clock_is_behind() {
        let mut clock = KernelClock::default();
        assert_eq!((clock.floor(None), clock.floor(Some(at(9)))), (None, Some(at(9) - SLACK)));
        clock.heard(at(90) + MICROSECOND);
        assert_eq!(clock.floor(Some(at(100))), Some(at(90) + 2 * MICROSECOND));
        tokio::time::advance(Duration::from_secs(5)).await;
        assert_eq!(clock.floor(Some(at(105))), Some(at(95) + MICROSECOND - SLACK));
        assert_eq!(clock.floor(Some(at(9))), Some(at(9) - SLACK));
    }
}
