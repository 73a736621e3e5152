//! Finding the board's own messages among damaged pieces of a file.
//!
//! The file may be a log, full of panics. A line is believed at once only if the kernel has stamped it during
//! this transfer. Other lines count only if the sender then falls silent, as it does after a crash.

use std::{ops::RangeInclusive, sync::LazyLock};

use boardhand_console::Stamp;
use regex::bytes::{Captures, Regex};

const KEPT_BYTES: usize = 32 * 1024;

static STAMP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[ *([0-9]{1,10})\.([0-9]{6})\]").expect("valid"));

#[derive(Default)]
pub(crate) struct SuspectText {
    lines: Vec<u8>,
    unfinished: Vec<u8>,
}

impl SuspectText {
    /// Keeps `bytes`, but for the kernel lines with a stamp in `live`, which it returns.
    pub(super) fn filter(&mut self, bytes: &[u8], live: Option<RangeInclusive<Stamp>>) -> Vec<u8> {
        let number = |digits: &[u8]| digits.iter().fold(0, |number, digit| 10 * number + u64::from(digit - b'0'));
        let is_live = |stamp: &Captures| {
            live.as_ref().is_some_and(|live| {
                live.contains(&Stamp::from_micros(number(&stamp[1]) * 1_000_000 + number(&stamp[2])))
            })
        };
        let mut kernel = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend(piece);
            if piece.ends_with(b"\n") || self.unfinished.len() > KEPT_BYTES {
                let start = STAMP.captures_iter(&self.unfinished).find(is_live).map(|stamp| stamp.get_match().start());
                kernel.extend(self.unfinished.drain(start.unwrap_or(self.unfinished.len())..));
                self.lines.append(&mut self.unfinished);
            }
        }
        self.lines.drain(..self.lines.len().saturating_sub(KEPT_BYTES));
        kernel
    }

    /// The sender is alive, so those lines were the file's.
    pub(super) fn dismiss(&mut self) {
        self.lines.clear();
    }

    /// All that is kept, as far as it is plain text.
    pub(super) fn release(&mut self) -> Vec<u8> {
        let kept = self.lines.drain(..).chain(self.unfinished.drain(..));
        kept.filter(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_stamped_just_now_is_the_kernels() {
        let (mut suspect, live) =
            (SuspectText::default(), Some(Stamp::from_micros(50_000_000)..=Stamp::from_micros(60_000_000)));
        let first = suspect.filter(b"[    1.000000] Kernel panic\n[  900.000000] Out of me[   55.0", live.clone());
        let second = suspect.filter(b"00001] eth0: up\r\nmory\n\x1b\xffU-Boot", live);
        assert_eq!((&first[..], &second[..]), (&b""[..], &b"[   55.000001] eth0: up\r\n"[..]));
        suspect.dismiss();
        assert_eq!(suspect.release(), b"U-Boot");
    }
}
