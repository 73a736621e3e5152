//! Keeping a damaged byte from entering half a line.
//!
//! A single flipped bit can turn `-`, `*`, `M` or `J` into Enter. A shell then waits for our closing quote. A
//! bootloader would run the line so far, so such a line is typed there as a comment, and its `#` is deleted
//! once all of it has been echoed. Other programs cannot be protected, and the damage is reported.

use boardhand_console::Row;
use boardhand_session::{Cause, Executed, Failure};

use super::{TypedLine, damage::saw_damage, echo_timeout, send::send_paced};
use crate::conversation::Conversation;

const GUARD: &str = "#";
/// Ctrl-A and Ctrl-D: go to the line's start, and delete. Neither is one bit away from Enter.
const UNGUARD: &[u8] = b"\x01\x04";
/// After this many failures in a row to delete the guard, the bootloader is taken to have no line editor.
const MAX_KEPT_GUARDS: u32 = 3;
/// This much of a line, drawn from its start, shows that the guard is gone.
const PROVING_BYTES: usize = 8;

/// Whether one flipped bit can turn one of its UTF-8 bytes into Enter. GBK's common characters have no such
/// byte.
pub(super) fn is_near_enter(char: char) -> bool {
    let is_near = |byte: u8| [b'\r', b'\n'].iter().any(|enter| (byte ^ enter).is_power_of_two());
    char.encode_utf8(&mut [0; 4]).bytes().any(is_near)
}

/// Lines in a row from which a bootloader did not delete their guard.
#[derive(Clone, Default)]
struct KeptGuards(u32);

/// What is typed before `line` until its echo has been checked.
pub(super) fn guard_for(c: &Conversation, line: &TypedLine) -> &'static str {
    let is_exposed = line.rules.guards_with_comment && line.text.contains(is_near_enter);
    if is_exposed && c.state::<KeptGuards>().0 < MAX_KEPT_GUARDS { GUARD } else { "" }
}

/// Deletes the guard, and tells whether the console then shows only `text`.
pub(super) async fn unguard(c: &mut Conversation, text: &str, prompt: &Row) -> Result<bool, Failure> {
    let expected = Row { left: prompt.left.clone(), right: text.trim_end().to_owned() };
    // The editor sends the line, or as many backspaces, three times.
    let timeout = echo_timeout(c) + c.wire_time(3 * text.len());
    let (before, from) = (c.row(), c.transcript().end());
    send_paced(c, UNGUARD).await?;
    let is_bare = |c: &Conversation| if c.row() == expected { c.now(true) } else { c.after(timeout, false) };
    let is_bare = c.until(4 * timeout, is_bare).await? == Some(true);
    // The text is proven already, so damage to the rest of its second drawing does not matter.
    let start = [b"\x08", &text.as_bytes()[..text.len().min(PROVING_BYTES)]].concat();
    let is_drawn = c.lines().is_empty() && c.bytes_since(from).windows(start.len()).any(|bytes| bytes == start);
    if is_drawn && !is_bare {
        saw_damage(c);
    }
    let has_moved = c.row().left.len() < before.left.len();
    c.state_mut::<KeptGuards>().0 = if has_moved { 0 } else { c.state::<KeptGuards>().0 + 1 };
    Ok(is_bare || is_drawn)
}

/// Fails if a damaged byte has entered the start of `line`, typed after `guard`, and that part may have
/// run.
pub(super) fn check_early_enter(c: &Conversation, line: &TypedLine, guard: &str, prompt: &Row) -> Result<(), Failure> {
    let entered = c.lines().first().and_then(|first| first.text.strip_prefix(&prompt.left)?.strip_prefix(guard));
    // The Enter may have been a character's last byte.
    let entered = entered.map(|entered| entered.trim_end_matches(char::REPLACEMENT_CHARACTER));
    let is_cut = |entered: &&str| line.text.strip_prefix(entered).is_some_and(|rest| rest.starts_with(is_near_enter));
    // U-Boot's simple parser has no comments, and goes on after an unknown command.
    let may_have_run =
        |entered: &&str| guard.is_empty() || (entered.contains(';') && c.text().contains("Unknown command '#"));
    match entered.filter(is_cut).filter(may_have_run) {
        Some(entered) if line.is_command && !line.rules.verifies_command => {
            c.job().update(|progress| progress.executed = Executed::Unknown);
            Err(Failure::new(Cause::DamagedLine, format!("the wire turned a byte into Enter, after `{entered}`")))
        }
        _ => Ok(()),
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
