//! What PowerShell and cmd.exe have in common.

use std::sync::LazyLock;

use boardhand_console::Line;
use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;
use regex::Regex;

use super::{Clues, Dialect, Identity, markers::marker};
use crate::{
    conversation::{Conversation, Decision},
    debug,
    line_editor::{LineRules, TypedLine, enter_line},
    timing::{DOUBTFUL_PROMPT_QUIET, WINDOWS_ANSWER, WRONG_ANSWER_QUIET},
};

static CHANGES_SHELL: LazyLock<Regex> = LazyLock::new(|| {
    let shell = r#"(& *)?(["'][^;&|"']*[/\\]|[^;&| ]*[/\\])?(pwsh|powershell|cmd|wsl|(ba|da|z)?sh)(\.exe)?["']?"#;
    let options = r"( +(-no[a-z]+|-[il]|--[a-z]+|/[dq]))*";
    Regex::new(&format!(r"(?i)(^|[;&\n]) *({shell}{options}|exit( +-?[0-9]+)?)[ ;\r\n]*$")).expect("valid")
});

/// Whether `command` ends by starting another shell or leaving this one, so that a prompt is its end.
pub(super) fn changes_shell(command: &str) -> bool {
    CHANGES_SHELL.is_match(command)
}

/// Asks `dialect` to confirm itself if the POSIX question was answered with the line `clue`.
pub(super) async fn identify_by_clue(
    c: &mut Conversation,
    dialect: &dyn Dialect,
    clue: &str,
    clues: &Clues,
) -> Result<Identity, Failure> {
    // A bootloader may well repeat the question as cmd.exe does, and is far likelier on a board's own console.
    let is_likely = !c.session().endpoint().carries_kernel_lines()
        && clues.shell_answer.iter().any(|line| line.text.trim_end() == clue);
    Ok(if is_likely && dialect.confirm(c, clues).await? { Identity::Yes } else { Identity::No })
}

/// Whether this is `shell`, by a question that is harmless anywhere. If so, it is learned.
pub(super) async fn confirm_by_question(
    c: &mut Conversation,
    shell: &'static dyn Dialect,
    question: &str,
    answer: &str,
    clues: &Clues,
) -> Result<bool, Failure> {
    let prompt = c.snapshot().line.clone();
    debug!("asking {question:?}, which {} answers with {answer:?}", shell.title());
    enter_line(c, TypedLine::new(question, LineRules::UNKNOWN)).await?;
    let has_answered = |c: &Conversation| match c.lines().iter().any(|line| line.text.trim_end() == answer) {
        true => c.now(true),
        false => c
            .after(WRONG_ANSWER_QUIET, false)
            .filter(|_| !c.lines().is_empty() && (c.snapshot().line == prompt || c.snapshot().prompt.is_some())),
    };
    let is_proven = c.until(WINDOWS_ANSWER, has_answered).await? == Some(true);
    if is_proven {
        c.await_prompt().await?;
        c.session().annotate(clues.asked_at..c.snapshot().line_start, None);
        c.clear_nested();
        c.learn_prompt(shell);
    }
    Ok(is_proven)
}

/// Enters a line of our own that ends by printing the opening marker `id`, and awaits the next prompt.
pub(super) async fn enter_acknowledged(
    c: &mut Conversation,
    line: &str,
    id: &str,
    rules: LineRules,
) -> Result<(), Failure> {
    enter_line(c, TypedLine::new(line, rules)).await?;
    let is_ours = |line: &Line| marker(&line.text).is_some_and(|(found, _)| found == id);
    let unanswered = || Failure::new(Cause::NoPrompt, "the shell did not answer, so the command was not sent");
    c.until(WINDOWS_ANSWER, |c| c.now(()).filter(|_| c.lines().iter().any(is_ours))).await?.ok_or_else(unanswered)?;
    c.until(WINDOWS_ANSWER, |c| c.now(()).filter(|_| !c.snapshot().line.is_empty())).await?;
    c.await_prompt().await
}

/// Decides once some shell or login waits at its prompt.
pub(super) fn after_handover<T>(c: &Conversation, result: T) -> Decision<T> {
    c.after(DOUBTFUL_PROMPT_QUIET, result)
        .filter(|_| matches!(c.snapshot().prompt, Some(Prompt::Shell | Prompt::Login)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialects::prompt_owner;

    #[test]
    fn the_two_shells_are_known_by_their_prompts() {
        let windows_shell = |line| prompt_owner(line).map(Dialect::name);
        for line in [r"PS C:\Users\me> ", "PS /home/me> ", "(venv) PS C:\\> ", "[build]: PS C:\\> ", "PS> "] {
            assert_eq!(windows_shell(line), Some("powershell"), "{line}");
        }
        for line in [r"C:\>", r"me@PC C:\Users\我 (1)>", r"(venv) D:\work>"] {
            assert_eq!(windows_shell(line), Some("cmd"), "{line}");
        }
        assert_eq!([r"C:\>dir", "GPS> ", "Switch>", r"see C:\x <y>"].map(windows_shell), [None; 4]);
    }

    #[test]
    fn only_a_bare_shell_or_exit_changes_the_shell() {
        for command in
            ["exit 3", "cmd", "cd x; pwsh -NoLogo", r#"& 'C:\Program Files\PowerShell\7\pwsh.exe'"#, "/bin/sh"]
        {
            assert!(changes_shell(command), "{command}");
        }
        for command in ["cmd /c exit 3", "pwsh -File x.ps1", "echo exit", "sh -c 'exit 3'", "ls /bin/sh"] {
            assert!(!changes_shell(command), "{command}");
        }
    }
}
