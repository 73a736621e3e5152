//! The rendered screen as a reply.

use boardhand_console::{Cursor, Span};

use crate::{Highlight, Reply, ScreenInfo, entry::Entry, lab::Visit};

/// More than this many are a program's colour scheme, and mark nothing out.
const MAX_HIGHLIGHTS: usize = 50;
/// What is on a screen was most likely drawn by this much of the log.
const DRAWN_BYTES: Cursor = 64 * 1024;

impl Visit<'_> {
    /// Makes the screen the reply's output, in as many whole rows as fit. Returns where the log ends.
    pub(crate) fn show_screen(&self, entry: &Entry, budget: usize, reply: &mut Reply) -> Cursor {
        let (mut screen, end) = entry.session().screen();
        let (_, drawn) = entry.session().with_log(|log| log.read(end.saturating_sub(DRAWN_BYTES)..end));
        screen.mask(&self.lab.secrets().with_pieces_in(&drawn));
        let mut chars = 0;
        let fits = |line: &&String| {
            chars += line.chars().count() + 1;
            chars - 1 <= budget
        };
        let shown = screen.lines.iter().take_while(fits).count();
        if shown < screen.lines.len() {
            let first = shown + 1;
            reply.notes.push(format!("Rows from {first} on are left out; console_read takes a larger `max_chars`."));
        }
        reply.output = Some(screen.lines[..shown].join("\n"));
        (reply.final_newline, reply.omitted, reply.omitted_cursor) = (None, None, None);
        let highlight = |&Span { row, col, width }| Highlight { row, col, width };
        reply.screen = Some(ScreenInfo {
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
    pub(crate) fn show_full_screen(&self, entry: &Entry, unread: Cursor, reply: &mut Reply) {
        if entry.session().snapshot().modes.is_full_screen && reply.output.is_some() && !self.caller.is_person() {
            self.show_screen(entry, self.budget(), reply);
            reply.skipped_cursor = reply.skipped_cursor.or(Some(unread));
        }
    }
}
