//! A running gdb, and its commands.

mod find;
pub(crate) mod mi;
pub(crate) mod output;
mod read;
mod remarks;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::TempDir;
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, timeout, timeout_at},
};

use self::{find::candidates, remarks::Remarks};
pub(crate) use self::{
    mi::{Value, quote},
    output::{Answer, Execution},
};
use crate::{
    Cause, Error, Machine, Result,
    process::{HostProgram, Kept, Role, last_lines},
};

/// Far more than a slow probe needs for any command of ours.
const ANSWER_LIMIT: Duration = Duration::from_secs(20);
/// For reading symbols, which may come over the board's link, and for a command that the user has written.
pub(crate) const LONG_LIMIT: Duration = Duration::from_secs(120);

/// An interrupt that arrives between two of gdb's single steps is lost, so it is sent again.
pub(crate) const INTERRUPT_INTERVAL: Duration = Duration::from_millis(50);

/// Nothing that a project's folder, an ELF file or a board supplies is run or fetched. Old versions lack some.
const SETTINGS: [&str; 16] = [
    "auto-load off",
    "debuginfod enabled off",
    "may-call-functions off",
    "confirm off",
    "pagination off",
    "width 0",
    "style enabled off",
    "breakpoint pending off",
    "tcp auto-retry off",
    "mem inaccessible-by-default off",
    "host-charset UTF-8",
    "target-charset UTF-8",
    "print entry-values no",
    "print frame-arguments none",
    "print frame-info location",
    MAX_VALUE,
];
/// How much of a value gdb prints: unasked, and of one that was asked for.
pub(crate) const BRIEF_VALUES: [&str; 2] = ["print elements 200", "print max-depth 3"];
pub(crate) const WHOLE_VALUES: [&str; 2] = ["print elements 1000", "print max-depth 8"];
/// The largest value that gdb reads, and so the largest whose change it sees.
pub(crate) const MAX_VALUE: &str = "max-value-size 65536";

/// Which gdb to start, and what it may do.
#[derive(Clone, Default, PartialEq)]
pub struct GdbChoice {
    /// `None` is one on the `PATH`.
    pub program: Option<HostProgram>,
    /// Without this it has no shell, so that not even a macro in an ELF file can call one.
    pub has_shell: bool,
}

pub(crate) struct Gdb {
    process: Kept,
    path: PathBuf,
    /// Where it runs, with its copies of files. Its keeper removes that if we cannot.
    folder: TempDir,
    answers: mpsc::UnboundedReceiver<Answer>,
    pub(crate) execution: watch::Receiver<Execution>,
    token: u64,
    /// Why it takes no more commands.
    pub(crate) failure: Option<Error>,
    pub(crate) remarks: Remarks,
}

impl Gdb {
    /// Starts the first gdb that knows `machine`.
    pub(crate) async fn start(choice: &GdbChoice, machine: Option<Machine>, role: Role) -> Result<Self> {
        let on_path = |path| HostProgram { path, arguments: Vec::new(), folder: PathBuf::new() };
        let programs = match &choice.program {
            Some(program) => vec![program.clone()],
            None => candidates(machine, role == Role::ProgramGdb).into_iter().map(on_path).collect(),
        };
        let mut failures = Vec::new();
        for program in programs {
            match Self::start_one(&program, choice.has_shell, machine, role).await {
                Ok(gdb) => return Ok(gdb),
                Err(error) => failures.push(format!("{}: {}", program.path.display(), error.message)),
            }
        }
        let wanted = machine.map_or("gdb".into(), |machine| format!("gdb for {machine}"));
        let why = if failures.is_empty() { "none is on the PATH".into() } else { failures.join("; ") };
        Err(Error::new(Cause::NotFound, format!("there is no {wanted}: {why}"))
            .with_hint("The user can install gdb-multiarch or the toolchain's gdb, or give its path as `debug.gdb`."))
    }

