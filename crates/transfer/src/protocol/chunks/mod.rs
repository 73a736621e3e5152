//! Checksummed lines of text, for a board that has only its shell and the commonest tools.
//!
//! A line is `#` and fields joined by colons, so one that reaches a prompt is a comment. Its first
//! field is the round, a digit that changes whenever we go back: answers from before are then known
//! to be stale. Two lines are on their way at a time, so the wire stays busy while the board works.

mod line_filter;
mod pull;
mod push;

use base64::{Engine, prelude::BASE64_STANDARD};

pub(super) use self::line_filter::LineFilter;
pub(crate) use self::{pull::Pull, push::Push};
use super::{StepOutput, throttle::Throttle};
use crate::hash::Hash;

/// Ends the board's loop. The first newline ends a line that has lost its own.
const STOP: &[u8] = b"\n#.stop\n";
const UNTIL_STOP: &str = r#"[ "$t" != '#.stop' ]"#;
/// Enough for one chunk, since the whole file's hash is checked as well.
const SUM_CHARS: usize = 8;

/// What the board has to work with.
#[derive(Clone, Copy)]
pub struct BoardTools {
    pub hash: Hash,
    pub coding: Coding,
    /// With no `stty` our lines are echoed, in among its answers.
    pub has_echo: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Coding {
    Base64,
    /// Escapes for the shell's own `printf`, on the way to the board.
    Octal,
    /// What this command prints, on the way back.
    Hex(&'static str),
}

impl Coding {
    fn encode(self, bytes: &[u8]) -> String {
        let octal =
            |&byte: &u8| if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("\\{byte:03o}") };
        if self == Self::Base64 { BASE64_STANDARD.encode(bytes) } else { bytes.iter().map(octal).collect() }
    }

    fn decode(self, text: &str) -> Option<Vec<u8>> {
        if self == Self::Base64 { BASE64_STANDARD.decode(text).ok() } else { hex::decode(text).ok() }
    }
}

impl BoardTools {
    fn sum(self, text: &str) -> String {
        self.hash.of(text.as_bytes()).unwrap_or_default().chars().take(SUM_CHARS).collect()
    }
}

/// Which part of the file is on its way.
struct Window {
    throttle: Throttle,
    lines: u64,
    round: u8,
    /// A new round has one line out until that is answered, and so none of an old one is left.
    /// Lines that were merely slow would otherwise make each new one a repeat, for good.
    is_starting: bool,
    arrived: u64,
    /// The end of what has been sent, or asked for.
    ahead: u64,
}

impl Window {
    fn new(tools: BoardTools, throttle: Throttle) -> Self {
        Self { throttle, lines: if tools.has_echo { 1 } else { 2 }, round: 0, is_starting: true, arrived: 0, ahead: 0 }
    }

    fn has_room(&self) -> bool {
        let lines = if self.is_starting { 1 } else { self.lines };
        self.ahead - self.arrived <= (lines - 1) * self.throttle.size as u64
    }

    /// Takes an answer of `round`, by which the file has got to `arrived`. `true` if more may go out.
    fn answer(&mut self, round: &str, arrived: u64, out: &mut StepOutput) -> bool {
        let is_current = round.parse() == Ok(self.round);
        out.is_answered = true;
        if arrived > self.arrived {
            (self.arrived, self.ahead) = (arrived, self.ahead.max(arrived));
            self.is_starting &= !is_current;
            self.throttle.succeeded();
            return !self.is_starting;
        }
        if is_current {
            self.go_back(out);
        }
        is_current
    }

    fn go_back(&mut self, out: &mut StepOutput) {
        if self.ahead > self.arrived {
            self.throttle.failed();
            out.retries += 1;
        }
        (self.round, self.ahead, self.is_starting) = ((self.round + 1) % 10, self.arrived, true);
    }
}
