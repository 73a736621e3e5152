//! Running a command.

use async_trait::async_trait;
use boardhand_api::{CommandStatus, Error, JobReport, JobStatus, Masked, OperationResult, Output, Reply, text::Parts};
use boardhand_session::Executed;
use boardhand_triage::Prompt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tokio::time::Instant;

use crate::{
    context::Context,
    jobs::{self, NewFile},
    limits,
    operation::Operation,
    report::Selection,
    sessions,
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// Or a board.
    pub session: Option<String>,
    /// Any shell or Python text; elsewhere one line.
    pub command: String,
    /// Ends the wait, not the command. Default 30000.
    pub timeout_ms: Option<u64>,
    /// Checksum the output, to keep out damage and background text; stdout is then a pipe. Default: on a damaged line.
    pub exact: Option<bool>,
    /// Only lines that match this regex.
    pub grep: Option<String>,
    /// Only the last so many lines.
    pub tail: Option<u32>,
    /// Write all output to this new file instead.
    pub save_to: Option<String>,
    /// How long to look for a prompt. Default `timeout_ms`.
    #[schemars(skip)]
    pub prompt_timeout_ms: Option<u64>,
    /// Report a build's errors and warnings even if there are none, or the output is not cut.
    #[schemars(skip)]
    pub diagnostics: Option<bool>,
}

#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
pub struct RunResult {
    #[serde(flatten)]
    pub job: JobStatus,
    #[serde(flatten)]
    pub command: CommandStatus,
    #[serde(flatten)]
    pub output: Output,
    /// The file that is written for `save_to`.
    pub saved_to: Option<Masked>,
}

#[async_trait]
impl Operation for Run {
    const NAME: &'static str = "run";
    type Output = RunResult;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        limits::check("the command's length in bytes", self.command.len() as u64, limits::COMMAND_BYTES as u64)?;
        Selection::new(self.grep.as_deref(), self.tail)?;
        self.save_to.iter().try_for_each(|path| NewFile::check(cx, path))?;
        sessions::check_name(cx, self.session.as_deref())
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<RunResult>, Error> {
        let Self { session, command, timeout_ms, exact, grep, tail, save_to, prompt_timeout_ms, diagnostics } = self;
        limits::check("the command's length in bytes", command.len() as u64, limits::COMMAND_BYTES as u64)?;
        let (asked_at, timeout) = (Instant::now(), limits::wait("timeout_ms", timeout_ms.unwrap_or(30_000))?);
        let prompt_timeout = prompt_timeout_ms.map_or(Ok(timeout), |ms| limits::wait("prompt_timeout_ms", ms))?;
        cx.selection = Selection { is_saved: save_to.is_some(), ..Selection::new(grep.as_deref(), tail)? };
        let file = save_to.map(|path| NewFile::create(cx, &path)).transpose()?;
        let entry = jobs::find_after_boot(cx, session.as_deref(), asked_at + prompt_timeout).await?;
        if let Some(mut reply) = jobs::awaited_key(cx, &entry) {
            reply.result.command.executed = Some(Executed::No);
            return Ok(reply.map(Into::into));
        }
        // A command that has started a REPL never ends by itself, and this one is meant for the REPL.
        if jobs::rests_at(&entry, |prompt| matches!(prompt, Prompt::Application | Prompt::VendorCli)) {
            entry.console.take_over().await;
        }
        let (command, told) = (jobs::command(cx, &command, exact), jobs::last_told(cx, &entry));
        let begin = |job| entry.console.run(command, told, job);
        let (job, _cancel) = jobs::start(cx, &entry, None, asked_at + prompt_timeout, begin).await?;
        let saving = file.map(|file| file.save_command(cx, &entry, &job));
        let mut reply = jobs::follow(cx, &entry, &job, 0, asked_at, timeout).await;
        if let Some(saving) = saving {
            saving.tell(cx, &mut reply).await;
        }
        if diagnostics == Some(true) {
            reply.result.command.diagnostics = Some(cx.reporter(&entry).diagnostics(&job));
        }
        Ok(reply.map(Into::into))
    }

    fn refused() -> RunResult {
        RunResult { command: CommandStatus::not_run(), ..RunResult::default() }
    }

    fn command(&self) -> Option<&str> {
        Some(&self.command)
    }
}

impl OperationResult for RunResult {
    fn describe(&self, parts: &mut Parts) {
        self.job.describe(parts);
        self.command.describe(parts);
        self.output.describe(parts);
    }

    fn command(&self) -> Option<&CommandStatus> {
        Some(&self.command)
    }
}

impl From<JobReport> for RunResult {
    fn from(JobReport { job, command, output, saved_to, .. }: JobReport) -> Self {
        Self { job, command, output, saved_to }
    }
}

impl From<RunResult> for JobReport {
    fn from(RunResult { job, command, output, saved_to }: RunResult) -> Self {
        Self { job, command, output, saved_to, ..Self::default() }
    }
}
