//! How a job stands: a command, a change of state, a transfer, or a power or flash command.

use boardhand_console::Cursor;
use boardhand_session::{AccessStep, Executed};
use boardhand_triage::{Diagnostics, TestResults};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{BootCommandResult, Output, TestRun, TransferInfo};
use crate::{
    Hint, Masked, OperationResult,
    text::{self, Parts, word},
};

/// The result of an operation that follows whichever job is running.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct JobReport {
    #[serde(flatten)]
    pub job: JobStatus,
    #[serde(flatten)]
    pub command: CommandStatus,
    /// How a file transfer stands.
    pub transfer: Option<TransferInfo>,
    /// A power or flash command's, and not the firmware's.
    pub program_exit_code: Option<i32>,
    /// The last 2,000 characters from a power or flash command.
    pub program_output: Option<Masked>,
    #[serde(flatten)]
    pub output: Output,
    /// The file that is written for `save_to`.
    pub saved_to: Option<Masked>,
    /// How a test stands, in the fields of the operation that starts one.
    #[serde(flatten)]
    #[schemars(skip)]
    pub test: Option<Box<Masked<TestRun>>>,
}

/// What any job on a console can tell.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct JobStatus {
    /// Why the wait ended without what it was waiting for.
    pub reason: Option<Reason>,
    /// A locked shell's challenge.
    pub challenge: Option<Masked>,
    /// How many more keys that shell takes, if it has said.
    pub attempts_left: Option<u32>,
    /// The logins, locks and countdowns that stood in the way.
    pub passed: Option<Vec<Masked<AccessStep>>>,
    /// The commands that were run at the bootloader.
    pub commands: Option<Vec<BootCommandResult>>,
    /// The kernel's command line, after a boot with added arguments.
    pub cmdline: Option<Masked>,
    /// The console's last lines, when there is no output to show.
    pub last_shown: Option<Masked>,
    /// Where unread lines from before this job start, or the text that a screen replaces.
    pub skipped_cursor: Option<Cursor>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct CommandStatus {
    /// Only if it was observed.
    pub exit_code: Option<i32>,
    /// `true` if a console with a profile has printed an error, or has given another exit code than 0.
    pub failed: Option<bool>,
    /// Whether the command has run. Check this before you repeat it.
    pub executed: Option<Executed>,
    /// `true` if the output crossed a line that damages bytes, with no checksum.
    pub output_unchecked: Option<bool>,
    /// A build's errors and warnings, when its output is cut.
    pub diagnostics: Option<Masked<Diagnostics>>,
    /// The results of the KTAP, TAP, Unity, ztest or GoogleTest reports in the output.
    pub tests: Option<Masked<TestResults>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    StillPrinting,
    Silent,
    WaitingForInput,
    InPager,
    FullScreen,
    AtLogin,
    Crashed,
    BootFailed,
    LockedUp,
    WrongBaud,
    Disconnected,
    Halted,
}

impl Reason {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::StillPrinting => "It is still printing.",
            Self::Silent => "It is silent.",
            Self::WaitingForInput => "It seems to be waiting for input.",
            Self::InPager => "It is in a pager.",
            Self::FullScreen => "A full-screen program is running.",
            Self::AtLogin => "It is at a login.",
            Self::Crashed => "The board has crashed.",
            Self::BootFailed => "The boot has failed.",
            Self::LockedUp => "The kernel has reported a lockup, and no prompt has come since.",
            Self::WrongBaud => "What arrives is garbled, so the baud rate is probably wrong.",
            Self::Disconnected => "The link is down.",
            Self::Halted => "The debugger has halted it.",
        }
    }

    pub(crate) fn hint(self) -> Option<Hint> {
        Some(match self {
            Self::StillPrinting | Self::Silent => Hint::KeepWaiting,
            Self::WaitingForInput => Hint::AnswerOrRun,
            Self::InPager => Hint::LeavePager,
            Self::FullScreen => Hint::SendKeys,
            Self::AtLogin => Hint::LogIn,
            Self::LockedUp => Hint::RecoverFromLockup,
            Self::WrongBaud => Hint::FindBaud,
            Self::Halted => Hint::Resume,
            Self::Crashed | Self::BootFailed | Self::Disconnected => return None,
        })
    }
}

impl AsMut<Output> for JobReport {
    fn as_mut(&mut self) -> &mut Output {
        &mut self.output
    }
}

impl OperationResult for JobReport {
    fn describe(&self, parts: &mut Parts) {
        parts.before_notes.extend(self.transfer.iter().flat_map(TransferInfo::lines));
        self.job.describe(parts);
        match self.program_exit_code {
            Some(code) => {
                parts.outcome.push(format!("host program's exit code {code}"));
                parts.add_tests(&self.command.tests);
            }
            None => self.command.describe(parts),
        }
        parts.after_notes.extend(text::labelled("program", &self.program_output));
        self.output.describe(parts);
        self.test.iter().for_each(|run| run.describe(parts));
    }

    fn command(&self) -> Option<&CommandStatus> {
        Some(&self.command)
    }
}

impl JobStatus {
    pub fn describe(&self, parts: &mut Parts) {
        parts.outcome.extend(self.reason.map(word));
        parts.before_notes.extend(self.challenge.iter().map(|challenge| format!("challenge: {challenge}")));
        parts.before_notes.extend(self.attempts_left.map(|attempts| format!("attempts left: {attempts}")));
        parts.after_notes.extend(self.commands.iter().flatten().flat_map(BootCommandResult::lines));
        parts.after_notes.extend(text::labelled("cmdline", &self.cmdline));
        parts.after_notes.extend(text::labelled("last shown", &self.last_shown));
    }
}

impl CommandStatus {
    pub fn not_run() -> Self {
        Self { executed: Some(Executed::No), ..Self::default() }
    }

    pub fn describe(&self, parts: &mut Parts) {
        parts.outcome.extend(self.exit_code.map(|code| format!("exit code {code}")));
        parts.outcome.extend(self.failed.map(|_| "failed".to_owned()));
        let doubt = self.executed.filter(|executed| *executed != Executed::Yes);
        parts.outcome.extend(doubt.map(|executed| format!("executed {}", word(executed))));
        parts.after_notes.extend(self.diagnostics.iter().flat_map(|it| text::diagnostics(it)));
        parts.add_tests(&self.tests);
    }
}
