//! Keeping every process away from a port that a flasher has.

use std::{
    fs::{File, TryLockError},
    io,
    path::Path,
    process::Stdio,
};

use boardhand_link::{Endpoint, Link, LinkError, OrLog};

use crate::{Options, record};

/// A lock on an empty file, which a program can go on holding when this process has exited.
pub struct FileLock(File);

impl FileLock {
    /// `None` if another has it.
    pub fn take(path: &Path) -> io::Result<Option<Self>> {
        let file = open_lock_file(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn is_taken(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// An empty input, by which a program shares the lock. On Windows a lock is never inherited.
    pub fn as_input(&self) -> io::Result<Stdio> {
        if cfg!(unix) { self.0.try_clone().map(Stdio::from) } else { Ok(Stdio::null()) }
    }

    /// Releases the lock, also for any daemon that the program has left behind. Dropping it does not.
    pub fn end(self) {
        self.0.unlock().or_log("unlock a lock file");
    }
}

/// Makes the file if need be. It is opened for reading, since Windows cannot lock one that is open only for appending.
pub(super) fn open_lock_file(path: &Path) -> io::Result<File> {
    match record::create(path) {
        Err(error) if !path.exists() => Err(error),
        _ => File::open(path),
    }
}

impl Options {
    pub(crate) fn is_lent(&self) -> bool {
        self.loan.as_deref().is_some_and(FileLock::is_taken)
    }
}

pub(crate) async fn open_unless_lent(endpoint: &dyn Endpoint, options: &Options) -> Result<Link, LinkError> {
    if options.is_lent() {
        return Err(LinkError::Busy(format!("{} is lent to a flasher", endpoint.describe())));
    }
    endpoint.open().await
}
