//! Finding a shell on a link with no terminal, where it shows no prompt and no key can probe it.

use boardhand_session::{Cause, Failure};

use super::Stop;
use crate::{Dialect, ms, talk::Conversation};

/// How long a program is given to show that it has a prompt: one that should be a shell, and any other.
const SHELL_SILENCE: std::time::Duration = ms(300);
const OTHER_SILENCE: std::time::Duration = ms(5000);

impl Conversation {
    pub(crate) fn has_terminal(&self) -> bool {
        self.session.endpoint().has_terminal()
    }

    fn may_be_shell(&self) -> bool {
        self.settings.dialect.map_or(self.settings.expects_shell, |dialect| dialect == Dialect::Posix)
    }

    pub(super) fn promptless_silence(&self) -> std::time::Duration {
        if self.may_be_shell() { SHELL_SILENCE } else { OTHER_SILENCE }
    }

    /// With no line editor, the rest of an unfinished line would run together with ours.
    pub(super) fn check_line_is_empty(&self) -> Result<(), Failure> {
        if self.has_terminal()
            || self.snapshot().last_input.is_none_or(|last| self.settings.enter.as_bytes().ends_with(&[last]))
        {
            return Ok(());
        }
        let message = "raw input has left a line unfinished, and with no terminal it cannot be erased: send Enter";
        Err(Failure::new(Cause::NeedsInput, message))
    }

    pub(super) async fn find_promptless_shell(&mut self) -> Result<Stop, Failure> {
        let why = if !self.may_be_shell() {
            "it shows no prompt, and is not known to be a shell"
        } else if let Some(stop @ Stop::Ready(Dialect::Posix)) = self.ask_who(false).await? {
            return Ok(stop);
        } else {
            "it did not answer as a POSIX shell does"
        };
        Err(Failure::new(Cause::NoTerminal, format!("what is there has no terminal, and {why}")))
    }
}
