//! Zephyr's ztest, with the old API and the new one.
//!
//! ```text
//! Running TESTSUITE ring
//! START - test_wraps
//!  PASS - test_wraps in 0.001 seconds
//! TESTSUITE ring succeeded
//! SUITE PASS - 100.00% [ring]: pass = 1, fail = 0, skip = 0, total = 1 duration = 0.001 seconds
//! PROJECT EXECUTION SUCCESSFUL
//! ```

use std::mem::take;

use super::{
    Row, TestFormat, number_after, place,
    report::{Counts, Details, MAX_LISTED, Outcome, Reports},
};
use crate::text::clip;

#[derive(Clone, Default)]
pub(super) struct Ztest {
    pub(super) reports: Reports,
    /// `None` between reports.
    run: Option<Run>,
}

#[derive(Clone, Default)]
struct Run {
    /// The suite that has not ended, and how many failures came before it.
    suite: Option<(String, u64)>,
    /// The suite and the name of each listed failure. A test can be run many times, and is listed once.
    failed: Vec<(String, String)>,
    first_suite: Option<String>,
    /// The first suite began again. Only a summary shows that this was a planned repeat, and not a reset.
    has_restarted: bool,
    summary: Option<Counts>,
    details: Details,
}

impl Ztest {
    pub(super) fn push(&mut self, row: Row) {
        let text = row.text.trim_start();
        let name_after = |prefix| text.strip_prefix(prefix).filter(|name| !name.contains(' '));
        if let Some(suite) = name_after("Running TESTSUITE ") {
            self.run.take_if(|run| run.suite.is_some());
            self.start_suite(suite, row);
            self.reports.recognise(TestFormat::Ztest);
        } else if let Some(suite) = name_after("Running test suite ") {
            // Many other programs say this too.
            self.start_suite(suite, row);
        } else if let Some(name) = name_after("START - ").or_else(|| name_after("starting test - ")) {
            self.start_test(name, row);
        } else if let Some(verdict @ ("SUCCESSFUL" | "FAILED")) = text.strip_prefix("PROJECT EXECUTION ") {
            self.end(verdict == "FAILED", row);
        } else if let Some(counts) = suite_summary(text) {
            let run = self.enter(row);
            let summary = *run.summary.insert(run.summary.unwrap_or_default() + counts);
            self.reports.current.counts = self.reports.current.counts.with_summary(summary);
            self.reports.recognise(TestFormat::Ztest);
        } else if let Some((name, outcome)) = self.result(text) {
            self.record(name, outcome, row);
        } else if self.run.is_some() {
            self.other(text, row);
        }
    }

    /// From Zephyr's shell, suites are run with no verdict on the whole.
    pub(super) fn end_command(&mut self) {
        let is_between_suites = self.run.as_ref().is_some_and(|run| run.suite.is_none() && run.first_suite.is_some());
        self.reports.current.complete |= is_between_suites && self.reports.current.running.is_none();
    }

