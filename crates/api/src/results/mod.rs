//! The parts that several operations' results share. Their fields' comments go into `docs/tools.md`.

mod boot_command;
mod job;
mod output;
mod test_run;
mod transfer;

pub use self::{
    boot_command::BootCommandResult,
    job::{CommandStatus, JobReport, JobStatus, Reason},
    output::{Highlight, Output, ScreenInfo},
    test_run::{Failure, Rounds, Spread, StepOutcome, TestRun, Verdict},
    transfer::{FolderInfo, NamesInfo, TransferInfo},
};
