//! Fetching a file for our own use.

use std::{fs::File, path::PathBuf};

use boardhand_api::{Code, Error};
use boardhand_session::{Cause, Direction, Failure, Method, Outcome, TransferProgress};
use boardhand_transfer::{LocalEnd, LocalFile, TransferRequest};
use tokio::time::Instant;

use super::{
    best_link::best_session,
    start::{last_told, start},
};
use crate::{context::Context, limits, sessions::ResolvedSettings};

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
        remote: remote.into(),
        is_plain: true,
        zmodem_command: None,
        transfer_baud: ResolvedSettings::new(&entry.origin, &cx.config)?.console.transfer_baud,
        cache: PathBuf::new(),
        idle_limit: None,
        time_limit: Some(deadline.saturating_duration_since(Instant::now())),
        may_listen: Box::new(|_| Err(Failure::new(Cause::NotAllowed, "no server is started for this"))),
    };
    let local = LocalEnd {
        file: Ok(LocalFile { file: local, name: String::new(), completion: None }),
        folder: Err(Failure::new(Cause::InvalidCommand, format!("{remote} is a folder, not a file"))),
    };
    let (progress, told) =
        (TransferProgress::new(Direction::Pull, String::new(), remote.into()), last_told(cx, &entry));
    let begin = |job| boardhand_transfer::start(&entry.console, request, local, progress, told, job);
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

pub(crate) fn check_path(name: &str, path: &str) -> Result<(), Error> {
    limits::check(&format!("the length of `{name}`"), path.len() as u64, PATH_BYTES)?;
    match path.is_empty() || path.contains(char::is_control) {
        true => Err(Error::invalid(format!("`{name}` is empty, or holds a control character"))),
        false => Ok(()),
    }
}
