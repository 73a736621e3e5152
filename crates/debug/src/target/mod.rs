//! A gdb with what it debugs: firmware behind a server, a Linux program, or a core file.

mod connection;
mod describe;
mod doubts;
mod firmware;
mod motion;
mod query;
mod watch;

use std::{sync::Arc, time::Duration};

use boardhand_session::Board;

pub(crate) use self::{connection::Connection, describe::describe, firmware::open_firmware, motion::go, query::answer};
pub use self::{
    describe::View,
    motion::{Motion, OnReset, Order},
    query::{Findings, Query},
};
use crate::{
    Cause, Error, Result, Setup,
    elf::Image,
    gdb::{Execution, Gdb, Value},
    linux::{Core, Process},
};

/// How long a server gets to stop the target, before the next means is tried.
const HALT_PATIENCE: Duration = Duration::from_millis(1500);
const UNKNOWN_NAME: &str = "Check the name. A static one can be given as 'file.c'::name. A macro needs -g3, and is known only \
                            in its file. What is optimised out, or in a library that is not loaded yet, is not there.";

pub(crate) struct Target {
    pub(crate) gdb: Gdb,
    pub(crate) images: Vec<Image>,
    pub(crate) subject: Subject,
    /// The numbers of our breakpoints and watchpoints, which last for one run.
    traps: Vec<String>,
    /// That of the last run.
    watch: Option<watch::Watch>,
    /// What is wrong with the files that it was given.
    pub(crate) notes: Vec<String>,
}

pub(crate) enum Subject {
    Firmware(Box<Connection>),
    Program(Process),
    Core(Core),
}

/// How a target was when it was halted for a call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Found {
    /// It ran with no debugger.
    Free,
    /// It ran towards a stop.
    Running,
    /// The same, and it has reached that just then.
    Arrived,
    Halted,
}

fn lost_gdbserver() -> Error {
    Error::new(Cause::Lost, "the board's gdbserver is gone, as after a reset or a lost link")
        .with_hint("Start the program again, or attach again.")
}

impl Target {
    pub(crate) fn new(gdb: Gdb, images: Vec<Image>, subject: Subject) -> Self {
        Self { gdb, images, subject, traps: Vec::new(), watch: None, notes: Vec::new() }
    }

    /// What is silent while this is halted.
    pub(crate) fn board(&self) -> Option<&Arc<Board>> {
        match &self.subject {
            Subject::Firmware(connection) => Some(&connection.setup.board),
            Subject::Program(process) => Some(&process.board),
            Subject::Core(_) => None,
        }
    }

    pub(crate) fn halted_lock(&self) -> Option<&std::path::Path> {
        if let Subject::Firmware(connection) = &self.subject { Some(&connection.setup.halted_lock) } else { None }
    }

    /// Whether gdb is between two calls, and the config or an ELF file is no longer what it was given.
    pub(crate) fn is_outdated(&self, new: &Setup) -> bool {
        let Subject::Firmware(connection) = &self.subject else { return false };
        let Connection { setup: old, open: None, .. } = &**connection else { return false };
        let has_new_files = !self.notes.is_empty() || self.images.iter().any(|image| image.elf.has_changed());
        has_new_files || (&old.gdb, &old.elf, &old.ports, &old.server) != (&new.gdb, &new.elf, &new.ports, &new.server)
    }

    /// Why it can be debugged no further, if that is so.
    pub(crate) async fn loss(&mut self) -> Option<Error> {
        // A program's exit is told just after the connection's end, so gdb's next answer is awaited.
        if matches!(self.gdb.execution(), Execution::Disconnected | Execution::Gone) {
            self.gdb.catch_up().await;
        }
        // QEMU tells of its own end as of a program's.
        let has_exited = self.event().is_some_and(|it| it.text("reason").is_some_and(|it| it.starts_with("exited")));
        let execution = if has_exited && self.is_firmware() { Execution::Disconnected } else { self.gdb.execution() };
        match (&self.gdb.failure, execution, &self.subject) {
            (Some(failure), ..) => Some(failure.clone()),
            (_, Execution::Disconnected, Subject::Firmware(connection)) if connection.open.is_some() => {
                Some(connection.loss().await)
            }
            (_, Execution::Disconnected, Subject::Program(_)) => Some(lost_gdbserver()),
            _ => None,
        }
    }

