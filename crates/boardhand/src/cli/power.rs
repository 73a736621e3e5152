//! `power` and `flash`.

use std::{env, io, process::ExitCode};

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
    choice::one_of,
    context::{Cli, FAILED},
};
use crate::{signals::Signals, stderr::tell};

#[derive(Args)]
pub struct Power {
    board: String,
    #[arg(ignore_case = true, value_parser = one_of::<PowerAction>())]
    action: PowerAction,
}

#[derive(Args)]
pub struct Flash {
    board: String,
    /// The file, if the recipe takes one
    image: Option<String>,
    /// [default: the board's only one]
    #[arg(long)]
    recipe: Option<String>,
}

impl From<Power> for ops::power::Power {
    fn from(Power { board, action }: Power) -> Self {
        Self { board: Some(board), action, timeout_ms: Some(limits::WAIT_MS) }
    }
}

impl From<Flash> for ops::flash::Flash {
    fn from(Flash { board, image, recipe }: Flash) -> Self {
        Self { board: Some(board), recipe, image, timeout_ms: Some(limits::WAIT_MS) }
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
    // The program's 0 must not hide a boot that has failed.
    if reply.status == Some(Status::Crashed) { FAILED } else { exit_code }
}
