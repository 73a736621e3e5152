//! Waiting for the summary of a test report, since firmware that has printed one may never print again.

use std::{sync::Arc, time::Duration};

use boardhand_console::Cursor;
use boardhand_session::{Session, Watch};
use boardhand_triage::{Phase, TestFormat, TestReader, TestResults};
use tokio::time::{Instant, timeout_at};

/// Another suite may follow a summary, so the wait goes on until this much silence.
const SUMMARY_PAUSE: Duration = Duration::from_secs(1);
/// Or for this long, if the firmware goes on to print other things.
const AFTER_SUMMARY: Duration = Duration::from_secs(2);

/// The test reports in a log, from a cursor on.
pub(crate) struct Reports {
    watch: Watch,
    reader: TestReader,
}

impl Reports {
    pub(crate) fn new(session: &Arc<Session>, from: Cursor) -> Self {
        Self { watch: Watch::new(session, from), reader: TestReader::default() }
    }

    /// What has arrived so far.
    pub(crate) async fn results(&mut self) -> Option<TestResults> {
        loop {
            self.watch.look();
            for line in self.watch.transcript.by_ref() {
                // Firmware that runs its tests in a loop is always in the middle of them.
                if !(self.reader.has_repeated() && self.watch.snapshot.is_firmware()) {
                    self.reader.push(&line);
                }
            }
            if self.watch.is_current() {
                return self.reader.results();
            }
            self.watch.changed().await;
        }
    }

    pub(crate) async fn is_open(&mut self) -> bool {
        self.results().await.is_some_and(|results| !results.complete)
    }

    /// Returns once every report has ended, with results that are `enough`, and no other seems to follow.
    pub(crate) async fn summary(&mut self, is_enough: impl Fn(&TestResults) -> bool) {
        let mut ended: Option<(TestResults, Instant)> = None;
        loop {
            let results = self.results().await.filter(|results| results.complete && is_enough(results));
            // A kernel goes on booting after its own tests.
            let results = results.filter(|_| self.watch.snapshot.phase != Phase::Kernel);
            let since = ended.take().filter(|(earlier, _)| Some(earlier) == results.as_ref()).map(|(_, at)| at);
            ended = results.map(|results| (results, since.unwrap_or_else(Instant::now)));
            let Some((_, ended_at)) = ended else {
                self.watch.changed().await;
                continue;
            };
            let due = (ended_at + AFTER_SUMMARY).min(self.watch.snapshot.heard_at + SUMMARY_PAUSE);
            if self.reader.has_repeated() || due <= Instant::now() {
                return;
            }
            _ = timeout_at(due, self.watch.changed()).await;
        }
    }
}

/// Whether a wait for a pattern is in vain, since the tests that would lead to it have failed. A kernel's do not stop it.
pub(crate) fn rules_out_pattern(results: &TestResults) -> bool {
    results.format != TestFormat::Ktap && results.problem().is_some()
}
