//! Running a command.

use async_trait::async_trait;
use boardhand_api::{CommandStatus, Error, JobReport, JobStatus, OperationResult, Output, Reply, text::Parts};
use boardhand_session::Executed;
use boardhand_triage::Prompt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::{
    context::Context,
    jobs, limits,
    operation::Operation,
    sessions::{self, Need},
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// A session or a board, if not the default.
    pub session: Option<String>,
    /// Any shell or Python text; one line for a bootloader or another REPL.
    pub command: String,
    /// Ends the wait, not the command. Default 30000.
    pub timeout_ms: Option<u64>,
    /// Checksum the output, which keeps out damage and background text; stdout is then a pipe. Default: on a line that has shown damage.
    pub exact: Option<bool>,
    /// How long to look for a prompt. Default `timeout_ms`.
    #[schemars(skip)]
    pub prompt_timeout_ms: Option<u64>,
    /// Report a build's errors and warnings even if there are none, or the output is not cut.
    #[schemars(skip)]
    pub diagnostics: Option<bool>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct RunResult {
    #[serde(flatten)]
    pub job: JobStatus,
    #[serde(flatten)]
    pub command: CommandStatus,
    #[serde(flatten)]
    pub output: Output,
}

#[async_trait]
impl Operation for Run {
    const NAME: &'static str = "run";
    type Output = RunResult;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        limits::check("the command's length in bytes", self.command.len() as u64, limits::COMMAND_BYTES as u64)?;
        sessions::check_name(cx, self.session.as_deref())
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<RunResult>, Error> {
        let Self { session, command, timeout_ms, exact, prompt_timeout_ms, diagnostics } = self;
        limits::check("the command's length in bytes", command.len() as u64, limits::COMMAND_BYTES as u64)?;
        let (asked_at, timeout) = (Instant::now(), limits::wait("timeout_ms", timeout_ms.unwrap_or(30_000))?);
        let entry = sessions::find(cx, session.as_deref(), Need::Link).await?;
        if let Some(mut reply) = jobs::awaited_key(cx, &entry) {
            reply.result.command.executed = Some(Executed::No);
            return Ok(reply.map(Into::into));
        }
        // A command that has started a REPL never ends by itself, and this one is meant for the REPL.
        if jobs::rests_at(&entry, |prompt| matches!(prompt, Prompt::Application | Prompt::VendorCli)) {
            entry.console.take_over().await;
        }
        let prompt_timeout = prompt_timeout_ms.map_or(Ok(timeout), |ms| limits::wait("prompt_timeout_ms", ms))?;
        let (command, told) = (jobs::command(cx, &command, exact), entry.last_reported(cx.caller));
        let begin = |job| entry.console.run(command, told, job);
        let (job, _cancel) = jobs::start(cx, &entry, None, asked_at + prompt_timeout, begin).await?;
        let mut reply = jobs::follow(cx, &entry, &job, 0, asked_at, timeout).await;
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
    fn from(JobReport { job, command, output, .. }: JobReport) -> Self {
        Self { job, command, output }
    }
}

impl From<RunResult> for JobReport {
    fn from(RunResult { job, command, output }: RunResult) -> Self {
        Self { job, command, output, ..Self::default() }
    }
}
