//! Recognising what was typed in what came back.

use boardhand_console::Row;

use super::{TypedLine, checks_every_echo, is_standalone};
use crate::conversation::Conversation;

/// The most text that one damaged byte leaves, when it breaks an escape sequence such as `ESC [ K`.
pub(super) const MAX_DEBRIS: usize = 3;

/// The rows since the typing began, joined as if an editor had wrapped them.
pub(super) fn shown_text(c: &Conversation) -> String {
    String::from_iter(c.lines().iter().map(|line| line.text.as_str())) + &c.row().left
}

/// Whether all of `typed` has come back but for its characters beyond ASCII, of which it has some.
pub(super) fn has_dropped_non_ascii(c: &Conversation, typed: &str, prompt: &Row) -> bool {
    let ascii = prompt.left.clone() + &typed.replace(|char: char| !char.is_ascii(), "");
    !typed.is_ascii() && shows_with(c, &ascii, false)
}

/// Whether the unfinished line may be `prompt` with damage.
pub(crate) fn is_damaged_prompt(c: &Conversation, prompt: &str) -> bool {
    c.may_lose_bytes() && resembles(&c.snapshot().line, prompt)
}

/// Whether the editor still holds a line that ends like `text`: the wire can turn Enter into a
/// key that only redraws.
pub(crate) fn still_shows(c: &Conversation, text: &str) -> bool {
    let Row { left, right } = c.row();
    let (row, tail) = (left + &right, &text[text.floor_char_boundary(text.len().saturating_sub(12))..]);
    let row = row.trim_end();
    checks_every_echo(c) && !row.is_empty() && (row.ends_with(tail) || tail.ends_with(row))
}

/// Whether the console shows `expected`: on one row, or on several that an editor has wrapped
/// or another program has printed between.
pub(super) fn shows(c: &Conversation, expected: &str, line: &TypedLine) -> bool {
    // Another program's output could by chance start with the very byte that was lost. That risk is taken
    // only for a command that the shell also counts, for our own lines, which are harmless, and on a line
    // that has never lost a byte, where a firmware's chatter would keep any long command from being entered.
    let is_sound = line.is_at_prompt() && is_standalone(c) && !c.session().is_damaging();
    shows_with(c, expected, line.rules.verifies_command || !line.is_command || is_sound)
}

fn shows_with(c: &Conversation, expected: &str, allows_chatter: bool) -> bool {
    // What was typed may end like the start of a log line.
    let verbatim = c.transcript().unfinished_verbatim(c.session().size().cols.into());
    let above = || c.lines().iter().map(|line| line.text.as_str());
    [c.row().left, verbatim.left]
        .iter()
        .filter_map(|row| expected.strip_suffix(row))
        .any(|start| start.is_empty() || is_spread_over(start, above(), allows_chatter))
}

/// Whether `lines` make up `text`. With `allows_chatter`, anything may follow each one's part of it.
fn is_spread_over<'a>(text: &str, lines: impl Iterator<Item = &'a str>, allows_chatter: bool) -> bool {
    let mut shown: usize = 0;
    for line in lines {
        let reach = |from: usize| from + text.bytes().skip(from).zip(line.bytes()).take_while(|(a, b)| a == b).count();
        shown = match allows_chatter {
            // zsh draws a line's first character again with its second.
            true => reach(shown).max(reach(shown.saturating_sub(1))),
            false if reach(shown) == shown + line.len() => shown + line.len(),
            false => return false,
        };
    }
    shown == text.len()
}

/// How many bytes of `expected` are missing from `shown`, if nothing else is wrong with it.
pub(super) fn missing_bytes(expected: &str, shown: &str) -> Option<usize> {
    let mut rest = expected.bytes();
    shown.bytes().all(|byte| rest.any(|it| it == byte)).then(|| expected.len() - shown.len())
}

/// Whether `line` is `prompt`, or could be after one damaged byte.
pub(crate) fn resembles(line: &str, prompt: &str) -> bool {
    let (length, full) = (line.chars().count(), prompt.chars().count());
    let same = |(a, b): &(char, char)| a == b;
    let start = line.chars().zip(prompt.chars()).take_while(same).count();
    let end = line.chars().rev().zip(prompt.chars().rev()).take_while(same).count();
    // A damaged colour code leaves several characters. A byte that became a return or a newline hides those before it.
    let is_whole = start + end >= full && start > 0 && end > 0 && length >= full;
    let has_debris = line.strip_prefix(prompt).is_some_and(|rest| rest.chars().count() <= MAX_DEBRIS);
    let is_cut = length >= 2 && prompt.ends_with(line);
    // A byte that became a backspace also erases its neighbour.
    let is_near = (start + end + 1 >= full && length.abs_diff(full) <= 1)
        || (start + end >= length && length + 2 == full && length >= 2);
    length > 0 && full > 0 && (is_whole || has_debris || is_cut || is_near)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_prompt_is_known_again() {
        for line in ["STM32MP> ", "STM3MP> ", "STM32MP>!", "P> ", "STM32[1mMP> ", "ST2MP> ", "STM32MP> ;[K"] {
            assert!(resembles(line, "STM32MP> "), "{line:?}");
        }
        for line in ["", " ", "Name> ", "crc ==> ", "=> help"] {
            assert!(!resembles(line, "=> "), "{line:?}");
        }
    }

    #[test]
    fn chatter_hides_no_damage() {
        let is_echo = |lines: &[&str], allows| is_spread_over("# erase 0x800", lines.iter().copied(), allows);
        let interrupted = ["# eraapp: frame 1", "app: frame 2", "se 0x800"];
        assert!(is_echo(&["# erase ", "0x800"], false) && is_echo(&interrupted, true));
        assert!(!is_echo(&interrupted, false));
        assert!(
            !is_echo(&["# erase 0x9app: frame 1", "00"], true) && !is_echo(&["# erase 0xapp: frame 1", "00"], true)
        );
    }
}
