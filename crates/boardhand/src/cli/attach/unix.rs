//! The user's terminal on Unix.

use std::io::{self, stdin, stdout};

use boardhand_link::OrLog;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};

/// A read of nothing is a hang-up, and no key.
pub(super) const EMPTY_READ: &[u8] = &[];

pub(super) const NO_RAW_MODE_HINT: &str = "Run it in the foreground of a terminal.";

/// Lasts until it is dropped.
pub(super) struct RawMode(Termios);

impl RawMode {
    pub(super) fn enter() -> io::Result<Self> {
        let before = tcgetattr(stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        tcsetattr(stdin(), OptionalActions::Now, &self.0).or_log("restore the terminal's mode");
    }
}

/// Columns and rows.
pub(super) fn size() -> Option<(u16, u16)> {
    tcgetwinsize(stdout()).ok().map(|size| (size.ws_col, size.ws_row))
}