    /// The fields of the last `*stopped`.
    pub(crate) fn event(&self) -> Option<Arc<Value>> {
        if let Execution::Stopped(event) = self.gdb.execution() { Some(event) } else { None }
    }

    /// Halts it, unless it is.
    pub(crate) async fn hold(&mut self) -> Result<Found> {
        match (self.gdb.execution(), &mut self.subject) {
            (Execution::Running, _) => self.interrupt().await,
            (Execution::Disconnected, Subject::Firmware(connection)) => {
                connection.connect(&mut self.gdb, &self.images).await?;
                firmware::locate(self).await.map(|()| Found::Free)
            }
            _ => Ok(Found::Halted),
        }
    }

    async fn interrupt(&mut self) -> Result<Found> {
        match &self.subject {
            Subject::Program(process) if process.stop().await => self.gdb.stops_within(3 * HALT_PATIENCE).await,
            Subject::Program(_) if self.event().is_none() => {
                return Err(self.gdb.failure.insert(lost_gdbserver()).clone());
            }
            _ => self.gdb.interrupt(HALT_PATIENCE).await,
        };
        match self.event() {
            Some(event) if describe::is_interruption(&event) => firmware::locate(self).await.map(|()| Found::Running),
            Some(_) => Ok(Found::Arrived),
            None => {
                Err(Error::new(Cause::Lost, "it does not stop, as a program does not while it is stuck in a driver")
                    .with_hint("Its /proc/PID/stack or wchan on the board may say where."))
            }
        }
    }

    pub(crate) fn is_firmware(&self) -> bool {
        matches!(self.subject, Subject::Firmware(_))
    }

    /// Leaves it as it was `found`. `false` if it runs, but this gdb is of no further use.
    pub(crate) async fn restore(&mut self, found: Found) -> Result<bool> {
        if matches!(found, Found::Free | Found::Running) {
            self.gdb.run("-exec-continue").await?;
        }
        // Between calls the server is left to others, such as the user's own gdb.
        match (found, &mut self.subject) {
            (Found::Free, Subject::Firmware(connection)) => Ok(connection.disconnect(&mut self.gdb).await.is_ok()),
            _ => Ok(true),
        }
    }

    pub(crate) async fn clear_traps(&mut self) {
        for number in std::mem::take(&mut self.traps) {
            // gdb may have deleted it already.
            _ = self.gdb.run(&format!("-break-delete {number}")).await;
        }
    }

    /// Whether a command of the user's has left a breakpoint.
    pub(crate) async fn has_breakpoints(&mut self) -> bool {
        self.gdb.run("-break-list").await.is_ok_and(|list| list.get("BreakpointTable").number("nr_rows") != Some(0))
    }

    /// Names the likelier cause, if gdb has found no symbol because it has none.
    pub(crate) fn explain(&self, error: Error) -> Error {
        let is_unknown =
            ["No symbol", "not defined", "No source file", "No line"].iter().any(|it| error.message.contains(it));
        let lack = match self.images.iter().find(|image| !image.elf.has_lines) {
            _ if !is_unknown => return error,
            Some(image) if !image.elf.has_symbols => format!("{} is stripped", image.elf.name()),
            Some(image) => format!("{} has no debug information", image.elf.name()),
            None if self.images.is_empty() => "`elf` in the config names no file for it".into(),
            None => return error.with_hint(UNKNOWN_NAME),
        };
        Error::new(Cause::Misconfigured, format!("{lack}, so gdb says: {}", error.message)).with_hint(
            "Name the ELF file from before it was stripped, built with -g. An address works without: *0x8000124.",
        )
    }

    /// Lets it run, or ends a program that was started for it.
    pub(crate) async fn leave(mut self) {
        let is_program = matches!(self.subject, Subject::Program(_));
        if is_program && self.gdb.failure.is_none() && self.gdb.execution() == Execution::Running {
            _ = self.interrupt().await;
        }
        let has_failed = self.gdb.failure.is_some() || self.gdb.execution() == Execution::Gone;
        self.gdb.end().await;
        if let (true, Subject::Firmware(connection)) = (has_failed, &self.subject) {
            connection.release().await;
        }
    }
}
