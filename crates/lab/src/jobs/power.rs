//! Waiting for a power job, and for the boot that follows it.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use boardhand_api::{Code, JobReport, Masked, Note, Reason, Reply, Status};
use boardhand_console::{Cursor, Excerpt};
use boardhand_session::{Job, Snapshot, Watch};
use boardhand_triage::{Phase, Prompt, Stalled, State};
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    boot_pattern::await_pattern,
    condition::{Condition, Summary, explain_timeout, watch_until},
    test_summary::Reports,
};
use crate::{
    boards,
    context::Context,
    power::{Effect, LISTEN, PowerJob, Step, stop_expecting_reset},
    registry::Entry,
    report::{FoundTests, diagnose, last_words},
};

const PROMPT_REST: Duration = Duration::from_millis(300);
/// A bootloader or a kernel that is this quiet has stopped, or has moved to another console.
const BOOT_SILENCE: Duration = Duration::from_secs(15);
/// Firmware that is not recognised is listened to until it pauses for this long.
const PAUSE: Duration = Duration::from_secs(2);
/// A test report that has begun is given up after this much silence.
const REPORT_SILENCE: Duration = Duration::from_secs(60);
/// Long enough to see a program start, even when the caller will not wait at all.
const TO_START: Duration = Duration::from_millis(250);

/// The power job of the board that `name` stands for, unless its end is known.
pub(crate) fn unreported_power_job(cx: &Context<'_>, name: Option<&str>) -> Option<Arc<PowerJob>> {
    let job = cx.lab.power_jobs.last(&boards::find(cx, name).ok()?.name)?;
    let is_latest = |console: &Arc<Entry>| job.ending().is_none_or(|ending| !is_used_since(console, ending.at));
    (job.is_unreported.load(Relaxed) && job.plan.console.as_ref().is_none_or(is_latest)).then_some(job)
}

/// Whether the console has had a job or a binary exchange since `time`, which a wait is then about.
fn is_used_since(console: &Entry, time: Instant) -> bool {
    let is_later = |job: Arc<Job>| job.is_running() || job.progress().committed_at.is_some_and(|at| at > time);
    console.session().job().is_some_and(is_later) || console.session().snapshot().binary.is_expected()
}

pub(crate) async fn follow_power_job(cx: &mut Context<'_>, job: &PowerJob, deadline: Instant) -> Reply<JobReport> {
    job.is_unreported.store(true, Relaxed);
    if let Some(console) = &job.plan.console {
        cx.select(console.clone());
    }
    let ending = timeout_at(deadline.max(Instant::now() + TO_START), job.ended()).await.ok().flatten();
    let has_program = job.plan.steps.iter().any(|step| matches!(step, Step::Run(_) | Step::Lend(_) | Step::Farm(_)));
    let program_output = has_program.then(|| Masked::excerpt(job.output(), &cx.secrets()));
    let mut reply =
        Reply { result: JobReport { program_output, ..JobReport::default() }, ..Reply::of(Status::Running) };
    let Some(ending) = ending else { return reply.note(Note::PowerJobRunning { label: job.plan.label.clone() }) };
    (reply.status, reply.error) = (ending.error.is_none().then_some(Status::Done), ending.error.clone());
    reply.result.program_exit_code = ending.exit_code;
    // A program's failure is the call's result. Its success is not, since the firmware may yet fail.
    reply.result.command.exit_code = ending.exit_code.filter(|code| *code != 0);
    let (label, awaited) = (job.plan.label.clone(), job.plan.awaited.as_ref());
    let boots = ending.failure().is_none() && job.plan.effect != Effect::SwitchesOff;
    let deadline = job.plan.boot_limit.map_or(deadline, |limit| deadline.min(ending.at + limit));
    match console_after(cx, job, boots, deadline).await {
        Some(console) if boots => follow_boot(cx, &console, job, ending.at, deadline, &mut reply).await,
        Some(console) => show(cx, &console, Cursor::MAX, &mut reply),
        None if boots && awaited.is_some() => {
            (reply.status, reply.result.job.reason) = (Some(Status::Timeout), Some(Reason::Disconnected));
            reply.notes.push("The console could not be opened.".into());
        }
        None => {}
    }
    job.is_unreported.store(reply.status == Some(Status::Timeout), Relaxed);
    match (reply.status, awaited) {
        (Some(Status::Done), None) if boots && reply.result.command.tests.is_none() => {
            reply.note(Note::FirmwareUnknown { label })
        }
        (Some(Status::Done | Status::Timeout | Status::Closed), Some(_)) if boots => {
            reply.notes.insert(0, format!("`{label}` has succeeded, but the awaited pattern has not come.").into());
            reply
        }
        (_, Some(_)) if !boots => reply.note(format!("`{label}` has failed, so the pattern was not waited for.")),
        _ => reply,
    }
}

