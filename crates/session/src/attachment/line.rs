//! The line that a person is typing: when it is over, and what it ran.

use std::time::Duration;

use boardhand_console::{Cursor, is_marker};
use boardhand_triage::{Prompt, State};
use tokio::time::Instant;

use super::CTRL_C;
use crate::{Session, Snapshot, Watch, abridge, lock};

/// Enter in both forms, and Ctrl-C.
pub(super) const ENDINGS: [u8; 3] = [b'\r', b'\n', CTRL_C];
/// Longer than an echo takes.
const SETTLE_TIME: Duration = Duration::from_millis(700);
/// Where no prompt is known, keys may each be a command of their own, and no Enter may ever come.
const IDLE_LIMIT: Duration = Duration::from_secs(30);
const KEPT_BYTES: usize = 1024;
const COMMAND_CHARS: usize = 300;

pub(super) struct OpenLine {
    pub(super) prompt: Option<Prompt>,
    /// The console's line before the first key, and where it starts.
    bare: String,
    start: Cursor,
    is_unknown: bool,
    /// The last of the keys.
    keys: Vec<u8>,
    pressed_at: Instant,
}

impl OpenLine {
    pub(super) fn new(snapshot: &Snapshot) -> Self {
        Self {
            prompt: snapshot.prompt,
            bare: snapshot.line.clone(),
            start: snapshot.line_start,
            is_unknown: snapshot.prompt.is_none()
                && matches!(snapshot.state, State::Unknown | State::Booting | State::Crashed),
            keys: Vec::new(),
            pressed_at: Instant::now(),
        }
    }

    pub(super) fn press(&mut self, keys: &[u8]) {
        self.keys.extend(keys);
        self.keys.drain(..self.keys.len().saturating_sub(KEPT_BYTES));
        self.pressed_at = Instant::now();
    }

    pub(super) fn has_ended(&self) -> bool {
        self.keys.last().is_some_and(|key| ENDINGS.contains(key))
    }

    pub(super) fn typed(&self) -> &[u8] {
        &self.keys[..self.keys.len() - usize::from(self.has_ended())]
    }

    /// When the line counts as ended without an Enter: it was erased, or the keys went to a program. Text that
    /// still stands at a prompt never times out, since the rest of it could then run as a command of its own.
    pub(super) fn ends_at(&self, watch: &Watch, cols: u16) -> Option<Instant> {
        let snapshot = &watch.snapshot;
        let is_prompt = snapshot.prompt.is_some_and(|prompt| !matches!(prompt, Prompt::Password | Prompt::Unsure));
        let is_bare = (snapshot.line == self.bare || snapshot.line_start > self.start)
            && watch.transcript.unfinished(cols.into()).right.trim().is_empty();
        match is_prompt && is_bare {
            true => Some(self.pressed_at.max(snapshot.text_at) + SETTLE_TIME),
            false => self.is_unknown.then_some(self.pressed_at + IDLE_LIMIT),
        }
    }
}

/// Finds a person's commands in what the board echoes after a prompt. So they are as the shell got
/// them, after any editing, and never a password, which is not echoed and follows no such prompt.
#[derive(Default)]
pub(super) struct CommandFinder {
    /// How many lines have been entered and not seen yet.
    expected: usize,
    /// How many jobs had started by then. Lines after the start of a later job are not the person's.
    jobs_started: u64,
    /// The rows so far of a line that is wider than the terminal.
    rows: String,
}

impl CommandFinder {
    pub(super) fn expect(&mut self, line: &OpenLine, session: &Session) {
        if line.keys.last() != Some(&CTRL_C) && !matches!(line.prompt, Some(Prompt::Password | Prompt::Login)) {
            self.expected += 1;
            self.jobs_started = lock(&session.capture).peers.jobs_started;
        }
    }

    pub(super) fn commands(&mut self, watch: &mut Watch, session: &Session) -> Vec<String> {
        let mut commands = Vec::new();
        for line in watch.transcript.by_ref().filter(|line| !line.is_kernel()) {
            if is_marker(&line.text) {
                self.expected = 0;
            }
            if self.expected == 0 {
                continue;
            }
            self.rows += &line.text;
            // BusyBox breaks the line itself at the terminal's edge.
            if line.text.chars().count() == usize::from(session.size().cols) && self.rows.len() < KEPT_BYTES {
                continue;
            }
            if let Some(command) = after_prompt(&std::mem::take(&mut self.rows), session) {
                self.expected -= 1;
                commands.extend((!command.is_empty()).then(|| abridge(command, COMMAND_CHARS)));
            }
        }
        let is_answered = watch.is_current() && watch.snapshot.prompt.is_some() && !watch.snapshot.is_answering;
        if is_answered && self.jobs_started != lock(&session.capture).peers.jobs_started {
            self.expected = 0;
        }
        commands
    }
}

fn after_prompt<'a>(line: &'a str, session: &Session) -> Option<&'a str> {
    let ends = line.match_indices(['#', '$', '>', '%', ')']).map(|(at, _)| at + 1).take(4);
    let takes_commands = |end: &usize| {
        let prompt = line.get(..end + 1).filter(|spaced| spaced.ends_with(' ')).unwrap_or(&line[..*end]);
        use Prompt::{Application, Bootloader, Locked, Shell, VendorCli};
        matches!(session.classify(prompt), Some(Shell | Bootloader | Application | VendorCli | Locked))
    };
    ends.into_iter().find(takes_commands).map(|end| line[end..].trim())
}
