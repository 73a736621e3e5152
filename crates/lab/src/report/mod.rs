//! Making replies from stretches of a session's log.

mod boot_command;
mod command;
mod job;
mod lines;
mod log_reader;
mod reason;
mod reporter;
mod selection;
mod shown;
mod test_results;
mod transfer;
mod window;

pub(crate) use self::{
    lines::Lines,
    reason::{diagnose, is_asking, last_words},
    selection::{Pieces, Selection, Sieve},
    test_results::{FoundTests, SUMMARY_PAUSE, read_end},
};
pub use self::{log_reader::LogReader, reporter::Reporter};
