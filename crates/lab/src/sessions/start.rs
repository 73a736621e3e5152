//! Starting a session, or reusing the one that has the port.

use std::{pin::Pin, sync::Arc};

use boardhand_api::{Code, Error, Hint};
use boardhand_config::{LinkKind, Target};
use boardhand_link::{Endpoint, Size};
use boardhand_session::{Board, Session};

use super::{
    auto_host::{auto_link, cannot_ask, finder, reworded, serial_console},
    halted::check_running,
    recording::{boot_history, start_recorders},
    settings::ResolvedSettings,
};
use crate::{
    context::Context,
    limits, links,
    registry::{Entry, Open, Origin},
};

/// Whether a session that has ended will do, as it does for reading.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Link,
    Log,
}

pub(crate) fn terminal_size(cols: u16, rows: u16) -> Result<Size, Error> {
    let fits = [cols, rows].iter().all(|side| (2..=limits::TERMINAL_SIDE).contains(side));
    let message = || format!("a terminal has 2 to {} columns and rows, not {cols} by {rows}", limits::TERMINAL_SIDE);
    if fits { Ok(Size { cols, rows }) } else { Err(Error::invalid(message())) }
}

fn has_moved(entry: &Entry) -> bool {
    entry.origin.has_moved(entry.session().endpoint())
}

/// A session that serves `origin`: the oldest that is alive, or else the last that ended.
pub(super) fn existing(cx: &Context<'_>, origin: &Origin, need: Need) -> Option<Arc<Entry>> {
    let serves = |entry: &Arc<Entry>| {
        // A replugged adapter's name no longer resolves as it did.
        let is_same_name = origin.serial.is_some() && entry.origin.serial == origin.serial;
        let is_same_board = origin.board().is_none() || entry.origin.board() == origin.board();
        is_same_board && (is_same_name || entry.origin.identity == origin.identity && !has_moved(entry))
    };
    let (ended, alive): (Vec<_>, Vec<_>) =
        cx.registry().entries().into_iter().filter(serves).partition(|entry| entry.has_ended());
    alive.into_iter().next().or(ended.into_iter().last().filter(|_| need == Need::Log))
}

pub(super) async fn find_or_start(cx: &Context<'_>, origin: Origin, reuses: bool) -> Result<(Arc<Entry>, bool), Error> {
    let reuses = reuses || origin.port.is_some();
    let _turn = if reuses { cx.registry().turn(origin.place()).await } else { None };
    let existing = existing(cx, &origin, Need::Link).filter(|_| reuses);
    let is_new = existing.is_none();
    let entry = match existing {
        Some(entry) => entry,
        None => start(cx, origin).await?,
    };
    boot_history(cx, &entry);
    Ok((entry, is_new))
}

/// A new session, whichever others there are.
pub async fn start(cx: &Context<'_>, origin: Origin) -> Result<Arc<Entry>, Error> {
    cx.check_config()?;
    let Size { cols, rows } = Size::default();
    // Windows breaks lines at the terminal's edge, and PowerShell cuts its tables there.
    let is_cut = origin.target == Target::PowerShell || (cfg!(windows) && origin.target == Target::Shell);
    let cols = if is_cut { 200 } else { cols };
    let size = terminal_size(origin.request.cols.unwrap_or(cols), origin.request.rows.unwrap_or(rows))?;
    // The link's channels must know whom to become when it opens.
    ResolvedSettings::new(&origin, &cx.config)?.elevation();
    let endpoint = match auto_link(cx, &origin) {
        Some(auto @ (board, link)) => {
            let console = needed_console(cx, &board.name).await?;
            links::found_ssh(cx, &origin, size, auto, finder(cx, &board.name, link, &console)?)?
        }
        None => links::endpoint(cx, &origin, size)?,
    };
    // A halted board would let the handshake time out.
    if let Some(board) = origin.board().filter(|_| !endpoint.was_running()) {
        check_running(cx, board, &cx.registry().board(board, &cx.lab.feed))?;
    }
    let board = origin.board().map(|name| cx.registry().board(name, &cx.lab.feed));
    let is_auto = auto_link(cx, &origin).is_some();
    launch(cx, origin, endpoint, size, board).await.map_err(|error| if is_auto { reworded(error) } else { error })
}

/// What a session is opened for that only another link of its board needs.
pub(super) fn implied(cx: &Context<'_>, board: &str, link: LinkKind) -> Origin {
    let open = Open { target: Some(format!("{board}/{link}")), ..Open::default() };
    Origin { is_implied: true, ..links::origin(cx, Target::Board { name: board.into(), link }, &open) }
}

