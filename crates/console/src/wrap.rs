//! How Windows' pseudo-console wraps a line on the bottom row of its screen.
//!
//! It scrolls with a newline, moves back up to the last cell of the full row, and draws that cell
//! again, so that the terminal wraps by itself. Neither that newline nor the second copy is output.

use std::str::Chars;

use unicode_width::UnicodeWidthChar;

use crate::row::{ESC, Escape, escape};

/// Room for colours and a link's address, between the newline and the cell.
pub(crate) const MAX_REDRAW_BYTES: usize = 512;
/// A screenful. Rows higher up wrap with no newline, so columns are counted from that far back.
pub(crate) const MAX_ROW_BYTES: usize = 8 * 1024;

/// The far console's width is not always ours, or known. But a move to a column before this one is
/// far likelier a program's own, as when it lines up a table.
pub(crate) const MIN_COLS: usize = 60;

/// What follows a newline.
pub(crate) enum AfterNewline {
    Redraw(Redraw),
    /// Nothing yet, or the start of a redraw.
    Unknown,
    Other,
}

/// A move of the cursor, and one character.
pub(crate) struct Redraw {
    /// Of all that follows the newline, up to the end of the character.
    pub(crate) length: usize,
    pub(crate) char: char,
    /// The screen's width, if this is its last cell.
    pub(crate) cols: usize,
}

impl AfterNewline {
    #[inline]
    pub(crate) fn of(bytes: &[u8]) -> Self {
        match bytes.first() {
            None => Self::Unknown,
            Some(0x1b) => Self::of_escapes(&bytes[..bytes.len().min(MAX_REDRAW_BYTES)]),
            Some(_) => Self::Other,
        }
    }

    fn of_escapes(bytes: &[u8]) -> Self {
        let line = &bytes[..memchr::memchr(b'\n', bytes).unwrap_or(bytes.len())];
        let may_go_on = line.len() == bytes.len() && bytes.len() < MAX_REDRAW_BYTES;
        // Most lines that start with an escape sequence are merely coloured.
        if !may_go_on && memchr::memchr(b'H', line).is_none() {
            return Self::Other;
        }
        let (text, is_cut) = match str::from_utf8(line) {
            Ok(text) => (text, true),
            Err(error) => (str::from_utf8(&line[..error.valid_up_to()]).unwrap_or(""), error.error_len().is_none()),
        };
        let (mut chars, mut column) = (text.chars(), None);
        let read = |rest: &Chars| &text[..text.len() - rest.as_str().len()];
        while let Some(char) = chars.next() {
            match (char, column, char.width()) {
                (ESC, ..) => match escape(&mut chars) {
                    Some(Escape::Position { col: col @ 2.., .. }) if read(&chars).ends_with('H') => column = Some(col),
                    Some(Escape::Control('m' | 'h' | 'l' | 'K' | 'X', _) | Escape::Other) | None => {}
                    Some(_) => return Self::Other,
                },
                (_, Some(col), Some(width @ 1..)) => {
                    return Self::Redraw(Redraw { length: read(&chars).len(), char, cols: col + width - 1 });
                }
                _ => return Self::Other,
            }
        }
        if may_go_on && is_cut { Self::Unknown } else { Self::Other }
    }
}

impl Redraw {
    /// Whether `row`, which the newline has ended, left this very character in the last column.
    pub(crate) fn repeats_end_of(&self, row: &[u8]) -> bool {
        let row = String::from_utf8_lossy(row.strip_suffix(b"\r").unwrap_or(row));
        // Versions of Windows differ from Unicode, and from each other, on how wide some characters are.
        let (mut chars, mut column, mut doubt, mut last) = (row.chars(), 0, 0, None);
        while let Some(char) = chars.next() {
            match char {
                ESC => match escape(&mut chars) {
                    Some(Escape::Position { col, .. }) => (column, doubt) = (col - 1, 0),
                    Some(Escape::Control('C', count)) => column += count.max(1),
                    _ => {}
                },
                '\r' => (column, doubt) = (0, 0),
                '\x08' => column = column.saturating_sub(1),
                _ if char.is_control() => {}
                _ => {
                    column += char.width().unwrap_or(0);
                    doubt += usize::from(!char.is_ascii());
                    last = Some(char);
                }
            }
        }
        let edge = (column + doubt) / self.cols * self.cols;
        last == Some(self.char) && edge > 0 && edge + doubt >= column
    }
}

#[cfg(test)]
mod tests {
    use encoding_rs::UTF_8;

    use crate::{Cursor, Line, Log, Page, Transcript};

    const WRAP: &str = "\r\n\x1b[4;10H";

