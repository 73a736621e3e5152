//! Bringing a board to its shell or its bootloader.

use async_trait::async_trait;
use boardhand_api::{CommandStatus, Error, JobReport, JobStatus, Masked, OperationResult, Output, Reply, text::Parts};
use boardhand_dialect::{BootPlan, Goal};
use boardhand_session::JobKind;
use boardhand_triage::{Prompt, TestResults};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tokio::time::Instant;

use crate::{
    context::Context,
    jobs, limits,
    operation::Operation,
    sessions::{self, Need},
};

const MAX_COMMANDS: u64 = 64;
/// No bootloader takes a longer line, and no kernel a longer command line.
const MAX_LINE_BYTES: u64 = 4096;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Enter {
    /// Or a board.
    pub session: Option<String>,
    /// Default shell.
    pub state: Option<Destination>,
    /// Even if it is already there.
    pub reboot: Option<bool>,
    /// Reset the board if it has crashed or hangs, which destroys the evidence.
    pub recover: Option<bool>,
    /// To run at the bootloader on the way, until one fails.
    pub commands: Option<Vec<String>>,
    /// Kernel arguments to add, for one boot. Reboots.
    pub bootargs: Option<String>,
    /// The user's answer to a locked shell's challenge. Never guess: attempts are limited.
    pub key: Option<String>,
    /// Default 45000; {wait} follows on.
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    #[default]
    Shell,
    Bootloader,
}

#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
pub struct EnterResult {
    #[serde(flatten)]
    pub job: JobStatus,
    /// The results of the test reports in the boot, such as KUnit's.
    pub tests: Option<Masked<TestResults>>,
    #[serde(flatten)]
    pub output: Output,
}

#[async_trait]
impl Operation for Enter {
    const NAME: &'static str = "enter";
    type Output = EnterResult;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        self.plan(cx)?;
        sessions::check_name(cx, self.session.as_deref())
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<EnterResult>, Error> {
        let plan = self.plan(cx)?;
        let Self { session, state, reboot, recover, key, timeout_ms, .. } = self;
        let (asked_at, timeout) = (Instant::now(), limits::wait("timeout_ms", timeout_ms.unwrap_or(45_000))?);
        let (entry, resets) = match recover {
            Some(true) => {
                let (entry, resets) = jobs::recovery(cx, session.as_deref(), asked_at + timeout).await?;
                // The command that is running may be what hangs.
                if entry
                    .running_job()
                    .is_some_and(|job| job.kind == JobKind::Command || job.progress().output.is_some())
                {
                    entry.console.take_over().await;
                }
                (entry, Some(resets))
            }
            _ => (sessions::find(cx, session.as_deref(), Need::Link).await?, None),
        };
        key.iter().for_each(|key| cx.lab.add_secret(key));
        match jobs::awaited_key(cx, &entry) {
            Some(reply) if key.is_none() => return Ok(reply.map(Into::into)),
            Some(_) => entry.console.take_over().await,
            None if jobs::rests_at(&entry, |prompt| {
                !matches!(prompt, Prompt::Password | Prompt::Pager | Prompt::Question)
            }) =>
            {
                entry.console.take_over().await;
            }
            None => {}
        }
        let goal = if state.unwrap_or_default() == Destination::Shell { Goal::Shell } else { Goal::Bootloader };
        let begin = |job| entry.console.enter(goal, reboot.unwrap_or(false), resets, plan, job);
        let (job, _cancel) = jobs::start(cx, &entry, key, asked_at + timeout, begin).await?;
        Ok(jobs::follow(cx, &entry, &job, 0, asked_at, timeout).await.map(Into::into))
    }
}

impl Enter {
    /// It refuses what would fail only after the reboot.
    fn plan(&self, cx: &Context<'_>) -> Result<BootPlan, Error> {
        let commands = self.commands.as_deref().unwrap_or_default();
        limits::check("the number of `commands`", commands.len() as u64, MAX_COMMANDS)?;
        let lines = commands.iter().map(|line| ("each of `commands`", line));
        for (name, line) in lines.chain(self.bootargs.iter().map(|line| ("`bootargs`", line))) {
            limits::check(&format!("the length in bytes of {name}"), line.len() as u64, MAX_LINE_BYTES)?;
            if line.trim().is_empty() || !line.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
                return Err(Error::invalid(format!("{name} must be one line of printable ASCII, and not empty")));
            }
        }
        if self.bootargs.is_some() && self.state == Some(Destination::Bootloader) {
            return Err(Error::invalid("`bootargs` boots the kernel, so `state` cannot be bootloader"));
        }
        Ok(BootPlan {
            commands: commands.iter().map(|command| jobs::command(cx, command, None)).collect(),
            arguments: self.bootargs.as_ref().map(|arguments| arguments.trim().into()),
        })
    }
}

impl OperationResult for EnterResult {
    fn describe(&self, parts: &mut Parts) {
        self.job.describe(parts);
        parts.add_tests(&self.tests);
        self.output.describe(parts);
    }

    fn tests(&self) -> Option<&TestResults> {
        self.tests.as_deref()
    }
}

impl From<JobReport> for EnterResult {
    fn from(JobReport { job, command, output, .. }: JobReport) -> Self {
        Self { job, tests: command.tests, output }
    }
}

impl From<EnterResult> for JobReport {
    fn from(EnterResult { job, tests, output }: EnterResult) -> Self {
        Self { job, command: CommandStatus { tests, ..CommandStatus::default() }, output, ..Self::default() }
    }
}
