//! Copies of the files that were last pushed over a slow link, each named by its hash.
//!
//! Nothing depends on them: a missing one costs bytes, and a wrong one fails the new file's hash.

use std::{
    cmp::Reverse,
    fs::{self, DirBuilder, File},
    io,
    path::PathBuf,
    time::SystemTime,
};

use boardhand_link::OrLog;
use tempfile::NamedTempFile;

use super::MIN_BYTES;
use crate::{hash::Hash, shell::Shell};

const MAX_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 4096;
/// One file must not push out all the others.
const MAX_FILE_BYTES: u64 = MAX_BYTES / 4;

#[derive(Clone)]
pub(crate) struct Cache(PathBuf);

impl Cache {
    /// `None` on a link that is too fast for deltas.
    pub(crate) fn of(shell: &Shell) -> Option<Self> {
        shell.is_slow().then(|| Self(shell.request.cache.clone()))
    }

    /// The board says what the hash is, so only its letters and digits are used.
    fn path(&self, label: &str) -> PathBuf {
        self.0.join(label.replace(|it: char| !it.is_ascii_alphanumeric(), "-"))
    }

    pub(super) fn open(&self, label: &str) -> Option<File> {
        File::open(self.path(label)).ok()
    }

    /// Keeps copies of `files`, from their start. Of a folder that is too large, the first count.
    pub(crate) fn keep(&self, hash: Hash, files: impl IntoIterator<Item = File>) {
        let mut room = MAX_BYTES;
        for file in files {
            let length = file.metadata().map_or(0, |metadata| metadata.len());
            if (MIN_BYTES..=MAX_FILE_BYTES.min(room)).contains(&length) {
                room -= length;
                self.keep_one(hash, file).or_log("keep a copy of a pushed file");
            }
        }
        self.trim();
    }

    fn keep_one(&self, hash: Hash, mut file: File) -> io::Result<()> {
        let mut folder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.0)?;
        let mut copy = NamedTempFile::new_in(&self.0)?;
        io::copy(&mut file, &mut copy)?;
        let label = hash.label(&hash.of(copy.reopen()?)?);
        copy.persist(self.path(&label)).map(drop).map_err(io::Error::from)
    }

    /// Removes the oldest copies, until the rest are within the limits.
    fn trim(&self) {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((Reverse(metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH)), metadata.len(), entry.path()))
        };
        let mut copies: Vec<_> = fs::read_dir(&self.0).into_iter().flatten().flatten().filter_map(describe).collect();
        copies.sort();
        let mut total = 0;
        for (index, (_, length, path)) in copies.into_iter().enumerate() {
            total += length;
            if total > MAX_BYTES || index >= MAX_FILES {
                fs::remove_file(path).or_log("remove an old copy of a pushed file");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_oldest_copies_go_and_no_label_leads_outside() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache(folder.path().into());
        for age in 0..6 {
            let file = File::create(cache.path(&format!("md5:{age}"))).unwrap();
            file.set_len(MAX_FILE_BYTES).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(60 * age)).unwrap();
        }
        cache.trim();
        let kept: Vec<_> = (0..6).filter(|age| cache.open(&format!("md5:{age}")).is_some()).collect();
        assert_eq!(kept, [0, 1, 2, 3]);
        assert_eq!(cache.path("md5:/../../x"), folder.path().join("md5--------x"));
    }
}