/// The board's serial console, which is opened if need be. It is boxed, since one session's start then holds another's.
fn needed_console<'a>(
    cx: &'a Context<'_>,
    board: &'a str,
) -> Pin<Box<dyn Future<Output = Result<Arc<Entry>, Error>> + Send + 'a>> {
    Box::pin(async move {
        match serial_console(cx.registry(), board) {
            Some(console) => Ok(console),
            None => match find_or_start(cx, implied(cx, board, LinkKind::Serial), true).await {
                Ok((console, _)) => Ok(console),
                Err(error) => Err(Error { message: cannot_ask(board, &error.message), ..error }),
            },
        }
    })
}

/// A session of a board's program, which can be halted while the board is not.
pub(crate) async fn start_apart(
    cx: &Context<'_>,
    origin: Origin,
    endpoint: Box<dyn Endpoint>,
) -> Result<Arc<Entry>, Error> {
    let board = origin.board().map(|name| Board::new(name, cx.lab.feed.clone()));
    launch(cx, origin, endpoint, Size::default(), board).await
}

/// With no `board`, the session is one of its own.
async fn launch(
    cx: &Context<'_>,
    mut origin: Origin,
    endpoint: Box<dyn Endpoint>,
    size: Size,
    board: Option<Arc<Board>>,
) -> Result<Arc<Entry>, Error> {
    origin.has_terminal = endpoint.has_terminal();
    let options = ResolvedSettings::new(&origin, &cx.config)?.options(size, &*endpoint, &cx.lab.environment.state_dir);
    free_port(cx, &origin).await?;
    let place = cx.registry().make_room().await?;
    let link = match endpoint.listener() {
        Some(listener) => listener.bind().await.map(|()| None)?,
        None => Some(boardhand_session::open(&*endpoint, &options, true).await?),
    };
    let kind = (cx.caller.rules.session_prefix)(&origin.target, origin.serial.is_some()).unwrap_or(endpoint.kind());
    let name = new_name(cx, kind, &origin, &*endpoint);
    tracing::debug!(session = name, board = origin.board(), "opened {}", endpoint.describe());
    let board = board.unwrap_or_else(|| Board::new(&name, cx.lab.feed.clone()));
    Ok(cx.registry().add(place, || {
        let session = Session::start(&name, endpoint, link, board, options);
        let recorders = start_recorders(cx, &session, origin.board());
        Entry::new(session, origin, recorders)
    }))
}

/// `endpoint` has been opened, and so knows which adapter or ADB device it leads to.
fn new_name(cx: &Context<'_>, kind: &str, origin: &Origin, endpoint: &dyn Endpoint) -> String {
    let Open { command, cwd, env, .. } = &origin.request;
    let is_local = matches!(origin.target, Target::Shell | Target::PowerShell | Target::Pty | Target::Pipe);
    let folder = is_local.then(|| cx.caller.cwd.join(cwd.as_deref().unwrap_or_default()));
    // A board keeps its name when it gets another address.
    let place = if auto_link(cx, origin).is_some() { origin.identity.clone() } else { endpoint.describe() };
    let link = (origin.board(), place, &origin.port, endpoint.fingerprint());
    let target = format!("{link:?} {command:?} {folder:?} {env:?}");
    loop {
        let name = cx.lab.names.give(kind, &target);
        if cx.config.board(&name).is_none() {
            return name;
        }
    }
}

/// A board whose serial settings have been edited gives its port up to the new ones.
async fn free_port(cx: &Context<'_>, origin: &Origin) -> Result<(), Error> {
    let is_same_link =
        |entry: &Entry| origin.board().is_some() && entry.origin.target == origin.target && entry.origin.port.is_some();
    let is_in_the_way = |entry: &Arc<Entry>| {
        let is_same_port = entry.origin.port == origin.port && !has_moved(entry);
        origin.port.is_some() && !entry.has_ended() && (is_same_port || is_same_link(entry))
    };
    for holder in cx.registry().entries().into_iter().filter(is_in_the_way) {
        if !is_same_link(&holder) || holder.running_job().is_some() {
            let (name, place) = (holder.session().name(), holder.session().endpoint().describe());
            return Err(Error::new(Code::PortBusy, format!("session {name} has this port open, as {place}"))
                .with_hint(Hint::UseOrCloseSession));
        }
        holder.session().close().await;
    }
    Ok(())
}
