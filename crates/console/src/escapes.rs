//! Keys as a config spells them.

use crate::key;

/// What a key's name stands for, or else `text` with its backslash escapes replaced. YAML replaces them only
/// between double quotes.
pub fn spelt_keys(text: &str) -> String {
    key(text).unwrap_or_else(|| unescape(text))
}

fn unescape(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, after)) = text.split_once('\\') {
        let (char, length) = escape(after).unwrap_or(('\\', 0));
        plain.extend(before.chars().chain([char]));
        text = &after[length..];
    }
    plain + text
}

/// The character that the `text` after a backslash stands for, and how much of `text` that takes.
fn escape(text: &str) -> Option<(char, usize)> {
    let number = |start: usize, most_digits: usize, radix: u32| {
        let end = start + text[start..].chars().take(most_digits).take_while(|char| char.is_digit(radix)).count();
        Some((char::from_u32(u32::from_str_radix(&text[start..end], radix).ok()?)?, end))
    };
    let char = match text.chars().next()? {
        'x' => return number(1, 2, 16),
        'u' => return number(1, 4, 16),
        'U' => return number(1, 8, 16),
        '0'..='7' => return number(0, 3, 8),
        'a' => '\x07',
        'b' => '\x08',
        't' => '\t',
        'n' => '\n',
        'v' => '\x0b',
        'f' => '\x0c',
        'r' => '\r',
        'e' | 'E' => '\x1b',
        '\\' => '\\',
        _ => return None,
    };
    Some((char, 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_escape_is_one_key() {
        for text in [r"\x03", r"\x3", r"\003", r"\3", r"\u0003", r"\U00000003", "ctrl-c", "^C", "\x03"] {
            assert_eq!(spelt_keys(text), "\x03", "{text}");
        }
        assert_eq!(spelt_keys(r"\e\033\x1b1stop\r\n\\r"), "\x1b\x1b\x1b1stop\r\n\\r");
    }

    #[test]
    fn other_text_stays() {
        for text in ["tpl", r"\", r"a\", r"\q", r"\xg", r"\ud800", r"\温"] {
            assert_eq!(spelt_keys(text), text);
        }
    }
}
