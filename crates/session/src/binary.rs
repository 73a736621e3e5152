//! What our own input says about bytes that come back and are not text.

use boardhand_console::Cursor;

/// Such bytes are expected as the answer to binary input, and as the echo of control keys.
#[derive(Clone, Copy, Default)]
pub struct Binary {
    /// Where the last binary exchange ends in the log; `Cursor::MAX` while it goes on.
    until: Option<Cursor>,
    /// A bit for each ASCII control character that has been typed.
    control_keys: u128,
}

impl Binary {
    /// Whether the last input was binary, so that what comes now is too.
    pub fn is_expected(&self) -> bool {
        self.until == Some(Cursor::MAX)
    }

    /// The bytes before this may be part of a binary exchange.
    pub fn end(&self) -> Cursor {
        self.until.unwrap_or(0)
    }

    pub fn may_be_echo(&self, byte: u8) -> bool {
        byte.is_ascii_control() && self.control_keys & (1 << byte) != 0
    }

    /// Whether a log that ends at `end` has had no text since a binary answer.
    pub(crate) fn is_last(&self, end: Cursor) -> bool {
        self.until.is_some_and(|until| end <= until)
    }

    /// Input begins when the log ends at `end`.
    pub(crate) fn input(&mut self, is_binary: bool, end: Cursor) {
        self.until = if is_binary { Some(Cursor::MAX) } else { self.until.map(|until| until.min(end)) };
    }

    /// The board has restarted, or has proven to be a console.
    pub(crate) fn forget(&mut self) {
        self.until = None;
    }

    pub(crate) fn note_write(&mut self, bytes: &[u8]) {
        if !self.is_expected() {
            bytes.iter().filter(|byte| byte.is_ascii_control()).for_each(|byte| self.control_keys |= 1 << byte);
        }
    }
}
