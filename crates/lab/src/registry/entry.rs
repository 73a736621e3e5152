//! An open session, and how far each caller has got in it.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock, Weak},
    time::Duration,
};

use boardhand_console::Cursor;
use boardhand_dialect::{Console, LastTold};
use boardhand_link::{Controls, wait_at_most};
use boardhand_session::{Cause, Failure, Job, JobKind, LinkState, Session, lock, record::Recorder};
use boardhand_triage::{Prompt, State};
use jiff::Timestamp;
use tokio::time::Instant;

use super::origin::Origin;
use crate::{
    boots::History,
    caller::{Backlog, Caller},
    extensions::Extensions,
};

/// How long a cancelled transfer gets to tell the board, of the second that our exit may take.
const CANCEL_TRANSFER: Duration = Duration::from_millis(450);

/// What a session is being written to.
#[derive(Default)]
pub struct Recorders {
    pub(crate) all: Vec<Recorder>,
    /// A copy as plain text.
    pub(crate) transcript: Option<PathBuf>,
}

impl Recorders {
    pub(crate) async fn catch_up(&self) {
        for recorder in &self.all {
            recorder.catch_up().await;
        }
    }
}

pub struct Entry {
    pub console: Console,
    pub origin: Origin,
    pub opened_at: Timestamp,
    pub(crate) recorders: Recorders,
    pub(crate) history: OnceLock<Arc<History>>,
    readers: Mutex<HashMap<String, Reader>>,
    pub extensions: Extensions,
}

#[derive(Default)]
struct Reader {
    /// The end of what the caller has been shown.
    cursor: Cursor,
    told: Option<LastTold>,
    /// The last job of whose end the caller knows.
    known_job: Weak<Job>,
    /// Where the last password prompt began that was answered with a configured secret.
    answered_prompt: Option<Cursor>,
    /// Where the test report starts whose end the caller has yet to hear.
    open_report: Option<Cursor>,
    /// The reports up to here have been told, though the log may be unread.
    reports_told: Cursor,
}

impl Entry {
    pub(crate) fn new(session: Arc<Session>, origin: Origin, recorders: Recorders) -> Self {
        Self {
            console: Console::new(session),
            origin,
            opened_at: Timestamp::now(),
            recorders,
            history: OnceLock::new(),
            readers: Mutex::default(),
            extensions: Extensions::default(),
        }
    }

    pub fn session(&self) -> &Arc<Session> {
        &self.console.session
    }

    /// A transfer is cancelled first, so that the board is not left waiting for the rest of a file.
    pub(crate) async fn close(&self) {
        if let Some(job) = self.running_job().filter(|job| job.kind == JobKind::Transfer) {
            job.interrupt();
            wait_at_most(CANCEL_TRANSFER, job.ended()).await;
        }
        self.session().close().await;
        self.recorders.catch_up().await;
        self.history.get().inspect(|history| history.save());
    }

    fn reader<T>(&self, caller: &Caller, with: impl FnOnce(&mut Reader) -> T) -> T {
        with(lock(&self.readers).entry(caller.name.clone()).or_default())
    }

    pub(crate) fn forget_readers(&self, prefix: &str) {
        lock(&self.readers).retain(|name, _| !name.starts_with(prefix));
    }

    pub fn unread(&self, caller: &Caller) -> Cursor {
        self.reader(caller, |reader| reader.cursor).max(self.session().history_end())
    }

    pub fn unread_bytes(&self, caller: &Caller) -> u64 {
        self.session().snapshot().end.saturating_sub(self.unread(caller))
    }

    /// Looking back at history does not make it unread again.
    pub fn mark_read(&self, caller: &Caller, cursor: Cursor) {
        if caller.marks_read.output {
            self.reader(caller, |reader| reader.cursor = reader.cursor.max(cursor));
            self.keep_unread(caller);
        }
    }

    /// Makes all that has happened so far known to the caller.
    pub(crate) fn skip_to_end(&self, caller: &Caller) {
        let ended = self.session().job().filter(|job| !job.is_running());
        let (cursor, known_job) =
            (self.session().snapshot().end, ended.as_ref().map(Arc::downgrade).unwrap_or_default());
        self.reader(caller, |reader| *reader = Reader { cursor, known_job, ..Reader::default() });
    }

