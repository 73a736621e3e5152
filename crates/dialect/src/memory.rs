//! What one conversation on a console leaves for the next.

use boardhand_console::Cursor;
use boardhand_session::Snapshot;
use boardhand_triage::{Prompt, State};

use crate::{
    Dialect,
    lock::Pending,
    posix::Frame,
    route::Home,
    typing::{LineEditor, Pace},
};

const MAX_OUTER_IDS: usize = 32;

#[derive(Clone, Default)]
pub(crate) struct Memory {
    proof: Option<Proof>,
    /// The last prompt of whatever was proven.
    pub(crate) prompt: Option<String>,
    /// What the shell has of our functions.
    pub(crate) frame: Option<Frame>,
    pub(crate) home: Option<Home>,
    /// Where the last conversation ended.
    pub(crate) ended_at: Cursor,
    /// Whether a REPL here was started from a shell, which is where leaving it leads.
    pub(crate) is_nested: bool,
    /// The ids of the last commands that started another shell, whose end they report.
    outer_ids: Vec<String>,
    /// The board's own login prompt, if it holds a host name.
    pub(crate) login_prompt: Option<String>,
    /// The epoch in which we typed something that was neither entered nor seen to be cleared.
    pub(crate) left_typed: Option<u64>,
    /// How many terminal queries had been answered when the shell's line was last known to be empty.
    pub(crate) answers: u64,
    pub(crate) pace: Pace,
    pub(crate) editor: LineEditor,
    /// Attempts in a row of which nothing at all was echoed.
    pub(crate) silent_attempts: usize,
    /// Lines in a row from which a bootloader did not delete their guard.
    pub(crate) kept_guards: u32,
    /// How many raw sends there had been when the line was last emptied of their text.
    pub(crate) cleared_inputs: u64,
    /// Whether the last key was refused.
    pub(crate) was_key_refused: bool,
    /// The epoch in which a lock was last opened.
    pub(crate) unlocked_in: Option<u64>,
    /// The stop key that was last sent, for a boot whose countdown has not named one yet.
    pub(crate) stop_key: Option<String>,
    pub(crate) challenge: Option<Pending>,
    /// What the lock last said about its attempts.
    pub(crate) attempts_left: Option<u32>,
}

/// That a dialect was spoken here, and the counts whose change would put that in doubt.
#[derive(Clone, PartialEq)]
struct Proof(Dialect, [u64; 4]);

impl Proof {
    fn new(dialect: Dialect, snapshot: &Snapshot) -> Self {
        Self(dialect, [snapshot.epoch, snapshot.connections, snapshot.reset_signs, snapshot.inputs])
    }
}

impl Memory {
    pub(crate) fn prove(&mut self, dialect: Dialect, snapshot: &Snapshot) {
        self.proof = Some(Proof::new(dialect, snapshot));
    }

    pub(crate) fn note_outer(&mut self, id: &str) {
        self.outer_ids.insert(0, id.to_owned());
        self.outer_ids.truncate(MAX_OUTER_IDS);
    }

    pub(crate) fn is_outer(&self, id: &str) -> bool {
        self.outer_ids.iter().any(|outer| outer == id)
    }

    pub(crate) fn doubt(&mut self) {
        self.proof = None;
    }

    pub(crate) fn last_proven(&self) -> Option<Dialect> {
        self.proof.as_ref().map(|proof| proof.0)
    }

    /// The prompt of the REPL that was last proven, if nobody has typed at it since.
    pub(crate) fn repl_prompt(&self, snapshot: &Snapshot) -> Option<String> {
        self.prompt.clone().filter(|_| self.proof == Some(Proof::new(Dialect::Prompt, snapshot)))
    }

    /// The dialect that can be spoken without asking, because nothing has happened since it was.
    pub(crate) fn proven(&self, snapshot: &Snapshot) -> Option<Dialect> {
        let proof = self.proof.as_ref().filter(|proof| **proof == Proof::new(proof.0, snapshot))?;
        let fits = snapshot.state == proof.0.state() || (proof.0.is_shell() && snapshot.state == State::Application);
        (fits && self.left_typed.is_none() && snapshot.prompt != Some(Prompt::VendorCli)).then_some(proof.0)
    }
}
