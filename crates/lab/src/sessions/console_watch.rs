//! Capturing a board's serial console while its other links are used, since only that shows a panic.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use boardhand_config::{Board, LinkKind, Target};
use boardhand_session::lock;
use tokio::time::{Instant, timeout};

use super::start::{Need, find_or_start, implied};
use crate::{
    context::Context,
    registry::{Entry, Origin},
};

/// How long the console may hold up a call that is meant for another link.
const OPEN_LIMIT: Duration = Duration::from_secs(5);
/// An attempt that takes this long to fail, as with a terminal server that is off, is not made at every call.
const SLOW_FAILURE: Duration = Duration::from_secs(2);
const RETRY_AFTER_SLOW_FAILURE: Duration = Duration::from_secs(60);

/// The last failure to open each console, by its identity.
#[derive(Default)]
struct Failures(Mutex<HashMap<String, Attempt>>);

#[derive(Clone)]
struct Attempt {
    why: String,
    next_at: Instant,
}

/// If `target` is a board's other link, has its console captured or says why it is not. Merely
/// reading a log opens nothing.
pub async fn watch_console(cx: &mut Context<'_>, target: &Target, need: Need) {
    let Target::Board { name, link } = target else { return };
    let is_watched = |board: &Board| board.serial.is_some() && board.auto_open != Some(false);
    if !(link.is_network() && cx.config.board(name).is_some_and(is_watched)) {
        return;
    }
    if let Err(why) = capture(cx, implied(cx, name, LinkKind::Serial), need).await {
        cx.note(format!("Nobody is watching {name}'s serial console, so a crash would look like silence: {why}."));
    }
}

/// The session that shows the board's boots, which is opened unless the config says otherwise.
pub(crate) async fn watched_console(cx: &mut Context<'_>, board: &Board) -> Option<Arc<Entry>> {
    let link = board.boot_link()?;
    if board.auto_open != Some(false)
        && let Err(why) = capture(cx, implied(cx, &board.name, link), Need::Link).await
    {
        cx.note(format!("What {}/{link} prints is missed: {why:.300}.", board.name));
    }
    open_console(cx, board)
}

/// The same, if it is open.
pub(crate) fn open_console(cx: &Context<'_>, board: &Board) -> Option<Arc<Entry>> {
    let target = Target::Board { name: board.name.clone(), link: board.boot_link()? };
    cx.registry().of_board(&board.name).into_iter().find(|entry| entry.origin.target == target && !entry.has_ended())
}

async fn capture(cx: &Context<'_>, console: Origin, need: Need) -> Result<(), String> {
    // A session with other line settings will do, and must not be closed for the config's.
    let open = cx.registry().entries().into_iter().find(|entry| {
        let is_same_port = entry.origin.port == console.port || entry.origin.serial == console.serial;
        entry.origin.target == console.target && is_same_port && !entry.has_ended()
    });
    let (failures, identity) = (&cx.extension::<Failures>().0, console.identity.clone());
    let last = lock(failures).get(&identity).cloned();
    match (open, last) {
        (Some(entry), _) => {
            lock(failures).remove(&identity);
            return entry.session().snapshot().link.why_down().map_or(Ok(()), |why| Err(why.into()));
        }
        (None, Some(Attempt { why, next_at })) if need == Need::Log || Instant::now() < next_at => return Err(why),
        (None, None) if need == Need::Log => return Err("its session has ended".into()),
        (None, _) => {}
    }
    let started_at = Instant::now();
    let why = match timeout(OPEN_LIMIT, find_or_start(cx, console, true)).await {
        Ok(Ok(_)) => {
            lock(failures).remove(&identity);
            return Ok(());
        }
        Ok(Err(error)) => error.message,
        Err(_) => format!("it did not open within {} s", OPEN_LIMIT.as_secs()),
    };
    let pause = if started_at.elapsed() < SLOW_FAILURE { Duration::ZERO } else { RETRY_AFTER_SLOW_FAILURE };
    lock(failures).insert(identity, Attempt { why: why.clone(), next_at: Instant::now() + pause });
    Err(why)
}
