//! The right to hold a conversation on a session, and on a port that processes share.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{
    sync::OwnedSemaphorePermit,
    time::{Instant, sleep, sleep_until},
};
use tracing::debug;

use crate::{Cause, Failure, Job, JobKind, Outcome, Session, lock, share::SessionUpdate};

/// Others queue behind a job for this long after its Enter.
const SHORT_JOB: Duration = Duration::from_secs(5);
/// A job that is already known to be long gets this much, in case it is just ending.
const MIN_WAIT: Duration = Duration::from_millis(300);

/// Dropping it ends the job, and lets the next in the queue go on.
pub struct Lease {
    session: Arc<Session>,
    job: Arc<Job>,
    outcome: Outcome,
    /// Whether the port's host has granted it too.
    is_granted: bool,
    _permit: OwnedSemaphorePermit,
}

/// What to do while another has the lease.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum LeaseWait {
    /// Queue behind short jobs, for this long at most.
    AtMost(Duration),
    Forever,
    /// Make the holder and those in the queue give up.
    Preempt,
}

impl Lease {
    /// Takes the lease, in turn behind short jobs. Behind a long one, or at `deadline`, it fails as busy.
    pub async fn take(session: &Arc<Session>, kind: JobKind, label: &str, deadline: Instant) -> Result<Self, Failure> {
        Self::acquire(session, kind, label, LeaseWait::AtMost(deadline.saturating_duration_since(Instant::now()))).await
    }

    pub(crate) async fn acquire(
        session: &Arc<Session>,
        kind: JobKind,
        label: &str,
        wait: LeaseWait,
    ) -> Result<Self, Failure> {
        let asked_at = Instant::now();
        let permit = tokio::select! {
                   biased;
                   Ok(permit) = session.lease.clone().acquire_owned() => permit,
                   () = run_out(session, wait) => {
        let failure = busy(session);
        debug!(session = session.name(), "a {kind:?} job gets no lease: {}", failure.message);
        return Err(failure);
        }
               };
        let job = Arc::new(Job::new(kind, label, session.snapshot().end));
        *lock(&session.holder) = Some(job.clone());
        let outcome = Outcome::Failed(Failure::new(Cause::Cancelled, "the job was given up"));
        let mut lease =
            Self { session: session.clone(), job: job.clone(), outcome, is_granted: false, _permit: permit };
        if let Some(guest) = session.guest() {
            let wait = match wait {
                LeaseWait::AtMost(time) => LeaseWait::AtMost(time.saturating_sub(asked_at.elapsed())),
                other => other,
            };
            guest.lease(job.clone(), session.clone(), wait).await?;
            let end = session.snapshot().end;
            job.update(|progress| progress.span = end..end);
        }
        lease.is_granted = true;
        let waited_ms = asked_at.elapsed().as_millis();
        debug!(session = session.name(), waited_ms, "a {kind:?} job takes the lease");
        match kind {
            // A guest publishes the start of its own job.
            JobKind::Guest => {}
            JobKind::Inquiry => session.publish(SessionUpdate::JobStarted),
            JobKind::Person if session.guest().is_some() => {}
            JobKind::Person => session.publish(SessionUpdate::Person(true)),
            _ => {
                *lock(&session.job) = Some(job);
                session.publish(SessionUpdate::JobStarted);
            }
        }
        Ok(lease)
    }

    pub fn job(&self) -> &Arc<Job> {
        &self.job
    }

    /// While a command runs, its job decides whether a crash or reset is real or only printed.
    pub fn set_command_running(&self, is_command_running: bool) {
        self.session.publish(SessionUpdate::CommandRunning(is_command_running));
    }

    pub fn end(mut self, outcome: Outcome) {
        self.outcome = outcome;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.is_granted {
            self.set_command_running(false);
        }
        if self.job.kind == JobKind::Person && self.session.guest().is_none() {
            self.session.publish(SessionUpdate::Person(false));
        }
        let (session, kind) = (self.session.name(), self.job.kind);
        match &self.outcome {
            _ if matches!(kind, JobKind::Guest | JobKind::Person) => {
                debug!(session, "the {kind:?} job returns the lease")
            }
            Outcome::Done { exit_code } => {
                debug!(session, exit_code, "the {kind:?} job is done, and returns the lease")
            }
            // Its message may quote part of a line, and so part of a secret.
            Outcome::Failed(Failure { cause, .. }) => debug!(session, "the {kind:?} job has failed with {cause:?}"),
        }
        self.job.update(|progress| progress.outcome = Some(self.outcome.clone()));
    }
}

/// Returns when it is time to stop waiting.
async fn run_out(session: &Session, wait: LeaseWait) {
    let asked_at = Instant::now();
    match wait {
        LeaseWait::AtMost(time) => tokio::select! {
            () = held_for_long(session, asked_at) => {}
            () = sleep_until(asked_at + time.max(MIN_WAIT)) => {}
        },
        LeaseWait::Forever => std::future::pending().await,
        LeaseWait::Preempt => loop {
            let job = holder(session).await;
            job.give_way();
            job.ended().await;
        },
    }
}

async fn holder(session: &Session) -> Arc<Job> {
    loop {
        let running = lock(&session.holder).clone().filter(|job| job.is_running());
        match running {
            Some(job) => return job,
            // The lease is on its way to the next in the queue.
            None => sleep(Duration::from_millis(1)).await,
        }
    }
}

async fn held_for_long(session: &Session, asked_at: Instant) {
    loop {
        let job = holder(session).await;
        job.until(|progress| progress.committed_at.is_some()).await;
        let is_short = !job.has_outlived_wait() && job.kind != JobKind::Person;
        let short = job.progress().committed_at.filter(|_| is_short).map(|at| at + SHORT_JOB);
        if tokio::time::timeout_at(short.unwrap_or(asked_at).max(asked_at + MIN_WAIT), job.ended()).await.is_err() {
            return;
        }
    }
}

fn busy(session: &Session) -> Failure {
    let (kind, label) = lock(&session.holder).as_ref().map(|job| (job.kind, job.label.clone())).unzip();
    let (name, label) = (session.name(), label.unwrap_or_default());
    match kind {
        Some(JobKind::Person) => held_by_person(),
        Some(JobKind::Guest) => {
            Failure::new(Cause::Busy, format!("the port is busy with `{label}`, from another process"))
        }
        _ => Failure::new(Cause::Busy, format!("{name} is busy with `{label}`")),
    }
}

pub(crate) fn held_by_person() -> Failure {
    Failure::new(Cause::HeldByPerson, "a person is typing at the console, or has taken it")
}
