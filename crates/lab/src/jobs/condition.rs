//! Waiting for a pattern, or for quiet.

use std::{pin::pin, time::Duration};

use boardhand_api::{Error, JobReport, Note, Reason, Reply, Status};
use boardhand_console::{Cursor, Excerpt, LineKind, is_marker};
use boardhand_link::wait_at_most;
use boardhand_session::{JobKind, LinkState, Watch};
use boardhand_triage::State;
use regex::Regex;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::{
    boot_end::BootEnd,
    byte_search::ByteSearch,
    console::AFTER_HALT,
    test_summary::{Reports, rules_out_pattern},
};
use crate::{
    context::Context,
    limits,
    registry::Entry,
    report::{diagnose, last_words},
};

/// How far back a pattern that names a newline can reach.
const WINDOW_BYTES: usize = 4096;
/// A panic's trace is awaited until it pauses for this long.
const TRACE_PAUSE: Duration = Duration::from_millis(200);
/// And the rest of a screen, once a pattern has matched its beginning.
const FRAME_PAUSE: Duration = Duration::from_millis(50);
/// And the rest of a line, which a USB adapter may hold back for 16 ms.
const LINE_PAUSE: Duration = Duration::from_millis(25);
/// A line that goes on for longer is a progress bar, or the like.
const REST_OF_LINE: Duration = Duration::from_millis(500);

pub(crate) struct Condition {
    pub(crate) pattern: Option<Regex>,
    pub(crate) bytes: Option<ByteSearch>,
    pub(crate) quiet: Option<Duration>,
    pub(crate) boot_end: Option<BootEnd>,
    pub(crate) summary: Option<Summary>,
    /// What was typed, which must not match when it is echoed.
    pub(crate) echo: Option<String>,
    /// The board has been reset, so a crash counts even if the caller knows of one.
    pub(crate) is_after_reset: bool,
    pub(crate) timeout: Duration,
}

/// Which summary of a test report ends a wait.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Summary {
    Any,
    /// One after which a pattern will not come.
    Failing,
}

impl Condition {
    pub(crate) fn new(pattern: Option<(&str, String)>, quiet_ms: Option<u64>, timeout_ms: u64) -> Result<Self, Error> {
        Ok(Self {
            summary: pattern.is_some().then_some(Summary::Failing),
            pattern: pattern.map(|(name, pattern)| limits::pattern(name, &pattern)).transpose()?,
            quiet: quiet_ms.map(|quiet_ms| limits::wait("quiet_ms", quiet_ms)).transpose()?,
            ..Self::within(limits::wait("timeout_ms", timeout_ms)?)
        })
    }

    pub(crate) fn within(timeout: Duration) -> Self {
        let (pattern, bytes, quiet, boot_end, summary, echo) = Default::default();
        Self { pattern, bytes, quiet, boot_end, summary, echo, is_after_reset: false, timeout }
    }

    /// Takes the lines that have arrived, and returns the end of the first that matches.
    fn find(&mut self, watch: &mut Watch, window: &mut String, cols: usize) -> Option<Cursor> {
        let Some(pattern) = &self.pattern else {
            watch.transcript.by_ref().for_each(drop);
            return None;
        };
        let spans_lines = pattern.as_str().contains(r"\n") || pattern.as_str().contains('\n');
        for line in watch.transcript.by_ref().filter(|line| !is_marker(&line.text)) {
            if line.is_kernel() {
                if pattern.is_match(&line.text) {
                    return Some(line.end);
                }
                continue;
            }
            *window += without_echo(&line.text, self.echo.take().as_deref());
            window.extend((line.kind == LineKind::Whole && spans_lines).then_some('\n'));
            if pattern.is_match(window) {
                return Some(line.end);
            }
            let kept = if spans_lines || line.kind == LineKind::Piece { WINDOW_BYTES } else { 0 };
            window.drain(..window.floor_char_boundary(window.len().saturating_sub(kept)));
        }
        let (rest, line) = (watch.transcript.rest(), watch.transcript.unfinished(cols));
        let line = line.left + &line.right;
        let is_echo = self.echo.as_ref().is_some_and(|echo| echo.starts_with(&line));
        let matches = !line.is_empty() && !is_echo && !is_marker(&line) && pattern.is_match(&(window.clone() + &line));
        let parted = rest.line.text.rsplit_once('\n').map(|(ended, _)| without_echo(ended, self.echo.as_deref()));
        let matches = matches || parted.is_some_and(|ended| !ended.is_empty() && pattern.is_match(ended));
        (matches || rest.kernel.is_some_and(|kernel| pattern.is_match(&kernel))).then(|| watch.transcript.end())
    }
}

