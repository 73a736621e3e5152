//! Following a job on a console until there is something to reply.

use std::{sync::Arc, time::Duration};

use boardhand_api::{Hint, JobReport, Note, Reply, Status};
use boardhand_console::Cursor;
use boardhand_session::{Job, JobKind, Progress, Watch};
use boardhand_triage::Prompt;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{plan::power_actions, test_summary::Reports};
use crate::{boards, context::Context, registry::Entry, report::is_asking};

/// A command gets up to this much of its wait after its Enter, however long logging in took.
const AFTER_ENTER: Duration = Duration::from_secs(5);
/// Logging in and typing may outlast the wait by this much. Then the job goes on without its caller.
const TO_COMMIT: Duration = Duration::from_secs(15);
/// Long enough to see a command start, even when the caller will not wait at all.
const TO_START: Duration = Duration::from_millis(250);
/// How long a question must stand before the wait ends early for it; and a REPL's prompt.
const QUESTION_REST: Duration = Duration::from_millis(2500);
const PROMPT_REST: Duration = Duration::from_millis(500);
/// How long a closing marker may follow its newline.
const MARKER_GAP: Duration = Duration::from_millis(300);
/// A caller who streams gets a flood in pieces at least this far apart, so that few lines are cut.
const STREAM_GAP: Duration = Duration::from_millis(100);
/// What was printed just before a halt is still in a UART, or in an adapter.
pub(crate) const AFTER_HALT: Duration = Duration::from_millis(60);

/// The session to follow for `name`: a board's name finds a transfer on whichever link it has taken.
pub(crate) fn session_of_transfer(cx: &Context<'_>, name: Option<String>) -> Option<String> {
    let has_transfer = |entry: &Arc<Entry>| {
        let job = entry.running_job().or(entry.unreported_job(cx.caller));
        job.is_some_and(|job| job.kind == JobKind::Transfer)
    };
    let sessions =
        boards::whole_board(cx, name.as_deref()).map(|board| cx.registry().of_board(&board)).unwrap_or_default();
    // A command on the link that the name usually means comes first.
    let has_other = |entry: &Arc<Entry>| entry.running_job().is_some() && !has_transfer(entry);
    let found = sessions.iter().find(|entry| has_transfer(entry)).filter(|_| !sessions.iter().any(has_other));
    found.map(|entry| entry.session().name().to_owned()).or(name)
}

/// Waits until `job` ends, needs something or outlasts `timeout`, and reports it from `from` on.
pub(crate) async fn follow(
    cx: &Context<'_>,
    entry: &Entry,
    job: &Arc<Job>,
    from: Cursor,
    asked_at: Instant,
    timeout: Duration,
) -> Reply<JobReport> {
    let was_waiting_for_key = job.has_outlived_wait() && job.progress().challenge.is_some();
    // Until then the job minds the deadline itself, and never leaves a line half typed for it.
    let committed = async {
        tokio::select! {
            () = job.until(|progress| progress.committed_at.is_some()) => {}
            () = halted(entry) => {}
        }
    };
    if timeout_at(asked_at + timeout + TO_COMMIT, committed).await.is_err() {
        job.update(|progress| progress.committed_at = progress.committed_at.or(Some(asked_at)));
    }
    let committed_at = job.progress().committed_at.unwrap_or(asked_at);
    let grace = if job.kind == JobKind::Command && !cx.caller.streams {
        timeout.min(AFTER_ENTER).max(TO_START)
    } else {
        TO_START
    };
    let mut has_summary = false;
    tokio::select! {
        () = job.until(|progress| progress.challenge.is_some() && !was_waiting_for_key) => {}
        () = sleep_until((asked_at + timeout).max(committed_at + grace)) => {}
        () = halted(entry) => {}
        () = asks(entry, job, entry.unread(cx.caller)), if job.kind == JobKind::Command => {}
        () = has_news(cx, entry, job, (asked_at + STREAM_GAP).max(committed_at + grace)), if cx.caller.streams => {}
        () = firmware_summary(cx, entry, job), if !cx.caller.streams => has_summary = true,
    }
    let (upto, unread) = (certain_end(entry, job).await, entry.unread(cx.caller));
    let reporter = cx.reporter(entry);
    let upto = if job.is_running() { reporter.before_unfinished(upto) } else { upto };
    let mut reply = reporter.job(job, from, upto, committed_at.max(asked_at).elapsed());
    if reply.result.command.exit_code.is_none() {
        reporter.show_full_screen(unread, &mut reply);
    }
    reporter.show_question(&mut reply);
    if job.progress().has_failed_reboot {
        tell_failed_reboot(cx, entry, &mut reply);
    }
    if has_summary && reply.status == Some(Status::Running) {
        reply.notes.push(Note::TestsEnded);
    }
    reply
}

