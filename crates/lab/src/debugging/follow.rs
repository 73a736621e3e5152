//! Waiting for a target's next stop.

use std::{sync::Arc, time::Duration};

use boardhand_api::{JobReport, Note, Reply, Status};
use boardhand_console::{Cursor, Excerpt};
use boardhand_debug::Standing;
use boardhand_link::wait_at_most;
use boardhand_session::Watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::report::tell;
use crate::{boards, context::Context, debugged::Debugged, jobs, registry::Entry};

/// What was printed just before a stop is still in a UART, or in an adapter.
const LAST_BYTES: Duration = Duration::from_millis(40);
const OUTPUT_CHARS: usize = 1200;

/// The board that `name` stands for, if a wait is about its target: no job is at hand, and a stop is to come or untold.
pub(crate) fn followed_run(cx: &Context<'_>, name: Option<&str>) -> Option<Debugged> {
    let debugged = Debugged::of(cx, boards::find(cx, name).ok()?).ok()?;
    let has_job = |entry: &Arc<Entry>| entry.running_job().or(entry.unreported_job(cx.caller)).is_some();
    let consoles = name.and_then(|name| cx.registry().named(name)).map(|entry| vec![entry]);
    let is_due =
        matches!(debugged.kept.news().standing, Standing::Running) || debugged.kept.untold(cx.caller).is_some();
    (is_due && !consoles.unwrap_or_else(|| cx.registry().of_board(&debugged.board.name)).iter().any(has_job))
        .then_some(debugged)
}

/// The reply about the next stop, with what `console` has printed meanwhile.
pub(crate) async fn follow(
    cx: &Context<'_>,
    debugged: &Debugged,
    console: Option<&Entry>,
    deadline: Instant,
) -> Reply<JobReport> {
    let mut news = debugged.debugger().news();
    let crashed = async {
        // A program's crash is its stop.
        match console.filter(|_| debugged.kept.program().is_none()) {
            Some(console) => jobs::crashed(cx, console, deadline).await,
            None => std::future::pending().await,
        }
    };
    let status = tokio::select! {
        biased;
        _ = news.wait_for(|news| !matches!(news.standing, Standing::Running)) => Status::Done,
        () = crashed => Status::Crashed,
        () = sleep_until(deadline) => Status::Running,
    };
    let (mut reply, news) = (Reply::<JobReport>::of(status), debugged.kept.news());
    match news.standing {
        Standing::Running if status == Status::Crashed => reply.notes.push(Note::HasDebugger),
        Standing::Running => (reply.status, reply.notes) = (Some(Status::Running), vec![Note::TargetRunning]),
        Standing::Stopped(_) => reply.status = Some(Status::Done),
        Standing::Lost(_) => reply.status = None,
        Standing::Idle => reply.notes.push("The debugger has been detached, and the target runs on.".into()),
    }
    tell(cx, &debugged.board, &debugged.kept, &news, &mut reply);
    if let Some(console) = console {
        show_output(cx, console, &mut reply).await;
    }
    reply
}

async fn show_output(cx: &Context<'_>, console: &Entry, reply: &mut Reply<JobReport>) {
    let mut watch = Watch::new(console.session(), console.session().snapshot().end);
    let quiet = async {
        while timeout(LAST_BYTES, watch.changed()).await.is_ok() {
            watch.skip();
        }
    };
    wait_at_most(5 * LAST_BYTES, quiet).await;
    let unread = console.unread(cx.caller);
    match console.unreported_job(cx.caller).filter(|job| job.progress().output.is_some()) {
        // A command's output stays its own, with no marker in it.
        Some(job) => {
            let (told, is_running) =
                (cx.reporter(console).job(&job, unread, Cursor::MAX, Duration::ZERO), job.is_running());
            reply.kernel = told.kernel;
            reply.result.output = told.result.output;
            let end = match (told.status, told.result.command.exit_code, told.error) {
                (Some(Status::Done), Some(code), _) => format!("has ended with exit code {code}"),
                (Some(Status::Done), None, _) if told.result.command.failed.is_some() => "has failed".into(),
                (Some(Status::Done), None, _) => "has ended".into(),
                (.., error) => {
                    format!("did not end{}", error.map(|it| format!(": {}", it.message)).unwrap_or_default())
                }
            };
            reply.notes.extend((!is_running).then(|| format!("The command `{}` {end}.", job.label).into()));
        }
        None => {
            let budget = if cx.caller.takes_everything() { usize::MAX } else { OUTPUT_CHARS };
            cx.reporter(console).show_history(unread..Cursor::MAX, Excerpt::new(budget), reply);
        }
    }
}
