//! Lines as they end up, when a program goes back to redraw several progress bars.

use std::collections::VecDeque;

use unicode_width::UnicodeWidthStr;

use crate::{
    Cursor, Line, LineKind,
    controls::Controls,
    has_stamp,
    row::{Cells, is_shown, moves_between_lines},
};

/// A line that is still this long when folded goes on in another piece.
const MAX_PIECE: usize = 8 * 1024;

/// Takes the lines of a [verbatim](crate::Transcript::verbatim) transcript, and holds the last
/// screenful back, since the cursor can still reach those.
pub struct Page {
    cols: usize,
    rows: usize,
    lines: VecDeque<Held>,
    /// The cursor's line, which is one past the last when a new line is to begin.
    at: usize,
    /// That line's text, once the cursor has moved in it.
    open: Option<Cells>,
    controls: Controls,
    folded: u64,
}

struct Held {
    line: Line,
    /// It only stands in for a line outside what is being read, such as one in the previous reply.
    is_outside: bool,
}

impl Held {
    /// Progress bars must not overwrite a kernel line that lands among them.
    fn is_fixed(&self) -> bool {
        self.line.is_kernel() || has_stamp(&self.line.text)
    }
}

impl Page {
    pub fn new(cols: u16, rows: u16) -> Self {
        Self {
            cols: cols.max(1).into(),
            rows: rows.into(),
            lines: VecDeque::new(),
            at: 0,
            open: None,
            controls: Controls::Pictured,
            folded: 0,
        }
    }

    /// Leaves control characters that are data as they are. Otherwise each shows as its picture, such as `␀`.
    pub fn exact(self) -> Self {
        Self { controls: Controls::Kept, ..self }
    }

    /// Gives `take` the lines that can no longer change.
    pub fn push(&mut self, mut line: Line, mut take: impl FnMut(Line)) {
        if !line.is_kernel() && self.at == self.lines.len() {
            self.take_back(line.start);
        }
        let is_at_bottom = self.at == self.lines.len();
        let text = line.text.trim_end_matches('\r');
        if line.is_kernel() || (is_at_bottom && line.kind == LineKind::Whole && text.chars().all(is_shown)) {
            line.text.truncate(text.len());
            self.lines.push_back(Held { line, is_outside: false });
            self.at += usize::from(is_at_bottom);
        } else {
            self.write(&line);
        }
        while self.lines.len() > self.rows && self.at > 0 {
            self.at -= 1;
            self.lines.pop_front().filter(|held| !held.is_outside).into_iter().for_each(|held| take(held.line));
        }
    }

    /// Drops the last line if it began at `start`: it has turned out to be wrapped, and comes again.
    fn take_back(&mut self, start: Cursor) {
        while let Some(last) = self.lines.iter().rposition(|held| !held.line.is_kernel())
            && let Held { line, is_outside: false } = &self.lines[last]
            && line.start == start
            && line.end > start
        {
            self.lines.remove(last);
            self.at -= 1;
        }
    }

    /// Returns how many texts were left out because their line was drawn again.
    pub fn finish(mut self, take: impl FnMut(Line)) -> u64 {
        self.close(LineKind::Piece);
        // What is blank from the cursor on has been erased, or was never written.
        while self.lines.len() > self.at && self.lines.pop_back_if(|held| held.line.text.is_empty()).is_some() {}
        if self.at + 1 < self.lines.len() && !self.lines[self.at].line.is_kernel() {
            self.lines[self.at].line.kind = LineKind::Whole;
        }
        self.lines.into_iter().filter(|held| !held.is_outside).map(|held| held.line).for_each(take);
        self.folded
    }

    fn write(&mut self, line: &Line) {
        let text = if line.kind == LineKind::Whole { line.text.trim_end_matches('\r') } else { &line.text };
        // Elsewhere a return goes to the start of the line, however wide the program believes it to be.
        let cols = if moves_between_lines(text) { self.cols } else { usize::MAX };
        // A program that moves between lines, or has gone up to this one, means to write over what is there.
        let parts_at_returns = cols == usize::MAX && self.next() == self.lines.len();
        let mut chars = text.chars();
        loop {
            let cells = self.cells(line.start);
            (cells.cols, cells.parts_at_returns) = (cols, parts_at_returns);
            let Some((action, parameter)) = cells.write(&mut chars) else { break };
            let (row, col) = cells.position();
            let count = parameter.clamp(1, self.rows.max(1));
            match action {
                'A' | 'F' => self.up(count, row, if action == 'A' { col } else { 0 }, line.start),
                'B' | 'E' => self.down(count + row, if action == 'B' { col } else { 0 }, line.start),
                _ if parameter == 0 => {
                    self.cells(line.start).control(action, parameter);
                    let below = self.lines.range_mut(self.at + 1..).filter(|held| !held.is_fixed());
                    below.for_each(|held| held.line.text.clear());
                }
                _ => {}
            }
        }
        let held = &mut self.lines[self.at].line;
        held.end = held.end.max(line.end);
        self.take_parted();
        if line.kind == LineKind::Whole || self.cells(line.start).len() >= MAX_PIECE {
            self.close(line.kind);
            self.at = self.next();
        }
    }

