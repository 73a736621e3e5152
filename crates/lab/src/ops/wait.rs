//! Waiting for the running job or test, a stop, a boot, a summary, a pattern or quiet.

use std::time::Duration;

use async_trait::async_trait;
use boardhand_api::{Error, JobReport, Note, Reply, Status};
use boardhand_console::Cursor;
use boardhand_session::Outcome;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::{
    context::Context,
    debugging,
    jobs::{self, Condition, NewFile, Reports, Saving, Summary},
    limits,
    operation::Operation,
    report::Selection,
    sessions::{self, Need},
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Wait {
    /// Or a board.
    pub session: Option<String>,
    /// Regex to wait for, from the last reply on.
    pub pattern: Option<String>,
    /// Return after this much silence.
    pub quiet_ms: Option<u64>,
    /// Show only matching lines.
    pub grep: Option<String>,
    /// Only the last so many lines.
    pub tail: Option<u32>,
    /// Write all output to this new file instead.
    pub save_to: Option<String>,
    /// Default 30000.
    pub timeout_ms: Option<u64>,
}

#[async_trait]
impl Operation for Wait {
    const NAME: &'static str = "wait";
    type Output = JobReport;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        self.pattern.iter().try_for_each(|pattern| limits::pattern("pattern", pattern).map(drop))?;
        Selection::new(self.grep.as_deref(), self.tail)?;
        self.save_to.iter().try_for_each(|path| NewFile::check(cx, path))?;
        sessions::check_name(cx, self.session.as_deref())
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<JobReport>, Error> {
        let Self { session, pattern, quiet_ms, grep, tail, save_to, timeout_ms } = self;
        let condition =
            Condition::new(pattern.map(|pattern| ("pattern", pattern)), quiet_ms, timeout_ms.unwrap_or(30_000))?;
        cx.selection = Selection::new(grep.as_deref(), tail)?;
        let name = session.as_deref();
        let entry = match save_to {
            Some(_) => Some(sessions::find(cx, name, Need::Log).await?),
            None => sessions::already_open(cx, name),
        };
        let Some(entry) = entry else { return wait(cx, session, condition).await };
        let (mut saving, mut file, unread) = (Saving::of_unreported(cx, &entry), None, entry.unread(cx.caller));
        match (&saving, save_to, jobs::unreported_command(cx, &entry)) {
            (_, None, _) => {}
            (Some(saving), Some(path), _) => saving.check_same(cx, &path)?,
            (None, Some(path), Some(job)) => saving = Some(NewFile::create(cx, &path)?.save_command(cx, &entry, &job)),
            (None, Some(path), None) => file = Some(NewFile::create(cx, &path)?),
        }
        cx.selection.is_saved = saving.is_some() || file.is_some();
        let mut reply = wait(cx, session, condition).await?;
        if let Some(saving) = saving {
            saving.tell(cx, &mut reply).await;
        }
        if let Some(file) = file {
            file.save_history(cx, &entry, unread..entry.unread(cx.caller), &mut reply);
        }
        Ok(reply)
    }
}

async fn wait(cx: &mut Context<'_>, session: Option<String>, condition: Condition) -> Result<Reply<JobReport>, Error> {
    let is_for_job = condition.pattern.is_none() && condition.quiet.is_none();
    if let Some(test) = jobs::unreported_test(cx, session.as_deref()).filter(|_| is_for_job) {
        return Ok(jobs::follow_test(cx, &test, condition.timeout).await);
    }
    if let Some(job) = jobs::unreported_power_job(cx, session.as_deref()).filter(|_| is_for_job) {
        return Ok(jobs::follow_power_job(cx, &job, Instant::now() + condition.timeout).await);
    }
    if let Some(debugged) = debugging::followed_run(cx, session.as_deref()).filter(|_| is_for_job) {
        let console = debugged.console(cx).await;
        return Ok(debugging::follow(cx, &debugged, console.as_deref(), Instant::now() + condition.timeout).await);
    }
    let session = if is_for_job { jobs::session_of_transfer(cx, session) } else { session };
    let entry = sessions::find(cx, session.as_deref(), Need::Log).await?;
    let unread = entry.unread(cx.caller);
    if let Some(rest) = jobs::rest_of_answer(cx, &entry, &condition) {
        return Ok(jobs::await_answer(cx, &entry, unread, rest).await);
    }
    if !is_for_job || (entry.session().board().is_halted() && entry.unreported_job(cx.caller).is_none()) {
        return Ok(jobs::await_condition(cx, &entry, unread, condition).await);
    }
    let asked_at = Instant::now();
    let job = entry.unreported_job(cx.caller).or(entry.running_job());
    if let Some(job) = &job {
        // A caller who streams a command wants only that command.
        tokio::select! {
            biased;
            () = jobs::leaves_booting(job, entry.session()), if !cx.caller.streams => {}
            reply = jobs::follow(cx, &entry, job, unread, asked_at, condition.timeout) => return Ok(reply),
        }
    }
    if job.is_some() || jobs::is_booting(&entry.session().snapshot()) {
        let timeout = condition.timeout.saturating_sub(asked_at.elapsed());
        return Ok(jobs::follow_boot(cx, &entry, job, timeout).await);
    }
    // A program on pipes, or a command by ADB, is its session's job.
    if entry.origin.request.command.is_some() && !entry.origin.has_terminal && entry.session().job().is_none() {
        return Ok(jobs::await_condition(cx, &entry, unread, condition).await);
    }
    if cx.caller.rules.heeds_summaries && Reports::new(entry.session(), entry.reports_from(cx.caller)).is_open().await {
        let condition = Condition { summary: Some(Summary::Any), ..condition };
        return Ok(jobs::await_condition(cx, &entry, unread, condition).await);
    }
    let mut reply = jobs::report_since(cx, &entry, Status::Done, Cursor::MAX, Duration::ZERO).await.note(Note::NoJob);
    // Its end may have been told in the reply to an answer that was sent to it.
    if let Some(Outcome::Done { exit_code }) =
        entry.session().job().filter(|job| job.has_outlived_wait()).and_then(|job| job.progress().outcome)
    {
        reply.result.command.exit_code = reply.result.command.exit_code.or(exit_code);
    }
    Ok(reply)
}
