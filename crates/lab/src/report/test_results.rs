//! The results of the test reports in a reply's part of the log.

use std::{ops::Range, time::Duration};

use boardhand_api::{JobReport, Masked, Note, Reply};
use boardhand_console::{Cursor, Secrets};
use boardhand_session::{Output, Snapshot};
use boardhand_triage::TestReader;
use tokio::time::Instant;

use super::log_reader::LogReader;
use crate::{caller::Caller, registry::Entry};

/// The failed tests take at most this part of a reply.
const FAILURES_SHARE: usize = 3;
/// Another suite may follow a summary, so reports count as over only after this much silence.
pub(crate) const SUMMARY_PAUSE: Duration = Duration::from_secs(1);

/// Tells `reader` what its last lines mean `now`, by whether the console has paused after them.
pub(crate) fn read_end(reader: &mut TestReader, console: &Snapshot, now: Instant) {
    if console.heard_at + SUMMARY_PAUSE <= now {
        reader.end_line();
    } else if console.is_firmware() {
        reader.drop_unfinished_repeat();
    }
}

/// The test reports in a stretch of the log.
#[derive(Default)]
pub(crate) struct FoundTests {
    pub(super) reader: TestReader,
    /// Part of the stretch had left the log.
    pub(super) has_gap: bool,
}

impl FoundTests {
    pub(crate) fn in_history(mut log: LogReader, range: Range<Cursor>, console: &Snapshot) -> Self {
        let mut reader = TestReader::default();
        log.history(range, |line| reader.push(&line));
        read_end(&mut reader, console, Instant::now());
        Self { reader, has_gap: log.lost_bytes > 0 }
    }

    /// In all that a command has printed up to `end`, and the kernel meanwhile.
    pub(super) fn in_output(mut log: LogReader, output: &Output, end: Cursor) -> Self {
        let mut reader = TestReader::default();
        if let Some(first_copy) = output.first_copy.clone() {
            log.output(output, first_copy, |line| _ = line.is_kernel().then(|| reader.push(&line)));
        }
        log.output(output, output.range.start..end, |line| reader.push(&line));
        Self { reader, has_gap: log.lost_bytes > 0 }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.reader.start().is_none()
    }

    /// Puts the results into `reply`, and returns how many characters they take. A later wait goes on with a
    /// report that has not ended.
    pub(crate) fn tell(self, entry: &Entry, caller: &Caller, secrets: &Secrets, reply: &mut Reply<JobReport>) -> usize {
        let results = self.reader.results();
        let is_open = results.as_ref().is_some_and(|results| !results.complete);
        entry.set_open_report(caller, self.reader.start().filter(|_| is_open));
        let Some(results) = results else { return 0 };
        // Masked before it is cut, since half a secret would not be recognised.
        let mut results = Masked::new(results, secrets).into_inner();
        let chars = results.fit(caller.output_chars() / FAILURES_SHARE);
        reply.result.command.tests = Some(Masked::new(results, secrets));
        reply.notes.extend(self.reader.has_repeated().then_some(Note::TestsRepeated));
        reply.notes.extend(self.has_gap.then_some(Note::TestsPartlyLost));
        chars
    }
}
