//! Starting jobs, and waiting for them.

use std::{sync::Arc, time::Duration};

use boardhand_console::Cursor;
use boardhand_dialect::{Command, Goal, JobContext, Key};
use boardhand_session::{EventKind, Executed, Job, JobKind, Outcome, Progress, Watch};
use boardhand_triage::Prompt;
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::open::Need;
use crate::{
    Error, Reply,
    entry::Entry,
    keys::key_from,
    lab::Visit,
    limits,
    report::is_asking,
    request::{Destination, Enter, Run},
    speech::Speech,
};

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

impl Visit<'_> {
    pub(crate) async fn run(&mut self, run: Run) -> Result<Reply, Error> {
        let arguments = serde_json::to_value(&run).unwrap_or_default();
        let Run { session, command, timeout_ms, exact, prompt_timeout_ms, diagnostics } = run;
        limits::check("the command's length in bytes", command.len() as u64, limits::COMMAND_BYTES as u64)?;
        let (asked_at, timeout) = (Instant::now(), limits::wait("timeout_ms", timeout_ms.unwrap_or(30_000))?);
        let entry = self.session(session.as_deref(), Need::Link).await?;
        entry.session().record_call("run", arguments);
        if let Some(reply) = self.awaited_key(&entry) {
            return Ok(Reply { executed: Some(Executed::No), ..reply });
        }
        // A command that has started a REPL never ends by itself, and this one is meant for the REPL.
        if rests_at(&entry, |prompt| matches!(prompt, Prompt::Application | Prompt::VendorCli)) {
            entry.console.take_over().await;
        }
        let prompt_timeout = prompt_timeout_ms.map_or(Ok(timeout), |ms| limits::wait("prompt_timeout_ms", ms))?;
        let (call, _cancel) = self.call(&entry, None, asked_at + prompt_timeout)?;
        let (earlier, told) = (entry.untold_job(self.caller), entry.last_told(self.caller));
        let job = entry.console.run(self.command(&command, exact), told, call).await?;
        self.tell_end(&entry, earlier);
        let mut reply = self.await_job(&entry, &job, 0, asked_at, timeout).await;
        if diagnostics == Some(true) {
            reply.diagnostics = Some(self.diagnostics(&entry, &job));
        }
        Ok(reply)
    }

    pub(crate) async fn enter(
        &mut self,
        Enter { session, state, reboot, recover, key, timeout_ms }: Enter,
    ) -> Result<Reply, Error> {
        let (asked_at, timeout) = (Instant::now(), limits::wait("timeout_ms", timeout_ms.unwrap_or(45_000))?);
        let (entry, resets) = match recover {
            Some(true) => {
                let (entry, resets) = self.recovery(session.as_deref(), asked_at + timeout).await?;
                // The command that is running may be what hangs.
                if entry.running_job().is_some_and(|job| job.kind == JobKind::Command) {
                    entry.console.take_over().await;
                }
                (entry, Some(resets))
            }
            _ => (self.session(session.as_deref(), Need::Link).await?, None),
        };
        let arguments = serde_json::json!({"state": state, "reboot": reboot, "key": key, "timeout_ms": timeout_ms});
        entry.session().record_call("enter", arguments);
        key.iter().for_each(|key| self.lab.keep_secret(key));
        match self.awaited_key(&entry) {
            Some(reply) if key.is_none() => return Ok(reply),
            Some(_) => entry.console.take_over().await,
            None if rests_at(&entry, |prompt| {
                !matches!(prompt, Prompt::Password | Prompt::Pager | Prompt::Question)
            }) =>
            {
                entry.console.take_over().await;
            }
            None => {}
        }
        let goal = if state.unwrap_or_default() == Destination::Shell { Goal::Shell } else { Goal::Bootloader };
        let (call, _cancel) = self.call(&entry, key, asked_at + timeout)?;
        let earlier = entry.untold_job(self.caller);
        let job = entry.console.enter(goal, reboot.unwrap_or(false), resets, call).await?;
        self.tell_end(&entry, earlier);
        Ok(self.await_job(&entry, &job, 0, asked_at, timeout).await)
    }

    pub(super) fn command(&self, text: &str, is_exact: Option<bool>) -> Command {
        let mut masked = text.to_owned();
        self.lab.secrets().mask(&mut masked);
        Command { text: text.to_owned(), masked, is_exact }
    }

    /// The call, and what cancels it when this request is dropped.
    pub(crate) fn call(
        &self,
        entry: &Entry,
        key: Option<String>,
        deadline: Instant,
    ) -> Result<(JobContext, DropGuard), Error> {
        let speech = Speech::new(&entry.origin, &self.config)?;
        let key = key.map_or_else(|| key_from(&speech.console.key_provider, self.caller), Key::Given);
        let cancelled = CancellationToken::new();
        Ok((
            JobContext { settings: speech.settings(), key, deadline, cancelled: cancelled.clone() },
            cancelled.drop_guard(),
        ))
    }

    /// The challenge again, if a job is waiting for its key.
    pub(super) fn awaited_key(&self, entry: &Entry) -> Option<Reply> {
        let job = entry.running_job().filter(|job| job.progress().challenge.is_some())?;
        Some(self.job_status(entry, &job, &job.progress(), Duration::ZERO))
    }

    /// A new job has taken the place of one whose end the caller was still to hear of.
    pub(super) fn tell_end(&self, entry: &Entry, earlier: Option<Arc<Job>>) {
        let Some(job) = earlier.filter(|job| job.has_outlived_wait() && !job.abandoned.is_cancelled()) else { return };
        let end = match job.progress().outcome {
            Some(Outcome::Done { exit_code: Some(code) }) => format!("ended with exit code {code}"),
            Some(Outcome::Failed(failure)) => format!("did not end: {}", failure.message),
            _ if job.progress().executed == Executed::No => return,
            _ => "has ended".to_owned(),
        };
        self.lab.feed.post(EventKind::JobEnded, Some(entry.session().name()), format!("`{}` {end}", job.label));
    }

    /// Waits until `job` ends, needs something or outlasts `timeout`, and reports it from `from` on.
    pub(super) async fn await_job(
        &self,
        entry: &Entry,
        job: &Arc<Job>,
        from: Cursor,
        asked_at: Instant,
        timeout: Duration,
    ) -> Reply {
        let was_waiting_for_key = job.has_outlived_wait() && job.progress().challenge.is_some();
        // Until then the job minds the deadline itself, and never leaves a line half typed for it.
        if timeout_at(asked_at + timeout + TO_COMMIT, job.until(|progress| progress.committed_at.is_some()))
            .await
            .is_err()
        {
            job.update(|progress| progress.committed_at = progress.committed_at.or(Some(asked_at)));
        }
        let committed_at = job.progress().committed_at.unwrap_or(asked_at);
        let grace = if job.kind == JobKind::Command { timeout.min(AFTER_ENTER).max(TO_START) } else { TO_START };
        tokio::select! {
            () = job.until(|progress| progress.challenge.is_some() && !was_waiting_for_key) => {}
            () = sleep_until((asked_at + timeout).max(committed_at + grace)) => {}
            () = asks(entry, job, entry.unread(self.caller)), if job.kind == JobKind::Command => {}
        }
        let (upto, unread) = (certain_end(entry, job).await, entry.unread(self.caller));
        let mut reply = self.report_job(entry, job, from, upto, committed_at.max(asked_at).elapsed());
        if reply.exit_code.is_none() {
            self.show_full_screen(entry, unread, &mut reply);
        }
        reply
    }
}

