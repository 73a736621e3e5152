//! A board's GDB server, and the links that it provides.

use std::{
    net::{IpAddr, Ipv4Addr},
    path::Path,
};

use boardhand_api::{Code, Error};
use boardhand_config::{Board, Environment, HostCommand, Trusted, configured_program};
use boardhand_debug::{HostProgram, Served, ServerSetup};
use boardhand_link::{Endpoint, Port, SerialSettings, SocketEndpoint};

use super::socket;
use crate::{context::Context, power::Files};

/// What to start for a command of the config.
pub(crate) fn host_program(environment: &Environment, command: &Trusted<HostCommand>) -> Result<HostProgram, Error> {
    let HostCommand { argv, cwd, .. } = command.clone().map_err(Error::untrusted)?;
    let (name, arguments) = argv.split_first().ok_or_else(|| Error::invalid("the command is empty"))?;
    let missing = || {
        Error::new(Code::NotFound, format!("there is no program {name}"))
            .with_hint("The user can install it on boardhand's PATH, or give its path in the config.")
    };
    let path = environment.program(&configured_program(name).to_string_lossy(), &cwd).ok_or_else(missing)?;
    Ok(HostProgram { path, arguments: arguments.into(), folder: cwd })
}

/// `None` if the user starts the server.
pub(crate) fn server_setup(environment: &Environment, board: &Board) -> Result<Option<ServerSetup>, Error> {
    let Some((debug, command)) = board.debug.as_ref().and_then(|debug| Some((debug, debug.server.as_ref()?))) else {
        return Ok(None);
    };
    let sockets = debug.connect.iter().chain(debug.rtt.as_ref().map(|rtt| &rtt.socket));
    let addresses = sockets.filter_map(|socket| {
        let address = socket.address()?;
        let ip =
            address.host.parse().ok().or((address.host == "localhost").then_some(IpAddr::V4(Ipv4Addr::LOCALHOST)))?;
        Some((ip, address.port).into())
    });
    let lock = Files::of(&environment.state_dir, &board.name).server;
    Ok(Some(ServerSetup { program: host_program(environment, command)?, addresses: addresses.collect(), lock }))
}

/// Whether the board's server is an emulator, and so the board itself: its command names QEMU, or has its options.
pub(crate) fn is_emulated(board: &Board) -> bool {
    let command = board.debug.as_ref().and_then(|debug| debug.server.as_ref()?.as_ref().ok());
    let words = || command.iter().flat_map(|command| &command.argv);
    let is_qemu = |word: &String| Path::new(word).file_name().is_some_and(|it| it.to_string_lossy().contains("qemu"));
    let has_console = |word: &String| word.starts_with("-serial") || word.starts_with("-chardev");
    words().any(|word| is_qemu(word) || has_console(word))
}

pub(super) fn rtt(cx: &Context<'_>, board: &Board) -> Result<Box<dyn Endpoint>, Error> {
    let link = board.rtt().ok_or_else(|| Error::invalid("the board no longer has this link"))?;
    let port = SocketEndpoint::port(link.socket.clone(), SerialSettings::new(Port::Remote(link.socket.clone())))?;
    let endpoint = socket::guarded(port, &link.socket, cx.authority(), board.trusted)?;
    let decoder = link.decoder.as_ref().map(|command| host_program(cx.environment(), command)).transpose()?;
    Ok(Box::new(Served { kind: "rtt", decoder, ..served(cx, board, endpoint)? }))
}

/// `endpoint`, which starts the board's server when it is opened.
pub(super) fn served(cx: &Context<'_>, board: &Board, endpoint: Box<dyn Endpoint>) -> Result<Served, Error> {
    let server = cx.lab.debuggers.of(&board.name).debugger.server.clone();
    let server = server_setup(cx.environment(), board)?.map(|setup| (server, setup));
    Ok(Served { kind: endpoint.kind(), endpoint, server, decoder: None })
}
