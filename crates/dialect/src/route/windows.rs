//! Telling PowerShell and cmd.exe from other shells, and what speaking to the two has in common.

use std::sync::LazyLock;

use boardhand_console::{Cursor, Line};
use boardhand_session::{Cause, Failure};
use boardhand_triage::{CMD_PROMPT, POWERSHELL_PROMPT, Prompt};
use regex::Regex;

use crate::{
    Dialect, ms,
    posix::{QUESTION, marker},
    talk::{Conversation, Verdict},
    typing::Typing,
};

/// PowerShell loads its modules on first use, which takes a cold or busy machine a while.
const ANSWER: std::time::Duration = ms(30_000);

static PROMPTS: LazyLock<[(Regex, Dialect); 2]> = LazyLock::new(|| {
    [(POWERSHELL_PROMPT, Dialect::PowerShell), (CMD_PROMPT, Dialect::Cmd)]
        .map(|(regex, dialect)| (Regex::new(regex).expect("valid"), dialect))
});

static CHANGES_SHELL: LazyLock<Regex> = LazyLock::new(|| {
    let shell = r#"(& *)?(["'][^;&|"']*[/\\]|[^;&| ]*[/\\])?(pwsh|powershell|cmd|wsl|(ba|da|z)?sh)(\.exe)?["']?"#;
    let options = r"( +(-no[a-z]+|-[il]|--[a-z]+|/[dq]))*";
    Regex::new(&format!(r"(?i)(^|[;&\n]) *({shell}{options}|exit( +-?[0-9]+)?)[ ;\r\n]*$")).expect("valid")
});

/// The shell whose own prompt `line` is.
pub(crate) fn windows_shell(line: &str) -> Option<Dialect> {
    PROMPTS.iter().find(|(regex, _)| regex.is_match(line)).map(|(_, dialect)| *dialect)
}

/// Whether `command` ends by starting another shell or leaving this one, so that a prompt is its end.
pub(crate) fn changes_shell(command: &str) -> bool {
    CHANGES_SHELL.is_match(command)
}

/// The shell that would give these `lines` for the POSIX [`QUESTION`].
pub(super) fn suspect(lines: &[Line]) -> Option<Dialect> {
    lines.iter().find_map(|line| match line.text.trim_end() {
        "42" => Some(Dialect::PowerShell),
        text => (Some(text) == QUESTION.strip_prefix("echo ")).then_some(Dialect::Cmd),
    })
}

impl Conversation {
    /// Whether this is `shell`, by a question that is harmless anywhere. If so, it is learned.
    pub(super) async fn proves_to_be(&mut self, shell: Option<Dialect>, asked_at: Cursor) -> Result<bool, Failure> {
        let (shell, question, answer) = match shell {
            Some(shell @ Dialect::PowerShell) => (shell, "echo $ShellId", "Microsoft.PowerShell"),
            Some(shell @ Dialect::Cmd) => (shell, "echo %OS%", "Windows_NT"),
            _ => return Ok(false),
        };
        let prompt = self.snapshot().line.clone();
        self.enter_line(Typing::new(question, Dialect::Prompt)).await?;
        let has_answered = |talk: &Self| match talk.heard.iter().any(|line| line.text.trim_end() == answer) {
            true => talk.now(true),
            false => talk.after(ms(500), false).filter(|_| {
                !talk.heard.is_empty() && (talk.snapshot().line == prompt || talk.snapshot().prompt.is_some())
            }),
        };
        let is_proven = self.until(ANSWER, has_answered).await? == Some(true);
        if is_proven {
            self.await_prompt().await?;
            self.session.annotate(asked_at..self.snapshot().line_start, None);
            self.memory.is_nested = false;
            self.learn_prompt(shell);
        }
        Ok(is_proven)
    }

    /// Enters a line of our own that ends by printing the opening marker `id`, and awaits the next prompt.
    pub(crate) async fn enter_acknowledged(&mut self, line: &str, id: &str, shell: Dialect) -> Result<(), Failure> {
        self.enter_line(Typing::new(line, shell)).await?;
        let is_ours = |line: &Line| marker(&line.text).is_some_and(|(found, _)| found == id);
        let unanswered = || Failure::new(Cause::NoPrompt, "the shell did not answer, so the command was not sent");
        self.until(ANSWER, |talk| talk.now(()).filter(|_| talk.heard.iter().any(is_ours)))
            .await?
            .ok_or_else(unanswered)?;
        self.until(ANSWER, |talk| talk.now(()).filter(|_| !talk.snapshot().line.is_empty())).await?;
        self.await_prompt().await
    }

    /// Concludes once some shell or login rests at its prompt.
    pub(crate) fn after_handover<T>(&self, conclusion: T) -> Verdict<T> {
        self.after(ms(300), conclusion)
            .filter(|_| matches!(self.snapshot().prompt, Some(Prompt::Shell | Prompt::Login)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_two_shells_are_known_by_their_prompts() {
        for line in [r"PS C:\Users\me> ", "PS /home/me> ", "(venv) PS C:\\> ", "[build]: PS C:\\> ", "PS> "] {
            assert_eq!(windows_shell(line), Some(Dialect::PowerShell), "{line}");
        }
        for line in [r"C:\>", r"me@PC C:\Users\我 (1)>", r"(venv) D:\work>"] {
            assert_eq!(windows_shell(line), Some(Dialect::Cmd), "{line}");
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