    /// Opens the cursor's line. A new one starts at `start`.
    fn cells(&mut self, start: Cursor) -> &mut Cells {
        if self.at == self.lines.len() {
            self.lines.push_back(blank(start, false));
        }
        let cells = self.open.get_or_insert_with(|| Cells::new(&self.lines[self.at].line.text, self.cols));
        cells.controls = self.controls;
        cells
    }

    /// Puts the lines that bare returns have ended before the cursor's line.
    fn take_parted(&mut self) {
        let Some(Cells { returns, .. }) = &mut self.open else { return };
        self.folded += std::mem::take(&mut returns.folded);
        let Line { start, end, .. } = self.lines[self.at].line;
        for text in returns.lines.drain(..) {
            let line = Line { start, end, text, kind: LineKind::Whole };
            self.lines.insert(self.at, Held { line, is_outside: false });
            self.at += 1;
        }
    }

    fn close(&mut self, kind: LineKind) {
        self.open.iter_mut().for_each(Cells::settle);
        self.take_parted();
        if let Some(cells) = self.open.take() {
            let (held, text) = (&mut self.lines[self.at], cells.text());
            self.folded += u64::from(!text.starts_with(&held.line.text));
            (held.line.text, held.line.kind) = (text, kind);
            held.is_outside &= held.line.text.is_empty();
        }
    }

    fn next(&self) -> usize {
        (self.at + 1..self.lines.len()).find(|at| !self.lines[*at].is_fixed()).unwrap_or(self.lines.len())
    }

    /// How many rows the cursor's line takes. Counting too few would overwrite the output above the bars.
    fn height(&self) -> usize {
        let text = &self.lines[self.at].line.text;
        (text.width() + 7 * text.matches('\t').count()).div_ceil(self.cols).max(1)
    }

    /// Goes `count` rows up from the line's `row`.
    fn up(&mut self, count: usize, mut row: usize, col: usize, start: Cursor) {
        self.close(LineKind::Whole);
        while row < count {
            match (0..self.at).rfind(|at| !self.lines[*at].is_fixed()) {
                Some(previous) => self.at = previous,
                None if self.lines.len() <= self.rows => {
                    self.lines.push_front(blank(self.lines[0].line.start, true));
                    self.at = 0;
                }
                None => break,
            }
            row += self.height();
        }
        self.cells(start).place(row.saturating_sub(count), col);
    }

    /// Goes to `row`, counted from the start of the line.
    fn down(&mut self, mut row: usize, col: usize, start: Cursor) {
        self.close(LineKind::Whole);
        while row >= self.height() {
            row -= self.height();
            match self.next() {
                next if next < self.lines.len() => self.at = next,
                next if next <= 2 * self.rows => {
                    self.lines.push_back(blank(start, false));
                    self.at = next;
                }
                _ => row = 0,
            }
        }
        self.cells(start).place(row, col);
    }
}

