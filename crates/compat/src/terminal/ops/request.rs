//! Requests for a local program that is used as a person uses a terminal: by typing at it and
//! reading its lines, with no telling commands from answers.

use std::collections::BTreeMap;

use boardhand_console::Cursor;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Start(Start),
    On { session: String, action: Action },
}

/// Returns once a shell shows its first prompt.
#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    pub program: String,
    pub cwd: Option<String>,
    /// All of the program's variables. Without them it inherits ours.
    pub env: Option<BTreeMap<String, String>>,
    /// The session is closed after this long with no input or output.
    pub idle_timeout_ms: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Describe,
    /// Enter is CR.
    Type(String),
    /// Waits until nothing is at work and it has been quiet for so long.
    Settle {
        quiet_ms: u64,
        timeout_ms: u64,
    },
    Lines(Lines),
    /// Sends this signal, gives it time to act, and closes the session.
    Kill(String),
}

/// The first and last lines of a stretch of the log, or the screen of a full-screen program.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Lines {
    /// Without it, the stretch is the newest `scrollback` lines.
    pub since: Option<Cursor>,
    pub scrollback: usize,
    pub head: usize,
    pub tail: usize,
    pub max_chars: usize,
    /// With returns and escape sequences.
    pub is_verbatim: bool,
    /// Of lines in a row that differ only in a spinner's frame, keeps the last.
    pub folds_spinners: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Info {
    pub pid: Option<u32>,
    pub activity: Activity,
    /// The last input or output.
    pub active_at: Timestamp,
    /// The line at which the terminal waits.
    pub prompt: Option<String>,
    pub pending: Option<Command>,
    pub last: Option<Command>,
    /// The program's own.
    pub exit_code: Option<i32>,
    pub lines: Option<LineCounts>,
}

impl Info {
    pub(crate) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        self.pending.iter_mut().chain(&mut self.last).map(|command| &mut command.text).chain(&mut self.prompt)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// The program waits for its next command.
    Idle,
    /// What was entered has not ended, and waits for input.
    Asking,
    Working,
    Ended,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    pub text: String,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// Only if it was observed.
    pub exit_code: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct LineCounts {
    /// In the whole log.
    pub total: usize,
    /// In the stretch, as are the bytes and characters.
    pub lines: usize,
    pub bytes: usize,
    pub chars: usize,
    /// Those of them between the head and the tail.
    pub omitted: usize,
    /// Whether there were lines before the stretch that were asked for too.
    pub has_earlier: bool,
}