fn tell_failed_reboot(cx: &Context<'_>, entry: &Entry, reply: &mut Reply<JobReport>) {
    let board = entry.origin.board().and_then(|name| cx.config.board(name));
    let has_power = board.is_some_and(|board| power_actions(board).iter().any(|it| it == "reset" || it == "cycle"));
    match &mut reply.error {
        Some(error) => error.hint = Hint::ResetFromOutside { has_power },
        None => reply.notes.push(Note::RebootFailed { has_power }),
    }
}

/// Returns once a command for a firmware has printed the summary of its tests, after which there may be no prompt.
async fn firmware_summary(cx: &Context<'_>, entry: &Entry, job: &Job) {
    job.until(|progress| progress.output.is_some()).await;
    let is_firmware = entry.session().snapshot().is_firmware();
    match job.progress().output.filter(|_| is_firmware && cx.caller.rules.heeds_summaries) {
        Some(output) => {
            let from = entry.reports_from(cx.caller).max(output.range.start);
            Reports::new(entry.session(), from).summary(|_| true).await
        }
        None => std::future::pending().await,
    }
}

/// Returns once a debugger holds the board, and what that has printed before has arrived.
async fn halted(entry: &Entry) {
    let board = entry.session().board();
    board.halted().await;
    sleep_until(board.halted_at().unwrap_or_else(Instant::now) + AFTER_HALT).await;
}

/// Returns once there is something that the caller has not been shown, and not before `earliest`.
async fn has_news(cx: &Context<'_>, entry: &Entry, job: &Job, earliest: Instant) {
    let copied =
        |progress: &Progress| progress.transfer.as_ref().map(|transfer| (transfer.bytes, transfer.total_bytes));
    let (unread, before) = (entry.unread(cx.caller), copied(&job.progress()));
    let has_advanced = |progress: &Progress| match progress.transfer {
        Some(_) => copied(progress) != before,
        None => progress.span.end > unread,
    };
    tokio::select! {
        () = job.until(has_advanced) => {}
        () = cx.lab.feed.wait_for_unread(&cx.caller.name) => {}
    }
    sleep_until(earliest).await;
}

/// How far a running command's output can be told. A newline that has just come may be the closing
/// marker's own, which only what follows it shows.
pub(super) async fn certain_end(entry: &Entry, job: &Job) -> Cursor {
    let (progress, snapshot) = (job.progress(), entry.session().snapshot());
    let is_open = |progress: &Progress| {
        progress.outcome.is_none() && progress.output.as_ref().is_some_and(|it| it.trailer.is_empty() && !it.is_held)
    };
    if job.kind != JobKind::Command || !is_open(&progress) {
        return Cursor::MAX;
    }
    let end = progress.span.end;
    if end < snapshot.end || snapshot.line.is_empty() {
        _ = timeout_at(snapshot.text_at + MARKER_GAP, job.until(|progress| progress.span.end > end)).await;
    }
    if is_open(&job.progress()) { end } else { Cursor::MAX }
}

/// Whether a command that is still running has come to rest at such a prompt.
pub(crate) fn rests_at(entry: &Entry, is_such: impl Fn(Prompt) -> bool) -> bool {
    let snapshot = entry.session().snapshot();
    let is_long = entry
        .running_job()
        .is_some_and(|job| job.kind == JobKind::Command && job.has_outlived_wait() && !job.progress().is_concluding);
    is_long && snapshot.prompt.is_some_and(is_such) && snapshot.text_at.elapsed() >= PROMPT_REST / 2
}

/// Returns once the job rests at a question that came after `seen`.
async fn asks(entry: &Entry, job: &Job, seen: Cursor) {
    let is_open = |job: &Job| job.progress().output.is_some() && !job.progress().is_concluding;
    let mut watch = Watch::new(entry.session(), seen);
    loop {
        watch.skip();
        let snapshot = &watch.snapshot;
        let is_repl = snapshot.prompt == Some(Prompt::Application) && !job.label.contains(snapshot.line.trim());
        let due = snapshot.text_at + if is_repl { PROMPT_REST } else { QUESTION_REST };
        if !(is_asking(snapshot) && snapshot.end > seen && is_open(job)) {
            watch.changed().await;
        } else if timeout_at(due, watch.changed()).await.is_err() && is_open(job) {
            return;
        }
    }
}
