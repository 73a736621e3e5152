//! Starting a job on a console: a command, a change of state, or a transfer.

use std::{sync::Arc, time::Duration};

use boardhand_api::{Error, Hint, JobReport, Masked, Reply};
use boardhand_config::Target;
use boardhand_dialect::{Command, JobContext, Key, LastTold};
use boardhand_link::wait_at_most;
use boardhand_session::{Cause, EventKind, Executed, Failure, Job, JobKind, Outcome};
use boardhand_triage::State;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    context::Context,
    keys::key_from,
    power::{Effect, PowerJob},
    registry::Entry,
    sessions::ResolvedSettings,
};

/// Starts the job that `begin` makes. Until the job has committed itself, dropping the guard cancels it.
pub(crate) async fn start<F: Future<Output = Result<Arc<Job>, Failure>>>(
    cx: &Context<'_>,
    entry: &Entry,
    key: Option<String>,
    deadline: Instant,
    begin: impl FnOnce(JobContext) -> F,
) -> Result<(Arc<Job>, DropGuard), Error> {
    let settings = ResolvedSettings::new(&entry.origin, &cx.config)?;
    let key = key.map_or_else(|| key_from(&settings.console.key_provider, cx.caller), Key::Given);
    let cancelled = CancellationToken::new();
    let (guard, earlier) = (cancelled.clone().drop_guard(), entry.unreported_job(cx.caller));
    let context = JobContext { settings: settings.for_dialect(), key, deadline, cancelled };
    let job = begin(context).await.map_err(|failure| match way_round(cx, entry) {
        Some(hint) if failure.cause == Cause::Busy => Error::from(failure).with_hint(hint),
        _ => failure.into(),
    })?;
    announce_end(cx, entry, earlier);
    Ok((job, guard))
}

/// How to get another shell while this session is busy.
fn way_round(cx: &Context<'_>, entry: &Entry) -> Option<Hint> {
    match &entry.origin.target {
        Target::Board { name, link } if link.is_network() => Some(Hint::OpenSecondShell(format!("{name}/{link}"))),
        Target::Board { name, .. } if entry.running_job()?.kind == JobKind::Command => {
            let link = cx.config.board(name)?.links().find(|link| link.is_network())?;
            Some(Hint::UseOtherLink(format!("{name}/{link}")))
        }
        _ if ["ssh", "adb"].contains(&entry.session().endpoint().kind()) => {
            Some(Hint::OpenSecondShell("with the same target".into()))
        }
        _ => None,
    }
}

/// What the caller believes of this session. It expects nothing of a shell once it has reset the board, or
/// another of the board's links has told it of a reboot.
pub(crate) fn last_told(cx: &Context<'_>, entry: &Entry) -> Option<LastTold> {
    let (told, reset_at) = (entry.last_reported(cx.caller)?, entry.session().board().reset_at());
    let tells_of_reboot = |other: LastTold| {
        other.at > told.at
            && (other.state == State::Booting || reset_at.is_some_and(|at| (told.at..other.at).contains(&at)))
    };
    let is_own_reset = |job: Arc<PowerJob>| {
        let is_since = job.ending().is_some_and(|ending| ending.failure().is_none() && ending.at > told.at);
        is_since && job.plan.effect != Effect::SwitchesOn && job.plan.caller == cx.caller.name
    };
    if entry.origin.board().and_then(|board| cx.lab.power_jobs.last(board)).is_some_and(is_own_reset) {
        return None;
    }
    let others = entry.origin.board().map(|board| cx.registry().of_board(board)).unwrap_or_default();
    (!others.iter().filter_map(|other| other.last_reported(cx.caller)).any(tells_of_reboot)).then_some(told)
}

/// Goes as far as a command would before it types, and tells how that job stands. A later command
/// is refused if the board is then no longer where it is now.
pub(crate) async fn approach(
    cx: &Context<'_>,
    entry: &Entry,
    prompt_timeout: Duration,
    limit: Duration,
) -> Result<(Arc<Job>, Reply<JobReport>), Error> {
    let (told, deadline) = (last_told(cx, entry), Instant::now() + prompt_timeout);
    let (job, _cancel) = start(cx, entry, None, deadline, |job| entry.console.approach(told, job)).await?;
    wait_at_most(limit, job.until(|progress| progress.challenge.is_some())).await;
    let reply = cx.reporter(entry).job_status(&job, &job.progress(), prompt_timeout);
    Ok((job, Reply { state: Some(entry.report_state(cx.caller)), ..reply }))
}

pub(crate) fn command(cx: &Context<'_>, text: &str, is_exact: Option<bool>) -> Command {
    Command { text: text.to_owned(), masked: Masked::new(text.to_owned(), &cx.secrets()).into_inner(), is_exact }
}

/// The challenge again, if a job is waiting for its key.
pub(crate) fn awaited_key(cx: &Context<'_>, entry: &Entry) -> Option<Reply<JobReport>> {
    let job = entry.running_job().filter(|job| job.progress().challenge.is_some())?;
    Some(cx.reporter(entry).job_status(&job, &job.progress(), Duration::ZERO))
}

/// A new job has taken the place of one whose end the caller was still to hear of.
fn announce_end(cx: &Context<'_>, entry: &Entry, earlier: Option<Arc<Job>>) {
    let Some(job) = earlier.filter(|job| job.has_outlived_wait() && !job.abandoned.is_cancelled()) else { return };
    let end = match job.progress().outcome {
        Some(Outcome::Done { exit_code: Some(code) }) => format!("ended with exit code {code}"),
        Some(Outcome::Failed(failure)) => format!("did not end: {}", failure.message),
        _ if job.progress().executed == Executed::No => return,
        _ => "has ended".to_owned(),
    };
    cx.lab.feed.post(EventKind::JobEnded, Some(entry.session().name()), format!("`{}` {end}", job.label));
}

/// An agent may not change a port or its board under a person's hands.
pub(crate) fn leave_to_person(cx: &Context<'_>, entry: &Entry) -> Result<(), Error> {
    if cx.caller.is_person() { Ok(()) } else { Ok(entry.session().leave_to_person()?) }
}