    async fn start_one(program: &HostProgram, has_shell: bool, machine: Option<Machine>, role: Role) -> Result<Self> {
        let folder = private_folder()?;
        let (mut program, path) =
            (HostProgram { folder: folder.path().into(), ..program.clone() }, program.path.clone());
        program.arguments.extend(["--nx", "--quiet", "--interpreter=mi2"].map(String::from));
        let no_shell = program.folder.join("no-shell").display().to_string();
        let shells = ["SHELL", "COMSPEC"].into_iter().filter(|_| !has_shell);
        let variables = BTreeMap::from_iter(shells.map(|name| (name.into(), no_shell.clone())));
        let (process, printed) = Kept::start(program, variables, role).await?;
        let ((sender, answers), (followed, execution)) =
            (mpsc::unbounded_channel(), watch::channel(Execution::Disconnected));
        tokio::spawn(output::follow(printed, sender, followed));

        let mut gdb =
            Self { process, path, folder, answers, execution, token: 0, failure: None, remarks: Remarks::default() };
        // Set before connecting, or a running target could never be stopped.
        gdb.run("-gdb-set mi-async on").await?;
        gdb.prefer_all(&[&SETTINGS[..], &BRIEF_VALUES].concat()).await;
        if let Some(name) = machine.and_then(Machine::gdb_name) {
            let unknown = |error| Error { message: "it does not know that architecture".into(), ..error };
            gdb.run(&format!("-gdb-set architecture {name}")).await.map_err(unknown)?;
            gdb.prefer("architecture auto").await;
        }
        Ok(gdb)
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs an MI command. One that gdb refuses is [`Cause::Invalid`].
    pub(crate) async fn run(&mut self, command: &str) -> Result<Value> {
        Ok(self.run_within(command, ANSWER_LIMIT).await?.fields)
    }

    /// Runs a command of gdb's own command line, and gives what it has printed.
    pub(crate) async fn console(&mut self, command: &str) -> Result<String> {
        Ok(self.run_within(&console(command), ANSWER_LIMIT).await?.text)
    }

    /// Changes a setting that this gdb may not have.
    pub(crate) async fn prefer(&mut self, setting: &str) {
        if let Err(error) = self.run(&format!("-gdb-set {setting}")).await {
            tracing::debug!("gdb does not take `{setting}`: {}", error.message);
        }
    }

    pub(crate) async fn prefer_all(&mut self, settings: &[&str]) {
        for setting in settings {
            self.prefer(setting).await;
        }
    }

    pub(crate) async fn run_within(&mut self, command: &str, limit: Duration) -> Result<Answer> {
        let answer = self.ask(command, limit).await?;
        answer.refusal().map_or(Ok(answer), |message| Err(Error::invalid(message)))
    }

    /// Fails only if gdb does not answer.
    pub(crate) async fn ask(&mut self, command: &str, limit: Duration) -> Result<Answer> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.token += 1;
        // Its arguments may hold a secret.
        tracing::trace!("gdb is given {}", command.split(' ').next().unwrap_or_default());
        self.process.write(&format!("{}{command}\n", self.token)).await;
        let deadline = Instant::now() + limit;
        let failure = loop {
            match timeout_at(deadline, self.answers.recv()).await {
                Ok(Some(answer @ Answer { token: Some(token), .. })) => {
                    self.remarks.hear(&answer.text);
                    if token == self.token {
                        return Ok(answer);
                    }
                }
                Ok(last) => {
                    let words = last_lines(&last.map(|answer| answer.text).unwrap_or_default());
                    break Error::new(Cause::Lost, "gdb has exited").quoting("gdb", &words);
                }
                Err(_) => break Error::new(Cause::Lost, format!("gdb has not answered for {} s", limit.as_secs())),
            }
        };
        Err(self.failure.insert(failure).clone())
    }

    /// Takes in all that gdb has to say of the commands so far.
    pub(crate) async fn catch_up(&mut self) {
        _ = self.run("-gdb-show confirm").await;
    }

    pub(crate) fn execution(&self) -> Execution {
        self.execution.borrow().clone()
    }

    /// Whether the target has stopped running within `limit`.
    pub(crate) async fn stops_within(&mut self, limit: Duration) -> bool {
        timeout(limit, self.execution.wait_for(|execution| *execution != Execution::Running)).await.is_ok()
    }

    /// Asks firmware for a stop. A command that runs in the foreground keeps gdb from reading, so it gets a signal next.
    pub(crate) async fn interrupt(&mut self, patience: Duration) -> bool {
        for _ in 0..patience.as_millis() / INTERRUPT_INTERVAL.as_millis() {
            self.process.write("-exec-interrupt\n").await;
            if self.stops_within(INTERRUPT_INTERVAL).await {
                return true;
            }
        }
        self.process.interrupt().await;
        self.stops_within(patience).await
    }

    /// Its keeper lets the target run first.
    pub(crate) async fn end(self) {
        self.process.end().await;
    }
}

impl Answer {
    /// Why gdb has refused the command, if it has.
    pub(crate) fn refusal(&self) -> Option<String> {
        let message = self.fields.text("msg").unwrap_or("gdb has refused the command");
        self.is_error.then(|| format!("{:.600}", message.trim().replace('\n', " ")))
    }
}

/// The gdb that would be used, and its version.
pub async fn try_gdb(choice: &GdbChoice, machine: Option<Machine>, is_for_linux: bool) -> Result<(PathBuf, String)> {
    let mut gdb = Gdb::start(choice, machine, if is_for_linux { Role::ProgramGdb } else { Role::FirmwareGdb }).await?;
    let (path, version) = (gdb.path.clone(), gdb.console("show version").await);
    gdb.end().await;
    Ok((path, version?.lines().next().unwrap_or_default().into()))
}

/// A core holds a process's secrets, and a socket leads to the board.
pub(crate) fn private_folder() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("boardhand-gdb-").tempdir().map_err(|error| Error::io("make a temporary folder", error))
}

/// A command of gdb's own command line, as an MI command.
pub(crate) fn console(command: &str) -> String {
    format!("-interpreter-exec console {}", quote(command))
}
