//! Everything boardhand can do, as typed operations.
//!
//! A front gives the [`Lab`] a [`Caller`] and an [`Operation`], and gets a reply. An operation works
//! through its [`Context`], which enforces the policy, so no front can get round that. What has been
//! read is kept for each caller.
//!
//! No module here uses one of a later group, and none use each other in a circle.

// Parts that know nothing of sessions.
mod caller;
mod extensions;
pub mod files;
mod keys;
pub mod limits;
mod programs;
pub mod search;
mod symbols;
mod words;

// What is kept between calls.
mod boots;
mod debuggers;
mod lab;
mod power;
mod registry;
mod test_jobs;
mod usb;

// One call.
mod boards;
mod context;
mod debugged;
mod debugging;
pub mod folders;
mod jobs;
pub mod links;
mod operation;
mod report;
pub mod sessions;

// What can be asked for.
mod bench;
pub mod ops;
pub mod person;
mod recorded_calls;

pub use bench::{Bench, LogPart, Marks};
pub use caller::{Backlog, Caller, MarksRead, Role, Rules};
pub use context::Context;
pub use jobs::follow_test;
pub use lab::{Lab, SECRET_VARIABLES};
pub use operation::Operation;
pub use power::{FINISHER_COMMAND, finish_cycle};
pub use recorded_calls::{RecordedCalls, recorded_calls};
pub use registry::{Entry, Origin, Registry, is_posix_shell};
pub use report::{LogReader, Reporter};
pub use test_jobs::{TestJob, TestStanding};
pub use usb::watch_usb;
