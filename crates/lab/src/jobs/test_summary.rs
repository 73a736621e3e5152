//! Waiting for the summary of a test report, since firmware that has printed one may never print again.

use std::{sync::Arc, time::Duration};

use boardhand_console::{Cursor, Line, LineKind};
use boardhand_session::{Session, Snapshot, Watch};
use boardhand_triage::{Phase, TestFormat, TestReader, TestResults};
use tokio::time::{Instant, timeout_at};

use crate::report::{SUMMARY_PAUSE, read_end};

/// If the firmware goes on printing after a summary, the wait ends when the results have stood for this long.
const AFTER_SUMMARY: Duration = Duration::from_secs(2);
/// Or for this long, if what it prints is the same report again. A later pass may yet fail.
const WHILE_REPEATING: Duration = Duration::from_secs(5);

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
        self.results_at(Instant::now()).await
    }

    async fn results_at(&mut self, now: Instant) -> Option<TestResults> {
        loop {
            self.watch.look();
            self.watch.transcript.by_ref().for_each(|line| self.reader.push(&line));
            if self.watch.is_current() {
                let mut reader = self.reader.clone();
                reader.push(&Line { kind: LineKind::Piece, ..self.watch.transcript.rest().line });
                read_end(&mut reader, &self.watch.snapshot, now);
                return reader.results();
            }
            self.watch.changed().await;
        }
    }

    pub(crate) async fn is_open(&mut self) -> bool {
        self.results().await.is_some_and(|results| !results.complete)
    }

    /// Returns once every report has ended, with results that are `enough`, and no other seems to follow.
    pub(crate) async fn summary(&mut self, is_enough: impl Fn(&TestResults) -> bool) {
        let mut standing: Option<(TestResults, Instant)> = None;
        loop {
            let now = Instant::now();
            let results = self.results_at(now).await.filter(|results| results.complete && is_enough(results));
            let Snapshot { phase, heard_at, .. } = self.watch.snapshot;
            let paused_at = heard_at + SUMMARY_PAUSE;
            // A kernel goes on booting after its own tests.
            if let Some(results) = results.filter(|_| phase != Phase::Kernel) {
                let is_repeating = self.reader.has_repeated();
                let has_failed_loop = is_repeating && results.has_failed();
                standing.take_if(|(earlier, _)| *earlier != results);
                let (_, since) = standing.get_or_insert((results, now));
                let has_stood = heard_at >= *since + if is_repeating { WHILE_REPEATING } else { AFTER_SUMMARY };
                if paused_at <= now || has_stood || has_failed_loop {
                    return;
                }
            }
            if paused_at <= now {
                self.watch.changed().await;
            } else {
                _ = timeout_at(paused_at, self.watch.changed()).await;
            }
        }
    }
}

/// Whether a wait for a pattern is in vain, since the tests that would lead to it have failed. A kernel's do not stop it.
pub(crate) fn rules_out_pattern(results: &TestResults) -> bool {
    results.format != TestFormat::Ktap && results.problem().is_some()
}