/// How far a running command's output can be told. A newline that has just come may be the closing
/// marker's own, which only what follows it shows.
async fn certain_end(entry: &Entry, job: &Job) -> Cursor {
    let (progress, snapshot) = (job.progress(), entry.session().snapshot());
    let is_open = |progress: &Progress| {
        progress.outcome.is_none() && progress.output.as_ref().is_some_and(|it| it.trailer.is_empty() && !it.is_held)
    };
    if job.kind != JobKind::Command || !is_open(&progress) {
        return Cursor::MAX;
    }
    let end = progress.span.end;
    if end < snapshot.end || snapshot.line.is_empty() {
        timeout_at(snapshot.text_at + MARKER_GAP, job.until(|progress| progress.span.end > end)).await.ok();
    }
    if is_open(&job.progress()) { end } else { Cursor::MAX }
}

/// Whether a command that is still running has come to rest at such a prompt.
fn rests_at(entry: &Entry, is_such: impl Fn(Prompt) -> bool) -> bool {
    let snapshot = entry.session().snapshot();
    let is_long = entry.running_job().is_some_and(|job| job.kind == JobKind::Command && job.has_outlived_wait());
    is_long && snapshot.prompt.is_some_and(is_such) && snapshot.text_at.elapsed() >= PROMPT_REST / 2
}

/// Returns once the job rests at a question that came after `seen`.
async fn asks(entry: &Entry, job: &Job, seen: Cursor) {
    let mut watch = Watch::new(entry.session(), seen);
    loop {
        watch.skip();
        let snapshot = &watch.snapshot;
        let is_repl = snapshot.prompt == Some(Prompt::Application) && !job.label.contains(snapshot.line.trim());
        let due = snapshot.text_at + if is_repl { PROMPT_REST } else { QUESTION_REST };
        if !(is_asking(snapshot) && snapshot.end > seen && job.progress().output.is_some()) {
            watch.changed().await;
        } else if timeout_at(due, watch.changed()).await.is_err() {
            return;
        }
    }
}
