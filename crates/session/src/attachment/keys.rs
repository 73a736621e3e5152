//! From a terminal's input to what the board gets.

use boardhand_console::{Encoding, UTF_8};

use crate::query::ANSWERS;

/// The session has answered any query already, and the terminal's own answer would be input.
pub(super) fn for_board(keys: &[u8], encoding: &'static Encoding) -> Vec<u8> {
    let keys = ANSWERS.replace_all(keys, &[][..]);
    if encoding == UTF_8 { keys.into_owned() } else { encoding.encode(&String::from_utf8_lossy(&keys)).0.into_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_are_dropped_and_keys_are_not() {
        let answers = b"a\x1b[24;80R\x1b[0n\x1b[?1;2c\x1b[>0;276;0c\x1b]11;rgb:0000/0000/0000\x1b\\\x1b[?2004;2$yb";
        assert_eq!(for_board(answers, UTF_8), b"ab");
        let keys = "\x1b\x1b[A\x1b[1;5C\x1bOR\x1b[15~\x1b[200~温\x1b[201~\x03".as_bytes();
        assert_eq!(for_board(keys, UTF_8), keys);
        assert_eq!(for_board("温".as_bytes(), Encoding::for_label(b"gbk").unwrap()), [0xce, 0xc2]);
    }
}
