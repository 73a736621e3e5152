//! One call's view of the lab. An operation reaches sessions, programs and files only through
//! this, and so only as the caller's policy allows.

use std::{path::PathBuf, sync::Arc};

use boardhand_api::{Error, Note};
use boardhand_config::{Authority, Config, Environment};
use boardhand_console::Secrets;
use boardhand_link::LinkError;
use serde_json::Value;

use crate::{
    caller::Caller,
    lab::Lab,
    registry::{Entry, Registry},
    report::{Reporter, Selection},
};

pub struct Context<'a> {
    pub(crate) lab: &'a Lab,
    pub caller: &'a Caller,
    pub config: Arc<Config>,
    /// Why the config cannot be read now.
    config_error: Option<Error>,
    selected: Option<Arc<Entry>>,
    /// Which lines of output the reply is to show.
    pub(crate) selection: Selection,
    notes: Vec<Note>,
    /// The operation's name and arguments, until they are in its session's recording.
    unrecorded: Option<(&'static str, Value)>,
    /// The session that has recorded it, and its id there.
    pub(crate) recorded: Option<(Arc<Entry>, u64)>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(lab: &'a Lab, caller: &'a Caller) -> Self {
        let (config, config_error) = lab.refresh_config();
        let (selected, selection, notes, unrecorded, recorded) = Default::default();
        Self { lab, caller, config, config_error, selected, selection, notes, unrecorded, recorded }
    }

    pub(crate) fn recording(self, operation: &'static str, arguments: Value) -> Self {
        Self { unrecorded: Some((operation, arguments)), ..self }
    }

    pub fn authority(&self) -> Authority {
        self.caller.authority(&self.config, self.config_error.is_none())
    }

    pub fn config_error(&self) -> Option<Error> {
        self.config_error.clone()
    }

    /// Fails while the config is broken, for what must not be done under the last one that could be read.
    pub fn check_config(&self) -> Result<(), Error> {
        self.config_error().map_or(Ok(()), Err)
    }

    pub fn environment(&self) -> &Environment {
        &self.lab.environment
    }

    /// Where scripts run, and where relative paths in the sandbox start.
    pub fn work_dir(&self) -> PathBuf {
        self.config.dirs().work.unwrap_or_else(|| self.caller.cwd.clone())
    }

    pub fn secrets(&self) -> Secrets {
        self.lab.secrets()
    }

    pub fn registry(&self) -> &Registry {
        &self.lab.registry
    }

    /// State of this type that lasts as long as the lab.
    pub fn extension<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        self.lab.extensions.get()
    }

    /// Runs a program that the policy has allowed, and ends it if the server exits first.
    pub async fn run_program<T>(&self, program: impl Future<Output = Result<T, LinkError>>) -> Result<T, Error> {
        self.lab.programs.run(program).await
    }

    pub fn reporter<'b>(&'b self, entry: &'b Entry) -> Reporter<'b> {
        Reporter::new(entry, self.caller, self.secrets(), &self.selection)
    }

    /// Makes `entry` the session that the reply is about.
    pub fn select(&mut self, entry: Arc<Entry>) -> Arc<Entry> {
        if let Some((operation, arguments)) = self.unrecorded.take() {
            self.recorded = entry.session().record_call(operation, arguments).map(|id| (entry.clone(), id));
        }
        self.selected.insert(entry).clone()
    }

    pub(crate) fn deselect(&mut self) {
        self.selected = None;
    }

    pub(crate) fn selected(&self) -> Option<&Arc<Entry>> {
        self.selected.as_ref()
    }

    /// Adds a note to the reply, even if the operation then fails.
    pub fn note(&mut self, note: impl Into<Note>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub(crate) fn notes(&self) -> &[Note] {
        &self.notes
    }
}
