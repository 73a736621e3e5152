//! A board that one call debugs: from its config to what its debugger is told.

use std::sync::Arc;

use boardhand_api::{Code, Error, Note};
use boardhand_config::{Board, Debug, Environment};
use boardhand_debug::{Debugger, GdbChoice, Port, Setup, Standing};
use boardhand_link::Socket;

use crate::{boards, context::Context, debuggers::BoardDebugger, links, power::Files, registry::Entry, sessions};

pub(crate) struct Debugged {
    pub(crate) board: Board,
    pub(crate) settings: Debug,
    pub(crate) kept: Arc<BoardDebugger>,
}

pub(crate) fn gdb_choice(environment: &Environment, settings: &Debug, has_shell: bool) -> Result<GdbChoice, Error> {
    let program = settings.gdb.as_ref().map(|command| links::host_program(environment, command)).transpose();
    let named = |error: Error| Error { message: format!("`debug.gdb`: {}", error.message), ..error };
    Ok(GdbChoice { program: program.map_err(named)?, has_shell })
}

impl Debugged {
    pub(crate) fn find(cx: &Context<'_>, name: Option<&str>) -> Result<Self, Error> {
        cx.check_config()?;
        let only = Vec::from_iter(cx.config.boards.iter().filter(|board| board.debug.is_some()));
        let board = match (name.or(cx.config.default.as_deref()), &only[..]) {
            (None, [only]) => (*only).clone(),
            _ => boards::find(cx, name)?,
        };
        boards::check_untested(cx, &board)?;
        cx.lab.power_jobs.check_idle(&board.name)?;
        Self::of(cx, board)
    }

    pub(crate) fn of(cx: &Context<'_>, board: Board) -> Result<Self, Error> {
        let settings = board.debug.clone().ok_or_else(|| {
            Error::new(Code::Unsupported, format!("the config has no devices.{}.debug", board.name))
                .with_hint("The user can add it, as in debug: {connect: tcp://127.0.0.1:3333}.")
        })?;
        Ok(Self { kept: cx.lab.debuggers.of(&board.name), board, settings })
    }

    pub(crate) fn debugger(&self) -> Arc<Debugger> {
        self.kept.debugger.clone()
    }

    /// For a target that this call may halt, or set going.
    pub(crate) fn claim(&self, cx: &Context<'_>) {
        self.kept.claim(cx.caller, &self.board.name, self.settings.halt_limit, &cx.lab.feed);
    }

    /// For a program or a core, which need no server.
    pub(crate) fn bare_setup(&self, cx: &Context<'_>) -> Result<Setup, Error> {
        let files = Files::of(&cx.environment().state_dir, &self.board.name);
        Ok(Setup {
            gdb: gdb_choice(cx.environment(), &self.settings, cx.authority().host().everything("gdb").is_ok())?,
            elf: self.board.elf.clone(),
            ports: Vec::new(),
            server: None,
            board: cx.registry().board(&self.board.name, &cx.lab.feed),
            connected_lock: files.connected,
            halted_lock: files.halted,
        })
    }

    /// For whatever is being debugged, or else for the firmware.
    pub(crate) async fn setup(&self, cx: &mut Context<'_>) -> Result<Setup, Error> {
        let news = self.kept.news();
        if let (Standing::Lost(error), Some(_)) = (&news.standing, self.kept.untold(cx.caller)) {
            self.kept.mark_told(cx.caller, &news);
            cx.note(Note::DebuggingEnded { why: error.message.clone() });
        }
        match self.kept.program() {
            // To go on with the firmware unasked would halt the whole board.
            Some(_) if !news.standing.is_engaged() => {
                return Err(Error::new(Code::Disconnected, "the program that was being debugged is gone")
                    .with_hint("Start it or attach to it again; or detach, to debug the firmware."));
            }
            None if !news.standing.is_core() => {}
            _ => return self.bare_setup(cx),
        }
        // A server can have gdb read and write this machine's files, so not even a private address is open.
        if self.settings.connect.is_some() && !self.board.trusted && !cx.caller.is_person() {
            return Err(Error::new(
                Code::NotAllowed,
                format!("{}'s GDB server is in a config that is not trusted", self.board.name),
            )
            .with_hint("The user can read the config, and run `boardhand trust` in its folder."));
        }
        let ports = match &self.settings.connect {
            Some(Socket::Unix(path)) => {
                cx.authority().network().unix_socket(path, self.board.trusted)?;
                vec![Port::Unix(path.clone())]
            }
            // gdb gets addresses, so that a name cannot lead elsewhere after its check.
            Some(Socket::Tcp(address)) => {
                let guard = links::address_guard(cx.authority(), &address.host, self.board.trusted);
                boardhand_link::resolve(address, Some(&guard)).await?.into_iter().map(Port::Tcp).collect()
            }
            _ => Vec::new(),
        };
        Ok(Setup { ports, server: links::server_setup(cx.environment(), &self.board)?, ..self.bare_setup(cx)? })
    }

    /// The session that shows what the target prints. The board's console is opened, so that nothing is missed.
    pub(crate) async fn console(&self, cx: &mut Context<'_>) -> Option<Arc<Entry>> {
        let console = match self.kept.program() {
            Some(program) => Some(program),
            None if self.kept.news().standing.is_core() => None,
            None => sessions::watched_console(cx, &self.board).await,
        };
        console.map(|console| cx.select(console))
    }
}
