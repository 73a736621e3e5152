//! Waiting for a board's SSH, telnet or ADB to come back from a boot that its console has shown.

use std::{sync::Arc, time::Duration};

use boardhand_api::{Code, Error, Hint};
use boardhand_config::Target;
use boardhand_session::LinkState;
use boardhand_triage::Phase;
use tokio::time::{Instant, sleep, timeout_at};

use super::boot_end::is_booting;
use crate::{
    boards,
    context::Context,
    power::Effect,
    registry::Entry,
    sessions::{self, Need},
};

/// An address and a server take up to this long after the console's last line or its login.
const NETWORK_START: Duration = Duration::from_secs(20);
/// A console that is this quiet on its way to a reset has stayed up, or boots without a word.
const RESET_SILENCE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(250);

/// As [`sessions::find`], but a network link is given until `deadline` to follow its board through a boot.
pub(crate) async fn find_after_boot(
    cx: &mut Context<'_>,
    name: Option<&str>,
    deadline: Instant,
) -> Result<Arc<Entry>, Error> {
    // A reset that is under way would cut a command off.
    let reset = boards::find(cx, name).ok().and_then(|board| cx.lab.power_jobs.last(&board.name));
    if let Some(reset) = reset.filter(|job| job.plan.effect == Effect::Restarts) {
        _ = timeout_at(deadline, reset.ended()).await;
    }
    let Some(board) = network_board(cx, name) else { return sessions::find(cx, name, Need::Link).await };
    let console = cx.config.board(&board).and_then(|board| sessions::open_console(cx, board));
    // A reboot by way of this link may not have reached the console yet.
    let own = sessions::already_open(cx, name);
    let is_up = |entry: &&Arc<Entry>| entry.session().snapshot().link.why_down().is_none();
    while console.iter().chain(own.iter().filter(is_up)).any(|entry| is_going_down(entry)) {
        if Instant::now() >= deadline {
            let message = "the board was told to restart, and has not been seen to come back yet";
            return Err(Error::new(Code::Disconnected, message).with_hint(Hint::AwaitShell));
        }
        sleep(RETRY).await;
    }
    let Some(console) = console else { return sessions::find(cx, name, Need::Link).await };
    // An attempt to connect that began during the boot pauses ever longer, so one is begun anew after it.
    let (mut is_early, mut has_begun_anew) = (is_booting(&console.session().snapshot()), false);
    loop {
        let found = tokio::select! {
            found = sessions::find(cx, name, Need::Link) => found,
            () = end_of_boot(&console), if is_early => {
                is_early = false;
                continue;
            }
        };
        let is_expected = network_due(&console).is_some_and(|due| Instant::now() < due.min(deadline));
        let is_awaited = match &found {
            Ok(entry) => {
                let is_lost = || matches!(entry.session().snapshot().link, LinkState::Lost { .. });
                let is_time = is_expected && is_lost() && !is_booting(&console.session().snapshot());
                if is_stale(entry) || (is_time && !std::mem::replace(&mut has_begun_anew, true)) {
                    entry.session().drop_link("the board has reset".into()).await;
                }
                is_lost()
            }
            Err(error) => error.code == Code::Unreachable,
        };
        if !(is_awaited && is_expected) {
            return found;
        }
        sleep(RETRY).await;
    }
}

/// Waits until a network link over which the board was told to reboot has gone.
pub(crate) async fn await_link_loss(entry: &Entry, deadline: Instant) {
    let is_network = matches!(entry.origin.target, Target::Board { link, .. } if link.is_network())
        || entry.session().endpoint().kind() == "ssh";
    let is_up = || entry.session().snapshot().link.why_down().is_none() && !is_stale(entry);
    while is_network && is_up() && is_going_down(entry) && Instant::now() < deadline {
        sleep(RETRY / 5).await;
    }
}

/// Until when a link that is down may only be late, if the board has just booted.
pub(super) fn network_due(console: &Entry) -> Option<Instant> {
    let snapshot = console.session().snapshot();
    let from = if is_booting(&snapshot) { Some(snapshot.heard_at) } else { console.history.get()?.came_up_at() };
    from.map(|from| from + NETWORK_START)
}

/// The board, if `name` stands for its SSH, telnet or ADB.
fn network_board(cx: &Context<'_>, name: Option<&str>) -> Option<String> {
    let named = name.and_then(|name| cx.registry().named(name)).map(|entry| entry.origin.target.clone());
    match named.or_else(|| sessions::target(cx, name).ok())? {
        Target::Board { name, link } if link.is_network() => Some(name),
        _ => None,
    }
}

/// Its shells may still answer, and would take a command with them.
fn is_going_down(console: &Entry) -> bool {
    let snapshot = console.session().snapshot();
    let is_before_kernel = matches!(snapshot.phase, Phase::Stopping | Phase::Firmware);
    is_before_kernel && is_booting(&snapshot) && snapshot.heard_at.elapsed() < RESET_SILENCE
}

/// A board that resets says no goodbye, so a connection from before that only seems to be up.
fn is_stale(entry: &Entry) -> bool {
    let session = entry.session();
    let is_idle = session.snapshot().link.why_down().is_none() && entry.running_job().is_none();
    is_idle && session.board().reset_at() > session.connected_at()
}

async fn end_of_boot(console: &Entry) {
    while is_booting(&console.session().snapshot()) {
        sleep(RETRY).await;
    }
}
