//! Keeping the port's memory true, so that the next process knows what it was left doing.

use std::sync::LazyLock;

use boardhand_session::{Activity, Cause, Executed, Failure, Owner, abridge};
use boardhand_triage::Prompt;
use regex::Regex;

use super::Stop;
use crate::{CTRL_U, Dialect, ms, talk::Conversation};

const LABEL_CHARS: usize = 60;
/// Ctrl-N asks an editor for a later line of its history, and there is none. A tty echoes it as `^N`.
const EDITOR_TEST: &[u8] = b"\x0e ";

impl Conversation {
    /// Before the command is typed, since this process may be killed at any moment.
    pub(crate) fn remember_running(&mut self, command: &str, dialect: Dialect) {
        self.has_marked_port = true;
        let activity = Activity::Running(abridge(command, LABEL_CHARS));
        self.session.remember(|port| {
            (port.activity, port.prompt) = (activity, self.memory.prompt.clone());
            if dialect != Dialect::Posix {
                port.owner = Owner::Other;
            }
        });
    }

    pub(crate) fn remember_end(&self, failure: Option<Cause>) {
        let (progress, snapshot) = (self.job().progress(), self.snapshot());
        let may_be_running = progress.exit_code.is_none()
            && failure.is_some_and(|cause| !matches!(cause, Cause::Changed | Cause::Crashed | Cause::Reset));
        let is_back = failure != Some(Cause::LinkLost) && self.memory.prompt.as_ref() == Some(&snapshot.line);
        let dialect = self.memory.proven(snapshot);
        self.session.remember(|port| match dialect {
            Some(dialect) => {
                (port.activity, port.prompt) = (Activity::AtPrompt, self.memory.prompt.clone());
                if dialect != Dialect::Posix {
                    port.owner = Owner::Other;
                }
            }
            None if !self.has_marked_port => {}
            None if progress.executed == Executed::No || is_back => port.activity = Activity::AtPrompt,
            None if may_be_running => {}
            None => port.activity = Activity::Unknown,
        });
    }

    /// Finds out whether a shell that is new to this port has a line editor, and so can answer a probe.
    pub(crate) async fn remember_shell(&mut self) -> Result<(), Failure> {
        let id = self.memory.frame.as_ref().map(|frame| frame.shell.clone()).unwrap_or_default();
        let is_known = |owner| matches!(owner, Owner::Shell { id: known, .. } if known == id && !id.is_empty());
        if !self.checks_echo(Dialect::Posix) || is_known(self.session.port_memory().owner) {
            return Ok(());
        }
        self.test_editor(id, EDITOR_TEST, "^N ").await
    }

    /// Finds the prompt, and tries the probe's own key on a shell there. That clears its screen, but
    /// also shows an editor that takes the key for text, as bash's does in vi mode.
    pub(crate) async fn locate_afresh(&mut self) -> Result<(), Failure> {
        if self.locate(None).await? == Stop::Ready(Dialect::Posix)
            && let Owner::Shell { id, has_editor: true } = self.session.port_memory().owner
        {
            self.test_editor(id, b"\x0c ", "^L ").await?;
        }
        Ok(())
    }

    /// `echo` is what `keys` look like where no editor takes them.
    async fn test_editor(&mut self, id: String, keys: &[u8], echo: &str) -> Result<(), Failure> {
        self.forget().await?;
        let (prompt, patience) = (self.row(), self.memory.pace.patience());
        self.say(keys).await?;
        self.until(patience, |talk| talk.now(()).filter(|_| talk.row() != prompt && talk.row().left.ends_with(' ')))
            .await?;
        let has_editor = !self.row().left.ends_with(echo);
        self.say(&CTRL_U.repeat(2)).await?;
        self.until(patience, |talk| talk.after(ms(5), ()).filter(|_| talk.row() == prompt)).await?;
        self.session.remember(|port| port.owner = Owner::Shell { id, has_editor });
        Ok(())
    }

    /// The command that was not seen to end, if any.
    pub(super) fn left_running(&self) -> Option<String> {
        if let Activity::Running(command) = self.session.port_memory().activity { Some(command) } else { None }
    }

    /// Whether that command would take any key for its answer.
    pub(super) fn has_left_key_reader(&self) -> bool {
        static READS_KEYS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\bread( +-\w+)* +-\w*[nNk]").expect("valid"));
        self.left_running().is_some_and(|command| READS_KEYS.is_match(&command))
    }

    /// Whether the line that an editor has just drawn in `echo` is that command's question.
    pub(super) fn has_drawn_question(&self, echo: &str) -> bool {
        use Prompt::{Continuation, Question, Unsure};
        let has_known_prompt = self.session.port_memory().prompt.is_some_and(|known| echo.contains(&known));
        matches!(self.snapshot().prompt, None | Some(Unsure | Continuation | Question))
            && !has_known_prompt
            && self.left_running().is_some()
    }

    /// Whether `prompt` may be only what that command has printed last.
    pub(super) fn may_be_commands_own(&self, prompt: Prompt) -> bool {
        let port = self.session.port_memory();
        matches!(prompt, Prompt::Shell | Prompt::Unsure | Prompt::Continuation)
            && matches!(port.activity, Activity::Running(_))
            && (prompt != Prompt::Shell || port.owner != Owner::Other)
            && port.prompt.as_ref() != Some(&self.snapshot().line)
    }
}

pub(super) fn still_running(command: &str) -> Failure {
    Failure::new(Cause::LeftRunning, format!("`{command}` was left running here, and no prompt has been seen since"))
}
