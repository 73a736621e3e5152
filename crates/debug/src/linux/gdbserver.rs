//! The board's gdbserver, which speaks on its stdio and so needs no port.

use std::{path::PathBuf, sync::Arc, time::Duration};

use boardhand_link::{Channels, Controls, RemoteScript};
use boardhand_session::Board;
use tokio::{
    io::{AsyncRead, BufReader, DuplexStream},
    time::timeout,
};

use super::{
    Launch,
    relay::Relay,
    script,
    symbols::{local_elf, missing_lines, offer_symbols},
};
use crate::{
    Cause, Error, Machine, Result, Setup,
    elf::Image,
    gdb::{Gdb, LONG_LIMIT, console, mi, output::line},
    process::{Role, last_lines},
    report::{Reason, Stop},
    target::{Subject, Target},
};

const SCRIPT_LIMIT: Duration = Duration::from_secs(20);
/// gdbserver's last line before the program's own.
const READY: &str = "Remote debugging using stdio";
/// Only a crash stops a program. A daemon gets other signals all the time.
const SIGNALS: [&str; 4] = [
    "handle all nostop noprint pass",
    "handle SIGINT nostop noprint pass",
    "handle SIGSEGV SIGBUS SIGILL SIGFPE SIGABRT SIGSYS stop print",
    "handle SIGSTOP stop print nopass",
];

/// One that holds a program at its start, or a process, and waits for gdb.
pub struct Gdbserver {
    stream: DuplexStream,
    controls: Arc<dyn Controls>,
    machine: Option<Machine>,
    /// The program's file on the board.
    pub path: String,
    pub pid: u32,
    is_started: bool,
}

pub(crate) struct Process {
    controls: Arc<dyn Controls>,
    pid: u32,
    /// The session of the program's output stands for it: the board itself runs on.
    pub(crate) board: Arc<Board>,
    is_started: bool,
    /// It has not run its first instruction.
    pub(crate) is_new: bool,
    /// The program's file on the board, and gdb's name for what it has read in its place.
    path: String,
    program: Option<String>,
    elf: Vec<PathBuf>,
}

impl Gdbserver {
    /// Returns it with what the program prints on its stdout and stderr.
    pub async fn start(
        controls: Arc<dyn Controls>,
        launch: &Launch,
    ) -> Result<(Self, impl AsyncRead + Send + Unpin + use<>)> {
        let channels =
            controls.channels().ok_or(Error::new(Cause::Unsupported, "this link carries nothing beside its shell"))?;
        let Survey { gdbserver, machine, path, pid } = survey(channels, launch).await?;
        let RemoteScript { stream, errors } = channels.start(&script::serve(&gdbserver, launch, &path, pid)).await?;
        let (mut errors, mut said) = (BufReader::new(errors), String::new());
        while !said.contains(READY) {
            let line = timeout(SCRIPT_LIMIT, line(&mut errors)).await.ok().flatten().filter(|_| said.len() < 1 << 16);
            let failure = || Error::new(Cause::Unreachable, format!("gdbserver could not take hold of {path}"));
            let hint = "Check that this user may trace it, and that no other debugger has it.";
            said += &String::from_utf8_lossy(
                &line.ok_or_else(|| failure().with_hint(hint).quoting("gdbserver", &last_lines(&said)))?,
            );
        }
        let pid = said.lines().find_map(|line| line.rsplit_once("; pid = ")?.1.trim().parse().ok());
        let pid = pid.ok_or_else(|| {
            Error::new(Cause::Lost, "gdbserver has named no process").quoting("gdbserver", &last_lines(&said))
        })?;
        Ok((Self { stream, controls, machine, path, pid, is_started: matches!(launch, Launch::Start(_)) }, errors))
    }
}

struct Survey {
    gdbserver: String,
    machine: Option<Machine>,
    path: String,
    pid: u32,
}

async fn survey(channels: &dyn Channels, launch: &Launch) -> Result<Survey> {
    let (name, script) = (launch.name(), script::survey(launch));
    let silent = |_| Error::new(Cause::Unreachable, "the board has not answered");
    let answer = timeout(SCRIPT_LIMIT, channels.run(&script)).await.map_err(silent)??;
    let field = |key: &str| {
        answer.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).unwrap_or_default().trim()
    };

    let missing = |message: String, hint| Err(Error::new(Cause::NotFound, message).with_hint(hint));
    let pids = Vec::from_iter(field("pids").split_whitespace().filter_map(|pid| pid.parse::<u32>().ok()));
    match (launch, &pids[..]) {
        _ if field("gdbserver").is_empty() => {
            missing("the board has no gdbserver on its PATH".into(), "Install it there, or read a core file.")
        }
        _ if field("printf").is_empty() => {
            missing("the board's shell has no printf".into(), "Install it there, or read a core file.")
        }
        (Launch::Start(_), _) if field("path").is_empty() => missing(
            format!("the board has no executable file {name:.200}"),
            "Check its path and its mode on the board.",
        ),
        (Launch::Attach(_), []) => missing(
            format!("no process {name:.200} is running on the board"),
            "Check its name or its id there, or start it.",
        ),
        (Launch::Attach(_), [_, _, ..]) => {
            Err(Error::invalid(format!("several processes are named {name:.200}: {:.200}", field("pids")))
                .with_hint("Give one's id as `program`."))
        }
        _ if field("path").is_empty() => missing(
            format!("the process {name:.200} has no program that this user can read"),
            "It is another user's, a kernel thread, or has ended.",
        ),
        _ => Ok(Survey {
            gdbserver: field("gdbserver").into(),
            machine: Machine::of_kernel(field("machine")),
            path: field("path").trim_end_matches(" (deleted)").into(),
            pid: pids.first().copied().unwrap_or_default(),
        }),
    }
}

