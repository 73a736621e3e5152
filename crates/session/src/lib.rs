//! The session engine: an open link and its log.
//!
//! A [`Session`]'s pump always drains its link into the log, and as it does so raises alerts in
//! the [`Feed`] and keeps the state that a [`Snapshot`] shows. A [`Watch`] follows the log from a
//! cursor. Whoever wants to hold a conversation takes the [`Lease`], which makes it the [`Job`].

mod announcer;
mod attachment;
mod binary;
mod board;
mod boot_progress;
mod capture;
mod clock;
mod connections;
mod crowd;
mod failure;
mod feed;
mod job;
mod lease;
mod line_health;
mod line_reader;
mod port_memory;
mod profile;
mod prompt_judge;
mod pump;
mod query;
mod random;
pub mod record;
mod scanner;
mod session;
mod share;
mod snapshot;
mod stall_timer;
mod tap;
mod transfer;
mod watch;
mod writer;

pub use announcer::CrashReport;
pub use attachment::{Attachment, View, ViewUpdate};
pub use binary::Binary;
pub use board::Board;
pub use boot_progress::{BootCommand, BootProgress};
pub use failure::{Cause, Failure};
pub use feed::{Alert, Event, EventKind, Feed, QUEUE_LIMIT, Unread};
pub use job::{AccessStep, Challenge, Executed, Job, JobKind, Outcome, Output, Progress, abridge};
pub use lease::Lease;
pub use port_memory::{Activity, Owner, PortMemory};
pub use profile::{ProfileView, log_form};
pub use session::{Options, Session};
pub use share::{FileLock, Opened, open, open_alone};
pub use snapshot::{Client, LinkState, Snapshot};
pub use tap::Tap;
pub use transfer::{Direction, FolderChanges, Method, Names, TransferProgress};
pub use watch::Watch;
pub use writer::Writer;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`, also after a panic elsewhere: one failed call must not take the others along.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
