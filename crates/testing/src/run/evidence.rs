//! A folder for each round that has not passed: its logs, what went wrong, and its boot against the last good one.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use boardhand_api::{Failure, Masked, text};
use boardhand_lab::Bench;
use boardhand_session::record::create;
use jiff::Timestamp;

use super::round::Round;

/// What one run may write. A round counts as at least the second, for its folder and files.
const MAX_BYTES: usize = 256 << 20;
const ROUND_BYTES: usize = 64 << 10;
/// How many runs' folders the state folder keeps.
const KEPT_RUNS: usize = 20;
const NAME_CHARS: usize = 40;

pub(super) struct Evidence {
    folder: PathBuf,
    /// Whether the folders beside it are ours to delete.
    is_in_state_folder: bool,
    bytes: usize,
    lab: std::sync::Arc<boardhand_lab::Lab>,
}

impl Evidence {
    /// Nothing is made until a round fails.
    pub(super) fn new(bench: &Bench, parent: Option<PathBuf>, test: &str) -> Self {
        let plain = |text: &str| text.trim_start_matches('/').replace(|char: char| !char.is_alphanumeric(), "_");
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
        let name = format!("{time}-{:.NAME_CHARS$}-{:.NAME_CHARS$}", plain(test), plain(&bench.board));
        let is_in_state_folder = parent.is_none();
        let folder = parent.unwrap_or_else(|| bench.lab.environment.state_dir.join("tests")).join(name);
        Self { folder, is_in_state_folder, bytes: 0, lab: bench.lab.clone() }
    }

    pub(super) fn folder(&self) -> Option<&Path> {
        (self.bytes > 0).then_some(&self.folder)
    }

    /// Stores a round that has not passed, and tells its first failure where. An error is a sentence.
    pub(super) fn keep(&mut self, round: &mut Round) -> Result<(), String> {
        if round.failures.is_empty() {
            return Ok(());
        } else if self.bytes > MAX_BYTES {
            return Err(format!("The evidence has reached {} MB, so later rounds have none.", MAX_BYTES >> 20));
        }
        let folder = self.folder.join(format!("round-{}", round.number));
        let written = tokio::task::block_in_place(|| self.write(&folder, round));
        let log =
            written.map_err(|error| format!("Evidence could not be written to {}: {error}.", self.folder.display()))?;
        let (_, first) = &mut round.failures[0];
        let log = log.map(|path| path.display().to_string());
        *first = Masked::new(Failure { log, ..Failure::clone(first) }, &self.lab.secrets());
        Ok(())
    }

    /// Returns the console's log.
    fn write(&mut self, folder: &Path, round: &Round) -> io::Result<Option<PathBuf>> {
        let lines = |lines: Vec<String>| String::from_iter(lines.into_iter().map(|line| text::one_line(line) + "\n"));
        let failures = round.failures.iter().flat_map(|(_, failure)| {
            text::test_failure(&Failure { comparison: None, ..Failure::clone(failure) }, true)
        });
        let mut files = vec![("failure.txt".to_owned(), lines(failures.collect()))];
        let comparison = round.failures[0].1.comparison.as_ref();
        files.extend(comparison.map(|comparison| ("boot.txt".into(), lines(text::comparison(comparison)))));
        let log_name = |at: usize, session: &str| if at == 0 { "console.log".into() } else { format!("{session}.log") };
        let logs = round.logs.iter().enumerate().filter(|(at, log)| *at == 0 || !log.text.is_empty());
        let logs = Vec::from_iter(logs.map(|(at, log)| (log_name(at, &log.session), log.text.as_str())));

        let is_first = self.bytes == 0;
        for (name, content) in files.iter().map(|(name, text)| (name.clone(), text.as_str())).chain(logs) {
            self.new_file(&folder.join(name))?.write_all(content.as_bytes())?;
            self.bytes += content.len();
        }
        self.bytes += ROUND_BYTES;
        if is_first && self.is_in_state_folder {
            self.delete_old_runs()?;
        }
        Ok(round.logs.first().map(|_| folder.join(log_name(0, ""))))
    }

    /// In the state folder only the user can read it, like a recording.
    fn new_file(&self, path: &Path) -> io::Result<fs::File> {
        if self.is_in_state_folder {
            return create(path);
        }
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::File::create_new(path)
    }

    fn delete_old_runs(&self) -> io::Result<()> {
        let runs = fs::read_dir(self.folder.parent().unwrap_or(&self.folder))?.flatten();
        let mut runs = Vec::from_iter(runs.filter_map(|run| Some((run.metadata().ok()?.modified().ok()?, run.path()))));
        runs.sort();
        // Another process may be at the same work.
        runs.iter().rev().skip(KEPT_RUNS).for_each(|(_, run)| _ = fs::remove_dir_all(run));
        Ok(())
    }
}
