//! One line as a terminal would leave it, after returns, backspaces and escape sequences.

use std::str::Chars;

use unicode_width::UnicodeWidthChar;

use crate::{
    controls::{Controls, skip_padding},
    returns::Returns,
};

pub(crate) const ESC: char = '\x1b';
const BETWEEN_LINES: [char; 5] = ['A', 'B', 'E', 'F', 'J'];
/// How far a cursor movement may reach past the text, so that a few bytes cannot ask for megabytes.
const FARTHEST_BLANK: usize = 1024;

/// No firmware's screen is narrower.
const FIRMWARE_COLS: usize = 80;

/// A line, split where the terminal's cursor stands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    pub left: String,
    /// A right-hand prompt, a suggestion, or input that the cursor was moved back over.
    pub right: String,
}

impl Row {
    /// With `cols`, text wraps as a line editor expects: a return goes to the start of the last row.
    pub(crate) fn fold(text: &str, cols: Option<usize>) -> Self {
        if is_plain(text) {
            return Self { left: text.to_owned(), right: String::new() };
        }
        let (mut cells, mut chars) = (Cells::new("", cols.unwrap_or(usize::MAX)), text.chars());
        while let Some((action, parameter)) = cells.write(&mut chars) {
            cells.control(action, parameter);
        }
        cells.pad();
        let (left, right) = cells.cells.split_at(cells.at);
        let mut right = String::from_iter(right);
        right.truncate(right.trim_end().len());
        Self { left: left.iter().collect(), right }
    }

    /// The whole line.
    pub(crate) fn text(text: &str) -> String {
        let text = text.trim_end_matches('\r');
        if is_plain(text) || text.chars().all(is_shown) {
            return text.to_owned();
        }
        let Self { left, right } = Self::fold(text, None);
        left + &right
    }

    /// The texts between bare returns, joined with newlines.
    pub(crate) fn parts(text: &str) -> String {
        let text = text.trim_end_matches('\r');
        if memchr::memchr(b'\r', text.as_bytes()).is_none() {
            return Self::text(text);
        }
        Vec::from_iter(text.split('\r').map(Self::text).filter(|part| !part.trim().is_empty())).join("\n")
    }
}

/// Whether it is all printable ASCII. With no early exit, this can be vectorised.
fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'))
}

pub(crate) fn is_shown(char: char) -> bool {
    char == '\t' || !char.is_control()
}

/// Whether `text` moves the cursor up or down, or erases below it.
pub(crate) fn moves_between_lines(text: &str) -> bool {
    let is_such = |escape| matches!(escape, Some(Escape::Control(action, _)) if BETWEEN_LINES.contains(&action));
    text.split(ESC).skip(1).any(|sequence| is_such(escape(&mut sequence.chars())))
}

pub(crate) struct Cells {
    cells: Vec<char>,
    /// May lie past the end of `cells`.
    at: usize,
    pub(crate) cols: usize,
    /// Where the cursor was saved, and how long the line was when the cursor then jumped away.
    saved: Option<(usize, Option<usize>)>,
    pub(crate) controls: Controls,
    /// Whether text after a return leaves the text before it to `returns`, and does not overwrite it.
    pub(crate) parts_at_returns: bool,
    pub(crate) returns: Returns,
    /// Nothing has been printed since a return.
    has_returned: bool,
    /// The screen's row that the cursor was last sent to.
    screen_row: Option<usize>,
    /// How far the cursor's column is beyond `at`, after wide characters and jumps.
    drift: isize,
    /// Where the text begins that lies on the screen in one piece, and the width at which it has wrapped.
    run_start: usize,
    wrapped_at: Option<usize>,
}

impl Cells {
    pub(crate) fn new(text: &str, cols: usize) -> Self {
        Self {
            cells: text.chars().collect(),
            at: 0,
            cols: cols.max(1),
            saved: None,
            controls: Controls::Dropped,
            parts_at_returns: false,
            returns: Returns::default(),
            has_returned: false,
            screen_row: None,
            drift: 0,
            run_start: 0,
            wrapped_at: None,
        }
    }

