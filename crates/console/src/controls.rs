//! Control characters that are data, such as the NULs between a device tree's strings.

use std::str::Chars;

/// The first of Unicode's pictures of control characters, `␀`.
const PICTURES: u32 = 0x2400;

/// How control characters are treated in a line of text.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Controls {
    /// As on a terminal, which is what prompts and echoes are compared with.
    Dropped,
    Pictured,
    Kept,
}

impl Controls {
    pub(crate) fn of(self, control: char) -> Option<char> {
        match (self, control) {
            // The bell and the two shifts are commands to a terminal, as escape sequences are.
            (Self::Dropped, _) | (_, '\x07' | '\x0e' | '\x0f') => None,
            (Self::Pictured, _) => Some(picture(control)),
            (Self::Kept, _) => Some(control),
        }
    }
}

/// `text` with a picture for each control character but newlines and tabs.
pub fn with_pictures(text: &str) -> String {
    text.chars().map(|char| if char.is_control() && !"\n\t".contains(char) { picture(char) } else { char }).collect()
}

fn picture(control: char) -> char {
    match control {
        '\0'..='\x1f' => char::from_u32(PICTURES + u32::from(control)).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\x7f' => '␡',
        _ => char::REPLACEMENT_CHARACTER,
    }
}

/// Skips the NULs that pad a command for a slow terminal, if there are `least` or more.
pub(crate) fn skip_padding(chars: &mut Chars, least: usize) {
    let rest = chars.as_str().trim_start_matches('\0');
    if chars.as_str().len() - rest.len() >= least {
        *chars = rest.chars();
    }
}
