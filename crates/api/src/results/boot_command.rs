//! A command that was run at the bootloader, on the way to another state.

use boardhand_session::Executed;
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::{Masked, text};

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BootCommandResult {
    pub command: Masked,
    pub executed: Executed,
    pub exit_code: Option<i32>,
    pub output: Masked,
    /// `true` if the output crossed a line that damages bytes.
    pub output_unchecked: Option<bool>,
}

impl BootCommandResult {
    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        let outcome = text::list([
            self.exit_code.map(|code| format!("exit code {code}")),
            (self.executed != Executed::Yes).then(|| format!("executed {}", text::word(self.executed))),
            self.output_unchecked.map(|_| "output unchecked".into()),
        ]);
        let head =
            format!("command: {}{}", self.command, if outcome.is_empty() { outcome } else { format!(" ({outcome})") });
        std::iter::once(head).chain(self.output.lines().map(|line| format!("  {line}")))
    }
}
