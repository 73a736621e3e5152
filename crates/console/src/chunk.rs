//! A stream as pieces of text, for readers that count bytes and not lines.

use crate::row::{ESC, escape, open_escape};

/// An escape sequence that has gone on for longer is taken for text, so that it holds nothing up.
const MAX_ESCAPE: usize = 256;

/// How many of `bytes` to take, so that no UTF-8 character is split, nor with `has_escapes` an
/// escape sequence. It is more than `max` only if the very first of these is longer than that.
pub fn text_chunk(bytes: &[u8], max: usize, has_escapes: bool) -> usize {
    let whole = |length: usize| {
        let open = open_escape(&bytes[..length]).filter(|at| has_escapes && length - at < MAX_ESCAPE);
        let bytes = &bytes[..open.unwrap_or(length)];
        let last = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let is_unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
        bytes.len() - if is_unfinished { last.len() } else { 0 }
    };
    let mut lengths = max.min(bytes.len())..=bytes.len().min(max + MAX_ESCAPE);
    lengths.find_map(|length| Some(whole(length)).filter(|length| *length > 0)).unwrap_or(0)
}

/// Keeps every other character, returns and backspaces included.
pub fn without_escapes(text: &str) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars());
    while let Some(char) = chars.next() {
        let rest = chars.clone();
        if char != ESC {
            plain.push(char);
        } else if escape(&mut chars).is_none() {
            plain.extend(rest.filter(|char| *char != ESC));
            break;
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_size_of_chunk_gives_the_same_text() {
        let bytes = b"\x1b[1;32m\xe6\xb8\xa9\xe5\xba\xa6\x1b[0m\r\n\x1b]0;title\x07\xffok";
        for max in 1..=bytes.len() {
            let (mut rest, mut text) = (&bytes[..], String::new());
            while !rest.is_empty() {
                let (chunk, after) = rest.split_at(text_chunk(rest, max, true));
                assert!(!chunk.is_empty());
                text += &without_escapes(&String::from_utf8_lossy(chunk));
                rest = after;
            }
            assert_eq!(text, "温度\r\n\u{fffd}ok", "by {max}");
        }
    }

    #[test]
    fn half_a_character_waits_for_its_rest() {
        assert_eq!([text_chunk(b"a\xe6\xb8", 9, false), text_chunk(b"\xe6\xb8", 9, false)], [1, 0]);
    }
}
