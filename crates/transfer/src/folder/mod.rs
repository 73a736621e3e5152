//! Making one folder equal another, over any method that has a POSIX shell.
//!
//! Both sides are listed, and a `plan` says what differs. All of that travels in tar archives to staging folders,
//! and is checked there. Only then is anything deleted or renamed, so a full disk or a cancellation changes nothing.

mod bundle;
mod disk;
mod exclude;
mod listing;
mod name;
mod plan;
mod pull;
mod push;
mod script;
mod staging;

use std::io;

use boardhand_session::{Failure, FolderChanges};

pub use self::exclude::Excludes;
use self::plan::{MAX_ENTRIES, Plan};
pub(crate) use self::{pull::pull, push::push};
use crate::{LocalFolder, failed, progress::report, shell::Shell};

/// From here on the reply is about a folder.
fn begin(shell: &mut Shell, folder: &LocalFolder) {
    shell.prefer_streams();
    report(shell.conversation, |progress| {
        (progress.local, progress.remote) = (folder.path.clone(), folder.remote.clone());
        progress.changes = Some(FolderChanges::default());
    });
}

/// Reports a `plan` that has been carried out, but for the modes of `without_mode` names.
fn conclude(shell: &Shell, plan: &Plan, without_mode: usize) -> Result<(), Failure> {
    if without_mode > 0 {
        shell.note(format!("The destination did not take the mode of {without_mode} of the names."));
    }
    let arrived = plan.items.iter().filter(|item| !plan.has_failed(item)).map(|item| item.new.length);
    let bytes = arrived.fold(0, u64::saturating_add);
    report(shell.conversation, |progress| {
        // The kernel's files tell their length only once they are read.
        (progress.bytes, progress.total_bytes) = (bytes, Some(plan.total_bytes()));
        progress.changes = Some(plan.changes());
    });
    match plan.failures.len() {
        0 => Ok(()),
        count => Err(failed(format!("{count} of the folder's names failed; all else was done"))),
    }
}

/// What a listing lacks is neither copied nor a reason to delete.
fn fail_listing(plan: &mut Plan) {
    plan.failures.insert(name::Name::default(), "the board could not list all of it, so nothing is deleted".into());
}

fn too_many() -> io::Error {
    io::Error::other(format!("the folder has more than {MAX_ENTRIES} names; copy it in parts, or exclude some"))
}
