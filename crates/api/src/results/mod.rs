//! The parts that several operations' results share. Their fields' comments go into `docs/tools.md`.

mod job;
mod output;
mod transfer;

pub use self::{
    job::{CommandStatus, JobReport, JobStatus, Reason},
    output::{Highlight, Output, ScreenInfo},
    transfer::TransferInfo,
};
