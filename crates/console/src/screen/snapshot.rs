//! A screen at one moment, as text.

use alacritty_terminal::{
    Term,
    grid::Dimensions,
    index::Line,
    term::{
        TermMode,
        cell::{Cell, Flags},
    },
};
use unicode_width::UnicodeWidthStr;

use crate::Secrets;

/// No language puts more combining marks than this on one character.
const MAX_MARKS: usize = 8;

/// Rows and columns count from 1, as on a terminal, and a wide character takes two columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScreenSnapshot {
    pub cols: u16,
    pub rows: u16,
    /// Without blanks at their ends, or blank rows at the bottom.
    pub lines: Vec<String>,
    pub cursor_row: u16,
    pub cursor_col: u16,
    pub is_cursor_visible: bool,
    pub is_alternate: bool,
    /// What is in reverse video, which is often all that shows a menu's choice.
    pub highlights: Vec<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub row: u16,
    pub col: u16,
    pub width: u16,
}

impl ScreenSnapshot {
    pub(super) fn of<T>(terminal: &Term<T>) -> Self {
        let (grid, mode) = (terminal.grid(), terminal.mode());
        let (mut lines, mut highlights) = (Vec::new(), Vec::new());
        for row in 1..=grid.screen_lines() as u16 {
            let (cells, mut col) = (&grid[Line(i32::from(row) - 1)][..], 1);
            lines.push(text(cells));
            let is_reversed = |cell: &Cell| cell.flags.contains(Flags::INVERSE);
            for run in cells.chunk_by(|one, next| is_reversed(one) == is_reversed(next)) {
                highlights.extend(is_reversed(&run[0]).then_some(Span { row, col, width: run.len() as u16 }));
                col += run.len() as u16;
            }
        }
        while lines.pop_if(|line| line.is_empty()).is_some() {}
        Self {
            cols: grid.columns() as u16,
            rows: grid.screen_lines() as u16,
            lines,
            cursor_row: grid.cursor.point.line.0 as u16 + 1,
            cursor_col: grid.cursor.point.column.0 as u16 + 1,
            is_cursor_visible: mode.contains(TermMode::SHOW_CURSOR),
            is_alternate: mode.contains(TermMode::ALT_SCREEN),
            highlights,
        }
    }

    /// Masks `secrets`, also where the edge of the screen has cut one in two.
    pub fn mask(&mut self, secrets: &Secrets) {
        // A full row goes on in the next, which matters to where a kernel line ends.
        let end = |line: &String| if line.width() < usize::from(self.cols) { "\n" } else { "" };
        let mut whole = Vec::from_iter(self.lines.iter().flat_map(|line| line.bytes().chain(end(line).bytes())));
        secrets.mask_unfinished(&mut whole);
        let mut rest = &whole[..];
        for line in &mut self.lines {
            let (row, after) = rest.split_at(line.len());
            rest = &after[end(line).len()..];
            *line = String::from_utf8_lossy(row).into();
        }
        // The row before it has scrolled away.
        self.lines.iter_mut().take(1).for_each(|line| secrets.mask_excerpt(line));
    }
}

fn text(cells: &[Cell]) -> String {
    let mut text = String::new();
    for cell in cells {
        if !cell.flags.intersects(Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER) {
            // A tab leaves its mark in the first of the cells that it passes.
            text.push(if cell.c == '\t' { ' ' } else { cell.c });
            text.extend(cell.zerowidth().into_iter().flatten().take(MAX_MARKS));
        }
    }
    text.truncate(text.trim_end_matches(' ').len());
    text
}
