//! GoogleTest.
//!
//! ```text
//! [==========] Running 1 test from 1 test suite.
//! [ RUN      ] Ring.Wraps
//! [       OK ] Ring.Wraps (0 ms)
//! [==========] 1 test from 1 test suite ran. (0 ms total)
//! [  PASSED  ] 1 test.
//! ```

use std::mem::take;

use super::{
    Row, TestFormat, number,
    report::{Counts, Details, Outcome, Reports},
    whole_number, without_duration,
};
use crate::text::clip;

/// The name for a check that failed outside any test.
const OUTSIDE_TESTS: &str = "set-up or tear-down";

#[derive(Clone, Copy, PartialEq)]
enum Tag {
    Banner,
    Run,
    Ok,
    Failed,
    Skipped,
    Passed,
    Suite,
}

#[derive(Clone, Default)]
pub(super) struct GoogleTest {
    pub(super) reports: Reports,
    run: Run,
    /// From the first failed check since the last tagged line.
    details: Option<Details>,
}

#[derive(Clone, Default)]
struct Run {
    is_in_summary: bool,
    /// What the summary says. Its first count is that of the passed tests.
    summary: Option<Counts>,
    failed_outside: u64,
}

impl GoogleTest {
    pub(super) fn push(&mut self, row: Row) {
        // What a test prints without a newline comes before its result.
        let last = if self.reports.is_open() { row.text.len() } else { 0 };
        let mut brackets = memchr::memchr_iter(b'[', &row.text.as_bytes()[..row.text.len().min(last + 1)]);
        match brackets.find_map(|at| tagged(&row.text[at..])) {
            Some((tag, text)) => self.tagged(tag, text, row),
            None => self.diagnostic(row),
        }
    }

    fn tagged(&mut self, tag: Tag, text: &str, row: Row) {
        let name = without_duration(text).split(", where ").next().unwrap_or(text);
        let is_test = name.contains('.') && !name.ends_with('.') && !name.contains(' ');
        match (tag, test_count(text)) {
            (Tag::Banner, None) => {
                let Some((planned, rest)) = text.strip_prefix("Running ").and_then(test_count) else { return };
                if rest.starts_with(" from ") {
                    self.details = None;
                    self.begin(row);
                    self.reports.current.planned = Some(planned);
                }
            }
            (Tag::Banner, Some((total, rest))) if rest.starts_with(" from ") && rest.contains(" ran.") => {
                self.enter(row);
                self.fail_outside(row);
                let planned = &mut self.reports.current.planned;
                (*planned, self.run.is_in_summary) = ((*planned).max(Some(total)), true);
                self.reports.current.running = None;
            }
            (Tag::Passed, Some((passed, "."))) => {
                if !self.reports.is_open() || self.run.summary.is_some() {
                    self.begin(row);
                }
                (self.run.is_in_summary, self.run.summary) = (true, Some(Counts { passed, ..Counts::default() }));
            }
            (Tag::Failed | Tag::Skipped, Some((count, "." | ", listed below:"))) => {
                if !self.run.is_in_summary {
                    self.enter(row);
                }
                self.run.is_in_summary = true;
                let summary = self.run.summary.get_or_insert_default();
                *(if tag == Tag::Failed { &mut summary.failed } else { &mut summary.skipped }) = count;
                if tag == Tag::Failed && count + self.reports.current.counts.failed == 0 {
                    self.details.get_or_insert_default();
                    self.fail_outside(row);
                }
            }
            (Tag::Suite, _) if self.reports.is_open() && self.reports.current.running.is_none() => {
                self.fail_outside(row);
            }
            (Tag::Run, None) if is_test => {
                if self.reports.current.running.as_deref() == Some(name) {
                    self.begin(row);
                }
                self.enter(row);
                if self.reports.current.running.is_none() {
                    self.fail_outside(row);
                }
                (self.reports.current.running, self.details) = (Some(clip(name)), None);
            }
            // The summary lists tests again, without their times. With `--gtest_brief` a run has no first line.
            (Tag::Failed, None) if is_test && self.run.is_in_summary && self.details.is_none() => {
                let report = &mut self.reports.current;
                if !report.failures.iter().any(|failure| failure.name == clip(name)) {
                    report.list(name, Details::default(), row.cursor);
                    report.counts.failed = report.counts.failed.max(report.failures.len() as u64);
                }
            }
            (Tag::Skipped, None) if self.run.is_in_summary => {}
            (Tag::Ok, None) if is_test => self.record(name, Outcome::Passed, row),
            (Tag::Failed, None) if is_test => self.record(name, Outcome::Failed, row),
            (Tag::Skipped, None) if is_test => self.record(name, Outcome::Skipped, row),
            _ => return,
        }
        self.update();
    }

