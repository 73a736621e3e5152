//! The text that a reader can piece together from a console's bytes, and where each byte of it is.

use crate::{
    stamp::{Scan, scan},
    wrap::AfterNewline,
};

const ESC: u8 = 0x1b;
const BACKSPACE: u8 = 0x08;

/// Text without escape sequences, line breaks, padding and what was erased.
#[derive(Default)]
pub(super) struct VisibleText {
    pub(super) text: Vec<u8>,
    /// Where each unbroken run starts: in the text, and in the bytes.
    runs: Vec<(usize, usize)>,
    /// The same for each byte that was erased, or drawn again.
    pub(super) erased: Vec<(usize, usize)>,
    /// Where the last kernel line starts that was passed over.
    pub(super) last_kernel_line: Option<usize>,
}

/// How far an escape sequence has come, by ECMA-48.
#[derive(Clone, Copy, PartialEq)]
enum Escape {
    None,
    Begun,
    Control,
    String,
}

impl Escape {
    fn after(self, byte: u8) -> Self {
        match (self, byte) {
            (_, ESC) => Self::Begun,
            // One that is never ended must not hide all that follows.
            (_, b'\n') | (Self::String, 0x07) => Self::None,
            (Self::Begun, b'[') => Self::Control,
            (Self::Begun, b']' | b'P' | b'X' | b'^' | b'_') => Self::String,
            (Self::Begun, b' '..=b'/') | (Self::Control, b' '..=b'?') | (Self::String, _) => self,
            _ => Self::None,
        }
    }
}

impl VisibleText {
    pub(super) fn verbatim(bytes: &[u8]) -> Self {
        Self { text: bytes.into(), runs: vec![(0, 0)], ..Self::default() }
    }

    /// With `drops_repeats`, a character that comes again after a return counts once.
    pub(super) fn of(bytes: &[u8], skips_kernel_lines: bool, drops_repeats: bool) -> Self {
        let (mut visible, mut escape, mut at) = (Self::default(), Escape::None, 0);
        // How long the text was at the row's last two returns, and whether one has just come.
        let (mut returns, mut has_returned) = ([None; 2], false);
        while let Some(&byte) = bytes.get(at) {
            let mut length = 1;
            if let Some(stamp) = (skips_kernel_lines && byte == b'[').then(|| scan(&bytes[at + 1..])).flatten() {
                visible.last_kernel_line = matches!(stamp, Scan::Whole(_)).then_some(at).or(visible.last_kernel_line);
                length = memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len() - at, |end| end + 1);
            } else if byte == b'\n' || byte == ESC || escape != Escape::None {
                escape = escape.after(byte);
                if byte == b'\n' {
                    (returns, has_returned) = ([None; 2], false);
                    if let AfterNewline::Redraw(redraw) = AfterNewline::of(&bytes[at + 1..])
                        && visible.text.ends_with(redraw.char.encode_utf8(&mut [0; 4]).as_bytes())
                    {
                        visible.erase();
                    }
                }
            } else if byte == b'\r' {
                (returns, has_returned) = ([returns[1], Some(visible.text.len())], true);
            } else if byte == BACKSPACE {
                visible.erase();
            } else if is_text(byte) {
                // At the edge of the screen a line editor prints a blank and a return. zsh then prints
                // the next character, a return, and that character again.
                let is_again = returns[0].is_some_and(|length| length + 1 == visible.text.len());
                let is_filler = |last: &u8| *last == b' ' || (is_again && *last == byte);
                let is_repeat = || drops_repeats && repeats(&visible.text, &bytes[at..]);
                if std::mem::take(&mut has_returned) && (visible.text.last().is_some_and(is_filler) || is_repeat()) {
                    visible.erase();
                    returns[1] = Some(visible.text.len());
                }
                length += bytes[at + 1..].iter().take_while(|byte| is_text(**byte) && **byte != b'[').count();
                visible.runs.push((visible.text.len(), at));
                visible.text.extend_from_slice(&bytes[at..at + length]);
            }
            at += length;
        }
        visible
    }

    /// Where the text's byte at `index` is.
    pub(super) fn place(&self, index: usize) -> usize {
        let (start, place) = self.runs[self.runs.partition_point(|(start, _)| *start <= index) - 1];
        place + index - start
    }

    /// Takes the last character back.
    fn erase(&mut self) {
        while let Some(byte) = self.text.pop() {
            let index = self.text.len();
            self.erased.push((index, self.place(index)));
            self.runs.pop_if(|(start, _)| *start == index);
            if !matches!(byte, 0x80..0xc0) {
                break;
            }
        }
    }
}

/// Whether some character comes, a return, and that character again. readline wraps a line in that
/// way, but a return may also fall between two like characters.
pub(super) fn has_repeat(bytes: &[u8]) -> bool {
    memchr::memchr_iter(b'\r', bytes).any(|at| repeats(&bytes[..at], &bytes[at + 1..]))
}

/// Whether `after` starts with the character that `before` ends in.
fn repeats(before: &[u8], after: &[u8]) -> bool {
    let length = 1 + after.iter().skip(1).take(3).take_while(|byte| matches!(byte, 0x80..0xc0)).count();
    after.first().is_some_and(|byte| is_text(*byte)) && before.ends_with(&after[..length])
}

pub(super) fn is_text(byte: u8) -> bool {
    byte == b'\t' || !byte.is_ascii_control()
}
