//! A terminal emulator, fed with whole characters and whole escape sequences.

use std::sync::mpsc::{Receiver, Sender, channel};

use alacritty_terminal::{
    Term,
    event::{Event, EventListener},
    grid::Dimensions,
    index::Point,
    term::{Config, TermMode, test::TermSize},
    vte::ansi::{Processor, Timeout},
};
use encoding_rs::{Decoder, Encoding};

use super::Modes;
use crate::row::{ESC, Escape, escape, open_escape};

/// An unfinished sequence is held back up to this length. No query or repeat is longer.
const MAX_HELD: usize = 64;
/// No program waits for more answers at once.
const MAX_ANSWER_BYTES: usize = 256;

pub(super) struct Emulator {
    terminal: Term<Answerer>,
    parser: Processor<Unbuffered>,
    decoder: Decoder,
    /// The start of an escape sequence.
    held: String,
    answered: Receiver<String>,
    /// For the queries that no text has followed.
    pub(super) answers: String,
    pub(super) is_full_screen: bool,
}

pub(super) struct Answerer(Sender<String>);

impl EventListener for Answerer {
    fn send_event(&self, event: Event) {
        if let Event::PtyWrite(answer) = event {
            // The emulator has the receiver, and outlives this.
            _ = self.0.send(answer);
        }
    }
}

/// Draws a synchronised update at once: there is no flicker to avoid, and no clock to end it.
#[derive(Default)]
struct Unbuffered;

impl Timeout for Unbuffered {
    fn set_timeout(&mut self, _: std::time::Duration) {}

    fn clear_timeout(&mut self) {}

    fn pending_timeout(&self) -> bool {
        false
    }
}

impl Emulator {
    pub(super) fn new(encoding: &'static Encoding, cols: usize, rows: usize) -> Self {
        let (answerer, answered) = channel();
        let config = Config { scrolling_history: 0, ..Config::default() };
        Self {
            terminal: Term::new(config, &TermSize::new(cols.max(2), rows.max(1)), Answerer(answerer)),
            parser: Processor::new(),
            decoder: encoding.new_decoder_without_bom_handling(),
            held: String::new(),
            answered,
            answers: String::new(),
            is_full_screen: false,
        }
    }

    pub(super) fn terminal(&self) -> &Term<Answerer> {
        &self.terminal
    }

    /// Whether the next bytes matter, whatever they are.
    pub(super) fn is_attentive(&self) -> bool {
        !(self.held.is_empty() && self.answers.is_empty())
    }

    pub(super) fn draw(&mut self, bytes: &[u8]) {
        let mut text = std::mem::take(&mut self.held);
        text.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(bytes, &mut text, false);
        if let Some(open) = open_escape(text.as_bytes()).filter(|open| text.len() - open <= MAX_HELD) {
            self.held = text.split_off(open);
        }
        let (printed, sequences) = text.split_at(end_of_text(&text));
        if !printed.is_empty() {
            self.advance(printed);
            self.answers.clear();
        }
        self.advance(sequences);
    }

    fn advance(&mut self, text: &str) {
        let was_alternate = self.is_alternate();
        let mut from = 0;
        for (at, _) in text.match_indices(ESC) {
            let mut rest = text[at + 1..].chars();
            // Eight bytes could otherwise ask for 65,535 characters, and hold up capture.
            if at >= from
                && text[at + 1..].starts_with('[')
                && let Some(Escape::Control('b', count)) = escape(&mut rest)
            {
                let repeat = format!("{}{ESC}[{}b", &text[from..at], count.min(self.terminal.columns()));
                self.parser.advance(&mut self.terminal, repeat.as_bytes());
                from = text.len() - rest.as_str().len();
            }
        }
        self.parser.advance(&mut self.terminal, &text.as_bytes()[from..]);
        self.is_full_screen = self.is_alternate() && (self.is_full_screen || !was_alternate);
        for answer in self.answered.try_iter() {
            if self.answers.len() < MAX_ANSWER_BYTES {
                self.answers += &answer;
            }
        }
    }

    pub(super) fn resize(&mut self, cols: usize, rows: usize) {
        self.terminal.resize(TermSize::new(cols.max(2), rows.max(1)));
    }

    fn is_alternate(&self) -> bool {
        self.terminal.mode().contains(TermMode::ALT_SCREEN)
    }

    pub(super) fn is_in_corner(&self) -> bool {
        self.terminal.grid().cursor.point == Point::new(self.terminal.bottommost_line(), self.terminal.last_column())
    }

    pub(super) fn modes(&self) -> Modes {
        Modes {
            application_cursor: self.terminal.mode().contains(TermMode::APP_CURSOR),
            is_driven: self.terminal.mode().intersects(TermMode::APP_KEYPAD | TermMode::ALT_SCREEN),
            is_full_screen: self.is_full_screen,
        }
    }

    /// The main screen, plain keys, text and wrapping, and no margins. The cursor stays where it is.
    pub(super) fn reset_modes(&mut self) {
        self.advance("\x1b[?1049l\x1b[?1l\x1b>\x1b[4l\x1b[?7h\x1b[?25h\x1b[m\x1b(B\x0f\x1b7\x1b[r\x1b8");
        self.answers.clear();
    }
}

/// Where the escape sequences start that `text` ends in.
fn end_of_text(text: &str) -> usize {
    let mut end = text.len();
    while let Some(at) = text[..end].rfind(ESC) {
        let mut rest = text[at + 1..end].chars();
        escape(&mut rest);
        if !rest.as_str().is_empty() {
            return end - rest.as_str().len();
        }
        end = at;
    }
    end
}
