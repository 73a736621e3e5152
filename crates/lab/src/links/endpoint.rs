//! Which kind of link a target needs.

use std::sync::OnceLock;

use boardhand_api::{Code, Error};
use boardhand_config::{Board, LinkKind, SshLink, SshLogin, Target};
use boardhand_link::{
    Behind, Endpoint, FoundSshEndpoint, SerialSettings, ServerFinder, SharedElevation, Size, Socket, SocketEndpoint,
    SshEndpoint,
};

use super::{adb, program, serial, server, socket, ssh::Route};
use crate::{
    context::Context,
    registry::{Open, Origin, resolved},
};

/// What a session for `target` would be opened for.
pub fn origin(cx: &Context<'_>, target: Target, request: &Open) -> Origin {
    // Settings that are wrong are refused when the port is opened.
    let serial = serial::settings(cx, &target, request).and_then(Result::ok);
    let identity = match (&target, &serial) {
        (_, Some(serial)) => format!("{:?}", SerialSettings { port: resolved(&serial.port), ..serial.clone() }),
        (Target::Board { name, link }, _) => {
            let place = cx.config.board(name).and_then(|board| board.place(*link));
            format!("{name} {place:?} {:?}", request.command)
        }
        (Target::Shell, _) => "shell".to_owned(),
        (Target::PowerShell, _) => "powershell".to_owned(),
        _ => format!("{target:?} {:?}", request.command),
    };
    let port = match &target {
        Target::Listen { address, .. } if address.port() != 0 => Some(address.to_string()),
        Target::Board { name, link: link @ LinkKind::Rtt } => {
            cx.config.board(name).and_then(|board| board.place(*link))
        }
        _ => serial.as_ref().map(|serial| resolved(&serial.port).to_string()),
    };
    Origin {
        target,
        request: request.clone(),
        identity,
        serial,
        port,
        has_terminal: true,
        is_implied: false,
        first_request: OnceLock::new(),
        elevation: SharedElevation::default(),
    }
}

/// The endpoint of `board`'s SSH link, whose `host` is `auto`.
pub(crate) fn found_ssh(
    cx: &Context<'_>,
    origin: &Origin,
    size: Size,
    (board, link): (&Board, &SshLink),
    finder: Box<dyn ServerFinder>,
) -> Result<Box<dyn Endpoint>, Error> {
    check_request(origin)?;
    let route = Route { lab: cx.lab, authority: cx.authority(), board: Some(board), size };
    let ssh = SshEndpoint::new(route.to_found(link)?).elevated(origin.elevation.clone());
    Ok(Box::new(FoundSshEndpoint::new(ssh, finder)))
}

fn check_request(Origin { target, request: Open { command, cwd, env, .. }, .. }: &Origin) -> Result<(), Error> {
    let is_local = matches!(target, Target::Shell | Target::PowerShell | Target::Pty | Target::Pipe);
    let is_adb = matches!(target, Target::Adb(_) | Target::Board { link: LinkKind::Adb, .. });
    if !is_local && ((command.is_some() && !is_adb) || cwd.is_some() || env.is_some()) {
        return Err(Error::invalid("`cwd` and `env` are for local programs only, and `command` also for adb"));
    }
    Ok(())
}

pub(crate) fn endpoint(cx: &Context<'_>, origin: &Origin, size: Size) -> Result<Box<dyn Endpoint>, Error> {
    let authority = cx.authority();
    let board = origin.board().and_then(|name| cx.config.board(name));
    check_request(origin)?;
    let is_trusted = board.is_some_and(|board| board.trusted);
    if let Some(settings) = serial::settings(cx, &origin.target, &origin.request).transpose()? {
        let endpoint = serial::endpoint(cx, settings, board)?;
        return match board.filter(|board| server::is_emulated(board)) {
            Some(board) => Ok(Box::new(server::served(cx, board, endpoint)?)),
            None => Ok(endpoint),
        };
    }
    let ssh = |login: &SshLogin, jump: &[SshLogin]| -> Result<Box<dyn Endpoint>, Error> {
        let route = Route { lab: cx.lab, authority: authority.clone(), board, size };
        Ok(Box::new(SshEndpoint::new(route.to(login, jump)?).elevated(origin.elevation.clone())))
    };
    let socket = |socket: Socket, behind| {
        socket::guarded(SocketEndpoint::new(socket.clone(), behind, size), &socket, authority.clone(), is_trusted)
    };
    let adb = |serial| adb::endpoint(cx, serial, origin.request.command.clone(), is_trusted, origin.elevation.clone());
    let gone = || Error::invalid("the board no longer has this link");
    match origin.target.clone() {
        Target::Board { link: LinkKind::Ssh, .. } => {
            let link = board.and_then(|board| board.ssh.as_ref()).ok_or_else(gone)?;
            if link.is_auto() {
                return Err(Error::new(Code::Unsupported, "only the board's console tells where this link leads"));
            }
            ssh(&link.login, &link.jump)
        }
        Target::Board { link: LinkKind::Telnet, .. } => {
            let link = board.and_then(|board| board.telnet.clone()).ok_or_else(gone)?;
            socket(Socket::Telnet(link.address), Behind::Terminal)
        }
        Target::Board { link: LinkKind::Adb, .. } => {
            adb(board.and_then(|board| board.adb.clone()).ok_or_else(gone)?.serial)
        }
        Target::Board { link: LinkKind::Rtt, .. } => server::rtt(cx, board.ok_or_else(gone)?),
        Target::Board { link: LinkKind::Serial, .. } | Target::Serial(_) => Err(gone()),
        Target::Ssh { server, jump } => ssh(&server.into(), &Vec::from_iter(jump.into_iter().map(Into::into))),
        Target::Socket { socket: Socket::Unix(path), behind } => socket(Socket::Unix(cx.caller.cwd.join(path)), behind),
        Target::Socket { socket: server, behind } => socket(server, behind),
        Target::Listen { address, behind } => socket::listener(address, behind, &authority),
        Target::Adb(serial) => adb(serial),
        Target::Shell | Target::PowerShell | Target::Pty | Target::Pipe => program::endpoint(cx, origin, size),
    }
}