/// Waits for the job's pattern, or else until the boot has come to something.
async fn follow_boot(
    cx: &Context<'_>,
    console: &Entry,
    job: &PowerJob,
    ended_at: Instant,
    deadline: Instant,
    reply: &mut Reply<JobReport>,
) {
    let (session, mut upto) = (console.session(), Cursor::MAX);
    match &job.plan.awaited {
        Some(awaited) => upto = await_pattern(cx, console, job, awaited, deadline, reply).await,
        None => await_boot_or_tests(cx, console, job, ended_at, deadline, reply).await,
    }
    // Nothing that is known has come, so whatever is there now is not on its way down any more.
    if !reply.notes.iter().any(|note| matches!(note, Note::StillBooting | Note::BootUnseen))
        && (session.snapshot().end > job.since || ended_at.elapsed() >= LISTEN)
    {
        stop_expecting_reset(session);
    }
    // A microcontroller is up again at once, and may then even print the pattern.
    if console.state() == State::Crashed || cx.lab.feed.has_fatal(None, session.name(), job.start(console).at) {
        (reply.status, reply.result.job.reason, upto) = (Some(Status::Crashed), None, Cursor::MAX);
        reply.notes.retain(|note| !matches!(note, Note::Waiting(_)));
    }
    if reply.status == Some(Status::Done) {
        reply.notes.extend(last_words(session));
    }
    let (start, reporter) = (job.start(console), cx.reporter(console));
    reporter.show_tests(start.at..upto, reply);
    if reply.result.command.tests.is_none()
        && !FoundTests::in_history(reporter.reader(), start.unsure.start..start.at, &session.snapshot()).is_empty()
    {
        reply.notes.push(Note::TestsInDoubt);
    }
    show(cx, console, upto, reply);
}

/// Waits until the boot has come to something, and any test report that it has begun has ended.
async fn await_boot_or_tests(
    cx: &Context<'_>,
    console: &Entry,
    job: &PowerJob,
    ended_at: Instant,
    deadline: Instant,
    reply: &mut Reply<JobReport>,
) {
    let start = job.start(console).at;
    let mut reports = Reports::new(console.session(), start);
    let remark = tokio::select! {
        remark = await_boot(console, job, ended_at, deadline) => remark,
        () = reports.summary(|_| true) => return,
    };
    if !reports.is_open().await {
        let garbled = Some(diagnose(console.session(), ended_at.elapsed())).filter(|it| *it == Reason::WrongBaud);
        reply.result.job.reason = garbled;
        return reply.notes.extend(garbled.map(Note::Waiting).or(remark));
    }
    let timeout = deadline.saturating_duration_since(Instant::now());
    let (summary, quiet) = (Some(Summary::Any), Some(REPORT_SILENCE));
    let mut condition = Condition { summary, quiet, is_after_reset: true, ..Condition::within(timeout) };
    let (status, ..) = watch_until(cx, console, start, &mut condition).await;
    reply.status = Some(if status == Status::Quiet { Status::Timeout } else { status });
    explain_timeout(console, ended_at.elapsed(), reply);
}

fn show(cx: &Context<'_>, console: &Entry, upto: Cursor, reply: &mut Reply<JobReport>) {
    let budget = cx.caller.output_chars();
    let excerpt = match reply.status {
        Some(Status::Crashed) => Excerpt::tail(budget / 2),
        // This may be a test's report.
        Some(Status::Matched | Status::Timeout) => Excerpt::new(budget),
        _ => Excerpt::new(budget / 3),
    };
    let unread = console.unread(cx.caller);
    cx.reporter(console).show_history(unread..upto.max(unread), excerpt, reply);
}

/// A port that is powered by its board comes only with the boot.
async fn console_after(cx: &mut Context<'_>, job: &PowerJob, boots: bool, deadline: Instant) -> Option<Arc<Entry>> {
    if job.plan.console.is_some() || !boots {
        return job.plan.console.clone();
    }
    let board = boards::find(cx, Some(&job.plan.board)).ok()?;
    let deadline = if job.plan.awaited.is_some() { deadline } else { deadline.min(Instant::now() + LISTEN) };
    loop {
        match boards::console(cx, &board).await {
            Err(error) if error.code == Code::NotFound && Instant::now() < deadline => sleep(PROMPT_REST / 6).await,
            console => return console.ok().flatten(),
        }
    }
}

/// Waits until the boot has come to something. Returns a note if it has not.
async fn await_boot(console: &Entry, job: &PowerJob, from: Instant, deadline: Instant) -> Option<Note> {
    let mut watch = Watch::new(console.session(), job.since);
    loop {
        watch.skip();
        let (due, remark) = outlook(&watch.snapshot, job.since, from);
        if due.min(deadline) <= Instant::now() {
            let Snapshot { phase, end, .. } = watch.snapshot;
            return match phase {
                _ if due <= deadline => remark,
                Phase::Firmware | Phase::Kernel if end > job.since => Some(Note::StillBooting),
                _ => Some(Note::BootUnseen),
            };
        }
        _ = timeout_at(due.min(deadline), watch.changed()).await;
    }
}

/// When to stop waiting unless more arrives, and what to say then.
fn outlook(snapshot: &Snapshot, since: Cursor, from: Instant) -> (Instant, Option<Note>) {
    let (has_spoken, heard_at) = (snapshot.end > since, snapshot.heard_at.max(from));
    let is_at_prompt = snapshot.prompt.is_some_and(|prompt| !matches!(prompt, Prompt::Countdown | Prompt::Unsure));
    match snapshot.phase {
        _ if snapshot.link.why_down().is_some() => {
            (from + BOOT_SILENCE, Some("The console's port has not come back.".into()))
        }
        _ if !has_spoken => (heard_at + LISTEN, Some(Note::ConsoleSilent)),
        _ if is_at_prompt && snapshot.line_start >= since => (snapshot.text_at + PROMPT_REST, None),
        _ if snapshot.boot_failure.is_some() => (from.max(heard_at.min(from + PAUSE)) + PROMPT_REST, None),
        _ if matches!(snapshot.stalled, Some(Stalled::Crash { .. })) => (heard_at + LISTEN, None),
        Phase::Crashed => (heard_at + PROMPT_REST, None),
        Phase::Firmware | Phase::Kernel => (heard_at + BOOT_SILENCE, Some(Note::BootSilent)),
        Phase::Stopping | Phase::Settled(_) => ((heard_at + PAUSE).min(from + LISTEN), None),
    }
}
