//! Making replies from stretches of a session's log.

mod command;
mod job;
mod lines;
mod log_reader;
mod reason;
mod reporter;
mod test_results;
mod transfer;
mod window;

pub use self::{log_reader::LogReader, reporter::Reporter};
pub(crate) use self::{
    reason::{diagnose, is_asking, last_words},
    test_results::{FoundTests, SUMMARY_PAUSE, read_end},
};
