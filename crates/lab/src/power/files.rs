//! The files by which processes agree on a board's power jobs.

use std::path::{Path, PathBuf};

use boardhand_api::{Code, Error};
use boardhand_session::{FileLock, record};
use serde::{Deserialize, Serialize};

/// A board's files in the state folder.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Files {
    pub(super) output: PathBuf,
    /// Locked for the length of a job, and while a flasher has the port.
    pub(super) turn: PathBuf,
    pub(crate) loan: PathBuf,
    /// Exists from the start of a power cycle until someone has seen its end.
    pub(super) cycle: PathBuf,
}

impl Files {
    pub(crate) fn of(state_dir: &Path, board: &str) -> Self {
        let file = |ending| state_dir.join("commands").join(record::file_name(board) + ending);
        Self { output: file(".log"), turn: file(".lock"), loan: file(".lent"), cycle: file(".cycle") }
    }
}

/// `None` if another has it.
pub(super) fn lock_file(path: &Path) -> Result<Option<FileLock>, Error> {
    FileLock::take(path).map_err(|error| Error::new(Code::Io, format!("cannot lock {}: {error}", path.display())))
}
