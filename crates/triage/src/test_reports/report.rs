//! What the formats share: counting one report, and adding up those that follow each other.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    mem::take,
    ops::{Add, Sub},
};

use boardhand_console::Cursor;

use super::{TestFailure, TestFormat, TestResults};
use crate::text::clip;

/// How many failures are listed. The first are the ones that matter.
pub(super) const MAX_LISTED: usize = 100;
/// A message takes no more lines once it has this many bytes.
const MAX_MESSAGE_BYTES: usize = 600;

#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) enum Outcome {
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Counts {
    pub(super) passed: u64,
    pub(super) failed: u64,
    pub(super) skipped: u64,
}

impl Counts {
    pub(super) fn total(self) -> u64 {
        self.passed + self.failed + self.skipped
    }

    /// The lines that were seen, and a summary of them: no fewer tests or failures than either says.
    pub(super) fn with_summary(self, summary: Self) -> Self {
        let (total, failed) = (self.total().max(summary.total()), self.failed.max(summary.failed));
        let skipped = self.skipped.max(summary.skipped).min(total - failed);
        Self { passed: total - failed - skipped, failed, skipped }
    }
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            passed: self.passed + other.passed,
            failed: self.failed + other.failed,
            skipped: self.skipped + other.skipped,
        }
    }
}

impl Sub for Counts {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_sub(other.passed),
            failed: self.failed.saturating_sub(other.failed),
            skipped: self.skipped.saturating_sub(other.skipped),
        }
    }
}

/// What is printed about a test, in case it fails.
#[derive(Clone, Default)]
pub(super) struct Details {
    pub(super) message: String,
    pub(super) file: Option<String>,
    pub(super) line: Option<u32>,
}

impl Details {
    pub(super) fn add(&mut self, text: &str) {
        if self.message.len() < MAX_MESSAGE_BYTES && !text.trim().is_empty() {
            self.message += if self.message.is_empty() { "" } else { "\n" };
            self.message += &clip(text.trim());
        }
    }

    /// Only the first place is kept. What a test printed before it makes room for what follows.
    pub(super) fn locate(&mut self, file: &str, line: u64) {
        if self.file.is_none() && !file.is_empty() {
            (self.file, self.line) = (Some(clip(file)), line.try_into().ok());
            if self.message.len() > MAX_MESSAGE_BYTES / 2 {
                self.message.clear();
            }
        }
    }

    pub(super) fn into_failure(self, name: &str, cursor: Cursor) -> TestFailure {
        let Self { message, file, line } = self;
        TestFailure { name: clip(name), message: Some(message).filter(|it| !it.is_empty()), file, line, cursor }
    }
}

#[derive(Clone, Default)]
pub(super) struct Report {
    /// `None` while its lines could still be ordinary output.
    format: Option<TestFormat>,
    pub(super) start: Cursor,
    pub(super) counts: Counts,
    pub(super) planned: Option<u64>,
    pub(super) missing: u64,
    pub(super) complete: bool,
    pub(super) running: Option<String>,
    pub(super) failures: Vec<TestFailure>,
    /// Of every test's name and outcome.
    digest: DefaultHasher,
}

impl Report {
    pub(super) fn record(&mut self, name: &str, outcome: Outcome, details: Details, cursor: Cursor) {
        self.count(name, outcome);
        if outcome == Outcome::Failed {
            self.list(name, details, cursor);
        }
    }

    pub(super) fn count(&mut self, name: &str, outcome: Outcome) {
        (name, outcome).hash(&mut self.digest);
        match outcome {
            Outcome::Passed => self.counts.passed += 1,
            Outcome::Failed => self.counts.failed += 1,
            Outcome::Skipped => self.counts.skipped += 1,
        }
    }

    pub(super) fn list(&mut self, name: &str, details: Details, cursor: Cursor) {
        if self.failures.len() < MAX_LISTED {
            self.failures.push(details.into_failure(name, cursor));
        }
    }

    pub(super) fn add(&mut self, later: &Self) {
        self.counts = self.counts + later.counts;
        self.planned = self.planned.zip(later.planned).map(|(one, other)| one + other);
        self.missing += later.missing;
        self.complete &= later.complete;
        self.running = later.running.clone().or(self.running.take());
        self.failures.extend_from_slice(&later.failures);
        self.failures.sort_by_key(|failure| failure.cursor);
        self.failures.truncate(MAX_LISTED);
    }

    pub(super) fn into_results(self) -> Option<TestResults> {
        let Self { format, counts, planned, missing, complete, running, failures, .. } = self;
        let Counts { passed, failed, skipped } = counts;
        // A failure that is not a test's is in no plan.
        let planned = planned.filter(|planned| *planned == counts.total() + missing);
        Some(TestResults { format: format?, passed, failed, skipped, planned, missing, complete, running, failures })
    }

    fn identity(&self) -> Option<(u64, Counts, u64)> {
        self.complete.then(|| (self.digest.finish(), self.counts, self.missing))
    }
}

/// The reports of one format, one after the other.
#[derive(Clone, Default)]
pub(super) struct Reports {
    /// The latest. It stays here after its end, since a verdict or a message may follow.
    pub(super) current: Report,
    earlier: Option<Report>,
    previous_identity: Option<(u64, Counts, u64)>,
    has_repeated: bool,
    /// The last line has shown that `current` is a report.
    pub(super) has_just_begun: bool,
    /// A report of another format has begun since, so the next one here is not a repeat.
    pub(super) is_interrupted: bool,
}

impl Reports {
    /// Leaves the current report as it is, finished or not, for what may be a new one.
    pub(super) fn begin(&mut self, start: Cursor) {
        let is_repeat = self.is_repeat();
        let report = take(&mut self.current);
        self.current.start = start;
        self.has_repeated |= is_repeat;
        if report.format.is_some() && !is_repeat {
            self.previous_identity = report.identity();
            match &mut self.earlier {
                Some(earlier) => earlier.add(&report),
                None => self.earlier = Some(report),
            }
        }
    }

    /// The current lines are certainly a report.
    pub(super) fn recognise(&mut self, format: TestFormat) {
        if !self.is_recognised() {
            (self.current.format, self.has_just_begun) = (Some(format), true);
            self.previous_identity = self.previous_identity.filter(|_| !self.is_interrupted);
        }
    }

    pub(super) fn is_recognised(&self) -> bool {
        self.current.format.is_some()
    }

    /// Whether a report has been recognised, and has not ended.
    pub(super) fn is_open(&self) -> bool {
        self.is_recognised() && !self.current.complete
    }

    pub(super) fn drop_unfinished(&mut self) {
        if self.has_repeated && self.is_open() && self.current.counts.failed == 0 {
            self.current = Report::default();
        }
    }

    pub(super) fn counted(&self) -> impl Iterator<Item = &Report> {
        self.earlier.iter().chain((self.is_recognised() && !self.is_repeat()).then_some(&self.current))
    }

    pub(super) fn start(&self) -> Option<Cursor> {
        self.counted().next().map(|report| report.start)
    }

    pub(super) fn has_repeated(&self) -> bool {
        self.has_repeated || self.is_repeat()
    }

    fn is_repeat(&self) -> bool {
        self.is_recognised() && self.previous_identity.is_some() && self.current.identity() == self.previous_identity
    }
}
