//! Switching a board's power.

use async_trait::async_trait;
use boardhand_api::{
    Code, CommandStatus, Error, JobReport, Masked, Note, OperationResult, Output, Reason, Reply,
    text::{Parts, labelled, word},
};
use boardhand_config::Board;
use boardhand_triage::TestResults;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tokio::time::Instant;

pub use crate::jobs::PowerAction;
use crate::{
    boards,
    context::Context,
    jobs, limits,
    operation::Operation,
    power::{Plan, Step},
};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Power {
    /// Or labgrid://PLACE.
    pub board: Option<String>,
    /// cycle is off, a pause, and on.
    pub action: PowerAction,
    /// Regex to wait for after the restart.
    pub wait_for: Option<String>,
    /// Ends the wait for the boot this long after the command's end, for a caller who waits out the command.
    #[schemars(skip)]
    pub boot_timeout_ms: Option<u64>,
    /// Ends the wait for the boot. Default 45000.
    pub timeout_ms: Option<u64>,
}

#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
pub struct PowerResult {
    /// Why `wait_for` has not come.
    pub reason: Option<Reason>,
    /// That of the last power or flash command that ran, and not the firmware's.
    pub program_exit_code: Option<i32>,
    /// The same, but only if that command has failed.
    pub exit_code: Option<i32>,
    /// The last 2,000 characters that those commands printed.
    pub program_output: Option<Masked>,
    /// The results of the test reports that the board has printed since its new start.
    pub tests: Option<Masked<TestResults>>,
    /// The boot.
    #[serde(flatten)]
    pub output: Output,
}

#[async_trait]
impl Operation for Power {
    const NAME: &'static str = "power";
    type Output = PowerResult;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        let board = boards::find(cx, self.board.as_deref())?;
        awaited(&board, self.action, self.wait_for.as_deref())?;
        steps(cx, &board, self.action).map(drop)
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<PowerResult>, Error> {
        let Self { board, action, wait_for, boot_timeout_ms, timeout_ms } = self;
        let deadline = Instant::now() + limits::wait("timeout_ms", timeout_ms.unwrap_or(45_000))?;
        cx.check_config()?;
        let board = boards::find(cx, board.as_deref())?;
        let (awaited, steps) = (awaited(&board, action, wait_for.as_deref())?, steps(cx, &board, action)?);
        let boot_limit = boot_timeout_ms.map(|ms| limits::wait("the timeout", ms)).transpose()?;
        jobs::check_idle(cx, &board)?;
        // A board that is off may have no port, and is no less in need of power for that.
        let console = boards::console_before_power(cx, &board).await;
        let (mut note, is_needed) = (None, steps.iter().any(|step| matches!(step, Step::Pulse(_))));
        let console = match console {
            Err(error) if !is_needed => {
                note = Some(format!("The console could not be opened beforehand: {}.", error.message));
                None
            }
            console => console?,
        };
        console.iter().try_for_each(|console| jobs::leave_to_person(cx, console))?;
        let plan = Plan { awaited, boot_limit, ..jobs::power_plan(cx, &board, action, steps, console)? };
        plan.prepare().await;
        let job = cx.lab.power_jobs.start(plan, None)?;
        let mut reply = jobs::follow_power_job(cx, &job, deadline).await;
        reply.notes.splice(..0, note.map(Note::from));
        Ok(reply.map(Into::into))
    }
}

fn awaited(board: &Board, action: PowerAction, wait_for: Option<&str>) -> Result<Option<Regex>, Error> {
    if action == PowerAction::Off && wait_for.is_some() {
        return Err(Error::invalid("`wait_for` does not go with off, after which a board prints nothing"));
    }
    jobs::awaited(board, wait_for)
}

fn steps(cx: &Context<'_>, board: &Board, action: PowerAction) -> Result<Vec<Step>, Error> {
    jobs::power_steps(board, action)?.ok_or_else(|| {
        if cx.config.board(&board.name).is_none() {
            return Error::new(Code::Unsupported, "a labgrid place has no reset").with_hint("Use cycle.");
        }
        let key = format!("devices.{}.power.{}", board.name, action.word());
        Error::new(Code::Unsupported, format!("the config has no {key}"))
            .with_hint("The user can set it to a command, or to {lines: \"rts=1, 100ms, rts=0\"}.")
    })
}

impl OperationResult for PowerResult {
    fn describe(&self, parts: &mut Parts) {
        parts.outcome.extend(self.reason.map(word));
        parts.outcome.extend(self.program_exit_code.map(|code| format!("host program's exit code {code}")));
        parts.add_tests(&self.tests);
        parts.after_notes.extend(labelled("program", &self.program_output));
        self.output.describe(parts);
    }

    fn exit_code(&self) -> Option<i32> {
        self.exit_code
    }

    fn tests(&self) -> Option<&TestResults> {
        self.tests.as_deref()
    }
}

impl From<JobReport> for PowerResult {
    fn from(JobReport { job, command, program_exit_code, program_output, output, .. }: JobReport) -> Self {
        let CommandStatus { exit_code, tests, .. } = command;
        Self { reason: job.reason, program_exit_code, exit_code, program_output, tests, output }
    }
}