/// A line editor breaks a long `echo` with returns, or draws it again after one.
fn without_echo<'a>(text: &'a str, echo: Option<&str>) -> &'a str {
    let Some(echo) = echo else { return text };
    let is_echo = |part: &str| echo.starts_with(part.trim_end()) || part.trim_end().ends_with(echo);
    text.strip_prefix(echo).unwrap_or(if text.split('\n').any(is_echo) { "" } else { text })
}

/// Waits until `condition` is met by what arrives from `from` on, or the board crashes or is gone.
/// Returns which of these it was, the end of the match or else `Cursor::MAX`, and the last look.
pub(super) async fn watch_until(
    cx: &Context<'_>,
    entry: &Entry,
    from: Cursor,
    condition: &mut Condition,
) -> (Status, Cursor, Watch) {
    let (session, started_at) = (entry.session(), Instant::now());
    let reader = (!condition.is_after_reset).then_some(cx.caller.name.as_str());
    let knows_of_crash =
        !condition.is_after_reset && entry.last_reported(cx.caller).is_some_and(|told| told.state == State::Crashed);
    let (mut watch, mut window) = (Watch::new(session, from), String::new());
    watch.transcript = watch.transcript.parted();
    let mut fatal_at = None;
    // A running command may go on to anything after its tests.
    let summary = condition.summary.filter(|_| cx.caller.rules.heeds_summaries && entry.running_job().is_none());
    let reports_from = if condition.is_after_reset { from } else { entry.reports_from(cx.caller).min(from) };
    let mut summary = pin!(async {
        let Some(summary) = summary else { return std::future::pending().await };
        Reports::new(session, reports_from)
            .summary(|results| summary == Summary::Any || rules_out_pattern(results))
            .await
    });
    let mut has_summary = false;
    let (status, upto) = loop {
        watch.look();
        if let Some(end) = condition.find(&mut watch, &mut window, session.size().cols.into()) {
            break (Status::Matched, if end == watch.transcript.end() { end_of_line(&mut watch).await } else { end });
        }
        if let Some(end) = condition.bytes.as_mut().and_then(|bytes| bytes.find(session, watch.transcript.end())) {
            break (Status::Matched, end);
        }
        let (snapshot, job) = (&watch.snapshot, entry.running_job());
        // A program redraws only the cells that change, so what it shows may never be printed whole.
        let is_shown = |pattern: &Regex| pattern.is_match(&session.screen().0.lines.join("\n"));
        if snapshot.modes.is_full_screen && snapshot.end > from && condition.pattern.as_ref().is_some_and(is_shown) {
            break (Status::Matched, snapshot.end);
        }
        let quiet = condition.quiet.map(|quiet| (snapshot.heard_at.max(started_at) + quiet, Status::Quiet));
        let end = match snapshot.link {
            _ if !watch.is_current() => None,
            _ if let Some(halted_at) = session.board().halted_at() => Some((halted_at + AFTER_HALT, Status::Halted)),
            _ if entry.state() == State::Crashed && !knows_of_crash => {
                Some((snapshot.heard_at + TRACE_PAUSE, Status::Crashed))
            }
            // A microcontroller is up again before anyone has seen it down.
            _ if cx.lab.feed.has_fatal(reader, session.name(), from) => {
                Some((*fatal_at.get_or_insert_with(Instant::now) + TRACE_PAUSE, Status::Crashed))
            }
            LinkState::Ended { .. } => Some((started_at, Status::Closed)),
            _ if has_summary => Some((started_at, Status::Done)),
            _ => quiet.or(condition.boot_end.as_mut().and_then(|end| end.due(snapshot))),
        };
        let deadline = started_at + condition.timeout;
        let (due, status) = end.filter(|(due, _)| *due <= deadline).unwrap_or((deadline, Status::Timeout));
        if due <= Instant::now()
            && (watch.is_current()
                || watch.transcript.end() >= session.snapshot().end
                || Instant::now() > deadline + TRACE_PAUSE)
        {
            break (status, Cursor::MAX);
        }
        tokio::select! {
            () = watch.changed() => {}
            () = sleep_until(due) => {}
            () = &mut summary, if !has_summary => has_summary = true,
            // Only now can it be said whether a panic in its output was real.
            Some(()) = async { job?.ended().await; Some(()) } => {}
        }
    };
    (status, upto, watch)
}

/// Where the line that is arriving ends or pauses. On a serial line `temp=\d+` matches as soon as the first digit comes.
async fn end_of_line(watch: &mut Watch) -> Cursor {
    let (limit, rest) = (Instant::now() + REST_OF_LINE, watch.transcript.rest());
    let is_kernel = rest.kernel.is_some();
    while (is_kernel || !rest.line.text.is_empty())
        && Instant::now() < limit
        && timeout_at(watch.snapshot.heard_at + LINE_PAUSE, watch.changed()).await.is_ok()
    {
        watch.look();
        if let Some(line) = watch.transcript.find(|line| is_kernel || !line.is_kernel()) {
            return line.end;
        }
    }
    watch.transcript.end()
}

