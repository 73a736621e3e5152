//! Power jobs: what is done to a board from outside, by switching its power or flashing it.
//!
//! A power job belongs to a board and not to a session, since a board that is off may have no port.
//! Like a console's job, it goes on without its caller.

mod claim;
mod files;
mod finisher;
mod job;
mod jobs;
mod probe;
mod program;
mod start;
mod steps;

pub use self::finisher::{FINISHER_COMMAND, finish_cycle};
pub(crate) use self::{
    claim::{CLIENT, Claim},
    files::{Files, lock_file},
    job::{Effect, Plan, PowerJob, Step},
    jobs::PowerJobs,
    probe::{Probe, Witness, mark_reset},
    steps::{LISTEN, play, stop_expecting_reset},
};
