//! Telling an echo that the wire has damaged from one that an editor or a full FIFO has changed.

use boardhand_console::{Cursor, Row, without_escapes};

use crate::talk::Conversation;

/// So many characters have to be right again after the one that is not.
const RECOVERY: usize = 4;

impl Conversation {
    /// One flipped bit makes `ESC ]` of `ESC [`, and a window's title of all that follows on the line.
    pub(super) fn is_echo_hidden(&self, prompt: &Row, typed_at: Cursor) -> bool {
        let echo = self.own_bytes(typed_at..self.snapshot().end, self.session.options().transcript(typed_at));
        let text = without_escapes(&String::from_utf8_lossy(&echo));
        self.heard.is_empty() && self.row() == *prompt && text.contains(|char: char| char.is_ascii_graphic())
    }

    /// From here on the typing is careful, and output is distrusted.
    pub(crate) fn saw_damage(&mut self) {
        self.memory.pace.is_wary = true;
        self.session.note_damage();
    }

    /// An echo does not tell in which direction it was damaged, so output is distrusted either way.
    pub(super) fn note_any_damage(&self, expected: &str) {
        if has_single_fault(expected, &self.row().left) {
            self.session.note_damage();
        }
    }
}

/// Whether the first difference is one character that has changed, or has vanished from among others.
fn has_single_fault(expected: &str, echo: &str) -> bool {
    let same = expected.chars().zip(echo.chars()).take_while(|(expected, echo)| expected == echo).count();
    let piece = |text: &str, from| String::from_iter(text.chars().skip(from).take(RECOVERY));
    let sequel = piece(expected, same + 1);
    let differs = same < expected.chars().count().min(echo.chars().count());
    differs && (piece(echo, same + 1) == sequel || piece(echo, same) == sequel)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_single_character_is_the_wires_doing() {
        let is_damage = |echo| has_single_fault("# erase 0x80000", echo);
        assert_eq!(["# erasd 0x80000", "# erae 0x80000", "# erase 0x80001"].map(is_damage), [true; 3]);
        assert_eq!(["# erase 0x", "# er0x80000", "<ase 0x80000", "# erase 0x80000 log"].map(is_damage), [false; 4]);
    }
}
