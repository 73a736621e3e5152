//! Who on this machine is using a place, kept as locks on files, which no process can leave behind.
//!
//! Every user of a place shares one lock. Its keeper waits to have that lock alone, and has it
//! throughout the release. So a place is never released under a user, nor found while half released.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use sha1::{Digest, Sha1};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep},
};

use crate::OrLog;

const USERS: &str = "users";
const KEEPERS: &str = "keepers";
/// Why the last release failed.
const FAILURE: &str = "failure";
/// More than a keeper gives the coordinator for both its attempts.
const MAX_RELEASE: Duration = Duration::from_secs(90);
/// A lock can be waited for only in a thread, which no caller could cancel.
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// The path of its files, less their extensions.
#[derive(Clone, PartialEq)]
pub struct PlaceLocks(pub PathBuf);

impl PlaceLocks {
    pub fn new(folder: &Path, identity: &str) -> Self {
        Self(folder.join(hex::encode(Sha1::digest(identity))))
    }

    /// Counts as a user until the file is closed. A release that is under way ends first.
    pub async fn enter(&self) -> io::Result<File> {
        let (file, deadline) = (self.open(USERS)?, Instant::now() + MAX_RELEASE);
        loop {
            match file.try_lock_shared() {
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => sleep(RETRY_INTERVAL).await,
                locked => break locked?,
            }
        }
        let failure = self.0.with_extension(FAILURE);
        if failure.exists() {
            fs::remove_file(failure).or_log("remove the note of an earlier failure");
        }
        Ok(file)
    }

    /// Counts as a keeper until the file is closed.
    pub fn enter_as_keeper(&self) -> io::Result<File> {
        let file = self.open(KEEPERS)?;
        file.lock_shared().map(|()| file)
    }

    /// Waits for the last user to leave, and keeps new ones out until the file is closed.
    pub async fn vacancy(&self) -> io::Result<File> {
        let (file, (done, locked)) = (self.open(USERS)?, oneshot::channel());
        thread::spawn(move || done.send(file.lock().map(|()| file)));
        locked.await.map_err(io::Error::other)?
    }

    pub fn note_failure(&self, why: &str) {
        fs::write(self.0.with_extension(FAILURE), why).or_log("note why a place was not released");
    }

    /// Waits for the place's release, if one is due, and tells why it failed.
    pub async fn failure_of_release(&self) -> Option<String> {
        let deadline = Instant::now() + MAX_RELEASE;
        while self.is_shared(KEEPERS) && !self.is_shared(USERS) {
            if Instant::now() > deadline {
                return Some("the process that holds it does not end".into());
            }
            sleep(RETRY_INTERVAL).await;
        }
        fs::read_to_string(self.0.with_extension(FAILURE)).ok()
    }

    fn is_shared(&self, role: &str) -> bool {
        self.open(role).is_ok_and(|file| file.try_lock().is_err() && file.try_lock_shared().is_ok())
    }

    fn open(&self, role: &str) -> io::Result<File> {
        self.0.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::options().read(true).write(true).create(true).truncate(false).open(self.0.with_extension(role))
    }
}
