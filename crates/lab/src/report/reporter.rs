//! One session's log and screen, as one caller may see them.

use std::ops::Range;

use boardhand_api::{Highlight, JobReport, Masked, Note, Output, Reply, ScreenInfo};
use boardhand_console::{Cursor, Excerpt, Secrets, Span};

use super::{log_reader::LogReader, test_results::FoundTests};
use crate::{caller::Caller, registry::Entry};

/// More than this many are a program's colour scheme, and mark nothing out.
const MAX_HIGHLIGHTS: usize = 50;

/// What is on a screen was most likely drawn by this much of the log.
const DRAWN_BYTES: Cursor = 64 * 1024;

const LAST_SHOWN_LINES: usize = 6;
const LAST_SHOWN_CHARS: usize = 500;

pub struct Reporter<'a> {
    pub(super) entry: &'a Entry,
    pub(super) caller: &'a Caller,
    pub(super) secrets: Secrets,
}

impl<'a> Reporter<'a> {
    pub(crate) fn new(entry: &'a Entry, caller: &'a Caller, secrets: Secrets) -> Self {
        Self { entry, caller, secrets }
    }

    pub fn reader(&self) -> LogReader<'a> {
        LogReader::new(self.entry.session(), self.secrets.clone(), self.caller.takes_raw_output())
    }

    /// Puts the lines of `range` into `reply`, as far as `excerpt` takes them, and marks them as read.
    pub fn show_history(&self, range: Range<Cursor>, mut excerpt: Excerpt, reply: &mut Reply<impl AsMut<Output>>) {
        let mut reader = self.reader();
        let end = reader.history(range, |line| excerpt.push(line));
        reply.result.as_mut().set(excerpt.finish(), "", &self.secrets);
        reply.set_lost(reader.lost_bytes);
        reply.set_folded(reader.folded);
        self.entry.mark_read(self.caller, end);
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

    /// The console's last lines before `end`, without the kernel's.
    pub(super) fn last_shown(&self, end: Cursor) -> Option<Masked> {
        let (mut reader, mut lines) = (self.reader(), Vec::new());
        let start = end.saturating_sub(16 * LAST_SHOWN_CHARS as Cursor);
        reader
            .lines(start..end, &reader.every_log_line(), |line| lines.extend((!line.is_kernel()).then_some(line.text)));
        let text = lines[lines.len().saturating_sub(LAST_SHOWN_LINES)..].join("\n");
        let text = String::from_iter(text.chars().skip(text.chars().count().saturating_sub(LAST_SHOWN_CHARS)));
        Some(Masked::excerpt(text.trim_start().to_owned(), &self.secrets)).filter(|text| !text.is_empty())
    }
}
