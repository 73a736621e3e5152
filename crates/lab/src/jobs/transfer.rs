//! The best of a board's links for a file, and fetching one for our own use.

use std::{fs::File, sync::Arc, time::Duration};

use boardhand_api::{Code, Error};
use boardhand_config::LinkKind;
use boardhand_session::{Cause, Direction, Failure, JobKind, Method, Outcome, TransferProgress};
use boardhand_transfer::TransferRequest;
use boardhand_triage::State;
use tokio::time::{Instant, timeout};

use super::console::start;
use crate::{
    boards,
    context::Context,
    limits,
    registry::Entry,
    sessions::{self, Need},
};

/// How long a board's network link is tried when there is another.
const TO_CONNECT: Duration = Duration::from_secs(10);
const PATH_BYTES: u64 = 1024;

/// Copies the board's `remote` into `local`, and is cancelled at `deadline`.
pub(crate) async fn pull(
    cx: &mut Context<'_>,
    board: &str,
    remote: &str,
    local: File,
    deadline: Instant,
) -> Result<(), Error> {
    let entry = best_session(cx, Some(board), Method::Auto, remote, &mut Vec::new()).await?;
    let request = TransferRequest {
        direction: Direction::Pull,
        method: Method::Auto,
        local,
        name: remote.rsplit('/').next().unwrap_or(remote).into(),
        remote: remote.into(),
        zmodem_command: None,
        idle_limit: None,
        time_limit: Some(deadline.saturating_duration_since(Instant::now())),
        may_listen: Box::new(|_| Err(Failure::new(Cause::NotAllowed, "no server is started for this"))),
        completion: None,
    };
    let (progress, told) =
        (TransferProgress::new(Direction::Pull, String::new(), remote.into()), entry.last_reported(cx.caller));
    let begin = |job| boardhand_transfer::start(&entry.console, request, progress, told, job);
    let (job, _cancel) = start(cx, &entry, None, deadline, begin).await?;
    job.ended().await;
    entry.mark_end_reported(cx.caller, &job);
    match job.progress().outcome {
        Some(Outcome::Failed(_)) if Instant::now() >= deadline => {
            Err(Error::new(Code::LimitExceeded, format!("{remote} has not arrived in time"))
                .with_hint("Allow more time; or copy it to this machine first, and give that path."))
        }
        Some(Outcome::Failed(failure)) => Err(failure.into()),
        _ => Ok(()),
    }
}

/// A session stands for itself, and a board's name for the best of its links that can be reached.
pub(crate) async fn best_session(
    cx: &mut Context<'_>,
    name: Option<&str>,
    method: Method,
    remote: &str,
    notes: &mut Vec<String>,
) -> Result<Arc<Entry>, Error> {
    let Some(board) = boards::whole_board(cx, name).and_then(|board| cx.config.board(&board).cloned()) else {
        return sessions::find(cx, name, Need::Link).await;
    };
    let is_down = |entry: &Arc<Entry>| matches!(entry.state(), State::Bootloader | State::Crashed);
    let is_memory = remote.starts_with("0x") || remote.starts_with('$');
    let wanted: &[_] = match method {
        Method::Sftp | Method::Ssh => &[LinkKind::Ssh],
        Method::Adb => &[LinkKind::Adb],
        Method::Auto if !is_memory && !cx.registry().of_board(&board.name).iter().any(is_down) => {
            &[LinkKind::Ssh, LinkKind::Adb]
        }
        _ => &[],
    };
    for link in board.links().filter(|link| wanted.contains(link)) {
        let target = format!("{}/{link}", board.name);
        if method != Method::Auto || board.links().count() == 1 {
            return sessions::find(cx, Some(&target), Need::Link).await;
        }
        let why_not = match timeout(TO_CONNECT, sessions::find(cx, Some(&target), Need::Link)).await {
            Ok(Ok(entry)) => match (entry.session().snapshot().link.why_down(), entry.running_job()) {
                (None, None) => return Ok(entry),
                (None, Some(job)) if job.kind == JobKind::Transfer => return Ok(entry),
                (why, _) => why.unwrap_or("it is busy").to_owned(),
            },
            Ok(Err(error)) => error.message,
            Err(_) => format!("no answer within {} s", TO_CONNECT.as_secs()),
        };
        notes.push(format!("Not over {target}: {why_not}."));
    }
    sessions::find(cx, name, Need::Link).await
}

pub(crate) fn check_path(name: &str, path: &str) -> Result<(), Error> {
    limits::check(&format!("the length of `{name}`"), path.len() as u64, PATH_BYTES)?;
    match path.is_empty() || path.contains(char::is_control) {
        true => Err(Error::invalid(format!("`{name}` is empty, or holds a control character"))),
        false => Ok(()),
    }
}
