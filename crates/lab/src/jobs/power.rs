//! Waiting for a power job, and for the boot that follows it.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use boardhand_api::{Code, JobReport, Masked, Note, Reply, Status};
use boardhand_console::{Cursor, Excerpt};
use boardhand_session::{Snapshot, Watch};
use boardhand_triage::{Phase, Prompt, State};
use tokio::time::{Instant, sleep, timeout_at};

use crate::{
    boards,
    context::Context,
    power::{Effect, PowerJob, Step},
    registry::Entry,
};

const PROMPT_REST: Duration = Duration::from_millis(300);
/// A bootloader or a kernel that is this quiet has stopped, or has moved to another console.
const BOOT_SILENCE: Duration = Duration::from_secs(15);
/// Firmware that is not recognised is listened to for this long, or until it pauses.
const LISTEN: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_secs(2);
/// Long enough to see a program start, even when the caller will not wait at all.
const TO_START: Duration = Duration::from_millis(250);

/// The power job of the board that `name` stands for, unless its end is known.
pub(crate) fn unreported_power_job(cx: &Context<'_>, name: Option<&str>) -> Option<Arc<PowerJob>> {
    let job = cx.lab.power_jobs.last(&boards::find(cx, name).ok()?.name)?;
    let is_latest = |console: &Arc<Entry>| console.running_job().is_none() || job.ending().is_none();
    (job.is_unreported.load(Relaxed) && job.plan.console.as_ref().is_none_or(is_latest)).then_some(job)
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
    reply.result.command.exit_code = ending.exit_code;
    let boots = ending.failure().is_none() && job.plan.effect != Effect::SwitchesOff;
    if let Some(console) = console_after(cx, job, boots, deadline).await {
        if boots {
            reply.notes.extend(await_boot(&console, job, ending.at, deadline).await);
        }
        let has_crashed = boots && console.state() == State::Crashed;
        reply.status = reply.status.map(|status| if has_crashed { Status::Crashed } else { status });
        let excerpt = if has_crashed {
            Excerpt::tail(cx.caller.output_chars() / 2)
        } else {
            Excerpt::new(cx.caller.output_chars() / 3)
        };
        cx.reporter(&console).show_history(console.unread(cx.caller)..Cursor::MAX, excerpt, &mut reply);
    }
    job.is_unreported.store(false, Relaxed);
    reply
}

/// A port that is powered by its board comes only with the boot.
async fn console_after(cx: &mut Context<'_>, job: &PowerJob, boots: bool, deadline: Instant) -> Option<Arc<Entry>> {
    if job.plan.console.is_some() || !boots {
        return job.plan.console.clone();
    }
    let (board, deadline) = (boards::find(cx, Some(&job.plan.board)).ok()?, deadline.min(Instant::now() + LISTEN));
    loop {
        match boards::console(cx, &board).await {
            Err(error) if error.code == Code::NotFound && Instant::now() < deadline => sleep(PROMPT_REST / 6).await,
            console => return console.ok().flatten(),
        }
    }
}

/// Waits until the boot has come to something. Returns a note if it has not.
async fn await_boot(console: &Entry, job: &PowerJob, from: Instant, deadline: Instant) -> Option<Note> {
    let (session, since) = (console.session(), job.since);
    let mut watch = Watch::new(session, since);
    let remark = loop {
        watch.skip();
        let (due, remark) = outlook(&watch.snapshot, since, from);
        if due.min(deadline) <= Instant::now() {
            break if due <= deadline { remark.map(Note::from) } else { Some(Note::StillBooting) };
        }
        _ = timeout_at(due.min(deadline), watch.changed()).await;
    };
    // Nothing that is known has come, so whatever is there now is not on its way down any more.
    if Instant::now() < deadline && watch.snapshot.phase == Phase::Stopping && watch.snapshot.end > since {
        session.confirm(State::Unknown, watch.snapshot.end..watch.snapshot.end);
    }
    remark
}

/// When to stop waiting unless more arrives, and what to say then.
fn outlook(snapshot: &Snapshot, since: Cursor, from: Instant) -> (Instant, Option<&'static str>) {
    let (has_spoken, heard_at) = (snapshot.end > since, snapshot.heard_at.max(from));
    let is_at_prompt = snapshot.prompt.is_some_and(|prompt| !matches!(prompt, Prompt::Countdown | Prompt::Unsure));
    match snapshot.phase {
        _ if snapshot.link.why_down().is_some() => (from + BOOT_SILENCE, Some("The console's port has not come back.")),
        _ if !has_spoken => (heard_at + LISTEN, Some("The console has printed nothing since.")),
        _ if is_at_prompt && snapshot.line_start >= since => (snapshot.text_at + PROMPT_REST, None),
        Phase::Crashed => (heard_at + PROMPT_REST, None),
        Phase::Firmware | Phase::Kernel => {
            (heard_at + BOOT_SILENCE, Some("The boot has gone silent before any prompt."))
        }
        Phase::Stopping | Phase::Settled(_) => ((heard_at + PAUSE).min(from + LISTEN), None),
    }
}
