//! One power job: its plan, and how it stands.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use boardhand_api::{Code, Error, Hint};
use boardhand_config::{HostCommand, LineSequence};
use boardhand_console::Cursor;
use boardhand_debug::Setup;
use boardhand_session::{EventKind, Feed, lock};
use regex::Regex;
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    claim::Claim,
    files::Files,
    probe::Probe,
    program,
    start::{self, Start},
};
use crate::registry::Entry;

/// What a job leaves the board as.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    /// It boots if it was off, and otherwise is left alone.
    SwitchesOn,
    SwitchesOff,
    Restarts,
    /// It restarts, and even a failure leaves it changed.
    Rewrites,
}

pub(crate) struct Plan {
    pub(crate) board: String,
    /// The name of the caller that has asked for it.
    pub(crate) caller: String,
    /// Such as `power cycle`.
    pub(crate) label: String,
    pub(crate) steps: Vec<Step>,
    pub(crate) effect: Effect,
    /// The board's serial session, and its others.
    pub(crate) console: Option<Arc<Entry>>,
    pub(crate) others: Vec<Arc<Entry>>,
    pub(crate) claim: Option<Claim>,
    /// What the board is to print after its new start.
    pub(crate) awaited: Option<Regex>,
    /// How long after the job's end any wait for the boot ends.
    pub(crate) boot_limit: Option<Duration>,
    pub(crate) probe: Option<Probe>,
}

impl Plan {
    /// The console, if it is captured while one command resets the board at a moment of its own choosing.
    pub(super) fn console_in_doubt(&self) -> Option<&Arc<Entry>> {
        self.console.as_ref().filter(|_| matches!(self.steps[..], [Step::Run(_) | Step::Farm(_)]))
    }

    /// Gathers what will tell the old firmware's output from the new one's, if a pattern or a test report may depend on that.
    pub(crate) async fn prepare(&self) {
        if let Some(console) =
            self.console_in_doubt().filter(|_| self.awaited.is_some() || self.effect == Effect::Rewrites)
        {
            start::listen_to_old_firmware(console.session()).await;
        }
    }
}

#[derive(Clone)]
pub(crate) enum Step {
    Run(HostCommand),
    /// The same, with the serial port free meanwhile.
    Lend(HostCommand),
    /// Has the board's labgrid farm do this power action.
    Farm(&'static str),
    Pulse(LineSequence),
    /// Stands between the off and the on of a cycle, which are a plan's last steps.
    Pause(Duration),
    /// Asks Linux itself, which listens even after a panic.
    SysRqReboot,
    DebuggerReset(Box<Setup>),
}

pub(crate) struct PowerJob {
    pub(crate) plan: Plan,
    /// Where the console's log ended at the start.
    pub(crate) since: Cursor,
    /// It showed a system's shell or login then, so that a new boot would be recognised.
    pub(crate) was_system_up: bool,
    pub(super) start: Mutex<Start>,
    pub(crate) cancelled: CancellationToken,
    pub(super) leaving: CancellationToken,
    /// From the moment that it switches the board off, until it has switched it on again.
    pub(super) is_cycling: AtomicBool,
    pub(super) files: Files,
    pub(super) ending: watch::Sender<Option<Ending>>,
    /// A caller has been told that it is running, and not how it ended; or its pattern is still to come.
    pub(crate) is_unreported: AtomicBool,
}

#[derive(Clone)]
pub(crate) struct Ending {
    pub(crate) at: Instant,
    /// That of the last program that ran.
    pub(crate) exit_code: Option<i32>,
    pub(crate) error: Option<Error>,
}

impl Ending {
    pub(crate) fn failure(&self) -> Option<String> {
        let exit = self.exit_code.filter(|code| *code != 0).map(|code| format!("it ended with exit code {code}"));
        self.error.as_ref().map(|error| error.message.clone()).or(exit)
    }
}

impl PowerJob {
    pub(crate) fn is_cycling(&self) -> bool {
        self.is_cycling.load(Relaxed)
    }

    /// Where the board's new start is in the log of `console`, which may have been opened only afterwards.
    pub(crate) fn start(&self, console: &Entry) -> Start {
        match self.plan.console {
            Some(_) => lock(&self.start).clone(),
            None => Start::certain(console.session().history_end()),
        }
    }

    pub(crate) fn mark_reported(&self) {
        self.is_unreported.store(false, Relaxed);
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        self.ending.borrow().clone()
    }

    pub(crate) async fn ended(&self) -> Option<Ending> {
        self.ending.subscribe().wait_for(Option::is_some).await.ok()?.clone()
    }

    /// The end of what its programs have printed.
    pub(crate) fn output(&self) -> String {
        program::output(&self.files.output)
    }

    pub(super) fn check_ended(&self) -> Result<(), Error> {
        let Plan { board, label, .. } = &self.plan;
        self.ending().map(drop).ok_or_else(|| {
            Error::new(Code::Busy, format!("{board} is busy with `{label}`")).with_hint(Hint::AwaitPowerJob)
        })
    }

    /// For a caller who is not waiting any more.
    pub(super) fn announce(&self, ending: &Ending, feed: &Feed) {
        if self.is_unreported.load(Relaxed) && self.ending.is_closed() {
            let Plan { board, label, console, .. } = &self.plan;
            let end = ending.failure().map_or("has ended".into(), |why| format!("has failed: {why}"));
            let session = console.as_ref().map(|console| console.session().name());
            feed.post(EventKind::JobEnded, session, format!("`{label}` on {board} {end}"));
        }
    }
}
