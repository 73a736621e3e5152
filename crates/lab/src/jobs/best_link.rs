//! The best of a board's links for a file.

use std::{sync::Arc, time::Duration};

use boardhand_api::Error;
use boardhand_config::LinkKind;
use boardhand_session::{JobKind, Method};
use boardhand_triage::State;
use tokio::time::{Instant, sleep};

use super::network_return::{find_after_boot, network_due};
use crate::{
    boards,
    context::Context,
    registry::Entry,
    sessions::{self, Need},
};

/// How long a board's network link is tried when there is another.
const TO_CONNECT: Duration = Duration::from_secs(10);
/// How long it is awaited while the board boots, since even a small file is quicker that way.
const TO_BOOT: Duration = Duration::from_secs(45);

/// A session stands for itself, and a board's name for the best of its links that can be reached.
pub(crate) async fn best_session(
    cx: &mut Context<'_>,
    name: Option<&str>,
    method: Method,
    remote: &str,
    notes: &mut Vec<String>,
) -> Result<Arc<Entry>, Error> {
    let Some(board) = boards::whole_board(cx, name).and_then(|board| cx.config.board(&board).cloned()) else {
        return find_after_boot(cx, name, Instant::now() + TO_BOOT).await;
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
            return find_after_boot(cx, Some(&target), Instant::now() + TO_BOOT).await;
        }
        let console = sessions::open_console(cx, &board);
        let is_expected = || console.as_deref().and_then(network_due).is_some_and(|due| due > Instant::now());
        let deadline = Instant::now() + TO_BOOT;
        let found = tokio::select! {
            found = find_after_boot(cx, Some(&target), deadline) => Some(found),
            () = async {
                sleep(TO_CONNECT).await;
                while is_expected() && Instant::now() < deadline {
                    sleep(TO_CONNECT / 10).await;
                }
            } => None,
        };
        let why_not = match found {
            Some(Ok(entry)) => match (entry.session().snapshot().link.why_down(), entry.running_job()) {
                (None, None) => return Ok(entry),
                (None, Some(job)) if job.kind == JobKind::Transfer => return Ok(entry),
                (why, _) => why.unwrap_or("it is busy").to_owned(),
            },
            Some(Err(error)) => error.message,
            None => format!("no answer within {} s", TO_CONNECT.as_secs()),
        };
        notes.push(format!("Not over {target}: {why_not}."));
    }
    sessions::find(cx, name, Need::Link).await
}
