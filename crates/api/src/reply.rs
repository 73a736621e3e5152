//! The envelope around every result.

use boardhand_console::Cursor;
use boardhand_debug::report::Stop;
use boardhand_session::{Alert, Event};
use boardhand_triage::{State, TestResults};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Code, CommandStatus, Error, Masked, Note, Reader, text::Parts};

/// `docs/replies.md` describes each field.
#[derive(Clone, Debug, Default)]
pub struct Reply<T> {
    pub session: Option<String>,
    pub status: Option<Status>,
    pub state: Option<State>,
    /// The name of the profile in use.
    pub profile: Option<String>,
    /// A job that fails still has a result, such as the output so far.
    pub error: Option<Error>,
    pub notes: Vec<Note>,
    pub alerts: Vec<Masked<Alert>>,
    pub events: Vec<Masked<Event>>,
    pub kernel: Vec<Masked>,
    /// Where a debugger's target has stopped.
    pub stop: Option<Masked<Stop>>,
    pub cursor: Option<Cursor>,
    pub result: T,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    Running,
    Matched,
    Quiet,
    Timeout,
    Crashed,
    NeedsInput,
    NeedsKey,
    Closed,
    Halted,
}

/// What an operation answers with. The default is the result of a request that was refused.
pub trait OperationResult: Default + Send + 'static {
    /// Adds itself to the plain text of a reply.
    fn describe(&self, _parts: &mut Parts) {}

    /// How the command stands, if this is about one.
    fn command(&self) -> Option<&CommandStatus> {
        None
    }

    fn exit_code(&self) -> Option<i32> {
        self.command()?.exit_code
    }

    fn tests(&self) -> Option<&TestResults> {
        self.command()?.tests.as_deref()
    }
}

impl OperationResult for () {}

impl<T: Default> Reply<T> {
    pub fn of(status: Status) -> Self {
        Self { status: Some(status), ..Self::default() }
    }

    pub fn done(result: T) -> Self {
        Self { result, ..Self::of(Status::Done) }
    }
}

impl<T> Reply<T> {
    pub fn note(mut self, note: impl Into<Note>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn with_notes(mut self, notes: impl IntoIterator<Item = impl Into<Note>>) -> Self {
        self.notes.extend(notes.into_iter().map(Into::into));
        self
    }

    /// The same envelope around another result.
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Reply<U> {
        let Self { session, status, state, profile, error, notes, alerts, events, kernel, stop, cursor, result } = self;
        Reply {
            session,
            status,
            state,
            profile,
            error,
            notes,
            alerts,
            events,
            kernel,
            stop,
            cursor,
            result: change(result),
        }
    }

    pub fn json(&self, reader: &dyn Reader) -> Json<'_, T> {
        let Self { session, status, state, profile, error, notes, alerts, events, kernel, stop, cursor, result } = self;
        let (error, notes) = (error.as_ref().map(|error| error.json(reader)), reader.notes(notes));
        let (session, profile) = (session.as_deref(), profile.as_deref());
        Json {
            session,
            status: *status,
            state: *state,
            profile,
            error,
            notes,
            alerts,
            events,
            kernel,
            stop: stop.as_ref(),
            cursor: *cursor,
            result,
        }
    }
}

impl<T: Default> From<Error> for Reply<T> {
    fn from(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

/// A reply as one flat object, in the words of a reader. A field that does not apply is absent.
#[skip_serializing_none]
#[derive(Serialize)]
pub struct Json<'a, T> {
    session: Option<&'a str>,
    status: Option<Status>,
    state: Option<State>,
    profile: Option<&'a str>,
    error: Option<JsonError<'a>>,
    notes: Vec<String>,
    alerts: &'a [Masked<Alert>],
    events: &'a [Masked<Event>],
    kernel: &'a [Masked],
    stop: Option<&'a Masked<Stop>>,
    cursor: Option<Cursor>,
    #[serde(flatten)]
    result: &'a T,
}

#[derive(Serialize)]
pub struct JsonError<'a> {
    code: Code,
    message: &'a str,
    hint: String,
}

impl Error {
    pub fn json(&self, reader: &dyn Reader) -> JsonError<'_> {
        JsonError { code: self.code, message: &self.message, hint: reader.hint(&self.hint) }
    }
}
