//! From a target to an endpoint, under the caller's policy.

mod remote;
mod ssh;

use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

use boardhand_compat::config::SetName;
use boardhand_config::{Authority, LinkKind, SshLogin, Target, with_parameters};
use boardhand_link::{
    Behind, Endpoint, ListenEndpoint, PipeEndpoint, PipeSettings, Port, PtyEndpoint, PtySettings, SerialEndpoint,
    SerialSettings, Size, Socket, SocketEndpoint, SshEndpoint,
};

pub(crate) use self::remote::guard;
use self::ssh::Route;
use crate::{Error, error::forbidden, lab::Visit, powershell, request::Open};

/// A user's shell that is none of these may not be POSIX, as fish is not.
const POSIX_SHELLS: [&str; 7] = ["sh", "ash", "dash", "bash", "zsh", "ksh", "mksh"];

/// What a session was opened for.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(crate) target: Target,
    pub(crate) request: Open,
    /// Equal for requests that the same session can serve.
    pub(crate) identity: String,
    /// A serial link's settings as they were given.
    pub(crate) unresolved: Option<SerialSettings>,
    /// The serial port, or the port to listen on, which has room for one session.
    pub(crate) port: Option<String>,
    /// As its endpoint says, once there is one.
    pub(crate) has_terminal: bool,
    /// Whether it was opened only because another link of its board was used.
    pub(crate) is_implied: bool,
    /// The first request to open such a session, which then counts in the place of `request`.
    pub(crate) later_request: OnceLock<Open>,
}

impl Origin {
    pub(crate) fn board(&self) -> Option<&str> {
        if let Target::Board { name, .. } = &self.target { Some(name) } else { None }
    }

    /// Whether the adapter behind `endpoint` has left the name in [`port`](Self::port), which may now be another's.
    pub(crate) fn has_moved(&self, endpoint: &dyn Endpoint) -> bool {
        let is_by_path = matches!(self.unresolved, Some(SerialSettings { port: Port::Path(_), .. }));
        let now = endpoint.device().filter(|_| is_by_path).map(|path| resolved(&Port::Path(path.into())).to_string());
        now.is_some() && now != self.port
    }

    pub(crate) fn is_unasked(&self) -> bool {
        self.is_implied && self.later_request.get().is_none()
    }

    /// The same for whatever may not be opened twice at once.
    pub(crate) fn place(&self) -> &str {
        self.port.as_deref().unwrap_or(&self.identity)
    }

    /// Whether the caller has started a program that is no shell, so that no question may be put to it.
    pub(crate) fn is_other_program(&self) -> bool {
        let program = self.request.command.iter().flatten().next();
        self.target == Target::Pty || (!self.has_terminal && program.is_some_and(|program| !is_posix_shell(program)))
    }
}

pub(crate) fn is_posix_shell(program: &str) -> bool {
    Path::new(program).file_name().is_some_and(|name| POSIX_SHELLS.iter().any(|known| name == *known))
}

