//! Commands that are not complete. Their console prompts for the rest, and would take the next
//! command for it.

use std::sync::LazyLock;

use boardhand_session::{Cause, Executed, Failure};
use regex::Regex;

use crate::{
    conversation::Conversation,
    debug,
    line_editor::{Program, abandon_line, resembles},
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

/// Whether `program` asks with `line` for more of a command.
pub(super) fn is_continuation(program: Program, line: &str) -> bool {
    match program {
        _ if DOTS.is_match(line) => true,
        Program::Python => resembles(line, "... "),
        Program::Gdb => line.trim() == ">",
        Program::Sqlite => line.ends_with("...> "),
        Program::Nsh | Program::Msh | Program::Zephyr => false,
        Program::Other => OTHERS.is_match(line),
    }
}

/// Whether `line` asks for more of a command, and cannot be the first prompt of a program that has followed `last`.
pub(super) fn is_never_first(last: Program, line: &str) -> bool {
    DOTS.is_match(line) || (last == Program::Gdb && is_continuation(last, line))
}

/// Whether Python waits for an empty line before it runs `command`.
pub(super) fn is_python_block(command: &str) -> bool {
    PYTHON_BLOCK.is_match(command)
}

pub(super) fn may_continue_in_hush(command: &str) -> bool {
    is_open(command) || HUSH_BLOCK.is_match(command)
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

/// Leaves a prompt for the rest of the command with Ctrl-C. With `is_open` the command cannot
/// have been parsed, and so none of it has run.
pub(super) async fn cancel_entry(c: &mut Conversation, is_open: bool) -> Failure {
    debug!("the console asks for the rest of the command, which is not complete; sending Ctrl-C");
    c.claim_output(false);
    c.job().update(|progress| progress.executed = if is_open { Executed::No } else { Executed::Unknown });
    match abandon_line(c).await {
        Ok(()) => Failure::new(
            Cause::InvalidCommand,
            "the command is not complete: a quote, bracket or block is open. The console asked for more, and got Ctrl-C",
        ),
        Err(failure) if failure.cause == Cause::NoisyLine => awaits_rest(c),
        Err(failure) => failure,
    }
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
    fn prompts_for_more_are_known() {
        for line in ["... ", "   ...> ", ">> ", "    -> ", "    '> ", "db-# ", "db(> ", "| ", ">"] {
            assert!(is_continuation(Program::Other, line), "{line:?}");
        }
        for line in ["db=# ", "Router(config)#", ">>> ", "msh />"] {
            assert!(!is_continuation(Program::Other, line), "{line:?}");
        }
    }
}
