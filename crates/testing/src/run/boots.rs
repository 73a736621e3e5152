//! A round's boots: how long they took, and how a failed round's differs from the last good one.

use boardhand_lab::Bench;
use boardhand_triage::{BootLog, Comparison, Outcome, Severity};
use jiff::Timestamp;

use super::text::Measure;

const BOOT_TIME: &str = "boot time in ms";

/// The last boot of a round that has passed. It is kept here, since the board's history holds only its latest boots.
#[derive(Default)]
pub(super) struct GoodBoot(Option<BootLog>);

pub(super) fn is_since(log: &BootLog, time: Timestamp) -> bool {
    log.boot.timestamp >= Some(time)
}

/// The time from each boot's first line to its login or its application. One that was stopped on its way has none.
pub(super) fn times(boots: &[BootLog], since: Timestamp) -> Vec<Measure> {
    let is_timed = |log: &&BootLog| is_since(log, since) && log.boot.outcome == Outcome::Up && !log.boot.attended;
    let times = boots.iter().filter(is_timed).filter_map(|log| log.boot.stages.last()?.start_ms.filter(|ms| *ms > 0));
    times.map(|ms| (BOOT_TIME.into(), ms as f64)).collect()
}

impl GoodBoot {
    pub(super) fn take_from(&mut self, boots: Vec<BootLog>, since: Timestamp) {
        let last = boots.into_iter().rfind(|log| is_since(log, since) && log.boot.outcome == Outcome::Up);
        self.0 = last.or(self.0.take());
    }

    /// The last boot since `since`, against the good one. Before any round has passed, that is the pinned boot, or
    /// else the last from before the test that came up with no fault.
    pub(super) async fn compare(&self, bench: &Bench, since: Timestamp, test_began: Timestamp) -> Option<Comparison> {
        bench.boots(false).await.0.last().filter(|log| is_since(log, since))?;
        let (boots, pinned) = bench.boots(true).await;
        let numbered = |number| boots.iter().find(|log| Some(log.boot.boot) == number);
        let is_clean = |log: &&BootLog| {
            let has_fault = log.boot.faults.iter().any(|fault| fault.severity >= Severity::Error);
            !is_since(log, test_began) && log.boot.outcome == Outcome::Up && !has_fault
        };
        // The stored copy has the lines that came after the round had ended.
        let own = self.0.as_ref().map(|good| numbered(Some(good.boot.boot)).unwrap_or(good));
        Some(Comparison::of(boots.last()?, own.or(numbered(pinned)).or(boots.iter().rfind(is_clean))?))
    }
}
