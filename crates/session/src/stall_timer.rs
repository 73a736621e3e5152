//! When a silence has lasted long enough to mean a crash or a failed boot.

use std::time::Duration;

use boardhand_triage::{CauseKind, Stall, Stalled};
use tokio::time::Instant;

/// A command may print registers, and then work for a moment.
const UNDER_COMMAND: Duration = Duration::from_secs(3);
/// A kernel that waits for its root may go on printing about other things. It gets this many times as long.
const CHATTY_FACTOR: u32 = 2;

#[derive(Default)]
pub(crate) struct StallTimer {
    /// What the console's last lines mean if nothing follows, and since when they have meant that.
    stalled: Option<(Stalled, Instant)>,
    /// `None` if no silence can prove it.
    pub(crate) due: Option<Instant>,
    patience: Duration,
}

/// The console as it has come to rest.
pub(crate) struct Pause {
    pub(crate) heard_at: Instant,
    /// When the last line came, or grew as a progress bar does. The blank echo of a probe is neither.
    pub(crate) line_at: Instant,
    /// The programs on this machine use grave words too.
    pub(crate) is_board: bool,
    pub(crate) is_command_running: bool,
    /// An operating system is up, whose programs print anything and then are silent for hours.
    pub(crate) is_system_up: bool,
}

impl StallTimer {
    pub(crate) fn stalled(&self) -> Option<&Stalled> {
        self.stalled.as_ref().map(|(stalled, _)| stalled)
    }

    pub(crate) fn start(&mut self, stall: Option<Stall>, pause: Pause) {
        let counts = |stall: &Stall| pause.is_board || !matches!(stall.of, Stalled::Crash { has_registers: false, .. });
        let Some(Stall { of, patience }) = stall.filter(counts) else { return *self = Self::default() };
        let since = self.stalled.take().filter(|(earlier, _)| *earlier == of).map_or(pause.line_at, |(_, since)| since);
        let due = match &of {
            Stalled::Crash { .. } if pause.is_command_running => pause.heard_at + patience.max(UNDER_COMMAND),
            Stalled::Crash { .. } => pause.heard_at + patience,
            Stalled::Boot(cause) if cause.kind == CauseKind::NoRootDevice => {
                (pause.line_at + patience).min(since + CHATTY_FACTOR * patience)
            }
            Stalled::Boot(_) => pause.line_at + patience,
        };
        (self.stalled, self.due) = (Some((of, since)), Some(due).filter(|_| !pause.is_system_up));
        self.patience = patience;
    }

    /// Starts the silence afresh if a debugger has had a part in it, and tells whether it has.
    pub(crate) fn postpone(&mut self, last_halted: Option<Instant>) -> bool {
        let due = last_halted.map(|time| time + self.patience).filter(|due| *due > Instant::now());
        due.inspect(|due| self.due = Some(*due)).is_some()
    }
}
