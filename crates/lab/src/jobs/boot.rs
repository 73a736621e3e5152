//! Following a boot that no job is seeing through.

use std::{sync::Arc, time::Duration};

use boardhand_api::{JobReport, Note, Reason, Reply, Status};
use boardhand_session::{Job, JobKind, Outcome, Session, Snapshot};
use boardhand_triage::{Phase, Prompt, State};
use tokio::time::Instant;

use super::{Condition, await_condition};
use crate::{context::Context, registry::Entry};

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

/// Returns only if `job` is a command that ends as the board starts to boot.
pub(crate) async fn leaves_booting(job: &Job, session: &Session) {
    job.ended().await;
    let is_done = job.kind == JobKind::Command && matches!(job.progress().outcome, Some(Outcome::Done { .. }));
    if !(is_done && is_booting(&session.snapshot())) {
        std::future::pending().await
    }
}

/// Waits for the boot's end. `begun_by` is the command that has started it, if its end is still to be told.
pub(crate) async fn follow_boot(
    cx: &Context<'_>,
    entry: &Entry,
    begun_by: Option<Arc<Job>>,
    timeout: Duration,
) -> Reply<JobReport> {
    // Once it has been told, the reply shows the whole boot, and not only that command's output.
    let command =
        begun_by.map(|job| cx.reporter(entry).job_status(&job, &job.progress(), Duration::ZERO).result.command);
    let condition = Condition { boot_end: Some(BootEnd::default()), ..Condition::within(timeout) };
    let mut reply = await_condition(cx, entry, entry.unread(cx.caller), condition).await;
    if reply.status == Some(Status::NeedsInput) {
        reply.notes.push(Note::Waiting(*reply.result.job.reason.insert(Reason::WaitingForInput)));
    }
    reply.result.command = command.unwrap_or(reply.result.command);
    reply
}

/// Tells when a boot has ended.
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
