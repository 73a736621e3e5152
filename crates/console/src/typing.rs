//! Recognising what a dialect has typed for itself, where no [`Note`](crate::Note) hides it.

use crate::{MARKER, is_marker};

/// Each line that is typed at a POSIX shell has one of these.
const OWN_WORDS: [&str; 7] = ["_bh ", "&&_bx", "_bc=", "${#_bc}", "@id=", "${_bv", "$_bx"];

/// Whether `line` is a marker, or has the echo of a command's frame or of the handshake.
pub fn is_own_text(line: &str) -> bool {
    (line.len() > MARKER.len() && is_marker(line)) || OWN_WORDS.iter().any(|word| line.contains(word))
}
