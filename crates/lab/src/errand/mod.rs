//! What is done to a board from outside: switching its power, and flashing it.
//!
//! An errand belongs to a board and not to a session, since a board that is off may have no port.
//! Like a job, it goes on without its caller.

mod finisher;
mod program;
mod steps;

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use boardhand_console::Cursor;
use boardhand_session::{EventKind, Feed, FileLock, Lease, lock, record};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

pub use self::finisher::{FINISHER_COMMAND, finish_cycle};
pub(crate) use self::steps::{Step, play};
use crate::{Code, Error, Lab, entry::Entry, farm::Claim};

/// Of the second that our exit may take, modem lines get this much to reach their last state.
const LAST_LINES: Duration = Duration::from_millis(400);

/// What an errand leaves the board as.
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
    /// Such as `power cycle`.
    pub(crate) label: String,
    pub(crate) steps: Vec<Step>,
    pub(crate) effect: Effect,
    /// The board's serial session, and its others.
    pub(crate) console: Option<Arc<Entry>>,
    pub(crate) others: Vec<Arc<Entry>>,
    pub(crate) claim: Option<Claim>,
}

/// A board's files in the state folder.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Files {
    output: PathBuf,
    /// Locked for the length of an errand, and while a flasher has the port.
    turn: PathBuf,
    pub(crate) loan: PathBuf,
    /// Exists from the start of a power cycle until someone has seen its end.
    cycle: PathBuf,
}

impl Files {
    pub(crate) fn of(state_dir: &Path, board: &str) -> Self {
        let file = |ending| state_dir.join("commands").join(record::file_name(board) + ending);
        Self { output: file(".log"), turn: file(".lock"), loan: file(".lent"), cycle: file(".cycle") }
    }
}

/// `None` if another has it.
fn lock_file(path: &Path) -> Result<Option<FileLock>, Error> {
    FileLock::take(path).map_err(|error| Error::new(Code::Io, format!("cannot lock {}: {error}", path.display())))
}

pub(crate) struct Errand {
    pub(crate) plan: Plan,
    /// Where the console's log ended at the start.
    pub(crate) since: Cursor,
    pub(crate) cancelled: CancellationToken,
    leaving: CancellationToken,
    /// From the moment that it switches the board off, until it has switched it on again.
    is_cycling: AtomicBool,
    files: Files,
    ending: watch::Sender<Option<Ending>>,
    /// A caller has been told that it is running, and not how it ended.
    pub(crate) is_untold: AtomicBool,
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

/// Each board's last errand.
pub(crate) struct Errands {
    state_dir: PathBuf,
    pub(crate) feed: Arc<Feed>,
    /// Cuts the pauses between modem lines short, as their port is about to be closed.
    pub(crate) leaving: CancellationToken,
    last: Mutex<HashMap<String, Arc<Errand>>>,
}

impl Errands {
    pub(crate) fn new(state_dir: PathBuf, feed: Arc<Feed>) -> Arc<Self> {
        Arc::new(Self { state_dir, feed, leaving: CancellationToken::new(), last: Mutex::default() })
    }

    /// A command can be run without us. Modem lines cannot be set, and may be holding a board down.
    pub(crate) async fn leave(&self) {
        self.leaving.cancel();
        let mut errands = Vec::from_iter(lock(&self.last).values().cloned());
        errands.retain(|errand| errand.plan.steps.iter().any(|step| matches!(step, Step::Pulse(_))));
        let ended = async {
            for errand in errands {
                errand.ended().await;
            }
        };
        timeout(LAST_LINES, ended).await.ok();
    }

    /// Whether a power cycle has outlived its process and was never finished. This is told once.
    pub(crate) fn take_cut_cycle(&self, board: &str) -> bool {
        let Files { cycle, turn, .. } = Files::of(&self.state_dir, board);
        cycle.exists() && !FileLock::is_taken(&turn) && fs::remove_file(cycle).is_ok()
    }

    pub(crate) fn last(&self, board: &str) -> Option<Arc<Errand>> {
        lock(&self.last).get(board).cloned()
    }

    /// Power must never be cut under a flasher.
    pub(crate) fn check_idle(&self, board: &str) -> Result<(), Error> {
        self.last(board).map_or(Ok(()), |errand| errand.check_ended())
    }

    /// By the time this returns, the console expects the board to go down. `lease` is held to the end.
    pub(crate) fn start(&self, plan: Plan, lease: Option<Lease>) -> Result<Arc<Errand>, Error> {
        let mut last = lock(&self.last);
        last.get(&plan.board).map_or(Ok(()), |errand| errand.check_ended())?;
        let files = Files::of(&self.state_dir, &plan.board);
        let turn = lock_file(&files.turn)?.filter(|_| !FileLock::is_taken(&files.loan)).ok_or_else(|| {
            Error::new(Code::Busy, format!("{} is busy with another process's power or flash command", plan.board))
        })?;
        let errand = Arc::new(Errand {
            since: plan.console.as_ref().map_or(0, |console| console.session().snapshot().end),
            cancelled: CancellationToken::new(),
            leaving: self.leaving.clone(),
            is_cycling: AtomicBool::new(false),
            files,
            ending: watch::Sender::new(None),
            is_untold: AtomicBool::new(false),
            plan,
        });
        let work = errand.clone().set_out(lease, turn)?;
        last.insert(errand.plan.board.clone(), errand.clone());
        let (running, feed) = (errand.clone(), self.feed.clone());
        tokio::spawn(async move {
            let ending = work.await;
            running.announce(&ending, &feed);
            running.ending.send_replace(Some(ending));
        });
        Ok(errand)
    }
}

impl Lab {
    /// The boards that have been switched off, and are yet to be switched on again.
    pub fn cycling_boards(&self) -> Vec<String> {
        let last = lock(&self.errands.last);
        last.values().filter(|errand| errand.is_cycling()).map(|errand| errand.plan.board.clone()).collect()
    }

    /// Waits for the end of a board's cycle, and tells why it has failed.
    pub async fn await_cycle(&self, board: &str) -> Option<String> {
        Some(self.masked(&self.errands.last(board)?.ended().await?.failure()?))
    }
}

impl Errand {
    pub(crate) fn is_cycling(&self) -> bool {
        self.is_cycling.load(Relaxed)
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

    fn check_ended(&self) -> Result<(), Error> {
        let Plan { board, label, .. } = &self.plan;
        let hint =
            "Wait for it with console_wait. console_control interrupt ends it, which may leave the flash half written.";
        self.ending()
            .map(drop)
            .ok_or_else(|| Error::new(Code::Busy, format!("{board} is busy with `{label}`")).with_hint(hint))
    }

    /// For a caller who is not waiting any more.
    fn announce(&self, ending: &Ending, feed: &Feed) {
        if self.is_untold.load(Relaxed) && self.ending.is_closed() {
            let Plan { board, label, console, .. } = &self.plan;
            let end = ending.failure().map_or("has ended".into(), |why| format!("has failed: {why}"));
            let session = console.as_ref().map(|console| console.session().name());
            feed.post(EventKind::JobEnded, session, format!("`{label}` on {board} {end}"));
        }
    }
}
