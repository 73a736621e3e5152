//! `power` and `flash`.

use std::{env, io, process::ExitCode, time::Duration};

use boardhand_api::Status;
use boardhand_lab::{
    Operation, limits,
    ops::{
        self,
        power::{PowerAction, PowerResult},
    },
};
use clap::Args;

use super::{
    arguments::seconds,
    choice::one_of,
    context::{Cli, FAILED, TIMED_OUT, has_failed_tests},
};
use crate::{signals::Signals, stderr::tell};

#[derive(Args)]
pub struct Power {
    board: String,
    #[arg(ignore_case = true, value_parser = one_of::<PowerAction>())]
    action: PowerAction,
    #[command(flatten)]
    awaited: Awaited,
}

#[derive(Args)]
pub struct Flash {
    board: String,
    /// The file, if the recipe takes one
    image: Option<String>,
    /// [default: the board's only one]
    #[arg(long)]
    recipe: Option<String>,
    #[command(flatten)]
    awaited: Awaited,
}

#[derive(Args)]
struct Awaited {
    /// Exit with 0 only if the board prints this after its new start
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    wait_for: Option<String>,
    /// Stop waiting this long after the command has ended; a missing pattern or summary is then exit code 124
    /// [default with --wait-for: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

impl Awaited {
    fn limit_ms(&self) -> Option<u64> {
        self.timeout.map(|timeout| timeout.as_millis() as u64).or(self.wait_for.is_some().then_some(60_000))
    }
}

impl From<Power> for ops::power::Power {
    fn from(Power { board, action, awaited }: Power) -> Self {
        let (boot_timeout_ms, wait_for) = (awaited.limit_ms(), awaited.wait_for);
        Self { board: Some(board), action, wait_for, boot_timeout_ms, timeout_ms: Some(limits::WAIT_MS) }
    }
}

impl From<Flash> for ops::flash::Flash {
    fn from(Flash { board, image, recipe, awaited }: Flash) -> Self {
        let (boot_timeout_ms, wait_for) = (awaited.limit_ms(), awaited.wait_for);
        Self { board: Some(board), recipe, image, wait_for, boot_timeout_ms, timeout_ms: Some(limits::WAIT_MS) }
    }
}

/// Whether this is the process that stands by during a power cycle. Like a place's keeper, it is no command of clap's.
pub fn is_finisher() -> bool {
    env::args_os().nth(1).is_some_and(|word| word == boardhand_lab::FINISHER_COMMAND)
}

pub async fn finish_cycle() -> ExitCode {
    match boardhand_lab::finish_cycle(io::stdin()).await {
        Some(()) => ExitCode::SUCCESS,
        None => ExitCode::FAILURE,
    }
}

/// So that the next line of a script finds the board on. A further signal ends only the wait.
pub(super) async fn await_cycles(cli: &Cli) {
    let (boards, Ok(mut signals)) = (cli.lab.cycling_boards(), Signals::listen()) else { return };
    for board in boards {
        tell(format_args!("boardhand: finishing the power cycle, so that {board} is not left off"));
        let failure = tokio::select! {
            failure = cli.lab.await_cycle(&board) => failure,
            _ = signals.next() => return,
        };
        failure.iter().for_each(|why| tell(format_args!("boardhand: {why}")));
    }
}

pub(super) async fn run(cli: &Cli, request: impl Operation<Output = PowerResult>) -> u8 {
    cli.warn();
    let reply = cli.call(request).await;
    let exit_code = cli.conclude(&reply);
    match reply.status {
        Some(Status::Matched) => has_failed_tests(&reply).into(),
        Some(Status::Timeout) => TIMED_OUT,
        Some(Status::Crashed) => FAILED,
        _ => exit_code,
    }
}
