//! Serial ports: this machine's, a terminal server's or a farm's.

use std::{path::Path, sync::Arc};

use boardhand_api::Error;
use boardhand_config::{Board, LinkKind, Target, with_parameters};
use boardhand_link::{Endpoint, Port, SerialEndpoint, SerialSettings, SocketEndpoint};

use super::{farm, guard::forbidden, socket};
use crate::{context::Context, registry::Open};

/// `None` if `target` is no serial port.
pub(super) fn settings(cx: &Context<'_>, target: &Target, request: &Open) -> Option<Result<SerialSettings, Error>> {
    let mut settings = match target {
        Target::Board { name, link: LinkKind::Serial } => cx.config.board(name)?.serial.as_ref()?.settings.clone(),
        Target::Serial(settings) => settings.clone(),
        _ => return None,
    };
    if let Port::Path(path) = &mut settings.port
        && (path.starts_with(".") || path.starts_with(".."))
    {
        *path = cx.caller.cwd.join(&path);
    }
    Some(with_parameters(settings, request.serial.as_deref().unwrap_or_default()).map_err(Error::invalid))
}

pub(super) fn endpoint(
    cx: &Context<'_>,
    settings: SerialSettings,
    board: Option<&Board>,
) -> Result<Box<dyn Endpoint>, Error> {
    let (authority, is_configured) = (cx.authority(), board.is_some());
    match settings.port.clone() {
        Port::Place(place) => farm::endpoint(cx, place, settings),
        Port::Remote(server) => {
            let is_trusted = board.is_some_and(|board| board.trusted);
            socket::guarded(SocketEndpoint::port(server.clone(), settings)?, &server, authority, is_trusted)
        }
        Port::Path(_) | Port::Usb { .. } => {
            let guard = move |device: &Path| authority.host().port(device, is_configured).map_err(forbidden);
            Ok(Box::new(SerialEndpoint::new(settings)?.guarded(Arc::new(guard))))
        }
    }
}
