//! What a terminal would show, and what it would answer.
//!
//! Most output only scrolls, and all but its last lines would leave no trace. So it is drawn only
//! when someone looks, and a console that never moves its cursor costs no emulator at all.
//! Anything else is drawn as it arrives: a program may paint its frame once and run for days.

mod emulator;
mod snapshot;

use encoding_rs::Encoding;

use self::emulator::Emulator;
pub use self::snapshot::{ScreenSnapshot, Span};
use crate::{Cursor, Log};

/// Of output that only scrolls, no more than this is drawn, unless the screen is huge.
const BACKLOG_BYTES: usize = 256 * 1024;

/// The terminal of one [`Log`].
pub struct Screen {
    encoding: &'static Encoding,
    cols: u16,
    rows: u16,
    emulator: Option<Box<Emulator>>,
    /// All that follows this in the log only scrolls.
    drawn: Cursor,
}

/// What programs have asked of the terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modes {
    /// The arrows, Home and End send `ESC O`, not `ESC [`.
    pub application_cursor: bool,
    /// A program has taken over the keypad or the screen, as no bootloader or plain line editor does.
    pub is_driven: bool,
    /// A program has switched to the alternate screen, and no shell has been seen there since.
    pub is_full_screen: bool,
}

impl Screen {
    pub fn new(encoding: &'static Encoding, cols: u16, rows: u16) -> Self {
        Self { encoding, cols, rows, emulator: None, drawn: 0 }
    }

    /// Takes in `fresh`, which has just been appended to `log`.
    pub fn follow(&mut self, log: &Log, fresh: &[u8]) {
        if self.emulator.as_ref().is_some_and(|emulator| emulator.is_attentive()) || !only_scrolls(fresh) {
            self.catch_up(log, log.end() - fresh.len() as Cursor).draw(fresh);
            self.drawn = log.end();
        }
    }

    fn catch_up(&mut self, log: &Log, end: Cursor) -> &mut Emulator {
        let (cols, rows) = (usize::from(self.cols), usize::from(self.rows));
        let emulator = self.emulator.get_or_insert_with(|| Box::new(Emulator::new(self.encoding, cols, rows)));
        let most = BACKLOG_BYTES.max(4 * cols * rows) as Cursor;
        let (_, backlog) = log.read(self.drawn.max(end.saturating_sub(most))..end);
        // One screenful takes the cursor to the bottom, and another scrolls away all that was there.
        let start = memchr::memrchr_iter(b'\n', &backlog).nth(2 * rows).unwrap_or(0);
        if !backlog.is_empty() {
            emulator.draw(&backlog[start..]);
        }
        self.drawn = end;
        emulator
    }

    pub fn snapshot(&mut self, log: &Log) -> ScreenSnapshot {
        ScreenSnapshot::of(self.catch_up(log, log.end()).terminal())
    }

    pub fn resize(&mut self, log: &Log, cols: u16, rows: u16) {
        self.catch_up(log, log.end()).resize(cols.into(), rows.into());
        (self.cols, self.rows) = (cols, rows);
    }

    pub fn modes(&self) -> Modes {
        self.emulator.as_ref().map(|emulator| emulator.modes()).unwrap_or_default()
    }

    /// Whatever set the modes is gone, and could not undo them.
    pub fn reset_modes(&mut self) {
        self.emulator.iter_mut().for_each(|emulator| emulator.reset_modes());
    }

    /// A shell is at work, so the alternate screen is a multiplexer's, or was left behind.
    pub fn shows_shell(&mut self) {
        self.emulator.iter_mut().for_each(|emulator| emulator.is_full_screen = false);
    }

    /// Whether the output ends in queries. A program that prints on is not waiting for an answer.
    pub fn is_asked(&self) -> bool {
        self.emulator.as_ref().is_some_and(|emulator| !emulator.answers.is_empty())
    }

    /// Whether the cursor is in the last cell, where programs put it to ask for the size.
    pub fn is_measured(&self) -> bool {
        self.emulator.as_ref().is_some_and(|emulator| emulator.is_in_corner())
    }

    /// The answers to those queries. They hold numbers only, never text that a program has chosen.
    pub fn take_answers(&mut self) -> String {
        self.emulator.as_mut().map(|emulator| std::mem::take(&mut emulator.answers)).unwrap_or_default()
    }
}