/// Returns only if the console shows a crash before `deadline`.
pub(crate) async fn crashed(cx: &Context<'_>, entry: &Entry, deadline: Instant) {
    let mut condition = Condition::within(deadline.saturating_duration_since(Instant::now()));
    if watch_until(cx, entry, entry.unread(cx.caller), &mut condition).await.0 != Status::Crashed {
        std::future::pending().await
    }
}

/// Waits as [`watch_until`] does, and reports what the caller has not seen.
pub(crate) async fn await_condition(
    cx: &Context<'_>,
    entry: &Entry,
    from: Cursor,
    mut condition: Condition,
) -> Reply<JobReport> {
    let started_at = Instant::now();
    let (status, upto, mut watch) = watch_until(cx, entry, from, &mut condition).await;
    let is_drawing = status == Status::Matched && watch.snapshot.modes.is_full_screen;
    if is_drawing {
        watch.skip();
        let frame = async {
            while timeout(FRAME_PAUSE, watch.changed()).await.is_ok() {
                watch.skip()
            }
        };
        wait_at_most(10 * FRAME_PAUSE, frame).await;
    }
    let (unread, upto) = (entry.unread(cx.caller), if is_drawing { watch.snapshot.end } else { upto });
    let upto = if status == Status::Timeout { cx.reporter(entry).before_unfinished(upto) } else { upto };
    let mut reply = report_since(cx, entry, status, upto, started_at.elapsed()).await;
    cx.reporter(entry).show_question(&mut reply);
    cx.reporter(entry).show_full_screen(unread, &mut reply);
    reply.notes.extend((status == Status::Done && condition.summary.is_some()).then_some(Note::TestsEnded));
    reply
}

/// Reports what the caller has not seen, up to `upto`: as a job's output, if that is what it is.
pub(crate) async fn report_since(
    cx: &Context<'_>,
    entry: &Entry,
    status: Status,
    upto: Cursor,
    waited: Duration,
) -> Reply<JobReport> {
    let job = entry.unreported_job(cx.caller);
    if let Some(job) = job.as_ref().filter(|_| upto != Cursor::MAX || status == Status::Closed) {
        // The job reads the same bytes, and may be a moment behind.
        wait_at_most(TRACE_PAUSE, job.until(|progress| progress.span.end >= upto)).await;
    }
    let (reporter, unread) = (cx.reporter(entry), entry.unread(cx.caller));
    let mut reply = match job.map(|job| (job.progress(), job)) {
        Some((progress, job))
            if job.kind == JobKind::Command
                && progress.output.is_some()
                && (job.is_running() || upto <= progress.span.end || status != Status::Matched) =>
        {
            reporter.job(&job, unread, upto, waited)
        }
        other => {
            let ended = other.filter(|(progress, _)| progress.outcome.is_some());
            let mut reply =
                ended.map_or_else(Reply::default, |(progress, job)| reporter.job_status(&job, &progress, waited));
            reporter.show_tests(entry.reports_from(cx.caller)..upto, &mut reply);
            reporter.show_history(unread..upto, Excerpt::new(cx.caller.output_chars()), &mut reply);
            reply
        }
    };
    // What became of a job says more than that the console went quiet.
    let is_job_news = matches!(reply.status, Some(Status::Crashed | Status::Closed)) || reply.error.is_some();
    let says_more =
        matches!(status, Status::Quiet | Status::Done) && reply.status.is_some_and(|it| it != Status::Running);
    if status == Status::Matched || !(is_job_news || says_more) {
        reply.notes.retain(|note| !matches!(note, Note::Waiting(_)));
        (reply.status, reply.result.job.reason) = (Some(status), None);
    }
    explain_timeout(entry, waited, &mut reply);
    if let (LinkState::Ended { exit_code, .. }, Some(Status::Done | Status::Closed)) =
        (entry.session().snapshot().link, reply.status)
    {
        let command = &mut reply.result.command;
        command.exit_code = command.exit_code.or(exit_code.filter(|_| command.executed.is_none()));
        reply.status = Some(Status::Closed);
    }
    reply
}

/// Gives the reply its reason, if it is a timeout or a halt.
pub(super) fn explain_timeout(entry: &Entry, waited: Duration, reply: &mut Reply<JobReport>) {
    if reply.status == Some(Status::Halted) {
        reply.notes.push(Note::Waiting(Reason::Halted));
    } else if reply.status == Some(Status::Timeout) {
        let reason = *reply.result.job.reason.insert(diagnose(entry.session(), waited));
        reply.notes.push(Note::Waiting(reason));
        let last_words = last_words(entry.session()).filter(|_| reason != Reason::StillPrinting);
        reply.notes.extend(last_words.filter(|note| !reply.notes.contains(note)));
    }
}