    /// Takes `chars` up to a control sequence that concerns other lines too, and returns that.
    pub(crate) fn write(&mut self, chars: &mut Chars) -> Option<(char, usize)> {
        loop {
            match chars.next()? {
                '\r' => {
                    // Telnet sends a bare return with a NUL after it.
                    skip_padding(chars, 1);
                    self.go_to_start();
                }
                '\x08' => self.back(),
                // One NUL after a colour is data, as from `grep --color -Z`. linenoise ends its queries with one.
                ESC => match escape(chars)
                    .inspect(|it| skip_padding(chars, if matches!(it, Escape::Control('C' | 'n', _)) { 1 } else { 2 }))
                {
                    Some(Escape::Control(action, count)) if BETWEEN_LINES.contains(&action) => {
                        return Some((action, count));
                    }
                    Some(Escape::Control(action, count)) => self.control(action, count),
                    Some(Escape::Position { row, col }) => self.jump(row, col),
                    Some(Escape::Save) => self.saved = Some((self.at, None)),
                    Some(Escape::Restore) => self.restore(),
                    _ => {}
                },
                char if is_shown(char) => self.put(char),
                char => match self.controls.of(char) {
                    Some(char) => self.put(char),
                    None => skip_padding(chars, 2),
                },
            }
        }
    }

    fn go_to_start(&mut self) {
        self.settle();
        self.returns.is_leading |= self.cells.is_empty();
        (self.at, self.has_returned) = (self.row_start(), true);
    }

    /// Nothing more is added to the text since the last return.
    pub(crate) fn settle(&mut self) {
        self.returns.settle(&self.cells);
    }

    fn erase_from(&mut self, at: usize) {
        if self.parts_at_returns {
            self.returns.erase(&self.cells[at..], at == 0);
        }
        self.cells.truncate(at);
    }

