//! The board that a name stands for.

use std::sync::Arc;

use boardhand_api::{Code, Error};
use boardhand_config::{Board, LinkKind, Target};

use crate::{
    context::Context,
    links,
    registry::{Entry, Open},
    sessions,
};

/// The board that `name` stands for: itself, or a session's. A labgrid place is one too.
pub(crate) fn find(cx: &Context<'_>, name: Option<&str>) -> Result<Board, Error> {
    let entry = name.and_then(|name| cx.registry().named(name));
    let target = entry.as_ref().map_or(name, |entry| entry.origin.request.target.as_deref());
    if let Some(place) = target.and_then(|target| place_as_board(cx, target)) {
        return Ok(place);
    }
    let own = entry.as_ref().and_then(|entry| entry.origin.board());
    let wanted = own.or(name).or(cx.config.default.as_deref()).map(|name| name.split('/').next().unwrap_or(name));
    wanted.and_then(|name| cx.config.board(name)).cloned().ok_or_else(|| {
        let names: Vec<_> = cx.config.boards.iter().map(|board| board.name.as_str()).collect();
        let asked =
            name.map_or("there is no default board".into(), |name| format!("{name:.80} is no configured board"));
        let known = if names.is_empty() { "none".into() } else { names.join(", ") };
        cx.config_error().unwrap_or(Error::new(Code::UnknownSession, format!("{asked}; boards: {known}")))
    })
}

/// The board's console for a power job. One that its GDB server provides is not opened for that, since the server
/// may be unable to start until the chip has been flashed or has power.
pub(crate) async fn console_before_power(cx: &mut Context<'_>, board: &Board) -> Result<Option<Arc<Entry>>, Error> {
    match board.boot_link() == Some(LinkKind::Rtt) || links::is_emulated(board) {
        true => Ok(sessions::open_console(cx, board).map(|console| cx.select(console))),
        false => console(cx, board).await,
    }
}

/// The board's serial or RTT session, which is opened if need be, so that its boot is captured.
pub(crate) async fn console(cx: &mut Context<'_>, board: &Board) -> Result<Option<Arc<Entry>>, Error> {
    let Some(link) = board.boot_link() else { return Ok(None) };
    let link = cx.config.board(&board.name).map(|board| format!("{}/{link}", board.name));
    let open = Open { target: link.or(Some(board.name.clone())), ..Open::default() };
    Ok(Some(sessions::connect(cx, &open, true).await?.0))
}

/// The board that `name` stands for with all its links.
pub(crate) fn whole_board(cx: &Context<'_>, name: Option<&str>) -> Option<String> {
    let name = name.or(cx.config.default.as_deref()).filter(|name| cx.registry().named(name).is_none())?;
    match Target::parse(name, &cx.config) {
        Ok(Target::Board { name: board, .. }) if !name.contains('/') => Some(board),
        _ => None,
    }
}

/// What a test of the board that `name` stands for is known by: its name if it has one, and its first link's place.
pub(crate) fn keys(cx: &Context<'_>, name: Option<&str>) -> Vec<String> {
    let board = find(cx, name).ok().map(|board| board.name);
    let name = board.as_deref().or(name);
    let of_target = || Some(links::origin(cx, sessions::target(cx, name).ok()?, &Open::default()).keys());
    let of_link = name.and_then(|name| cx.registry().named(name)).map(|entry| entry.origin.keys()).or_else(of_target);
    of_link.unwrap_or_else(|| Vec::from_iter(board.clone()))
}

/// Fails while a test that is not the caller's has `board`.
pub(crate) fn check_untested(cx: &Context<'_>, board: &Board) -> Result<(), Error> {
    cx.lab.tests.check_free(cx.caller, &keys(cx, Some(&board.name)))
}

/// The board that `target` is, if it is a labgrid place.
fn place_as_board(cx: &Context<'_>, target: &str) -> Option<Board> {
    let Ok(Target::Serial(settings)) = Target::parse(target, &cx.config) else { return None };
    Board::of_place(target, settings)
}