    /// What a console of 10 columns sends, and the lines that its program has printed.
    fn wrapped() -> Vec<(String, &'static str)> {
        vec![
            (format!("0123456789{WRAP}9abcdefghij{WRAP}jkl\r\nnext"), "0123456789abcdefghijkl\nnext"),
            (format!("up\r\n0123456789abcdefghij{WRAP}jk\r\n"), "up\n0123456789abcdefghijk\n"),
            (format!("aaaaaaaaaa{WRAP}aaa"), "aaaaaaaaaaaa"),
            (format!("one two   {WRAP} three"), "one two   three"),
            (format!("0123456789{WRAP}9\r\nnext"), "0123456789\nnext"),
            ("C:\\板子温度x\r\n\x1b[4;12Hx固件固件固件\r\n\x1b[4;11H件件".into(), "C:\\板子温度x固件固件固件件"),
            ("温度温度温\r\n\x1b[4;9H温度".into(), "温度温度温度"),
            (format!("e\u{301}12345678{WRAP}89"), "e\u{301}123456789"),
            (format!("a\x1b[5Cbcde{WRAP}ef"), "a     bcdef"),
            ("0123456789\n\x1b[4;10H9a".into(), "0123456789a"),
            (
                "\x1b[32m0123456789\x1b[m\x1b[K\x1b]0;cmd\x07\x1b[?25l\r\n\x1b[32m\x1b[4;10H9\x1b[mab\x1b[K\x1b[?25h"
                    .into(),
                "0123456789ab",
            ),
        ]
    }

    /// Each looks like a wrap, but is not one.
    fn unwrapped() -> Vec<(String, &'static str)> {
        vec![
            ("0123456789\r\n9abc".into(), "0123456789\n9abc"),
            ("0123456789\r\n\x1b[1m9abc".into(), "0123456789\n9abc"),
            (format!("0123456789{WRAP}abc"), "0123456789\nabc"),
            (format!("total 9{WRAP}9 more"), "total 9\n9 more"),
            (format!("0123456789a{WRAP}abc"), "0123456789a\nabc"),
            ("0123456789\r\n\x1b[5;1H9abc".into(), "0123456789\n9abc"),
            (format!("0123456789\r\n{WRAP}9abc"), "0123456789\n\n9abc"),
        ]
    }

    fn shown(transcript: Transcript, reads: &[&[u8]]) -> String {
        let (mut transcript, mut page, mut text) = (transcript.verbatim(), Page::new(10, 5), String::new());
        let mut take = |line: Line| {
            text += &line.text;
            text.extend((line.kind == crate::LineKind::Whole).then_some('\n'));
        };
        for read in reads {
            transcript.push(read);
            transcript.by_ref().for_each(|line| page.push(line, &mut take));
        }
        page.push(transcript.rest().line, &mut take);
        page.finish(&mut take);
        text
    }

    #[test]
    fn a_line_is_as_printed_wherever_reads_end() {
        let mut random = fastrand::Rng::with_seed(1);
        for (sent, printed) in wrapped().into_iter().chain(unwrapped()) {
            let bytes = sent.as_bytes();
            let seeded = Vec::from_iter((0..50).map(|_| boardhand_fuzz::reads(bytes, &mut random)));
            for reads in [vec![bytes], bytes.chunks(1).collect()].into_iter().chain(seeded) {
                assert_eq!(shown(Transcript::new(UTF_8, 0).on_screen_of(10), &reads), printed, "{sent:?} as {reads:?}");
            }
        }
    }

    #[test]
    fn a_column_within_a_usual_screen_is_not_its_edge() {
        let sent = b"count: 100\r\n\x1b[3;10H0 errors";
        let narrow = || Transcript::new(UTF_8, 0).on_screen_of(10);
        for transcript in [Transcript::new(UTF_8, 0).on_screen_of(80), narrow().without_wraps()] {
            assert_eq!(shown(transcript, &[sent]), "count: 100\n0 errors");
        }
    }

    #[test]
    fn a_wrapped_prompt_is_one_line_from_its_start() {
        let sent = format!("ok\r\nC:\\work\\fw{WRAP}w\\out>");
        for size in [1, 2, 5, sent.len()] {
            let mut transcript = Transcript::new(UTF_8, 0).on_screen_of(10);
            for read in sent.as_bytes().chunks(size) {
                transcript.push(read);
                transcript.by_ref().for_each(drop);
            }
            assert_eq!((&*transcript.unfinished(10).left, transcript.rest().line.start), (r"C:\work\fw\out>", 4));
            assert_eq!(transcript.rest().line.end, sent.len() as Cursor);
        }
    }

    #[test]
    fn a_reader_that_resumes_anywhere_gets_each_character_once() {
        let (sent, mut log) = (format!("ok\r\n0123456789{WRAP}9abcdefghij{WRAP}jkl"), Log::new(4096));
        log.append(sent.as_bytes(), 0);
        for stop in 0..=sent.len() {
            let mut first = Transcript::new(UTF_8, 0).on_screen_of(10);
            first.push(&sent.as_bytes()[..stop]);
            first.by_ref().for_each(drop);
            let end = first.rest().line.end;
            let (before, after) = sent.as_bytes().split_at(end as usize);
            let second = shown(Transcript::new(UTF_8, end).on_screen_of(10).within(&log), &[after]);
            assert!(!second.contains('\n') || stop < 4, "{second:?}");
            let both = shown(Transcript::new(UTF_8, 0).on_screen_of(10), &[before]) + &second;
            assert_eq!(both.replace('\n', ""), "ok0123456789abcdefghijkl", "at {stop}");
        }
    }

    #[test]
    fn a_line_that_comes_in_pieces_is_joined_too() {
        let printed = "0123456789".repeat(4000) + "x";
        let sent = printed.replace('9', &format!("9{WRAP}9"));
        for size in [7, sent.len()] {
            assert!(
                shown(Transcript::new(UTF_8, 0).on_screen_of(10), &Vec::from_iter(sent.as_bytes().chunks(size)))
                    == printed
            );
        }
    }
}
