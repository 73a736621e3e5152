//! The unit-test reports in a console's output: KTAP and TAP, Unity, Zephyr's ztest and GoogleTest.
//!
//! Every line of every command comes here, so the formats are read without regexes.

mod googletest;
mod report;
mod results;
mod tap;
mod unity;
mod ztest;

use std::mem::take;

use boardhand_console::{Cursor, Line, LineKind, find_stamp};

pub use self::results::{TestFailure, TestFormat, TestResults};
use self::{googletest::GoogleTest, report::Reports, tap::Tap, unity::Unity, ztest::Ztest};

/// Of a line that comes in pieces, this many bytes are kept of each end. A result can be at either.
const MAX_END_BYTES: usize = 1024;

/// Takes every line in order, and adds up the reports among them.
#[derive(Clone, Default)]
pub struct TestReader {
    tap: Tap,
    kernel_tap: Tap,
    unity: Unity,
    ztest: Ztest,
    googletest: GoogleTest,
    /// The line that has not ended yet, and where its last piece starts.
    unfinished: Option<(Line, Cursor)>,
}

impl TestReader {
    /// A piece is continued by the next line, or replaced by it if both have the same start.
    pub fn push(&mut self, line: &Line) {
        if line.is_kernel() {
            return self.read(line);
        }
        let earlier = self.unfinished.take().filter(|(_, piece_start)| *piece_start != line.start);
        let joined = earlier.map(|(head, _)| Line { start: head.start, text: head.text + &line.text, ..*line });
        let whole = joined.as_ref().unwrap_or(line);
        match line.kind {
            LineKind::Piece => self.unfinished = Some((Line { text: both_ends(&whole.text), ..*whole }, line.start)),
            _ => self.read(whole),
        }
    }

    /// Nothing more will come of the line that has not ended.
    pub fn end_line(&mut self) {
        if let Some((line, _)) = self.unfinished.take() {
            self.read(&line);
        }
    }

    /// The command that has printed all this has returned to its prompt.
    pub fn end_command(&mut self) {
        self.end_line();
        self.ztest.end_command();
    }

    /// Leaves out a report that has begun after repeats and not failed. Firmware that runs its tests in a loop is
    /// always in the middle of one.
    pub fn drop_unfinished_repeat(&mut self) {
        if self.has_repeated() {
            self.unfinished = None;
            self.streams_mut().into_iter().for_each(Reports::drop_unfinished);
        }
    }

    /// `None` unless a report has been recognised.
    pub fn results(&self) -> Option<TestResults> {
        // An unfinished line may be bad news, but it never makes a pass: `1..1` can still become `1..12`.
        let with_unfinished = self.with_unfinished().and_then(|reader| reader.sum());
        with_unfinished.filter(|results| results.problem().is_some()).or_else(|| self.sum())
    }

    /// Where the first line of the first report begins.
    pub fn start(&self) -> Option<Cursor> {
        let start = |reader: &Self| reader.streams().into_iter().filter_map(Reports::start).min();
        start(self).or_else(|| self.results().and(start(&self.with_unfinished()?)))
    }

    /// Whether the same whole report was printed again, as firmware does in a loop.
    pub fn has_repeated(&self) -> bool {
        self.streams().into_iter().any(Reports::has_repeated)
    }

    fn read(&mut self, line: &Line) {
        let (text, has_kernel_prefix) = without_log_prefix(&line.text);
        let is_kernel = has_kernel_prefix || matches!(line.kind, LineKind::Kernel(_));
        let row = Row { text: text.trim_end(), cursor: line.start, is_kernel };
        if row.text.is_empty() {
            return;
        }
        let Self { tap, kernel_tap, unity, ztest, googletest, unfinished: _ } = self;
        if is_kernel { &mut *kernel_tap } else { &mut *tap }.push(row);
        unity.push(row);
        ztest.push(row);
        googletest.push(row);
        let mut streams = self.streams_mut();
        if let Some(begun) = streams.iter_mut().position(|stream| take(&mut stream.has_just_begun)) {
            for (index, stream) in streams.into_iter().enumerate() {
                stream.is_interrupted = index != begun;
            }
        }
    }

