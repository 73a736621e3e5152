//! What one conversation on a console leaves for the next.

use boardhand_console::Cursor;
use boardhand_session::Snapshot;
use boardhand_triage::{Prompt, State};

use super::state::{PartState, States};
use crate::{dialects::Dialect, timing::RoundTrip};

#[derive(Clone, Default)]
pub(crate) struct Memory {
    pub(super) identified: Option<Identified>,
    /// The last prompt of whatever was identified.
    pub(super) prompt: Option<String>,
    /// Whether a REPL here was started from a shell, which is where leaving it leads.
    pub(super) is_nested: bool,
    /// The epoch in which we typed something that was neither entered nor seen to be cleared.
    pub(super) typed_in: Option<u64>,
    /// Where in the log the last conversation ended.
    pub(super) ended_at: Cursor,
    pub(super) round_trip: RoundTrip,
    states: States,
}

/// A dialect that has answered here, and the counters whose change would put that in doubt.
#[derive(Clone, Copy)]
pub(super) struct Identified {
    pub(super) dialect: &'static dyn Dialect,
    counters: [u64; 4],
}

impl Identified {
    pub(super) fn new(dialect: &'static dyn Dialect, snapshot: &Snapshot) -> Self {
        Self { dialect, counters: [snapshot.epoch, snapshot.connections, snapshot.reset_signs, snapshot.inputs] }
    }
}

impl Memory {
    pub(super) fn state<T: PartState>(&self) -> &T {
        self.states.get()
    }

    pub(crate) fn state_mut<T: PartState>(&mut self) -> &mut T {
        self.states.get_mut()
    }

    pub(crate) fn note_nested(&mut self) {
        self.is_nested = true;
    }

    /// The last dialect, if there has been no reset, reconnect or raw input since.
    pub(super) fn undisturbed(&self, snapshot: &Snapshot) -> Option<&'static dyn Dialect> {
        self.identified.filter(|it| it.counters == Identified::new(it.dialect, snapshot).counters).map(|it| it.dialect)
    }

    /// The dialect that can be used without identifying it again.
    pub(crate) fn dialect(&self, snapshot: &Snapshot) -> Option<&'static dyn Dialect> {
        let dialect = self.undisturbed(snapshot)?;
        let fits = snapshot.state == dialect.state() || (dialect.is_shell() && snapshot.state == State::Application);
        (fits && self.typed_in.is_none() && snapshot.prompt != Some(Prompt::VendorCli)).then_some(dialect)
    }
}
