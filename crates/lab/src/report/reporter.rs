//! One session's log and screen, as one caller may see them.

use std::ops::Range;

use boardhand_api::{Highlight, JobReport, Masked, Note, Output, Reason, Reply, ScreenInfo, Status};
use boardhand_console::{Cursor, Excerpt, Secrets, Span, is_own_text};
use boardhand_session::CrashReport;
use boardhand_triage::State;

use super::{
    log_reader::LogReader,
    reason::is_asking,
    selection::Selection,
    shown::{Hidden, Shown},
    test_results::FoundTests,
};
use crate::{caller::Caller, registry::Entry};

/// More than this many are a program's colour scheme, and mark nothing out.
const MAX_HIGHLIGHTS: usize = 50;

/// What is on a screen was most likely drawn by this much of the log.
const DRAWN_BYTES: Cursor = 64 * 1024;

/// A crash's report of up to this many bytes is hardly longer than its record, and is shown whole.
const SHORT_REPORT_BYTES: Cursor = 800;
/// What is shown of the lines that have led up to a longer one, when it has stopped the board.
const BEFORE_CRASH_CHARS: usize = 300;

const LAST_SHOWN_LINES: usize = 6;
const LAST_SHOWN_CHARS: usize = 500;

pub struct Reporter<'a> {
    pub(super) entry: &'a Entry,
    pub(super) caller: &'a Caller,
    pub(super) secrets: Secrets,
    pub(super) selection: &'a Selection,
}

impl<'a> Reporter<'a> {
    pub(crate) fn new(entry: &'a Entry, caller: &'a Caller, secrets: Secrets, selection: &'a Selection) -> Self {
        Self { entry, caller, secrets, selection }
    }

