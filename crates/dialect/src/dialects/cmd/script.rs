//! A command as the lines that cmd.exe is given, one at each prompt.

use boardhand_session::{Cause, Failure};

use crate::dialects::windows::changes_shell;

/// cmd.exe cuts a line at 8191 UTF-16 units, and runs the rest.
const MAX_LINE: usize = 8000;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Step<'a> {
    pub(super) text: &'a str,
    /// Whether cmd.exe will ask for more before it runs anything.
    pub(super) is_open: bool,
}

impl Step<'_> {
    /// An open line runs nothing yet, so no `exit` in it brings another shell's prompt.
    pub(super) fn changes_shell(&self) -> bool {
        !self.is_open && changes_shell(self.text)
    }

    pub(super) fn sets_prompt(&self) -> bool {
        self.text.to_ascii_lowercase().split('&').any(|statement| {
            let words = statement.split([' ', '=', '"', '@']).filter(|word| !word.is_empty());
            matches!(Vec::from_iter(words)[..], ["prompt", ..] | ["set", "prompt", ..])
        })
    }
}

/// Refuses what cannot be typed as it is, before any of it has run.
pub(super) fn steps(command: &str) -> Result<Vec<Step<'_>>, Failure> {
    let (mut steps, mut depth): (Vec<Step>, _) = (Vec::new(), 0);
    for line in command.lines() {
        let is_joined = steps.last().is_some_and(|step| is_continued(step.text));
        let text = if is_joined { line } else { line.trim_start_matches([' ', '\t']) };
        if text.contains(char::is_control) {
            let message = "cmd.exe would take a tab or control character for a key, so a command cannot hold one";
            return Err(Failure::new(Cause::InvalidCommand, message));
        }
        if let length @ MAX_LINE.. = text.encode_utf16().count().saturating_sub(1) {
            let message = format!("a line has {} characters, and cmd.exe takes {MAX_LINE}", length + 1);
            return Err(Failure::new(Cause::LineTooLong, message));
        }
        // At a prompt, `echo off` hides the prompt for good; and no line's echo is output anyway.
        let does_nothing = text.is_empty() || text.trim_start_matches('@').trim().eq_ignore_ascii_case("echo off");
        if is_joined || !does_nothing {
            depth = open_blocks(text, depth);
            steps.push(Step { text, is_open: depth > 0 || is_continued(text) });
        }
    }
    if steps.last().is_some_and(|step| step.is_open) {
        return Err(Failure::new(Cause::InvalidCommand, "the command ends in `^`, or inside a `(` block"));
    }
    if let Some(step) = steps.iter().rev().skip(1).find(|step| step.changes_shell()) {
        let message =
            format!("`{:.80}` may start or leave a shell, so it can only be a command's last line", step.text);
        return Err(Failure::new(Cause::InvalidCommand, message));
    }
    Ok(steps)
}

/// The characters of `line` that neither quotes nor a `^` have made plain, and a `^` that ends it.
fn syntax(line: &str) -> String {
    let (mut chars, mut is_quoted, mut syntax) = (line.chars(), false, String::new());
    while let Some(char) = chars.next() {
        is_quoted ^= char == '"';
        syntax.push(match char {
            _ if is_quoted => '"',
            '^' if chars.next().is_some() => '"',
            _ => char.to_ascii_lowercase(),
        });
    }
    syntax
}

fn is_remark(statement: &str) -> bool {
    statement.starts_with("rem ") || statement.starts_with("::")
}

fn is_continued(line: &str) -> bool {
    let syntax = syntax(line);
    syntax.ends_with('^') && !is_remark(syntax.trim_start_matches('@'))
}

/// How many blocks are open after `line`. A `(` opens one only where a command or a set may start.
fn open_blocks(line: &str, mut depth: usize) -> usize {
    let (syntax, mut start) = (syntax(line), 0);
    for (at, sign) in syntax.match_indices(['(', ')', '&', '|']) {
        let statement = syntax[start..at].trim_start_matches([' ', '@']);
        let words = Vec::from_iter(statement.split_whitespace());
        let may_open = matches!(words[..], [] | ["if" | "for" | "else" | "do", ..]) && !words.contains(&"echo");
        match sign {
            _ if is_remark(statement) => break,
            "(" if may_open => depth += 1,
            ")" if depth > 0 => depth -= 1,
            "(" | ")" => continue,
            _ => {}
        }
        start = at + 1;
    }
    depth
}

#[cfg(test)]
mod tests {
    use super::*;

    fn openness(command: &str) -> Vec<bool> {
        steps(command).unwrap().iter().map(|step| step.is_open).collect()
    }

    #[test]
    fn blocks_and_carets_continue_a_line() {
        assert_eq!(
            openness("@echo off\r\nif 1==1 (\n\techo a\n) else (\n echo b\n)\n\necho c"),
            [true, true, true, true, false, false]
        );
        assert_eq!(openness("for %i in (1 2) do (\necho %i)\necho a^\nb"), [true, false, true, false]);
        for whole in ["echo :(", r#"if "(" == "^" echo ("#, "echo ^^", "rem a & (b ^", "(echo a) & echo ^(", "echo a)"]
        {
            assert_eq!(openness(whole), [false], "{whole}");
        }
    }

    #[test]
    fn an_exit_inside_a_block_does_not_change_the_shell() {
        let steps = steps("if 1==2 (\n  exit 1\n)\nexit 2").unwrap();
        assert_eq!(Vec::from_iter(steps.iter().map(Step::changes_shell)), [false, false, false, true]);
    }

    #[test]
    fn what_cannot_be_typed_is_refused() {
        for command in
            ["echo a^", "(echo a", "if 1==1 (\necho a", "echo a\tb", "echo \x1b", "cmd\necho a", &"x".repeat(8001)]
        {
            assert!(steps(command).is_err(), "{command}");
        }
    }
}