    /// Makes what `other` has been told known to `caller` too.
    pub(crate) fn catch_up_with(&self, other: &Caller, caller: &Caller) {
        self.mark_read(caller, self.unread(other));
        let job = self.reader(other, |reader| reader.known_job.upgrade());
        job.inspect(|job| self.mark_end_reported(caller, job));
        self.report_state(caller);
    }

    /// Where the test reports start that the caller's next reply is about.
    pub(crate) fn reports_from(&self, caller: &Caller) -> Cursor {
        let (open, told) = self.reader(caller, |reader| (reader.open_report, reader.reports_told));
        open.unwrap_or_else(|| self.unread(caller)).max(told)
    }

    pub(crate) fn pass_over_reports(&self, caller: &Caller, upto: Cursor) {
        self.reader(caller, |reader| (reader.open_report, reader.reports_told) = (None, upto));
    }

    pub(crate) fn set_open_report(&self, caller: &Caller, start: Option<Cursor>) {
        if caller.marks_read.output {
            self.reader(caller, |reader| reader.open_report = start);
        }
    }

    pub(crate) fn keep_unread(&self, caller: &Caller) {
        if caller.backlog != Backlog::Evicted {
            self.session().keep_from(self.unread(caller), caller.backlog == Backlog::Paced);
        }
    }

    pub fn is_known_to_others(&self, caller: &Caller) -> bool {
        lock(&self.readers).iter().any(|(name, reader)| *name != caller.name && reader.told.is_some())
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.session().snapshot().link, LinkState::Ended { .. })
    }

    pub fn running_job(&self) -> Option<Arc<Job>> {
        self.session().job().filter(|job| job.is_running())
    }

    /// The last job, if it has begun and no reply has told the caller how it ended.
    pub(crate) fn unreported_job(&self, caller: &Caller) -> Option<Arc<Job>> {
        let known = self.reader(caller, |reader| reader.known_job.clone());
        let is_unreported = |job: &Arc<Job>| known.as_ptr() != Arc::as_ptr(job);
        self.session().job().filter(|job| is_unreported(job) && job.progress().committed_at.is_some())
    }

    pub(crate) fn mark_end_reported(&self, caller: &Caller, job: &Arc<Job>) {
        if caller.marks_read.job_end {
            self.reader(caller, |reader| reader.known_job = Arc::downgrade(job));
        }
    }

    /// Whether the password prompt at `cursor` has not been answered before.
    pub(crate) fn is_fresh_prompt(&self, caller: &Caller, cursor: Cursor) -> bool {
        self.reader(caller, |reader| reader.answered_prompt.replace(cursor) != Some(cursor))
    }

    /// What the link can do besides carrying bytes.
    pub(crate) fn controls(&self) -> Result<Arc<dyn Controls>, Failure> {
        match self.session().snapshot().link {
            LinkState::Up { controls, .. } => Ok(controls),
            down => Err(Failure::new(Cause::LinkLost, down.why_down().unwrap_or_default())),
        }
    }

    pub fn state(&self) -> State {
        if self.session().board().is_halted() { State::Halted } else { self.console_state() }
    }

    /// The state that a halted board goes on in.
    fn console_state(&self) -> State {
        let snapshot = self.session().snapshot();
        let is_command = |job: &Arc<Job>| job.kind == JobKind::Command && job.progress().output.is_some();
        if self.running_job().is_some_and(|job| job.kind == JobKind::Transfer && job.progress().committed_at.is_some())
        {
            return State::Busy;
        }
        match (self.running_job().filter(is_command), snapshot.prompt) {
            (Some(_), Some(Prompt::Application)) => State::Application,
            (Some(_), _) => State::Busy,
            (None, _) => snapshot.state,
        }
    }

    /// The state. A later command of this caller is refused if the board has left it.
    pub fn report_state(&self, caller: &Caller) -> State {
        let (epoch, state) = (self.session().snapshot().epoch, self.console_state());
        // A serial line that is down leads back to the same shell, as far as the caller knows.
        let is_gap = state == State::Disconnected && self.session().endpoint().was_running();
        self.reader(caller, |reader| {
            let kept = reader.told.filter(|told| is_gap && told.epoch == epoch);
            reader.told = kept.or(Some(LastTold { state, epoch, at: Instant::now() }));
        });
        if self.session().board().is_halted() { State::Halted } else { state }
    }

    pub fn last_reported(&self, caller: &Caller) -> Option<LastTold> {
        self.reader(caller, |reader| reader.told)
    }
}