    pub fn reader(&self) -> LogReader<'a> {
        LogReader::new(self.entry.session(), self.secrets.clone(), self.caller.takes_raw_output())
    }

    /// Puts the lines of `range` into `reply`, as far as `excerpt` takes them, and marks them as read.
    pub fn show_history(&self, range: Range<Cursor>, excerpt: Excerpt, reply: &mut Reply<impl AsMut<Output>>) {
        let is_down = self.entry.state() == State::Crashed;
        let is_meant = |it: &CrashReport| (is_down || !it.is_in_output) && it.range.end > range.start;
        // Whoever has waited for a line is shown the way to it.
        let reports = self.long_reports(|it| is_meant(it) && range.end == Cursor::MAX);
        let excerpt = if is_down && !reports.is_empty() { Excerpt::tail(BEFORE_CRASH_CHARS) } else { excerpt };
        let (mut reader, mut shown) = (self.reader(), self.output_lines(reports, 0, excerpt));
        let end = reader.history(range, |line| shown.push(line));
        let (excerpt, hidden) = shown.finish();
        reply.result.as_mut().set(excerpt.finish(), "", &self.secrets);
        self.tell_hidden(hidden, Hidden::default(), reply);
        reply.set_lost(reader.lost_bytes);
        reply.set_folded(reader.folded);
        self.entry.mark_read(self.caller, end);
    }

    /// Those of a board's console for which this caller makes do with the alert. A local program's are its output.
    pub(super) fn long_reports(&self, is_meant: impl Fn(&CrashReport) -> bool) -> Vec<Range<Cursor>> {
        let (session, endpoint) = (self.entry.session(), self.entry.session().endpoint());
        let is_console = endpoint.was_running() || endpoint.carries_kernel_lines();
        if !(is_console && self.caller.takes_abridged() && self.selection.takes_all()) {
            return Vec::new();
        }
        let mut long: Vec<Range<Cursor>> = Vec::new();
        for CrashReport { range, .. } in session.crash_reports().into_iter().filter(is_meant) {
            // The panic that follows an oops has a short report of its own.
            let start = long.last().filter(|last| range.start < last.end + SHORT_REPORT_BYTES).unwrap_or(&range).start;
            long.extend((range.end.saturating_sub(start) > SHORT_REPORT_BYTES).then_some(range));
        }
        long
    }

    /// Takes output. Of one that is saved, it shows the last `lines_if_saved` unless more is asked for.
    pub(super) fn output_lines(&self, reports: Vec<Range<Cursor>>, lines_if_saved: usize, to: Excerpt) -> Shown<'a> {
        let mut sieve = self.selection.sieve();
        // A test's expectations are about the output.
        if self.selection.is_saved && self.selection.takes_all() && !self.caller.is_test {
            sieve.tail = Some(lines_if_saved);
        }
        Shown::new(reports, sieve, to)
    }

    /// Says what was kept out of the reply's output, which has been set, and out of its kernel lines.
    pub(super) fn tell_hidden(&self, output: Hidden, kernel: Hidden, reply: &mut Reply<impl AsMut<Output>>) {
        output.count_in(reply.result.as_mut());
        if self.selection.is_saved { kernel } else { output.and(kernel) }.tell(reply);
        let given_up = self.selection.grep.as_ref().and_then(|grep| grep.finish("").err());
        reply.notes.extend(given_up.map(|error| format!("Matching lines may be missing: {}.", error.message).into()));
    }

    /// `upto`, or else the start of an unfinished line that `grep` may yet find, which is left for the next reply.
    pub(crate) fn before_unfinished(&self, upto: Cursor) -> Cursor {
        let Some(grep) = &self.selection.grep else { return upto };
        let snapshot = self.entry.session().snapshot();
        let may_match_later = !snapshot.line.is_empty() && !grep.finds(&snapshot.line) && !is_asking(&snapshot);
        if may_match_later { upto.min(snapshot.line_start.max(self.entry.unread(self.caller))) } else { upto }
    }

    /// A question must not be lost among the lines that were not asked for.
    pub(crate) fn show_question(&self, reply: &mut Reply<JobReport>) {
        let is_waiting =
            reply.status == Some(Status::NeedsInput) || reply.result.job.reason == Some(Reason::WaitingForInput);
        if is_waiting && (self.selection.is_saved || !self.selection.takes_all()) {
            let line = Masked::excerpt(self.entry.session().snapshot().line, &self.secrets);
            reply.result.job.last_shown = Some(line).filter(|line| !line.is_empty());
        }
    }

    /// Puts the results of the test reports in `range` into `reply`.
    pub(crate) fn show_tests(&self, range: Range<Cursor>, reply: &mut Reply<JobReport>) {
        FoundTests::in_history(self.reader(), range, &self.entry.session().snapshot()).tell(
            self.entry,
            self.caller,
            &self.secrets,
            reply,
        );
    }

    /// Makes as much of `range` the reply's output as fits in `budget` characters. Returns what is left.
    pub(crate) fn show_hex(
        &self,
        range: Range<Cursor>,
        budget: usize,
        reply: &mut Reply<impl AsMut<Output>>,
    ) -> Range<Cursor> {
        let session = self.entry.session();
        let start = range.start.max(session.with_log(|log| log.start())).min(range.end);
        let end = range.end.min(start.saturating_add(budget as Cursor / 2));
        let (_, unmasked) = session.with_log(|log| log.read(start..end));
        let (mut reader, mut digits) = (self.reader(), String::new());
        reader.bytes(range.start..end, |_, bytes| digits += &hex::encode(bytes));
        let output = reply.result.as_mut();
        *output = Output::of(digits, &self.secrets);
        if end < range.end {
            (output.omitted, output.omitted_cursor) = (Some(range.end - end), Some(end));
        }
        // In hex, a mask looks like any other bytes.
        if !hex::encode(unmasked).ends_with(output.as_str()) {
            reply.notes.push("A secret among these bytes is masked.".into());
        }
        reply.set_lost(reader.lost_bytes);
        end..range.end
    }

    /// Makes the screen the reply's output, in as many whole rows as fit. Returns where the log ends.
    pub fn show_screen(&self, budget: usize, reply: &mut Reply<impl AsMut<Output>>) -> Cursor {
        let (mut screen, end) = self.entry.session().screen();
        let (_, drawn) = self.entry.session().with_log(|log| log.read(end.saturating_sub(DRAWN_BYTES)..end));
        screen.mask(&self.secrets.clone().with_pieces_in(&drawn));
        let mut chars = 0;
        let fits = |line: &&String| {
            chars += line.chars().count() + 1;
            chars - 1 <= budget
        };
        let shown = screen.lines.iter().take_while(fits).count();
        reply.notes.extend((shown < screen.lines.len()).then_some(Note::RowsLeftOut { first: shown + 1 }));
        let output = reply.result.as_mut();
        output.text = Some(Masked::new(screen.lines[..shown].join("\n"), &self.secrets));
        (output.final_newline, output.omitted, output.omitted_cursor) = (None, None, None);
        let highlight = |&Span { row, col, width }| Highlight { row, col, width };
        output.screen = Some(ScreenInfo {
            cols: screen.cols,
            rows: screen.rows,
            cursor_row: screen.cursor_row,
            cursor_col: screen.cursor_col,
            cursor_visible: screen.is_cursor_visible,
            alternate: screen.is_alternate,
            highlights: screen.highlights.iter().take(MAX_HIGHLIGHTS).map(highlight).collect(),
        });
        end
    }

    /// A full-screen program's drawing makes no sense as lines, so its screen takes their place.
    /// They were those from `unread` on.
    pub(crate) fn show_full_screen(&self, unread: Cursor, reply: &mut Reply<JobReport>) {
        let is_full_screen = self.entry.session().snapshot().modes.is_full_screen;
        if is_full_screen && reply.result.output.text.is_some() && !self.caller.takes_raw_output() {
            self.show_screen(self.caller.output_chars(), reply);
            reply.result.job.skipped_cursor.get_or_insert(unread);
        }
    }

    /// The console's last lines before `end`, without the kernel's or our own.
    pub(super) fn last_shown(&self, end: Cursor) -> Option<Masked> {
        let (mut reader, mut lines) = (self.reader(), Vec::new());
        let start = end.saturating_sub(16 * LAST_SHOWN_CHARS as Cursor);
        reader.history_without_log(start..end, |line| {
            // The reading may start in the middle of a line, and its rest would pass for a line of its own.
            let is_cut = start > 0 && line.start == start && line.end < end;
            lines.extend((!is_cut && !is_own_text(&line.text)).then_some(line.text));
        });
        let text = lines[lines.len().saturating_sub(LAST_SHOWN_LINES)..].join("\n");
        let text = String::from_iter(text.chars().skip(text.chars().count().saturating_sub(LAST_SHOWN_CHARS)));
        Some(Masked::excerpt(text.trim_start().to_owned(), &self.secrets)).filter(|text| !text.is_empty())
    }
}