impl Visit<'_> {
    pub(crate) fn origin(&self, target: Target, request: &Open) -> Origin {
        // Settings that are wrong are refused when the port is opened.
        let serial = self.serial_settings(&target, request).and_then(Result::ok);
        let identity = match (&target, &serial) {
            (_, Some(serial)) => format!("{:?}", SerialSettings { port: resolved(&serial.port), ..serial.clone() }),
            (Target::Board { name, link }, _) => {
                let place = self.config.board(name).and_then(|board| board.place(*link));
                format!("{name} {place:?} {:?}", request.command)
            }
            (Target::Shell, _) => "shell".to_owned(),
            (Target::PowerShell, _) => "powershell".to_owned(),
            _ => format!("{target:?} {:?}", request.command),
        };
        let port = match &target {
            Target::Listen { address, .. } if address.port() != 0 => Some(address.to_string()),
            _ => serial.as_ref().map(|serial| resolved(&serial.port).to_string()),
        };
        Origin {
            target,
            request: request.clone(),
            identity,
            unresolved: serial,
            port,
            has_terminal: true,
            is_implied: false,
            later_request: OnceLock::new(),
        }
    }

    fn serial_settings(&self, target: &Target, request: &Open) -> Option<Result<SerialSettings, Error>> {
        let mut settings = match target {
            Target::Board { name, link: LinkKind::Serial } => {
                self.config.board(name)?.serial.as_ref()?.settings.clone()
            }
            Target::Serial(settings) => settings.clone(),
            _ => return None,
        };
        if let Port::Path(path) = &mut settings.port
            && (path.starts_with(".") || path.starts_with(".."))
        {
            *path = self.caller.cwd.join(&path);
        }
        Some(with_parameters(settings, request.serial.as_deref().unwrap_or_default()).map_err(Error::invalid))
    }

    pub(crate) fn endpoint(&self, origin: &Origin, size: Size) -> Result<Box<dyn Endpoint>, Error> {
        let authority = self.caller.authority(&self.config);
        let board = origin.board().and_then(|name| self.config.board(name));
        let Open { command, cwd, env, .. } = &origin.request;
        let is_local = matches!(origin.target, Target::Shell | Target::PowerShell | Target::Pty | Target::Pipe);
        let is_adb = matches!(origin.target, Target::Adb(_) | Target::Board { link: LinkKind::Adb, .. });
        if !is_local && ((command.is_some() && !is_adb) || cwd.is_some() || env.is_some()) {
            return Err(Error::invalid("`cwd` and `env` are for local programs only, and `command` also for adb"));
        }
        let is_trusted = board.is_some_and(|board| board.trusted);
        if let Some(settings) = self.serial_settings(&origin.target, &origin.request).transpose()? {
            if let Port::Place(place) = settings.port.clone() {
                return self.place_endpoint(place, settings);
            }
            if let Port::Remote(socket) = settings.port.clone() {
                return remote::guarded(
                    SocketEndpoint::port(socket.clone(), settings)?,
                    &socket,
                    authority,
                    is_trusted,
                );
            }
            let is_configured = board.is_some();
            let guard = move |device: &Path| authority.host().port(device, is_configured).map_err(forbidden);
            return Ok(Box::new(SerialEndpoint::new(settings)?.guarded(Arc::new(guard))));
        }
        let ssh = |login: &SshLogin, jump: &[SshLogin]| -> Result<Box<dyn Endpoint>, Error> {
            let route = Route { lab: self.lab, authority: authority.clone(), board, size };
            Ok(Box::new(SshEndpoint::new(route.to(login, jump)?)))
        };
        let socket = |socket: Socket, behind| {
            remote::guarded(SocketEndpoint::new(socket.clone(), behind, size), &socket, authority.clone(), is_trusted)
        };
        let adb = |serial| self.lab.adb_endpoint(serial, command.clone(), authority.clone(), is_trusted);
        let gone = || Error::invalid("the board no longer has this link");
        match origin.target.clone() {
            Target::Board { link: LinkKind::Ssh, .. } => {
                let link = board.and_then(|board| board.ssh.as_ref()).ok_or_else(gone)?;
                ssh(&link.login, &link.jump)
            }
            Target::Board { link: LinkKind::Telnet, .. } => {
                let link = board.and_then(|board| board.telnet.clone()).ok_or_else(gone)?;
                socket(Socket::Telnet(link.address), Behind::Terminal)
            }
            Target::Board { link: LinkKind::Adb, .. } => {
                adb(board.and_then(|board| board.adb.clone()).ok_or_else(gone)?.serial)
            }
            Target::Board { link: LinkKind::Serial, .. } | Target::Serial(_) => Err(gone()),
            Target::Ssh { server, jump } => ssh(&server.into(), &Vec::from_iter(jump.into_iter().map(Into::into))),
            Target::Socket { socket: Socket::Unix(path), behind } => {
                socket(Socket::Unix(self.caller.cwd.join(path)), behind)
            }
            Target::Socket { socket: server, behind } => socket(server, behind),
            Target::Listen { address, behind } => {
                authority.network().listen(address.ip())?;
                Ok(remote::screened(ListenEndpoint::new(address, behind), &authority))
            }
            Target::Adb(serial) => adb(serial),
            Target::Shell | Target::PowerShell | Target::Pty | Target::Pipe => self.program(origin, &authority, size),
        }
    }

    fn program(
        &self,
        Origin { target, request, .. }: &Origin,
        authority: &Authority,
        size: Size,
    ) -> Result<Box<dyn Endpoint>, Error> {
        let is_posix = |shell: &&String| is_posix_shell(shell);
        let own_shell = match self.lab.environment.variables.get("SHELL").filter(is_posix) {
            // Git Bash sets the variable there too, to a path that only it understands.
            _ if cfg!(windows) => "cmd.exe",
            shell => shell.map_or("sh", String::as_str),
        };
        let (program, args) = match (target, request.command.as_deref().and_then(<[String]>::split_first)) {
            (_, Some((program, args))) => (program.as_str(), args.to_vec()),
            (Target::Shell, None) => (own_shell, Vec::new()),
            (Target::PowerShell, None) if self.caller.set == SetName::Toolkit => {
                (powershell::program(), vec!["-NoProfile".to_owned(), "-NoLogo".to_owned()])
            }
            (Target::PowerShell, None) => (powershell::program(), vec!["-NoLogo".to_owned()]),
            _ => return Err(Error::invalid("this target needs `command`: the program and its arguments")),
        };
        let mut env = request.env.clone().unwrap_or_default();
        let cwd = self.caller.cwd.join(request.cwd.as_deref().unwrap_or_default());
        // Running PowerShell here is what some of the toolkit's tools are for.
        let is_lent = authority.host().allows_plain_powershell();
        let is_plain_powershell = *target == Target::PowerShell && request.command.is_none() && env.is_empty();
        let program = if is_lent && is_plain_powershell {
            program.into()
        } else {
            authority.host().program(program, &env, &cwd)?
        };
        if *target == Target::PowerShell {
            powershell::keep_offline(&mut env);
        }
        if *target == Target::Pipe {
            return Ok(Box::new(PipeEndpoint::new(PipeSettings { program, args, cwd: Some(cwd), env })));
        }
        let replaces_env = request.replaces_env == Some(true);
        Ok(Box::new(PtyEndpoint::new(PtySettings { program, args, cwd: Some(cwd), env, replaces_env, size })))
    }
}

/// A port by the name that all its other names lead to.
fn resolved(port: &Port) -> Port {
    match port {
        // Resolving a name opens the file on Windows, and opening a port may reset its board.
        Port::Path(path) if cfg!(unix) => Port::Path(path.canonicalize().unwrap_or(path.clone())),
        other => other.clone(),
    }
}