    fn streams(&self) -> [&Reports; 5] {
        let Self { tap, kernel_tap, unity, ztest, googletest, unfinished: _ } = self;
        [&tap.reports, &kernel_tap.reports, &unity.reports, &ztest.reports, &googletest.reports]
    }

    fn streams_mut(&mut self) -> [&mut Reports; 5] {
        let Self { tap, kernel_tap, unity, ztest, googletest, unfinished: _ } = self;
        [&mut tap.reports, &mut kernel_tap.reports, &mut unity.reports, &mut ztest.reports, &mut googletest.reports]
    }

    fn with_unfinished(&self) -> Option<Self> {
        let (line, _) = self.unfinished.as_ref().filter(|(line, _)| !line.text.is_empty())?;
        let mut reader = self.clone();
        reader.read(line);
        Some(reader)
    }

    fn sum(&self) -> Option<TestResults> {
        let mut reports = Vec::from_iter(self.streams().into_iter().flat_map(Reports::counted));
        reports.sort_by_key(|report| report.start);
        let (first, others) = reports.split_first()?;
        let mut sum = (*first).clone();
        others.iter().for_each(|report| sum.add(report));
        sum.into_results()
    }
}

/// A line that is not blank, without a log's prefix and with its indentation.
#[derive(Clone, Copy)]
struct Row<'a> {
    text: &'a str,
    cursor: Cursor,
    is_kernel: bool,
}

/// Takes off `<6>`, `[   1.500000]`, `[ T123]` and a time of day in brackets. Also tells whether any of them
/// was a kernel's.
fn without_log_prefix(line: &str) -> (&str, bool) {
    let level = line.strip_prefix('<').and_then(number).and_then(|(_, rest)| rest.strip_prefix('>'));
    let (mut rest, mut is_kernel) = (level.unwrap_or(line), level.is_some());
    let mut has_field = false;
    while let Some((field, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        let is_stamp = find_stamp(&rest[..field.len() + 2]).is_some();
        let is_caller = field.trim_start().strip_prefix(['T', 'C']).and_then(whole_number).is_some();
        let is_time = || field.split(':').skip(1).filter(|part| number(part).is_some()).count() == 2;
        if !(is_stamp || is_caller || is_time()) {
            break;
        }
        (rest, has_field) = (after, true);
        is_kernel |= is_stamp || is_caller;
    }
    (rest.strip_prefix(' ').filter(|_| has_field).unwrap_or(rest), is_kernel)
}

fn both_ends(text: &str) -> String {
    if text.len() <= 2 * MAX_END_BYTES {
        return text.to_owned();
    }
    let boundary = |at: usize| (at..).find(|at| text.is_char_boundary(*at)).unwrap_or(text.len());
    format!("{} {}", &text[..boundary(MAX_END_BYTES)], &text[boundary(text.len() - MAX_END_BYTES)..])
}

/// The number that `text` starts with, and the rest. It fits 32 bits, so that no sum overflows.
fn number(text: &str) -> Option<(u64, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse::<u32>().ok()?.into(), rest))
}

fn whole_number(text: &str) -> Option<u64> {
    number(text).filter(|(_, rest)| rest.is_empty()).map(|(number, _)| number)
}

fn number_after(text: &str, label: &str) -> Option<u64> {
    Some(number(text.split_once(label)?.1)?.0)
}

/// Splits `text` at its first `:12`, which is a line number if a file comes before it.
fn place(text: &str) -> Option<(&str, u64, &str)> {
    text.match_indices(':').find_map(|(at, _)| number(&text[at + 1..]).map(|(line, rest)| (&text[..at], line, rest)))
}

/// `text` without a ` (12 ms)` at its end.
fn without_duration(text: &str) -> &str {
    let parts = text.strip_suffix(" ms)").and_then(|text| text.rsplit_once(" ("));
    parts.filter(|(_, time)| whole_number(time).is_some()).map_or(text, |(rest, _)| rest)
}
