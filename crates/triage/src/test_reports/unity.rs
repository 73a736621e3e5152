//! Unity, with its fixture extension and ESP-IDF's runner.
//!
//! ```text
//! unit.c:5:test_ring:FAIL: Expected 4 Was 3
//! TEST(ring, wraps) PASS
//! 2 Tests 1 Failures 0 Ignored
//! FAIL
//! ```

use std::mem::take;

use super::{
    Row, TestFormat, number,
    report::{Counts, Details, Outcome, Reports},
    whole_number, without_duration,
};
use crate::text::clip;

const SOURCE_ENDINGS: [&str; 7] = [".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".ino"];

#[derive(Clone, Default)]
pub(super) struct Unity {
    pub(super) reports: Reports,
    /// Whether a line has come since the last summary that may be a report's.
    has_begun: bool,
    /// From `TEST(group, name)` or ESP-IDF's `Running name...`. Either could be ordinary output.
    announced: Option<String>,
    /// That test was announced twice without a result, so the board has reset.
    is_announced_again: bool,
    /// A result has shown that this runner announces its tests.
    announces: bool,
    expects_verdict: bool,
}

impl Unity {
    pub(super) fn push(&mut self, row: Row) {
        let text = without_duration(row.text);
        if !row.is_kernel && take(&mut self.expects_verdict) && matches!(text, "FAIL" | "FAILED") {
            if self.reports.current.counts.failed == 0 {
                self.reports.current.record(text, Outcome::Failed, Details::default(), row.cursor);
            }
        } else if let Some(summary) = summary(text, self.reports.is_open()) {
            self.end(summary, row);
        } else if text.strip_prefix("Unity test run ").and_then(number).is_some_and(|it| it.1.starts_with(" of ")) {
            (self.has_begun, self.announced) = (false, None);
            self.enter(row, true);
        } else if let Some(name) = text.strip_prefix("Running ").and_then(|rest| rest.strip_suffix("...")) {
            if !name.starts_with("tests matching ") && !name.starts_with("tests NOT ") {
                self.announce(name, row);
            }
        } else if text.starts_with("IGNORE_TEST(") && text.ends_with(')') && self.reports.is_open() {
            self.record(&text["IGNORE_".len()..], Outcome::Skipped, Details::default(), row);
        } else {
            self.result(text, row);
        }
    }

    fn result(&mut self, mut text: &str, row: Row) {
        let name_end = text.starts_with("TEST(").then(|| text.find(')')).flatten();
        let name = name_end.map(|end| &text[..=end]).filter(|name| name.contains(", "));
        if let Some(name) = name {
            self.announce(name, row);
            text = &text[name.len()..];
        }
        let is_fixture = self.announced.as_ref().is_some_and(|name| name.starts_with("TEST("));
        if let Some(found) = ResultLine::parse(text) {
            let announced = self.announced.clone().filter(|_| is_fixture && found.name.is_empty());
            let name = announced.as_deref().unwrap_or(found.name);
            let (file, is_after_colon) = file_name(found.before, name.starts_with("TEST(") && !is_fixture);
            let is_source = SOURCE_ENDINGS.iter().any(|ending| file.ends_with(ending));
            // `grep -n` also prints a file and a line, and then source code or a log's own line.
            let is_name = name.starts_with(|it: char| !it.is_whitespace()) && !name.contains(['"', ';']);
            let mut details = Details::default();
            details.locate(file, found.line);
            details.add(found.message);
            self.enter(row, is_source && is_name && !is_after_colon);
            self.record(if name.is_empty() { file } else { name }, found.outcome, details, row);
        } else if is_fixture && (text == " PASS" || text.ends_with(" PASS") && self.reports.is_open()) {
            let name = self.announced.clone().unwrap_or_default();
            self.enter(row, true);
            self.record(&name, Outcome::Passed, Details::default(), row);
        }
    }

    fn enter(&mut self, row: Row, is_certain: bool) {
        if !self.has_begun {
            self.reports.begin(row.cursor);
            self.has_begun = true;
        }
        if is_certain {
            self.reports.recognise(TestFormat::Unity);
        }
    }

    fn announce(&mut self, name: &str, row: Row) {
        let name = Some(clip(name));
        self.is_announced_again = self.announced == name;
        if self.announces {
            self.enter(row, true);
        }
        if self.has_begun {
            self.reports.current.running.clone_from(&name);
        }
        self.announced = name;
    }

    fn record(&mut self, name: &str, outcome: Outcome, details: Details, row: Row) {
        let was_announced = self.announced.take().is_some_and(|announced| announced == name);
        self.announces |= was_announced;
        if take(&mut self.is_announced_again) && was_announced {
            self.reports.current.running = Some(clip(name));
            self.has_begun = false;
            self.enter(row, true);
        }
        self.reports.current.running = None;
        self.reports.current.record(name, outcome, details, row.cursor);
    }

    fn end(&mut self, summary: Counts, row: Row) {
        self.enter(row, true);
        let report = &mut self.reports.current;
        // Plain Unity prints nothing at its start. A reset shows in results that the summary does not count.
        report.complete = report.counts.total() <= summary.total();
        report.counts = report.counts.with_summary(summary);
        (report.planned, report.running) = (Some(summary.total()), None);
        (self.has_begun, self.announced, self.expects_verdict) = (false, None, true);
    }
}

/// `4 Tests 1 Failures 1 Ignored`
fn summary(text: &str, may_have_prefix: bool) -> Option<Counts> {
    let (before, rest) = text.strip_suffix(" Ignored")?.rsplit_once(" Tests ")?;
    let total = before.rsplit(' ').next().filter(|_| may_have_prefix).unwrap_or(before);
    let (failed, skipped) = rest.split_once(" Failures ")?;
    let [total, failed, skipped] = [total, failed, skipped].map(whole_number);
    let (failed, skipped) = (failed?, skipped?);
    Some(Counts { passed: total?.saturating_sub(failed + skipped), failed, skipped })
}

/// `unit.c:5:test_ring:FAIL: Expected 4 Was 3`
struct ResultLine<'a> {
    /// The file, after whatever the test has printed.
    before: &'a str,
    line: u64,
    name: &'a str,
    outcome: Outcome,
    message: &'a str,
}

