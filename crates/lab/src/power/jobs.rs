//! Each board's last power job.

use std::{
    collections::HashMap,
    fs,
    path::PathBuf,
    sync::{Arc, Mutex, atomic::AtomicBool},
    time::Duration,
};

use boardhand_api::{Code, Error};
use boardhand_link::wait_at_most;
use boardhand_session::{Feed, FileLock, Lease, Owner, lock};
use boardhand_triage::State;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{
    files::{Files, lock_file},
    job::{Plan, PowerJob, Step},
};
use crate::registry::Entry;

/// Of the second that our exit may take, modem lines get this much to reach their last state.
const LAST_LINES: Duration = Duration::from_millis(400);

pub(crate) struct PowerJobs {
    state_dir: PathBuf,
    pub(crate) feed: Arc<Feed>,
    /// Cuts the pauses between modem lines short, as their port is about to be closed.
    pub(crate) leaving: CancellationToken,
    last: Mutex<HashMap<String, Arc<PowerJob>>>,
}

impl PowerJobs {
    pub(crate) fn new(state_dir: PathBuf, feed: Arc<Feed>) -> Arc<Self> {
        Arc::new(Self { state_dir, feed, leaving: CancellationToken::new(), last: Mutex::default() })
    }

    /// A command can be run without us. Modem lines cannot be set, and may be holding a board down.
    pub(crate) async fn leave(&self) {
        self.leaving.cancel();
        let mut power_jobs = Vec::from_iter(lock(&self.last).values().cloned());
        power_jobs.retain(|job| job.plan.steps.iter().any(|step| matches!(step, Step::Pulse(_))));
        let ended = async {
            for job in power_jobs {
                job.ended().await;
            }
        };
        wait_at_most(LAST_LINES, ended).await;
    }

    /// Whether a power cycle has outlived its process and was never finished. This is told once.
    pub(crate) fn take_cut_cycle(&self, board: &str) -> bool {
        let Files { cycle, turn, .. } = Files::of(&self.state_dir, board);
        cycle.exists() && !FileLock::is_taken(&turn) && fs::remove_file(cycle).is_ok()
    }

    /// The boards that have been switched off, and are yet to be switched on again.
    pub(crate) fn cycling_boards(&self) -> Vec<String> {
        lock(&self.last).values().filter(|job| job.is_cycling()).map(|job| job.plan.board.clone()).collect()
    }

    pub(crate) fn last(&self, board: &str) -> Option<Arc<PowerJob>> {
        lock(&self.last).get(board).cloned()
    }

    /// Power must never be cut under a flasher.
    pub(crate) fn check_idle(&self, board: &str) -> Result<(), Error> {
        self.last(board).map_or(Ok(()), |job| job.check_ended())
    }

    /// By the time this returns, the console expects the board to go down. `lease` is held to the end.
    pub(crate) fn start(&self, plan: Plan, lease: Option<Lease>) -> Result<Arc<PowerJob>, Error> {
        let mut last = lock(&self.last);
        last.get(&plan.board).map_or(Ok(()), |job| job.check_ended())?;
        let files = Files::of(&self.state_dir, &plan.board);
        let turn = lock_file(&files.turn)?.filter(|_| !FileLock::is_taken(&files.loan)).ok_or_else(|| {
            Error::new(Code::Busy, format!("{} is busy with another process's power or flash command", plan.board))
        })?;
        let job = Arc::new(PowerJob {
            since: plan.console.as_ref().map_or(0, |console| console.session().snapshot().end),
            was_system_up: plan.console.as_deref().is_some_and(is_system_up),
            start: Mutex::default(),
            cancelled: CancellationToken::new(),
            leaving: self.leaving.clone(),
            is_cycling: AtomicBool::new(false),
            files,
            ending: watch::Sender::new(None),
            is_unreported: AtomicBool::new(false),
            plan,
        });
        let work = job.clone().begin(lease, turn)?;
        last.insert(job.plan.board.clone(), job.clone());
        let (running, feed) = (job.clone(), self.feed.clone());
        tokio::spawn(async move {
            let ending = work.await;
            running.announce(&ending, &feed);
            running.ending.send_replace(Some(ending));
        });
        Ok(job)
    }
}

/// A process that has only just opened the console goes by what the last one found there.
fn is_system_up(console: &Entry) -> bool {
    match console.state() {
        State::Unknown => matches!(console.session().port_memory().owner, Owner::Shell { .. }),
        state => matches!(state, State::Shell | State::Login),
    }
}
