//! The tests that are running, and each board's last. A test has its board to itself, and goes on without its caller.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use boardhand_api::{Code, Error, Hint, Masked, Note, TestRun, text::word};
use boardhand_session::{EventKind, Feed, FileLock, lock};
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::caller::Caller;

pub(crate) struct TestJobs {
    jobs: Mutex<Vec<Arc<TestJob>>>,
    feed: Arc<Feed>,
}

pub struct TestJob {
    /// Its board's name and its console's place, either of which another call may come by.
    pub(crate) keys: Vec<String>,
    /// The caller under whose name its steps are called.
    pub(crate) runner: Caller,
    /// Asks it to clean up and end.
    pub cancelled: CancellationToken,
    started_at: Instant,
    standing: watch::Sender<TestStanding>,
    /// Keeps any other test off the board, in this process or another.
    turn: Mutex<Option<FileLock>>,
    /// No reply has told its verdict.
    pub(crate) is_unreported: AtomicBool,
}

#[derive(Clone, Default)]
pub struct TestStanding {
    pub run: Option<Masked<TestRun>>,
    pub notes: Vec<Note>,
}

impl TestJobs {
    pub(crate) fn new(feed: Arc<Feed>) -> Self {
        Self { jobs: Mutex::default(), feed }
    }

    pub(crate) fn start(&self, keys: Vec<String>, runner: Caller, turn: FileLock) -> Arc<TestJob> {
        let (cancelled, standing) = Default::default();
        let (started_at, turn, is_unreported) = (Instant::now(), Mutex::new(Some(turn)), AtomicBool::new(true));
        let job = Arc::new(TestJob { keys, runner, cancelled, started_at, standing, turn, is_unreported });
        let mut jobs = lock(&self.jobs);
        jobs.extract_if(.., |other| other.has_any(&job.keys)).for_each(|earlier| self.announce_end(&earlier));
        jobs.push(job.clone());
        job
    }

    pub(crate) fn last(&self, keys: &[String]) -> Option<Arc<TestJob>> {
        lock(&self.jobs).iter().find(|job| job.has_any(keys)).cloned()
    }

    pub(crate) fn running(&self) -> Vec<Arc<TestJob>> {
        lock(&self.jobs).iter().filter(|job| job.is_running()).cloned().collect()
    }

    /// Another call between two steps would change what the test finds. A person may always step in.
    pub(crate) fn check_free(&self, caller: &Caller, keys: &[String]) -> Result<(), Error> {
        let Some(job) = self.last(keys).filter(|job| job.runner.name != caller.name) else { return Ok(()) };
        if job.is_running() && (caller.is_test || !caller.is_person()) {
            return Err(Error::new(Code::Busy, format!("a test is running on {}", keys[0])).with_hint(Hint::FollowTest));
        } else if caller.marks_read.job_end {
            self.announce_end(&job);
        }
        Ok(())
    }

    /// A later wait is about what comes next, so a verdict that no reply has told becomes an event.
    fn announce_end(&self, job: &TestJob) {
        let Some(run) = job.standing().run else { return };
        let Some(verdict) = run.verdict.filter(|_| job.is_unreported.swap(false, Relaxed)) else { return };
        let why = run
            .failures
            .iter()
            .flatten()
            .next()
            .map(|it| format!(" at {}: {}", it.step, it.reason))
            .unwrap_or_default();
        let evidence = run.evidence.as_ref().map(|folder| format!("; evidence in {folder}")).unwrap_or_default();
        let detail = format!("the test on {} has ended with {}{why}{evidence}", job.keys[0], word(verdict));
        self.feed.post(EventKind::JobEnded, None, detail);
    }
}

impl TestJob {
    pub(crate) fn has_any(&self, keys: &[String]) -> bool {
        keys.iter().any(|key| self.keys.contains(key))
    }

    pub fn elapsed(&self) -> Duration {
        self.started_at.elapsed()
    }

    pub fn standing(&self) -> TestStanding {
        self.standing.borrow().clone()
    }

    /// One with a verdict ends the job.
    pub fn publish(&self, standing: TestStanding) {
        lock(&self.turn).take_if(|_| !standing.is_running());
        self.standing.send_replace(standing);
    }

    pub fn is_running(&self) -> bool {
        self.standing.borrow().is_running()
    }

    pub(crate) async fn ended(&self) {
        _ = self.standing.subscribe().wait_for(|standing| !standing.is_running()).await;
    }
}

impl TestStanding {
    fn is_running(&self) -> bool {
        self.run.as_ref().is_none_or(|run| run.verdict.is_none())
    }
}