/// `board` is halted whenever the program is.
pub(crate) async fn open_program(setup: &Setup, server: Gdbserver, board: Arc<Board>) -> Result<Target> {
    let Gdbserver { stream, controls, machine, path, pid, is_started } = server;
    let elf = local_elf(&setup.elf, &path)?;
    let mut gdb = Gdb::start(&setup.gdb, elf.as_ref().map(|elf| elf.machine).or(machine), Role::ProgramGdb).await?;
    let mut images = Vec::from_iter(elf.map(|elf| Image::new(elf, gdb.folder(), 0)).transpose()?);
    offer_symbols(&mut gdb, &setup.elf).await?;
    // Every file that the board names is read from the board.
    gdb.run("-gdb-set sysroot target:").await?;
    gdb.prefer_all(&["exec-file-mismatch off", "remotetimeout 15"]).await;
    for command in SIGNALS {
        gdb.console(command).await?;
    }
    if let Some(image) = images.first() {
        gdb.run_within(&format!("-file-exec-and-symbols {}", image.copy), LONG_LIMIT).await?;
    }
    let relay = Relay::start(stream, pid, gdb.folder()).await.map_err(|error| Error::io("listen for gdb", error))?;
    let refused = |error: Error| Error::new(Cause::Unreachable, format!("gdb cannot debug {path}: {}", error.message));
    gdb.run_within(&console(&format!("target remote {}", relay.place)), LONG_LIMIT).await.map_err(refused)?;

    if let Some(image) = images.first_mut() {
        let vector = gdb.console("info auxv").await.unwrap_or_default();
        let entry =
            vector.lines().find(|line| line.contains("AT_ENTRY")).and_then(|line| mi::number(line.rsplit(' ').next()?));
        image.offset = entry.map_or(0, |entry| entry.wrapping_sub(image.elf.entry));
    }
    let (program, elf) = (executable(&mut gdb).await, setup.elf.clone());
    let process = Process { controls, pid, board, is_started, is_new: is_started, path, program, elf };
    Ok(Target::new(gdb, images, Subject::Program(process)))
}

/// gdb's name for the program's file.
async fn executable(gdb: &mut Gdb) -> Option<String> {
    Some(gdb.run("-list-thread-groups").await.ok()?.get("groups").items().next()?.text("executable")?.into())
}

impl Process {
    /// Forgets the program's ELF file, if the process has gone on to another program, and tells whether it has.
    pub(crate) async fn follow_exec(&mut self, gdb: &mut Gdb, images: &mut Vec<Image>) -> bool {
        let Some(program) = executable(gdb).await.filter(|it| Some(it) != self.program.as_ref()) else { return false };
        self.path = program.trim_start_matches("target:").into();
        self.program = Some(program);
        images.clear();
        true
    }

    /// What `stop` does not show.
    pub(crate) fn gaps(&self, gdb: &Gdb, stop: &Stop) -> Vec<String> {
        let child = gdb.remarks.forked.filter(|_| stop.reason == Reason::Exited).map(|child| {
            format!(
                "It has forked, last into process {child}. Children are not followed: attach to one to see its crash."
            )
        });
        let has_crashed = self.is_started && stop.reason == Reason::Signal;
        let unflushed = has_crashed.then(|| "What the program has not flushed is not shown.".into());
        missing_lines(&self.elf, &self.path, stop).into_iter().chain(child).chain(unflushed).collect()
    }

    /// Tells whether the signal was sent. gdbserver's own way is a SIGINT to the whole process group, which ends
    /// the program's children, and which a program may block.
    pub(crate) async fn stop(&self) -> bool {
        let Some(channels) = self.controls.channels() else { return false };
        let said = timeout(SCRIPT_LIMIT / 4, channels.run(&format!("kill -STOP {} && echo sent", self.pid))).await;
        said.is_ok_and(|said| said.is_ok_and(|said| said.contains("sent")))
    }
}
