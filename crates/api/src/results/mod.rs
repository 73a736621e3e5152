//! The parts that several operations' results share. Their fields' comments go into `docs/tools.md`.

mod job;
mod output;
mod test_run;
mod transfer;

pub use self::{
    job::{CommandStatus, JobReport, JobStatus, Reason},
    output::{Highlight, Output, ScreenInfo},
    test_run::{Failure, Rounds, Spread, StepOutcome, TestRun, Verdict},
    transfer::TransferInfo,
};
