//! Recognising what a dialect has typed for itself, where no [`Note`](crate::Note) hides it.

use crate::{MARKER, is_marker};

/// Whether `line` is a marker, or has the echo of a command's frame or of the handshake.
pub fn is_own_text(line: &str) -> bool {
    let mut words = line.split(|char: char| !char.is_ascii_alphanumeric() && char != '_');
    (line.len() > MARKER.len() && is_marker(line)) || line.contains("@id=") || words.any(is_own_name)
}

/// All that a POSIX shell is given is named `_b` and a letter, so each row of a wrapped line has such a name too.
fn is_own_name(word: &str) -> bool {
    matches!(word.as_bytes(), b"_b" | [b'_', b'b', b'a'..=b'z'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_row_of_our_typing_is_known() {
        for row in ["~ # _b k3QXy9z4 'a long", "one'&&_bx", r#"return 1;};_bj=${1%"$_bu"}"#, "echo $((6*7))@${_bv-}"] {
            assert!(is_own_text(row), "{row}");
        }
        assert_eq!(["mmc_bh failed", "_bss at 0", "~ # "].map(is_own_text), [false; 3]);
    }
}
