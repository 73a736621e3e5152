//! Following a boot that no job is seeing through.

use std::{sync::Arc, time::Duration};

use boardhand_api::{JobReport, Note, Reason, Reply, Status};
use boardhand_session::{Job, JobKind, Outcome, Session};

use super::{
    boot_end::{BootEnd, is_booting},
    condition::{Condition, await_condition},
};
use crate::{context::Context, registry::Entry};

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
