//! Writing lines from a thread of their own, so that a reader who stalls holds nothing else up.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, Write},
    path::Path,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

/// How many lines wait for a slow reader. Beyond that the oldest go, since the last explain most.
const MAX_QUEUED_LINES: usize = 4096;
/// A reader who has stalled delays the exit by no more than this.
const FLUSH_LIMIT: Duration = Duration::from_millis(250);

/// Its thread lasts as long as the process.
pub struct LineWriter(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    lines: VecDeque<String>,
    dropped: u64,
    is_writing: bool,
}

impl LineWriter {
    pub fn new(mut out: impl Write + Send + 'static) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let writer = Self(shared.clone());
        std::thread::Builder::new().name("log".into()).spawn(move || {
            loop {
                // One write a line, so that processes which share a file do not mix theirs. A
                // failure has nowhere to be told, and a full disk must not stop the work on a board.
                _ = out.write_all(shared.next_line().as_bytes());
            }
        })?;
        Ok(writer)
    }

    /// Queues `line`, adding the newline. It never waits for the reader.
    pub fn write(&self, line: String) {
        let mut queue = self.0.lock();
        queue.lines.push_back(line + "\n");
        if queue.lines.len() > MAX_QUEUED_LINES {
            queue.lines.pop_front();
            queue.dropped += 1;
        }
        self.0.changed.notify_all();
    }

    /// Waits until every line has been written, for a quarter of a second at most.
    pub fn flush(&self) {
        let is_busy = |queue: &mut Queue| queue.is_writing || !queue.lines.is_empty();
        drop(self.0.changed.wait_timeout_while(self.0.lock(), FLUSH_LIMIT, is_busy));
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a line, now that the last has been written.
    fn next_line(&self) -> String {
        let mut queue = self.lock();
        queue.is_writing = false;
        self.changed.notify_all();
        queue = self.changed.wait_while(queue, |queue| queue.lines.is_empty()).unwrap_or_else(PoisonError::into_inner);
        queue.is_writing = true;
        match std::mem::take(&mut queue.dropped) {
            0 => queue.lines.pop_front().unwrap_or_default(),
            dropped => format!("[{dropped} log lines were dropped here, because they were not read in time]\n"),
        }
    }
}

/// Opens a log for appending, and makes its folder if need be. On Unix only the user can read a new file.
pub fn open_private(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    #[test]
    fn a_stalled_reader_stalls_nothing_and_later_gets_the_last_lines_and_a_count() {
        const LINES: usize = 100_000;
        let (reader, pipe) = io::pipe().unwrap();
        let writer = LineWriter::new(pipe).unwrap();
        (1..=LINES).for_each(|number| writer.write(format!("line {number}")));
        let (mut read, mut dropped) = (1, 0);
        let last = format!("line {LINES}");
        for line in BufReader::new(reader).lines().map(Result::unwrap).take_while(|line| *line != last) {
            match line.strip_prefix('[') {
                Some(notice) => dropped += notice.split(' ').next().unwrap().parse::<usize>().unwrap(),
                None => read += 1,
            }
        }
        assert!(dropped > 0);
        assert_eq!(read + dropped, LINES);
    }
}
