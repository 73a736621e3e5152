//! Keeping the wire from entering half a line.
//!
//! One flipped bit makes an Enter of `-`, `*`, `M` or `J`. A shell then waits for our closing quote.
//! A bootloader would run the line so far, so there such a line is typed as a comment, and its `#`
//! deleted once all of it has come back. Anything else has no defence, and the damage is reported.

use boardhand_console::Row;
use boardhand_session::{Cause, Executed, Failure};

use super::Typing;
use crate::{Dialect, talk::Conversation};

const GUARD: &str = "#";
/// Ctrl-A and Ctrl-D: go to the line's start, and delete. Neither is one bit away from Enter.
const UNGUARD: &[u8] = b"\x01\x04";
/// After this many failures in a row to delete the guard, the bootloader is taken to have no line editor.
const MAX_KEPT_GUARDS: u32 = 3;
/// This much of a line, drawn from its start, shows that the guard is gone.
const PROVING_BYTES: usize = 8;

/// By its bytes in UTF-8. GBK's common characters have no such byte.
pub(super) fn is_near_enter(char: char) -> bool {
    let is_near = |byte: u8| [b'\r', b'\n'].iter().any(|enter| (byte ^ enter).is_power_of_two());
    char.encode_utf8(&mut [0; 4]).bytes().any(is_near)
}

impl Conversation {
    /// What goes before `line` until it is proven.
    pub(super) fn guard(&self, line: &Typing) -> &'static str {
        let is_exposed = line.listener == Dialect::Bootloader && line.text.contains(is_near_enter);
        if is_exposed && self.memory.kept_guards < MAX_KEPT_GUARDS { GUARD } else { "" }
    }

    /// Whether the console shows `text` alone again, with the cursor before it.
    pub(super) async fn unguard(&mut self, text: &str, prompt: &Row) -> Result<bool, Failure> {
        let expected = Row { left: prompt.left.clone(), right: text.trim_end().to_owned() };
        // The editor sends the line, or as many backspaces, three times.
        let patience = self.memory.pace.patience() + self.wire_time(3 * text.len());
        let (before, from) = (self.row(), self.watch.transcript.end());
        self.say_paced(UNGUARD).await?;
        let is_bare = |talk: &Self| if talk.row() == expected { talk.now(true) } else { talk.after(patience, false) };
        let is_bare = self.until(4 * patience, is_bare).await? == Some(true);
        // The text is proven already, so damage to the rest of its second drawing does not matter.
        let start = [b"\x08", &text.as_bytes()[..text.len().min(PROVING_BYTES)]].concat();
        let is_drawn = self.heard.is_empty() && self.bytes_since(from).windows(start.len()).any(|bytes| bytes == start);
        if is_drawn && !is_bare {
            self.saw_damage();
        }
        let has_moved = self.row().left.len() < before.left.len();
        self.memory.kept_guards = if has_moved { 0 } else { self.memory.kept_guards + 1 };
        Ok(is_bare || is_drawn)
    }

    /// Fails if the wire has entered the start of `line`, which was typed after `guard`, and that may have run.
    pub(super) fn check_early_enter(&self, line: &Typing, guard: &str, prompt: &Row) -> Result<(), Failure> {
        let entered = self.heard.first().and_then(|first| first.text.strip_prefix(&prompt.left)?.strip_prefix(guard));
        // The Enter may have been a character's last byte.
        let entered = entered.map(|entered| entered.trim_end_matches(char::REPLACEMENT_CHARACTER));
        let is_cut =
            |entered: &&str| line.text.strip_prefix(entered).is_some_and(|rest| rest.starts_with(is_near_enter));
        // U-Boot's simple parser has no comments, and goes on after an unknown command.
        let may_have_run = |entered: &&str| {
            guard.is_empty() || (entered.contains(';') && self.heard_text().contains("Unknown command '#"))
        };
        match entered.filter(is_cut).filter(may_have_run) {
            Some(entered) if line.is_command && line.listener != Dialect::Posix => {
                self.job().update(|progress| progress.executed = Executed::Unknown);
                Err(Failure::new(Cause::DamagedLine, format!("the wire turned a byte into Enter, after `{entered}`")))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_byte_of_a_character_can_become_an_enter() {
        assert_eq!(['-', 'M', '不', '上', 'a', '温'].map(is_near_enter), [true, true, true, true, false, false]);
    }
}
