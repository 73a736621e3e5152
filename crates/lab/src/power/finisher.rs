//! The process that switches a board on again if we exit, or are killed, in the middle of its power cycle.
//!
//! It is a second process of this program. It reads what is left to do, and acts when its input ends.

use std::{
    env, fs,
    io::{self, Read},
    path::PathBuf,
    process::Stdio,
    time::Duration,
};

use boardhand_config::HostCommand;
use boardhand_link::OrLog;
use boardhand_session::FileLock;
use serde::{Deserialize, Serialize};
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use super::{files::Files, program};

/// The program must answer this subcommand by calling [`finish_cycle`].
pub const FINISHER_COMMAND: &str = "finish-power-cycle";
/// Short, so that no other power command gets in between.
const TURN_CHECK: Duration = Duration::from_millis(2);

#[derive(Serialize, Deserialize)]
struct Remainder {
    files: Files,
    off_time: Duration,
    argv: Vec<String>,
    cwd: PathBuf,
    timeout: Duration,
}

/// Dropping it has the cycle finished.
pub(super) struct Finisher(Child);

impl Finisher {
    pub(super) async fn start(files: &Files, off_time: Duration, on: &HostCommand) -> io::Result<Self> {
        let HostCommand { argv, cwd, timeout } = on.clone();
        let remainder = serde_json::to_vec(&Remainder { files: files.clone(), off_time, argv, cwd, timeout })?;
        let mut command = Command::new(env::current_exe()?);
        command.arg(FINISHER_COMMAND).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = program::apart(&mut command).spawn()?;
        let input = child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(&remainder).await?;
        input.flush().await?;
        Ok(Self(child))
    }

    pub(super) fn dismiss(mut self) {
        // Its input stays open until it is gone, or it would act.
        let (input, mut child) = (self.0.stdin.take(), self.0);
        child.start_kill().or_log("end the process that finishes a power cycle");
        tokio::spawn(async move { drop((child.wait().await, input)) });
    }
}

/// The finisher's whole life. `None` if the board is not known to be on again.
pub async fn finish_cycle(input: impl Read) -> Option<()> {
    // This returns only when the input has ended.
    let Remainder { files, off_time, argv, cwd, timeout } = serde_json::from_reader(input).ok()?;
    // The command that switches off holds the turn for as long as it runs.
    let started_at = Instant::now();
    let turn = loop {
        match FileLock::take(&files.turn).ok()? {
            Some(turn) => break turn,
            None if started_at.elapsed() < timeout => sleep(TURN_CHECK).await,
            None => return None,
        }
    };
    sleep(off_time).await;
    let output = program::continued_file(&files.output).ok()?;
    let ran = program::run(&HostCommand { argv, cwd, timeout }, &[], &output, &turn, &CancellationToken::new()).await;
    let finished = ran.ok().filter(|code| *code == 0).and_then(|_| fs::remove_file(&files.cycle).ok());
    turn.end();
    finished
}