/// Whether the only escape sequences in `bytes` are whole ones that set colours or erase in the line.
fn only_scrolls(bytes: &[u8]) -> bool {
    memchr::memchr_iter(0x1b, bytes).all(|at| {
        let action =
            bytes[at + 1..].strip_prefix(b"[").and_then(|rest| rest.iter().find(|byte| !matches!(byte, b'0'..=b';')));
        matches!(action, Some(b'm' | b'K'))
    })
}

#[cfg(test)]
mod tests {
    use encoding_rs::{GBK, UTF_8};

    use super::*;

    struct Terminal(Screen, Log);

    impl Terminal {
        fn new() -> Self {
            Self(Screen::new(UTF_8, 20, 5), Log::new(4096))
        }

        fn print(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
            self.1.append(bytes.as_ref(), 0);
            self.0.follow(&self.1, bytes.as_ref());
            self
        }

        fn look(&mut self) -> ScreenSnapshot {
            self.0.snapshot(&self.1)
        }
    }

    #[test]
    fn drawing_lands_where_the_program_put_it_at_any_read_size() {
        let output = "gone\x1b[2J\x1b[3;3Hlo\x1b[2b\x1b]0;title\x07\x1b[1;1H温度 \x1b[7mon\x1b[m\ta";
        for (encoding, size) in [(UTF_8, 1), (UTF_8, 3), (UTF_8, 99), (GBK, 1)] {
            let mut terminal = Terminal(Screen::new(encoding, 20, 5), Log::new(4096));
            for piece in encoding.encode(output).0.chunks(size) {
                terminal.print(piece);
            }
            let shown = terminal.look();
            assert_eq!(shown.lines, ["温度 on a", "", "  looo"], "by {size}");
            assert_eq!((shown.cursor_row, shown.cursor_col), (1, 10));
            assert_eq!(shown.highlights, [Span { row: 1, col: 6, width: 2 }]);
        }
    }

    #[test]
    fn scrolling_text_costs_no_emulator_until_someone_looks() {
        let mut terminal = Terminal::new();
        for number in 0..10_000 {
            terminal.print(format!("\x1b[32m{number}\x1b[0m\x1b[K\r\n"));
        }
        assert!(terminal.0.emulator.is_none());
        assert_eq!(terminal.look().lines, ["9996", "9997", "9998", "9999"]);
    }

    #[test]
    fn a_frame_outlives_its_place_in_the_log() {
        let mut terminal = Terminal::new();
        terminal.print("\x1b[?1049h\x1b[?1hframe");
        for number in 0..10_000 {
            terminal.print(format!("\x1b[2;1H{number}"));
        }
        assert_eq!(terminal.look().lines, ["frame", "9999"]);
        assert_eq!(terminal.0.modes(), Modes { application_cursor: true, is_driven: true, is_full_screen: true });
        terminal.0.reset_modes();
        assert_eq!(terminal.0.modes(), Modes::default());
    }

    #[test]
    fn only_a_query_that_ends_the_output_is_answered() {
        let mut terminal = Terminal::new();
        assert_eq!(terminal.print("ab").print("\x1b[").print("6n").print("\x1b[?25h").0.take_answers(), "\x1b[1;3R");
        assert_eq!(terminal.print("\x1b[6nc\x1b[5n\x1b[c").0.take_answers(), "\x1b[0n\x1b[?6c");
        assert!(!terminal.print("\x1b[6n").print("more").0.is_asked());
        assert!(!terminal.print("\x1b]0;reboot\x07\x1b[21t\x1b]52;c;?\x07").0.is_asked());
    }

    #[test]
    fn no_output_panics() {
        let words = "\x1b[ \x1b[ \x1b[? \x1b] \x1b 0 1 2 3 6 7 47 1049 65535 ; ; 温 \u{301} \t \n \r \x08 \x07 # 8 ( \
                     @ A B C D E F G H I J K L M P S T X Z b c d g h l m n r s t u";
        let (words, mut random) = (Vec::from_iter(words.split(' ')), fastrand::Rng::with_seed(1));
        let mut terminal = Terminal::new();
        for _ in 0..20_000 {
            terminal.print(String::from_iter((0..40).map(|_| words[random.usize(..words.len())]))).look();
            if random.u8(..) < 30 {
                terminal.0.resize(&terminal.1, random.u16(2..12), random.u16(2..6));
            }
        }
    }
}