    /// `ring.cc:12: Failure`, or with MSVC `ring.cc(12): error: text`, and the lines after it.
    fn diagnostic(&mut self, row: Row) {
        let msvc = || {
            let (place, text) = row.text.split_once("): error: ")?;
            place.rsplit_once('(').map(|(file, line)| (file, line, text))
        };
        let check = match row.text.strip_suffix(": Failure") {
            Some("unknown file") => Some(("", "0", "")),
            Some(place) => place.rsplit_once(':').map(|(file, line)| (file, line, "")),
            None => self.reports.is_open().then(msvc).flatten(),
        };
        match (check.and_then(|(file, line, text)| Some((file, whole_number(line)?, text))), &mut self.details) {
            (Some((file, line, text)), None) => {
                let details = self.details.insert(Details::default());
                details.locate(file, line);
                details.add(text);
            }
            (_, Some(details)) if !row.is_kernel => details.add(row.text),
            _ => {}
        }
    }

    fn begin(&mut self, row: Row) {
        self.reports.begin(row.cursor);
        self.reports.recognise(TestFormat::GoogleTest);
        self.run = Run::default();
    }

    fn enter(&mut self, row: Row) {
        if !self.reports.is_open() || self.run.is_in_summary {
            self.begin(row);
        }
    }

    fn record(&mut self, name: &str, outcome: Outcome, row: Row) {
        self.enter(row);
        self.reports.current.running = None;
        self.reports.current.record(name, outcome, take(&mut self.details).unwrap_or_default(), row.cursor);
    }

    fn fail_outside(&mut self, row: Row) {
        if let Some(details) = self.details.take() {
            self.reports.current.record(OUTSIDE_TESTS, Outcome::Failed, details, row.cursor);
            self.run.failed_outside += 1;
        }
    }

    /// The summary has no last line of its own. It is whole when it accounts for every test.
    fn update(&mut self) {
        let report = &mut self.reports.current;
        let outside = Counts { failed: self.run.failed_outside, ..Counts::default() };
        let mut tests = report.counts - outside;
        if let Some(summary) = self.run.summary {
            tests.failed = tests.failed.max(summary.failed);
            tests.skipped = tests.skipped.max(summary.skipped);
            let room = report.planned.map_or(u64::MAX, |planned| planned.saturating_sub(tests.failed + tests.skipped));
            // More results than the run has tests come from an earlier run, which did not end.
            report.complete = report.planned.is_some() && tests.passed <= room && summary.passed >= room;
            tests.passed = tests.passed.max(summary.passed.min(room));
        }
        report.missing = report.planned.map_or(0, |planned| planned.saturating_sub(tests.total()));
        report.counts = tests + outside;
    }
}

fn tagged(text: &str) -> Option<(Tag, &str)> {
    let (tag, rest) = text.split_at_checked("[ RUN      ] ".len())?;
    let tag = match tag {
        "[==========] " => Tag::Banner,
        "[----------] " => Tag::Suite,
        "[ RUN      ] " => Tag::Run,
        "[       OK ] " => Tag::Ok,
        "[  FAILED  ] " => Tag::Failed,
        "[  SKIPPED ] " => Tag::Skipped,
        "[  PASSED  ] " => Tag::Passed,
        _ => return None,
    };
    Some((tag, rest))
}

/// The number in `1 test` or `2 tests`, and the rest.
fn test_count(text: &str) -> Option<(u64, &str)> {
    let (count, rest) = number(text)?;
    Some((count, rest.strip_prefix(" tests").or_else(|| rest.strip_prefix(" test"))?))
}