    /// `PASS - test_wraps in 0.001 seconds`. An old version prints no time, so its line counts only after its start.
    fn result<'a>(&self, text: &'a str) -> Option<(&'a str, Outcome)> {
        let running = self.reports.current.running.as_deref().filter(|_| self.run.is_some());
        let timed = text.strip_suffix(" seconds").and_then(|text| text.rsplit_once(" in "));
        let timed = timed.filter(|(_, time)| time.contains('.') && time.parse::<f32>().is_ok());
        let (before, name) = timed.map(|(text, _)| text).or(running.map(|_| text))?.rsplit_once(" - ")?;
        let name = name.trim_end_matches('.');
        let outcomes = [("PASS", Outcome::Passed), ("FAIL", Outcome::Failed), ("SKIP", Outcome::Skipped)];
        let (word, outcome) = outcomes.into_iter().find(|(word, _)| before.ends_with(word))?;
        (running == Some(name) || timed.is_some() && before == word && !name.contains(' ')).then_some((name, outcome))
    }

    fn other(&mut self, text: &str, row: Row) {
        let Some(run) = &mut self.run else { return };
        let report = &mut self.reports.current;
        let suite_end = text.strip_prefix("TESTSUITE ").or_else(|| text.strip_prefix("Test suite "));
        let listed = text.strip_prefix("- FAIL - [").or_else(|| text.strip_prefix("- FLAKY - ["));
        if text.starts_with("***") && text.contains("* Booting ") {
            self.run = None;
        } else if let Some((name, verdict @ ("succeeded" | "failed."))) = suite_end.and_then(|it| it.split_once(' ')) {
            let failed_before = run.suite.take().map_or(0, |(_, failed)| failed);
            if verdict == "failed." && report.counts.failed == failed_before {
                // If a test's result was lost, this failure is that test's.
                let test = report.running.take().unwrap_or_else(|| name.to_owned());
                report.count(&test, Outcome::Failed);
                if run.is_new_failure(name, &test) {
                    report.list(&test, take(&mut run.details), row.cursor);
                }
            }
        } else if let Some((suite, name)) = listed.and_then(|rest| rest.split_once(']')?.0.split_once('.')) {
            if run.is_new_failure(suite, name) {
                report.list(name, Details::default(), row.cursor);
                report.counts.failed = report.counts.failed.max(run.failed.len() as u64);
            }
        } else if !row.is_kernel && !text.starts_with("=====") && run.summary.is_none() {
            let check = ["Assertion failed at ", "Expectation failed at ", "Assumption failed at "];
            match check.into_iter().find_map(|check| place(text.strip_prefix(check)?)) {
                Some((file, line, rest)) if run.details.file.is_none() => {
                    run.details = Details::default();
                    run.details.locate(file, line);
                    run.details.add(rest.trim_start_matches(':'));
                }
                _ => run.details.add(text),
            }
        }
    }

    fn enter(&mut self, row: Row) -> &mut Run {
        self.run.get_or_insert_with(|| {
            self.reports.begin(row.cursor);
            Run::default()
        })
    }

    fn start_suite(&mut self, name: &str, row: Row) {
        // Early versions print no end of a suite, so only the same suite or an unfinished test shows a reset.
        let is_in_test = self.reports.current.running.is_some();
        let is_reset = |run: &mut Run| {
            is_in_test || run.summary.is_some() || run.suite.as_ref().is_some_and(|(suite, _)| suite == name)
        };
        self.run.take_if(is_reset);
        self.enter(row);
        let suite = Some((clip(name), self.reports.current.counts.failed));
        let run = self.enter(row);
        run.has_restarted |= run.first_suite.as_deref() == Some(name);
        run.first_suite.get_or_insert_with(|| clip(name));
        (run.suite, run.details) = (suite, Details::default());
    }

    fn start_test(&mut self, name: &str, row: Row) {
        if self.reports.current.running.as_deref() == Some(name) {
            self.run = None;
        }
        let run = self.enter(row);
        run.details = Details::default();
        if run.suite.is_some() {
            self.reports.recognise(TestFormat::Ztest);
        }
        let report = &mut self.reports.current;
        report.missing += u64::from(report.running.replace(clip(name)).is_some());
    }

    fn record(&mut self, name: &str, outcome: Outcome, row: Row) {
        let run = self.enter(row);
        let suite = run.suite.as_ref().map(|(suite, _)| suite.clone()).unwrap_or_default();
        let (is_listed, details) =
            (outcome == Outcome::Failed && run.is_new_failure(&suite, name), take(&mut run.details));
        self.reports.recognise(TestFormat::Ztest);
        let report = &mut self.reports.current;
        report.missing += u64::from(report.running.take().is_some_and(|running| running != name));
        report.count(name, outcome);
        if is_listed {
            report.list(name, details, row.cursor);
        }
    }

    fn end(&mut self, has_failed: bool, row: Row) {
        let run = take(self.enter(row));
        self.run = None;
        self.reports.recognise(TestFormat::Ztest);
        let report = &mut self.reports.current;
        let running = report.running.take();
        if let Some(summary) = run.summary {
            // The summary counts a repeated test once, and a flaky one as failed.
            report.counts = Counts { failed: run.failed.len() as u64, ..Counts::default() }.with_summary(summary);
            (report.planned, report.missing) = (Some(summary.total()), 0);
        }
        if has_failed && (report.counts.failed == 0 || running.is_some() && run.summary.is_none()) {
            report.record(running.as_deref().unwrap_or(row.text.trim()), Outcome::Failed, run.details, row.cursor);
        } else if running.is_some() && run.summary.is_none() {
            report.missing += 1;
        }
        report.complete = run.summary.is_some() || !run.has_restarted;
    }
}

impl Run {
    fn is_new_failure(&mut self, suite: &str, name: &str) -> bool {
        let (suite, name) = (clip(suite), clip(name));
        // A suite has no name if its start was missed.
        let is_same = |(one, test): &(String, String)| *test == name && (one.is_empty() || *one == suite);
        let is_new = self.failed.len() < MAX_LISTED && !self.failed.iter().any(is_same);
        self.failed.extend(is_new.then_some((suite, name)));
        is_new
    }
}

fn suite_summary(text: &str) -> Option<Counts> {
    let (_, text) = text.strip_prefix("SUITE ")?.split_once("]:")?;
    let count = |label| number_after(text, label);
    Some(Counts { passed: count(" pass = ")?, failed: count(" fail = ")?, skipped: count(" skip = ")? })
}
