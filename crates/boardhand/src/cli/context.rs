//! What every command has: the lab as the person at the command line uses it, and the way to end.

use std::{
    fmt::Display,
    io::{self, Write},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use boardhand_api::{JobReport, OperationResult, Reply, Status};
use boardhand_compat::config::SetName;
use boardhand_lab::{Backlog, Caller, Lab, MarksRead, Operation};
use boardhand_session::Executed;
use boardhand_triage::Severity;
use serde::Serialize;

use super::wording::Person;
use crate::stderr::tell;

/// The exit code when boardhand itself has failed, as with ssh; and when the time was up, as with timeout.
pub const FAILED: u8 = 255;
pub const TIMED_OUT: u8 = 124;

/// Output was evicted unread, or stdout has refused it as a full disk does, so no command may count as a success.
pub static HAS_LOST_OUTPUT: AtomicBool = AtomicBool::new(false);

pub struct Cli {
    pub lab: Arc<Lab>,
    pub caller: Caller,
    pub is_json: bool,
    pub flags: ServerFlags,
}

/// The flags with which `init` was called, which the clients are to give the server.
pub struct ServerFlags {
    pub config: Option<PathBuf>,
    pub yaml: Option<PathBuf>,
    pub tools: Vec<SetName>,
    pub allow: Vec<String>,
    pub web: Option<u16>,
    pub token_file: Option<PathBuf>,
}

impl Cli {
    pub async fn call<O: Operation>(&self, operation: O) -> Reply<O::Output> {
        self.lab.call(&self.caller, operation).await
    }

    /// For a reply that is not shown, and so must leave the output, the alerts and the events for one that is.
    pub async fn look<O: Operation>(&self, operation: O) -> Reply<O::Output> {
        self.lab.call(&Caller { marks_read: MarksRead::NOTHING, ..self.caller.clone() }, operation).await
    }

    /// For a job that is followed to its end: the reply comes as soon as there is something to show.
    pub async fn stream<O: Operation<Output: Into<JobReport>>>(&self, operation: O) -> Reply<JobReport> {
        // A command's JSON is one object, printed at the end.
        let streams = self.caller.backlog != Backlog::Kept;
        self.lab.call(&Caller { streams, ..self.caller.clone() }, operation).await.map(Into::into)
    }

    pub fn warn(&self) {
        self.lab.config_warnings().iter().flatten().for_each(|warning| tell(format_args!("warning: {warning}")));
    }

    /// Prints a reply that is a command's whole result, and returns the exit code for it.
    pub fn conclude(&self, reply: &Reply<impl OperationResult + Serialize>) -> u8 {
        if self.is_json {
            show(format_args!("{}\n", serde_json::json!(reply.json(&Person))));
            return exit_code(reply);
        }
        let text = reply.text(&Person);
        if text.listing.is_empty() {
            tell(text);
        } else {
            text.remarks.iter().for_each(tell);
            show(text.listing.join("\n") + "\n");
        }
        exit_code(reply)
    }
}

pub fn exit_code(reply: &Reply<impl OperationResult>) -> u8 {
    let was_not_run = reply.result.command().is_some_and(|command| command.executed == Some(Executed::No));
    let has_failed = reply.result.command().is_some_and(|command| command.failed == Some(true));
    match (reply.status, reply.result.exit_code()) {
        (Some(Status::Running | Status::NeedsInput), _) if reply.error.is_none() => TIMED_OUT,
        _ if reply.error.is_some() || was_not_run => FAILED,
        // A firmware's code may be negative.
        (_, Some(code)) => u8::try_from(code).unwrap_or(if has_failed { 1 } else { FAILED }),
        (Some(Status::Done), None) => {
            (has_failed || reply.result.tests().is_some_and(|it| it.problem().is_some())).into()
        }
        _ => FAILED,
    }
}

/// A report that is still going on has not failed for that alone.
pub fn has_failed_tests(reply: &Reply<impl OperationResult>) -> bool {
    reply.result.tests().is_some_and(|tests| tests.has_failed())
}

/// Whether the board has raised an alert that is at least so grave.
pub fn has_alert<T>(reply: &Reply<T>, least: Option<Severity>) -> bool {
    least.is_some_and(|least| reply.alerts.iter().any(|alert| alert.finding.severity >= least && !alert.printed))
}

/// Writes to stdout, and tells whether that has worked.
pub fn show(text: impl Display) -> bool {
    let mut stdout = io::stdout().lock();
    let Err(error) = write!(stdout, "{text}").and_then(|()| stdout.flush()) else { return true };
    // A reader that has left, as `head` does, has all that it wanted.
    if error.kind() != io::ErrorKind::BrokenPipe && !HAS_LOST_OUTPUT.swap(true, Relaxed) {
        tell(format_args!("boardhand: cannot write the output: {error}"));
    }
    false
}
