//! Knowing a prompt again whose numbers have changed: a clock, a counter, or the last exit code.

use boardhand_console::Row;

/// Whether `line` is `prompt` but for its numbers.
pub(crate) fn has_same_shape(line: &str, prompt: &str) -> bool {
    shape(line) == shape(prompt)
}

/// The same for the end of `line`.
pub(crate) fn ends_with_shape(line: &str, prompt: &str) -> bool {
    !prompt.is_empty() && shape(line).ends_with(&shape(prompt))
}

/// Whether `line` ends in `prompt` or in its start, but for its numbers.
pub(crate) fn may_end_in_prompt(line: &str, prompt: &str) -> bool {
    let (line, prompt) = (shape(line), shape(prompt));
    line.is_empty() || (1..=prompt.len()).any(|length| line.ends_with(&prompt[..length]))
}

/// Whether `row` is the bare `prompt`, of which an editor may have redrawn the clock.
pub(crate) fn is_same_row(row: &Row, prompt: &Row) -> bool {
    as_redrawn(&prompt.left, &row.left) == row.left && has_same_shape(&row.right, &prompt.right)
}

/// `prompt` as it now stands at the start of `row`, where an editor may have redrawn its clock. It must have
/// kept its width, or a digit that was typed could be taken for a part of it.
pub(crate) fn as_redrawn<'a>(prompt: &'a str, row: &'a str) -> &'a str {
    row.get(..prompt.len()).filter(|start| has_same_shape(start, prompt)).unwrap_or(prompt)
}

/// Whether `line` shows the time, so that its editor may draw it anew each second.
pub(crate) fn has_clock(line: &str) -> bool {
    shape(line).windows(3).any(|bytes| bytes == b"0:0")
}

/// `text` with one `0` for each number.
fn shape(text: &str) -> Vec<u8> {
    let mut shape = Vec::from_iter(text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte }));
    shape.dedup_by(|byte, before| (*byte, *before) == (b'0', b'0'));
    shape
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_may_differ() {
        assert!(has_same_shape("[10:00:00 127] ", "[9:59:59 0] ") && ends_with_shape("out[12] ", "[9] "));
        assert!(!has_same_shape("[10:00] ", "[10:00]: ") && !has_same_shape("cam1> ", "cam> "));
        assert!(!ends_with_shape("out", ""));
        assert_eq!(
            ["outcl", "cli[12", "outcli[3]> ", "out"].map(|line| may_end_in_prompt(line, "cli[9]> ")),
            [true, true, true, false]
        );
    }

    #[test]
    fn a_redrawn_prompt_takes_nothing_that_was_typed() {
        assert_eq!(
            ["12:01 ls", "12:015", "12:0", "other ls"].map(|row| as_redrawn("12:00", row)),
            ["12:01", "12:01", "12:00", "12:00"]
        );
    }
}
