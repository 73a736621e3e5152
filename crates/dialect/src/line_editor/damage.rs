//! Telling an echo that the wire has damaged from one that an editor or a full FIFO has changed.

use boardhand_console::{Cursor, Row, without_escapes};

use super::pace::Pace;
use crate::{conversation::Conversation, debug};

/// How many characters after a wrong one must be right for it to count as a single fault.
const RECOVERY: usize = 4;

/// A single flipped bit can turn `ESC [` into `ESC ]`, which hides the rest of the line as a window title.
pub(super) fn is_echo_hidden(c: &Conversation, prompt: &Row, typed_at: Cursor) -> bool {
    let echo = c.echo_since(typed_at);
    let text = without_escapes(&String::from_utf8_lossy(&echo));
    c.lines().is_empty() && c.row() == *prompt && text.contains(|char: char| char.is_ascii_graphic())
}

/// From here on, typing is slower and output is distrusted.
pub(crate) fn saw_damage(c: &mut Conversation) {
    debug!("the link has damaged a byte; typing carefully from now on");
    c.state_mut::<Pace>().is_careful = true;
    c.session().note_damage();
}

/// An echo does not tell in which direction it was damaged, so output is distrusted either way.
pub(super) fn note_any_damage(c: &Conversation, expected: &str) {
    if has_single_fault(expected, &c.row().left) {
        c.session().note_damage();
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