fn blank(start: Cursor, is_outside: bool) -> Held {
    Held { line: Line { start, end: start, text: String::new(), kind: LineKind::Whole }, is_outside }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Excerpt, Transcript, UTF_8};

    fn folded(output: &str) -> String {
        let (mut transcript, mut page) = (Transcript::new(UTF_8, 0).verbatim(), Page::new(20, 6));
        let mut excerpt = Excerpt::new(usize::MAX);
        transcript.push(output.replace('\n', "\r\n").as_bytes());
        transcript.by_ref().for_each(|line| page.push(line, |line| excerpt.push(line)));
        page.push(transcript.rest().line, |line| excerpt.push(line));
        page.finish(|line| excerpt.push(line));
        excerpt.finish().text
    }

    #[test]
    fn bars_end_in_their_last_state() {
        for (output, shown) in [
            ("plain  \n\n\tlines\nrest ", "plain  \n\n\tlines\nrest "),
            ("top\na 1%\nb 1%\n\x1b[2Aa 9%\nb 5%\nend\n", "top\na 9%\nb 5%\nend\n"),
            ("a wait\nb wait\n\x1b[2A\x1b[2K\ra ok\r\x1b[2B\x1b[1A\x1b[2K\rb ok\r\x1b[1Bend", "a ok\nb ok\nend"),
            ("top\none\ntwo\x1b[2K\x1b[1A\x1b[2K\x1b[Gdone\n", "top\ndone\n"),
            ("top\none\ntwo\n\x1b[2F\x1b[Jlog\nbar\n", "top\nlog\nbar\n"),
            ("a\n\x1b7\x1b[6;0fProgress: 20%\x1b8b\n", "a\nb\n"),
        ] {
            assert_eq!(folded(output), shown, "{output:?}");
        }
    }

    #[test]
    fn a_bare_return_ends_a_line_that_is_no_bar() {
        for output in [
            "line one\rline two\rline 3",
            "line 1\rline 10\rline 10",
            "battery 80%\rhumidity 90%",
            "cpu0 10%\rcpu1 20%\rcpu1 5%",
            "12/31 door open\r12/31 door shut",
            "t=1\rt=-1",
        ] {
            assert_eq!(folded(output), output.replace('\r', "\n"));
        }
        assert_eq!(folded("\rone\r\0two\r\0\nWriting 99%\rDone\n"), "one\ntwo\nWriting 99%\nDone\n");
        let many = Vec::from_iter((0..20_000).map(|number| format!("line {number}")));
        assert!(folded(&many.join("\r")) == many.join("\n"));
    }

    #[test]
    fn a_bar_in_one_line_ends_in_its_last_state_with_nothing_left_over() {
        for (output, shown) in [
            ("get 9% 900 kB/s\rget 99% 1 MB/s", "get 99% 1 MB/s"),
            ("block 1 of 2\rblock 2 of 2\r", "block 2 of 2"),
            ("\rErasing at 0x1f00\rErasing at 0xab00", "Erasing at 0xab00"),
            ("\r[1/2] Compiling a\x1b[K\r[2/2] Linking\x1b[K", "[2/2] Linking"),
            ("wait |\rwait /\rwait -", "wait -"),
            ("downloading\r\x1b[Kdone", "done"),
            ("downloading\r           \rdone", "done"),
            ("$ echo a\r\x1b[7Cb", "$ echo b"),
        ] {
            assert_eq!(folded(output), shown, "{output:?}");
        }
    }

    #[test]
    fn control_characters_show_unless_they_are_for_the_terminal() {
        assert_eq!(folded("a\0b\0\0\x01\x0c\x7f\n\0c\x1b[m\0d"), "a␀b␀␀␁␌␡\n␀c␀d");
        assert_eq!(folded("\x1b[1m\0\0\0a\x1b[m\x0f\0\0\x07b\x1b[J\0\0"), "ab");
    }

    #[test]
    fn bars_from_before_the_start_are_drawn_anew() {
        assert_eq!(folded("\x1b[3A\nb 50%\nc 10%\n\x1b[2Ab 90%\nc 20%\n"), "b 90%\nc 20%\n");
    }

    #[test]
    fn what_is_not_a_bar_survives() {
        for wide in ["w".repeat(30), "温".repeat(15)] {
            assert_eq!(folded(&format!("keep\n{wide}\n\x1b[2A\x1b[Jnew\n")), "keep\nnew\n");
        }
        let kernel = "[    1.000000] oops";
        assert_eq!(folded(&format!("a 1%\n{kernel}\n\x1b[1Aa 2%\nend")), format!("a 2%\n{kernel}\nend"));
    }

    #[test]
    fn a_bar_of_any_length_is_one_line() {
        let bar: String = (0..=20_000).map(|done| format!("\r{done}/20000")).collect();
        assert_eq!(folded(&(bar + "\nend")), "20000/20000\nend");
        let endless = "x ".repeat(50_000);
        assert!(folded(&endless) == endless);
    }

    #[test]
    fn no_movement_panics_or_inflates() {
        let words = "\x1b[A \x1b[9A \x1b[B \x1b[999B \x1b[F \x1b[E \x1b[J \x1b[2K \x1bM \x1b7 \x1b8 \x1b[H \x1b[9C \r \n \x08 \
                     温 wwwwwwwwwwwww [1.000000]";
        let (words, mut random) = (Vec::from_iter(words.split(' ')), fastrand::Rng::with_seed(1));
        for _ in 0..5000 {
            let output = String::from_iter((0..60).map(|_| words[random.usize(..words.len())]));
            assert!(folded(&output).len() < 10 * output.len(), "{output:?}");
        }
    }
}