impl<'a> ResultLine<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        // The last `:12:` so far. The first verdict after one decides, since a message may quote another.
        let mut place = None;
        for at in memchr::memchr_iter(b':', text.as_bytes()) {
            let rest = &text[at + 1..];
            let word = |word| rest.strip_prefix(word).filter(|rest| rest.is_empty() || rest.starts_with(':'));
            let (outcome, message) = match rest.as_bytes().first()? {
                b'0'..=b'9' => {
                    if let Some((line, rest)) = number(rest).filter(|(_, rest)| rest.starts_with(':')) {
                        place = Some((at, line, text.len() - rest.len() + 1));
                    }
                    continue;
                }
                b'P' if rest == "PASS" => (Outcome::Passed, Some("")),
                b'F' => (Outcome::Failed, word("FAIL")),
                b'I' if word("INFO").is_some() && place.is_some() => return None,
                b'I' => (Outcome::Skipped, word("IGNORE")),
                _ => continue,
            };
            if let (Some(message), Some((file_end, line, name_start))) = (message, place) {
                let Some(name) = text.get(name_start..at) else { continue };
                let message = message.trim_start_matches(':');
                return Some(Self { before: &text[..file_end], line, name, outcome, message });
            }
        }
        None
    }
}

/// The path at the end of `text`, and whether a colon comes right before it. A quiet fixture prints a `.` or a `!`
/// for each test, which are not part of it.
fn file_name(text: &str, has_progress: bool) -> (&str, bool) {
    let is_drive = |at: &usize| matches!(text.as_bytes()[*at..], [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\' | b'/', ..]);
    let starts_word = |at: &usize| !text.as_bytes()[..*at].last().is_some_and(u8::is_ascii_alphanumeric);
    let drive = text.rfind(':').and_then(|at| at.checked_sub(1)).filter(is_drive).filter(starts_word);
    let (before, file) = text.split_at(drive.unwrap_or_else(|| text.rfind([' ', '\t', ':']).map_or(0, |at| at + 1)));
    (if has_progress { file.trim_start_matches(['.', '!']) } else { file }, before.ends_with(':'))
}