    /// What was drawn elsewhere meanwhile is a status line, such as apt's, and no part of this one.
    fn restore(&mut self) {
        if let Some((at, length)) = &mut self.saved {
            self.cells.truncate(length.take().unwrap_or(usize::MAX));
            self.at = *at;
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.cells.len()
    }

    /// Blanks after the cursor are there to erase something.
    pub(crate) fn text(&self) -> String {
        let written = self.cells.iter().rposition(|cell| *cell != ' ').map_or(0, |last| last + 1);
        self.cells.iter().take(written.max(self.at)).collect()
    }

    /// The cursor's row within the line, and its column.
    pub(crate) fn position(&self) -> (usize, usize) {
        (self.row_start() / self.cols, (self.at - self.row_start()).min(self.cols - 1))
    }

    pub(crate) fn place(&mut self, row: usize, col: usize) {
        self.forward_to(row * self.cols + col);
    }

    /// A terminal wraps only when the next character comes, so a full row is still the current one.
    fn row_start(&self) -> usize {
        self.at.saturating_sub(1) / self.cols * self.cols
    }

    fn pad(&mut self) {
        if self.at > self.cells.len() {
            self.cells.resize(self.at, ' ');
        }
    }

    fn put(&mut self, char: char) {
        if std::mem::take(&mut self.has_returned) && self.parts_at_returns && self.at == 0 && !self.cells.is_empty() {
            self.returns.go_back_over(self.cells.drain(..).collect());
        }
        self.drift += isize::from(!char.is_ascii() && char.width() == Some(2));
        self.at += 1;
        self.pad();
        self.cells[self.at - 1] = char;
    }

    fn back(&mut self) {
        self.at = self.at.saturating_sub(1);
        // "\b \b" is how a character is erased; it leaves no blank behind.
        if self.cells.get(self.at..) == Some(&[' ']) {
            self.cells.pop();
        }
    }

    fn forward_to(&mut self, column: usize) {
        self.at = column.min(self.cells.len().max(FARTHEST_BLANK));
    }

    /// What a full-screen program draws elsewhere follows on after a blank, so that none of it is lost.
    /// The line editors of Windows, UEFI and GRUB move within their line in this way.
    fn jump(&mut self, row: usize, col: usize) {
        let (length, column) = (self.cells.len(), self.at.saturating_add_signed(self.drift));
        self.saved = self.saved.map(|(at, before)| (at, before.or(Some(length))));
        let last_row = self.screen_row.replace(row);
        let is_same_row = last_row.is_none_or(|last| last == row) || column >= self.cols;
        if is_same_row && col > 1 && col - 1 == column % self.cols && self.at >= length {
            return;
        }
        // At the bottom of the screen, the row after a full one has the same number.
        let is_next_row = last_row.is_some_and(|last| (last..=last + 1).contains(&row));
        let place = match self.wrapped_at {
            _ if is_next_row && col == 1 && column >= FIRMWARE_COLS && self.at >= length => {
                self.wrapped_at = Some(column);
                Some(self.at)
            }
            _ if last_row == Some(row) => (self.at + col - 1).checked_sub(column),
            Some(cols) if last_row == Some(row + 1) => (self.at + col - 1).checked_sub(column + cols),
            Some(cols) if is_next_row => (self.at + cols + col - 1).checked_sub(column),
            _ => None,
        };
        self.at = place.filter(|at| (self.run_start..=length).contains(at)).unwrap_or_else(|| {
            self.run_start = length + usize::from(length > 0);
            self.run_start
        });
        self.drift = (col - 1).cast_signed() - self.at.cast_signed();
    }

    pub(crate) fn control(&mut self, action: char, parameter: usize) {
        let count = parameter.max(1);
        let (at, length) = (self.at.min(self.cells.len()), self.cells.len());
        match (action, parameter) {
            ('A', _) => self.at = self.at.checked_sub(count.saturating_mul(self.cols)).unwrap_or(self.at),
            ('C', _) => self.forward_to(self.at + count),
            ('D', _) => self.at = self.at.saturating_sub(count),
            ('G', 0 | 1) => self.go_to_start(),
            ('G', _) => self.forward_to(self.row_start() + count - 1),
            ('K' | 'J', 0) => self.erase_from(at),
            ('K', 2) => self.erase_from(0),
            ('P', _) => drop(self.cells.drain(at..length.min(at + count))),
            _ => {}
        }
    }
}

pub(crate) enum Escape {
    /// A control sequence's final character and first parameter.
    Control(char, usize),
    /// A place on the screen, counted from 1.
    Position {
        row: usize,
        col: usize,
    },
    Save,
    Restore,
    Other,
}

/// Consumes what follows an ESC, by ECMA-48. `None` if the text ends inside the sequence.
pub(crate) fn escape(chars: &mut Chars) -> Option<Escape> {
    match chars.next()? {
        '[' => {
            let sequence = chars.as_str();
            let action = chars.find(|char| !matches!(char, ' '..='?'))?;
            let mut parameters =
                sequence[..sequence.len() - chars.as_str().len()].split(|it: char| !it.is_ascii_digit());
            let mut next = || parameters.next().and_then(|digits| digits.parse::<u16>().ok()).map_or(0, usize::from);
            Some(match action {
                'H' | 'f' => Escape::Position { row: next().max(1), col: next().max(1) },
                _ => Escape::Control(action, next()),
            })
        }
        // A single flipped bit can turn `[` into `_`, so only the one such string in real use, for pictures, may
        // hide text.
        '_' if !chars.as_str().starts_with('G') => Some(Escape::Other),
        ']' | 'P' | 'X' | '^' | '_' => {
            if chars.find(|char| matches!(char, '\x07' | &ESC))? == ESC {
                chars.next()?;
            }
            Some(Escape::Other)
        }
        ' '..='/' => chars.find(|char| !matches!(char, ' '..='/')).map(|_| Escape::Other),
        '7' => Some(Escape::Save),
        '8' => Some(Escape::Restore),
        'M' => Some(Escape::Control('A', 1)),
        _ => Some(Escape::Other),
    }
}

/// Where an escape sequence starts that `bytes` end in the middle of.
pub(crate) fn open_escape(bytes: &[u8]) -> Option<usize> {
    let at = memchr::memrchr(ESC as u8, bytes)?;
    escape(&mut String::from_utf8_lossy(&bytes[at + 1..]).chars()).is_none().then_some(at)
}

/// How long the escape sequence is that `bytes` start with. `None` if they end inside it.
pub(crate) fn escape_length(bytes: &[u8]) -> Option<usize> {
    /// A window's title is the longest.
    const MAX_BYTES: usize = 256;
    let ascii = String::from_iter(
        bytes.iter().take(MAX_BYTES).map(|byte| if byte.is_ascii() { char::from(*byte) } else { 'x' }),
    );
    let mut rest = ascii[1..].chars();
    escape(&mut rest).map(|_| ascii.len() - rest.as_str().len()).or((bytes.len() > MAX_BYTES).then_some(1))
}

/// Where in `more` the first jump to the start of a row ends, if `more` continues `line`.
pub(crate) fn row_jump(line: &[u8], more: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b'H', more).find(|&at| {
        let backwards = || more[..at].iter().rev().chain(line.iter().rev());
        let column = if backwards().take(2).eq(b"1;") { 2 } else { 0 };
        backwards().skip(column).skip_while(|byte| byte.is_ascii_digit()).take(2).eq(b"[\x1b")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_reads_as_it_would_look() {
        for (sent, shown) in [
            ("\x1b[1;32mok\x1b[0m\x1b(B\r", "ok"),
            ("\x1b]0;title\x07a\x1b]8;;x\x1b\\b", "ab"),
            (" 10%\r 50%\r100%", "100%"),
            ("downloading\r\x1b[Kdone", "done"),
            ("autoboot:  2 \x08\x08\x08 1 ", "autoboot:  1 "),
            ("abx\x08 \x08", "ab"),
            ("a\tb\x07\0 ", "a\tb "),
            ("\x1b[1;1Htop\x1b[2;1Hbottom", "top bottom"),
            ("\x1b[1;5Hab\x1b[2;7Hcd", "ab cd"),
        ] {
            assert_eq!(Row::text(sent), shown, "{sent:?}");
        }
    }

    #[test]
    fn an_editors_wrap_does_not_overwrite_the_row_before() {
        assert_eq!(Row::fold("$ ab \rcd", Some(4)).left, "$ abcd");
    }

    #[test]
    fn a_jump_to_where_the_cursor_is_adds_nothing() {
        let echo = "C:\\板>\x1b[3;7Hecho\x1b[3;11H\x1b[3;11H abcdefgh\x1b[4;4H";
        assert_eq!(Row::fold(echo, Some(16)).left, r"C:\板>echo abcdefgh");
    }

    #[test]
    fn an_editor_that_jumps_can_erase_and_wrap() {
        let erased = "\x1b[06;01HShell> \x1b[06;08Ha\x1b[06;09H\x1b[06;09Hb\x1b[06;10H\x1b[06;09H \x1b[06;09H";
        assert_eq!(Row::fold(erased, Some(80)), Row { left: "Shell> a".into(), right: String::new() });
        let full = "x".repeat(100);
        for next_row in [30, 31] {
            let wrapped = format!("\x1b[30;01H{full}\x1b[{next_row};01H\x1b[{next_row};01Hy\x1b[{next_row};02H");
            assert_eq!(Row::fold(&wrapped, Some(80)).left, format!("{full}y"));
            let back = format!("{wrapped}\x1b[{0};100H  \x1b[{0};100H", next_row - 1);
            assert_eq!(Row::fold(&back, Some(80)).left, full[1..]);
        }
    }

    #[test]
    fn a_right_hand_prompt_is_not_part_of_the_prompt() {
        let row = Row::fold("% \x1b[K\x1b[6C~/\x1b[8D", Some(80));
        assert_eq!((row.left.as_str(), row.right.trim()), ("% ", "~/"));
    }

    #[test]
    fn cursor_movement_cannot_inflate_a_line() {
        assert!(Row::text(&"\x1b[65535Cx".repeat(1000)).len() < 3000);
    }
}
