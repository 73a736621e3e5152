//! The files by which processes agree on a board's power jobs and its debugger.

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
    /// Locked by the process that runs the board's GDB server, by one whose gdb is connected, and by one that has
    /// halted the board.
    pub(crate) server: PathBuf,
    pub(crate) connected: PathBuf,
    pub(crate) halted: PathBuf,
    /// Where the board was before it was last recovered.
    pub(crate) backtrace: PathBuf,
}

impl Files {
    pub(crate) fn of(state_dir: &Path, board: &str) -> Self {
        let file = |ending| state_dir.join("commands").join(record::file_name(board) + ending);
        Self {
            output: file(".log"),
            turn: file(".lock"),
            loan: file(".lent"),
            cycle: file(".cycle"),
            server: file(".server"),
            connected: file(".gdb"),
            halted: file(".halted"),
            backtrace: file(".backtrace.txt"),
        }
    }
}

/// `None` if another has it.
pub(crate) fn lock_file(path: &Path) -> Result<Option<FileLock>, Error> {
    FileLock::take(path).map_err(|error| Error::new(Code::Io, format!("cannot lock {}: {error}", path.display())))
}
