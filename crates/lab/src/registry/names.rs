//! Session names, none of which ever comes to mean another target.
//!
//! A caller may remember `serial_1` across our restart, or have it from another process. So line N
//! of the state folder's `names/serial` says for good what `serial_N` means. Lines are only ever
//! appended, which needs no lock.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Mutex,
};

use boardhand_session::{lock, record};
use sha2::{Digest, Sha256};

/// A line that a full disk has cut short spoils the next one too.
const MAX_APPENDS: usize = 2;
/// For when nothing can be stored: above any file's lines, and too many for a number to come twice.
const RANDOM_NUMBERS: std::ops::Range<usize> = 1_000_000_000..4_000_000_000;

pub(crate) struct Names {
    folder: PathBuf,
    /// The last line that each target has had, since this process gives no name twice.
    last: Mutex<HashMap<String, usize>>,
}

impl Names {
    pub(crate) fn new(state_dir: &Path) -> Self {
        Self { folder: state_dir.join("names"), last: Mutex::default() }
    }

    pub(crate) fn give(&self, kind: &str, target: &str) -> String {
        // A target may hold a secret, and be of any length.
        let digest = hex::encode(&Sha256::digest(format!("{kind} {target}"))[..8]);
        let mut all = lock(&self.last);
        let last = all.entry(digest.clone()).or_default();
        let line = claim(&self.folder.join(kind), &digest, *last).inspect(|line| *last = *line);
        format!("{kind}_{}", line.unwrap_or_else(|_| fastrand::usize(RANDOM_NUMBERS)))
    }
}

/// The number of the first line after `last` that holds `digest`, which is added if there is none.
fn claim(path: &Path, digest: &str, last: usize) -> io::Result<usize> {
    // It is there already, unless this is the first name of its kind.
    _ = record::create(path);
    let find = || {
        let text = fs::read(path)?;
        let mut lines = (1..).zip(text.split(|byte| *byte == b'\n')).skip(last);
        io::Result::Ok(lines.find(|(_, line)| *line == digest.as_bytes()).map(|(number, _)| number))
    };
    for _ in 0..MAX_APPENDS {
        if let Some(number) = find()? {
            return Ok(number);
        }
        File::options().append(true).open(path)?.write_all(format!("{digest}\n").as_bytes())?;
    }
    find()?.ok_or_else(|| io::Error::other("the line was not stored"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_line_keeps_its_number_from_all() {
        let state = tempfile::tempdir().unwrap();
        record::create(&state.path().join("names/serial")).unwrap().write_all(b"\xff\n12ab").unwrap();
        assert_eq!(Names::new(state.path()).give("serial", "cam"), "serial_3");
    }

    #[test]
    fn with_nowhere_to_store_them_no_two_processes_share_a_name() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_ne!(Names::new(file.path()).give("serial", "cam"), Names::new(file.path()).give("serial", "hub"));
    }
}
