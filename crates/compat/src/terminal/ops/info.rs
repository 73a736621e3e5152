//! How a terminal stands.

use boardhand_api::{Mask, Masked, OperationResult};
use boardhand_console::Secrets;
use jiff::Timestamp;

#[derive(Default)]
pub struct TerminalInfo {
    pub pid: Option<u32>,
    pub activity: Activity,
    /// The last input or output.
    pub active_at: Timestamp,
    /// The line at which the terminal waits.
    pub prompt: Option<Masked>,
    pub pending: Option<Masked<Command>>,
    pub last: Option<Masked<Command>>,
    /// That of the terminal's own program.
    pub exit_code: Option<i32>,
}

impl OperationResult for TerminalInfo {}

impl TerminalInfo {
    pub fn status(&self) -> &'static str {
        if self.activity == Activity::Ended { "terminated" } else { "active" }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Activity {
    /// The program waits for its next command.
    #[default]
    Idle,
    /// What was entered has not ended, and waits for input.
    Asking,
    Working,
    Ended,
}

#[derive(Clone)]
pub struct Command {
    /// Cut short if it is long.
    pub text: String,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// Only if it was observed.
    pub exit_code: Option<i32>,
}

impl Mask for Command {
    fn mask(&mut self, secrets: &Secrets) {
        secrets.mask_excerpt(&mut self.text);
    }
}
