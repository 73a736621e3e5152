//! Commands that are not complete. Their console prompts for the rest, and would take the next
//! command for it.

use std::sync::LazyLock;

use boardhand_session::{Cause, Executed, Failure};
use regex::Regex;

use crate::{
    CTRL_C,
    conversation::Conversation,
    debug,
    line_editor::{LineEditor, abandon_line, resembles},
    timing::STEP,
};

/// Python's, Node's, IPython's and SQLite's, which no program has as its first prompt.
static DOTS: LazyLock<Regex> = LazyLock::new(|| regex(r"^ *\.{3,}[>:]? +$"));
/// Also those of Lua, gdb, shells, Node, MySQL, PostgreSQL, Ruby and R.
static OTHERS: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^ *(>>?|[|+]|([-'"`]|/\*)>|d?quote>) *$|^\w+[-('"][*!]?[>#] $|^irb.*[*"'] $"#));
static PYTHON_BLOCK: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^\s*((async|class|def|for|if|match|try|while|with)\b|@)"));
static HUSH_BLOCK: LazyLock<Regex> = LazyLock::new(|| regex(r"(^|[;&|] *) *(if|for|while|until) |[&|] *$"));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("valid")
}

/// Whether the program behind `editor` asks with `line` for more of a command.
pub(super) fn is_continuation(editor: &LineEditor, line: &str) -> bool {
    match &editor.profile {
        _ if DOTS.is_match(line) => true,
        Some(_) if editor.is_python() => resembles(line, "... "),
        Some(profile) => profile.continuation_prompt.is_match(line),
        None => OTHERS.is_match(line),
    }
}

/// Whether `line` asks for more of a command, and cannot be the first prompt of a program that has followed `last`.
pub(super) fn is_never_first(last: &LineEditor, line: &str) -> bool {
    DOTS.is_match(line) || last.profile.as_ref().is_some_and(|profile| profile.continuation_prompt.is_match(line))
}

/// Whether Python waits for an empty line before it runs `command`.
pub(super) fn is_python_block(command: &str) -> bool {
    PYTHON_BLOCK.is_match(command)
}

pub(super) fn may_continue_in_hush(command: &str) -> bool {
    is_open_in_hush(command) || HUSH_BLOCK.is_match(command)
}

/// In barebox's hush, an apostrophe opens a quote even between double quotes.
pub(super) fn is_open_in_hush(command: &str) -> bool {
    is_open(command) || command.matches('\'').count() % 2 == 1
}

/// Whether `command` ends inside quotes or brackets, or with a backslash. A `#` after a blank starts a comment.
pub(super) fn is_open(command: &str) -> bool {
    let (mut rest, mut quote, mut depth) = (command, None, 0);
    while let Some(char) = rest.chars().next() {
        let mut length = char.len_utf8();
        match (char, quote) {
            ('\\', _) => match rest[1..].chars().next() {
                Some(escaped) => length += escaped.len_utf8(),
                None => return true,
            },
            (_, Some(closing)) if rest.starts_with(closing) => (quote, length) = (None, str::len(closing)),
            (_, Some(_)) => {}
            ('\'' | '"', None) => {
                length = if rest.starts_with("'''") || rest.starts_with(r#"""""#) { 3 } else { 1 };
                quote = Some(&rest[..length]);
            }
            (' ', None) if rest.starts_with(" #") => break,
            ('(' | '[' | '{', None) => depth += 1,
            (')' | ']' | '}', None) => depth -= 1,
            _ => {}
        }
        rest = &rest[length..];
    }
    quote.is_some() || depth > 0
}

/// Leaves a prompt for the rest of the command with `key`. With `is_open` the command cannot
/// have been parsed, and so none of it has run.
pub(super) async fn cancel_entry(c: &mut Conversation, key: &[u8], is_open: bool) -> Failure {
    debug!("the console asks for the rest of the command, which is not complete; cancelling it");
    c.claim_output(false);
    c.job().update(|progress| progress.executed = if is_open { Executed::No } else { Executed::Unknown });
    let left = if key == CTRL_C { abandon_line(c).await } else { leave_with(c, key).await };
    match left {
        Ok(()) => Failure::new(
            Cause::InvalidCommand,
            "the command is not complete: a quote, bracket or block is open. The console asked for more, and that was cancelled",
        ),
        Err(failure) if failure.cause == Cause::NoisyLine => awaits_rest(c),
        Err(failure) => failure,
    }
}

async fn leave_with(c: &mut Conversation, key: &[u8]) -> Result<(), Failure> {
    c.send(key).await?;
    let is_back = c.until(STEP, |c| c.now(()).filter(|_| c.is_at_known_prompt())).await?;
    is_back.ok_or_else(|| awaits_rest(c))
}

pub(super) fn awaits_rest(c: &Conversation) -> Failure {
    let message = format!("the console waits at `{}` for the rest of a command", c.snapshot().line.trim());
    Failure::new(Cause::NeedsInput, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn open_commands_are_told_from_whole_ones() {
        for command in ["f(1,", "echo \"open", "s = '''it's", "x = 1 + \\", "d = {'a': [1]", "'\\'"] {
            assert!(is_open(command), "{command}");
        }
        for command in ["f('(')", "s = '''it's'''", "x = '' # it's", "echo \\\"", "print(\"温\\温\")", "a)"] {
            assert!(!is_open(command), "{command}");
        }
    }

    #[test]
    fn hush_may_take_any_apostrophe_for_a_quote() {
        assert_eq!([r#"echo "it's""#, "echo 'a'"].map(may_continue_in_hush), [true, false]);
    }

    #[test]
    fn prompts_for_more_are_known() {
        for line in ["... ", "   ...> ", ">> ", "    -> ", "    '> ", "db-# ", "db(> ", "| ", ">"] {
            assert!(is_continuation(&LineEditor::default(), line), "{line:?}");
        }
        for line in ["db=# ", "Router(config)#", ">>> ", "msh />"] {
            assert!(!is_continuation(&LineEditor::default(), line), "{line:?}");
        }
    }
}
