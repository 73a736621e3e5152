//! gdb and the server, each under a keeper.
//!
//! A keeper is a second process of this program. When its input ends, however boardhand has ended, it lets the
//! target run and then ends its program. So not even `kill -9` leaves a board halted or a probe taken.

mod keeper;

use std::{collections::BTreeMap, env, io, path::PathBuf, process::Stdio, time::Duration};

use boardhand_link::{OrLog, wait_at_most};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
};

pub use self::keeper::keep;
use crate::{Error, Result};

/// The program must answer this subcommand by calling [`keep`].
pub const KEEPER_COMMAND: &str = "keep-debugger";
/// Lines for the keeper itself.
const INTERRUPT: &str = "\x03\n";
const END_NOW: &str = "\x04\n";
/// More than a keeper allows itself.
const END_LIMIT: Duration = Duration::from_secs(10);

const LAST_LINES: usize = 6;
const LAST_LINE_CHARS: usize = 160;

/// A program of this machine that the user has named, or that was found on the `PATH`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostProgram {
    pub path: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
}

impl HostProgram {
    /// Its file's name, in lower case and without an ending.
    pub(crate) fn name(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Role {
    FirmwareGdb,
    ProgramGdb,
    Server,
}

#[derive(Serialize, Deserialize)]
struct Orders {
    program: HostProgram,
    variables: BTreeMap<String, String>,
    role: Role,
}

/// Dropping it has the keeper finish, as our exit does.
pub(crate) struct Kept {
    keeper: Child,
    input: ChildStdin,
}

impl Kept {
    /// Returns it with what the program prints on both of its streams. The last line says how it has ended.
    pub(crate) async fn start(
        program: HostProgram,
        variables: BTreeMap<String, String>,
        role: Role,
    ) -> Result<(Self, BufReader<ChildStdout>)> {
        let start = async {
            let orders = serde_json::to_string(&Orders { program, variables, role })? + "\n";
            let mut command = Command::new(env::current_exe()?);
            command.arg(KEEPER_COMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
            let mut keeper = apart(&mut command).spawn()?;
            let (mut input, output) = keeper.stdin.take().zip(keeper.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
            input.write_all(orders.as_bytes()).await?;
            Ok((Self { keeper, input }, BufReader::new(output)))
        };
        start.await.map_err(|error| Error::io("start the process that keeps the debugger", error))
    }

    /// If the program has gone, the end of its output tells.
    pub(crate) async fn write(&mut self, line: &str) {
        let written = self.input.write_all(line.as_bytes()).await;
        written.and(self.input.flush().await).or_log("write to the debugger's keeper");
    }

    pub(crate) async fn interrupt(&mut self) {
        self.write(INTERRUPT).await;
    }

    pub(crate) async fn end(mut self) {
        self.write(END_NOW).await;
        wait_at_most(END_LIMIT, self.keeper.wait()).await;
    }
}

/// Out of reach of a Ctrl-C that is meant for us, and with no window of its own.
pub(crate) fn apart(command: &mut Command) -> &mut Command {
    #[cfg(unix)]
    return command.process_group(0);
    #[cfg(windows)]
    return command.creation_flags(windows_sys::Win32::System::Threading::CREATE_NO_WINDOW);
}

/// The end of what a program has printed, as one line.
pub(crate) fn last_lines(text: &str) -> String {
    let lines = Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty()));
    let shown = lines[lines.len().saturating_sub(LAST_LINES)..].iter().map(|line| format!("{line:.LAST_LINE_CHARS$}"));
    Vec::from_iter(shown).join(" | ")
}

/// The last of what a program prints.
#[derive(Default)]
pub(crate) struct Tail(Vec<u8>);

impl Tail {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        self.0.drain(..self.0.len().saturating_sub(4 * LAST_LINES * LAST_LINE_CHARS));
    }

    pub(crate) fn lines(&self) -> String {
        last_lines(&String::from_utf8_lossy(&self.0))
    }
}
