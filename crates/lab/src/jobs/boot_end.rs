//! Telling when a boot has ended.

use std::time::Duration;

use boardhand_api::Status;
use boardhand_session::Snapshot;
use boardhand_triage::{Phase, Prompt, State};
use tokio::time::Instant;

/// A boot's text may pause where it looks like a prompt, so the next state must last this long.
const STATE_REST: Duration = Duration::from_millis(500);
/// Progress messages look like questions more often.
const QUESTION_REST: Duration = Duration::from_millis(2500);

/// Whether the board is on its way to a prompt, by way of a reset or of its kernel.
pub(crate) fn is_booting(snapshot: &Snapshot) -> bool {
    match snapshot.state {
        State::Booting => true,
        State::Disconnected => matches!(snapshot.phase, Phase::Stopping | Phase::Firmware | Phase::Kernel),
        // A `boot` that was sent raw is still loading its kernel.
        State::Bootloader => snapshot.is_answering && snapshot.prompt.is_none(),
        _ => false,
    }
}

#[derive(Default)]
pub(crate) struct BootEnd {
    reached_at: Option<Instant>,
}

impl BootEnd {
    /// When the wait is over, and how, unless the console changes before that.
    pub(super) fn due(&mut self, snapshot: &Snapshot) -> Option<(Instant, Status)> {
        if !is_booting(snapshot) {
            return Some((*self.reached_at.get_or_insert_with(Instant::now) + STATE_REST, Status::Done));
        }
        self.reached_at = None;
        let is_asking = matches!(snapshot.prompt, Some(Prompt::Password | Prompt::Question));
        is_asking.then_some((snapshot.text_at + QUESTION_REST, Status::NeedsInput))
    }
}
