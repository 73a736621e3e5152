//! Switching a board's power.

use async_trait::async_trait;
use boardhand_api::{
    Code, Error, JobReport, Masked, Note, OperationResult, Output, Reply,
    text::{Parts, labelled},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tokio::time::Instant;

pub use crate::jobs::PowerAction;
use crate::{boards, context::Context, jobs, limits, operation::Operation, power::Step};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Power {
    /// Or labgrid://PLACE. Default: the default board.
    pub board: Option<String>,
    /// cycle is off, a pause, and on.
    pub action: PowerAction,
    /// Ends the wait for the boot. Default 45000.
    pub timeout_ms: Option<u64>,
}

#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
pub struct PowerResult {
    /// That of the last power or flash command that ran.
    pub exit_code: Option<i32>,
    /// The last 2,000 characters that those commands printed.
    pub program_output: Option<Masked>,
    /// The boot.
    #[serde(flatten)]
    pub output: Output,
}

#[async_trait]
impl Operation for Power {
    const NAME: &'static str = "power";
    type Output = PowerResult;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<PowerResult>, Error> {
        let Self { board, action, timeout_ms } = self;
        let deadline = Instant::now() + limits::wait("timeout_ms", timeout_ms.unwrap_or(45_000))?;
        cx.check_config()?;
        let board = boards::find(cx, board.as_deref())?;
        let steps = jobs::power_steps(&board, action)?.ok_or_else(|| {
            if cx.config.board(&board.name).is_none() {
                return Error::new(Code::Unsupported, "a labgrid place has no reset").with_hint("Use cycle.");
            }
            let key = format!("devices.{}.power.{}", board.name, action.word());
            Error::new(Code::Unsupported, format!("the config has no {key}"))
                .with_hint("The user can set it to a command, or to {lines: \"rts=1, 100ms, rts=0\"}.")
        })?;
        jobs::check_idle(cx, &board)?;
        // A board that is off may have no port, and is no less in need of power for that.
        let console = boards::console(cx, &board).await;
        let (mut note, is_needed) = (None, steps.iter().any(|step| matches!(step, Step::Pulse(_))));
        let console = match console {
            Err(error) if !is_needed => {
                note = Some(format!("The console could not be opened beforehand: {}.", error.message));
                None
            }
            console => console?,
        };
        console.iter().try_for_each(|console| jobs::leave_to_person(cx, console))?;
        let job = cx.lab.power_jobs.start(jobs::power_plan(cx, &board, action, steps, console)?, None)?;
        let mut reply = jobs::follow_power_job(cx, &job, deadline).await;
        reply.notes.splice(..0, note.map(Note::from));
        Ok(reply.map(Into::into))
    }
}

impl OperationResult for PowerResult {
    fn describe(&self, parts: &mut Parts) {
        parts.outcome.extend(self.exit_code.map(|code| format!("exit code {code}")));
        parts.after_notes.extend(labelled("program", &self.program_output));
        self.output.describe(parts);
    }

    fn exit_code(&self) -> Option<i32> {
        self.exit_code
    }
}

impl From<JobReport> for PowerResult {
    fn from(JobReport { command, program_output, output, .. }: JobReport) -> Self {
        Self { exit_code: command.exit_code, program_output, output }
    }
}
