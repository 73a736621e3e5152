//! Waiting for the run of a test.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use boardhand_api::{JobReport, Masked, Note, Reply, Status, TestRun};
use boardhand_link::wait_at_most;

use crate::{
    boards,
    context::Context,
    test_jobs::{TestJob, TestStanding},
};

/// The test on the board that `name` stands for, unless its verdict is known. With no name, any that is running will do.
pub(crate) fn unreported_test(cx: &Context<'_>, name: Option<&str>) -> Option<Arc<TestJob>> {
    let only = || <[_; 1]>::try_from(cx.lab.tests.running()).ok().filter(|_| name.is_none()).map(|[job]| job);
    let named = cx.lab.tests.last(&boards::keys(cx, name)).filter(|job| job.is_unreported.load(Relaxed));
    named.or_else(only).filter(|_| !cx.caller.is_test)
}

pub async fn follow_test(cx: &mut Context<'_>, job: &TestJob, timeout: Duration) -> Reply<JobReport> {
    wait_at_most(timeout, job.ended()).await;
    let TestStanding { run, notes } = job.standing();
    let mut run = run.map(Masked::into_inner).unwrap_or_default();
    let mut reply = Reply::<JobReport>::of(Status::Done).with_notes(notes);
    if run.verdict.is_some() {
        job.is_unreported.fetch_and(!cx.caller.marks_read.job_end, Relaxed);
        let mut sessions = cx.registry().entries();
        sessions.retain(|entry| job.has_any(&entry.origin.keys()));
        // The test has read these logs for its caller.
        sessions.iter().for_each(|entry| entry.catch_up_with(&job.runner, cx.caller));
        if let Some(entry) = sessions.into_iter().find(|entry| !entry.has_ended()) {
            cx.select(entry);
        }
    } else {
        run = TestRun { elapsed_ms: Some(job.elapsed().as_millis() as u64), ..run };
        reply = Reply { status: Some(Status::Running), ..reply.note(Note::TestRunning) };
    }
    reply.result.test = Some(Box::new(Masked::new(run, &cx.secrets())));
    reply
}
