//! What a board's output says about the board. Pure: no I/O, runtime or clock.
//!
//! An [`Analysis`] finds [`Finding`]s and [`Boot`]s in a log's lines, and a [`SavedLog`] feeds it a
//! file's. [`symbols`] finds a [`Crash`]'s frames in an ELF file, and [`Diagnostics`] a build's
//! errors. A [`TestReader`] adds up unit-test reports. [`Prompts`] tells what an unfinished line is
//! asking for, and a [`Tracker`] follows a console through resets, boots and crashes to its [`State`].
//!
//! ```
//! use boardhand_triage::{Rules, SavedLog};
//!
//! let log = b"Kernel panic - not syncing: no sensor\r\nCall trace:\r\n cam_probe+0x1c/0x90 [cam]\r\n";
//! let alerts = SavedLog::new(Rules::default(), log).finish().alerts;
//! assert_eq!(alerts[0].crash.as_ref().unwrap().symbol.as_deref(), Some("cam_probe"));
//! ```

mod analysis;
mod boots;
mod buried;
mod crash;
mod diagnostics;
mod finding;
mod forms;
#[cfg(test)]
mod fuzz;
mod noise;
mod prompt;
mod repeats;
mod replay;
mod rules;
mod saved;
mod scanner;
mod stall;
pub mod symbols;
mod test_reports;
mod text;
mod tracker;

pub use analysis::Analysis;
pub use boots::{
    Boot, BootLines, BootLog, Boots, Cause, CauseKind, Comparison, Outcome, SlowerStage, Stage, StageName,
};
pub use buried::leading_prompt;
pub use diagnostics::{Diagnostic, Diagnostics};
pub use finding::{BOOT_FAILED, Crash, Fault, Finding, Frame, InlinedCall, Report, Severity};
pub use noise::text_share;
pub use prompt::{CMD_PROMPT, POWERSHELL_PROMPT, Prompt, Prompts};
pub use replay::{Replays, SeenLines};
pub use rules::{OwnPattern, Rules};
pub use saved::{Findings, SavedLog};
pub use stall::{Stall, Stalled};
pub use test_reports::{TestFailure, TestFormat, TestReader, TestResults};
pub use tracker::{Phase, State, Tracker, is_banner, is_panic};
