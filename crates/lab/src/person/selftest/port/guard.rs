//! Refuses a port before it is opened, since opening alone resets some boards.

use std::mem::discriminant;

use boardhand_api::{Code, Error};
use boardhand_config::{Board, LinkKind, Target};
use boardhand_link::{Endpoint, Port, SerialEndpoint, SerialSettings, Size};
use boardhand_session::FileLock;

use crate::{context::Context, links, power::Files, registry::Open};

pub(super) async fn check(
    cx: &Context<'_>,
    endpoint: &dyn Endpoint,
    settings: &SerialSettings,
    is_board_unplugged: bool,
) -> Result<(), Error> {
    let (port, place) = (endpoint.port().await?, endpoint.describe());
    for board in &cx.config.boards {
        if port.is_none() || console_of(cx, board, &settings.port).await != port {
            continue;
        }
        let name = &board.name;
        if !is_board_unplugged {
            return Err(Error::new(Code::InUse, format!("{place} is the console of the board {name}")).with_hint(format!(
                "`boardhand selftest {name}` checks the board. If a loop has taken its place, add --board-unplugged."
            )));
        }
        if FileLock::is_taken(&Files::of(&cx.lab.environment.state_dir, name).loan) {
            return Err(Error::new(Code::PortBusy, format!("{place} is lent to a flasher")));
        }
    }
    if !is_local(&settings.port) {
        return Ok(());
    }
    // A program that takes no lock, such as cat, would not make the opening fail.
    let local = SerialEndpoint::new(settings.clone())?;
    let inspection = tokio::task::spawn_blocking(move || local.inspect()).await.ok().transpose()?;
    match inspection.as_ref().and_then(|inspection| inspection.holders.first()) {
        Some(holder) => Err(Error::new(Code::PortBusy, format!("{place} is in use by {holder}"))),
        None => Ok(()),
    }
}

fn is_local(port: &Port) -> bool {
    matches!(port, Port::Path(_) | Port::Usb { .. })
}

/// The name that all agree on for the board's serial port, if that is there and could be `tested`.
async fn console_of(cx: &Context<'_>, board: &Board, tested: &Port) -> Option<String> {
    // So no host is looked up, and no farm asked, for the test of a local port.
    let port = &board.serial.as_ref()?.settings.port;
    if discriminant(port) != discriminant(tested) && !(is_local(port) && is_local(tested)) {
        return None;
    }
    let origin =
        links::origin(cx, Target::Board { name: board.name.clone(), link: LinkKind::Serial }, &Open::default());
    links::endpoint(cx, &origin, Size::default()).ok()?.port().await.ok()?
}
