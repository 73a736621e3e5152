//! `power` and `flash`.

use std::{env, io, process::ExitCode};

use boardhand_lab::{
    Request, Status, limits,
    request::{self, PowerAction},
};
use clap::{Args, ValueEnum};

use super::{Desk, FAILED, tell};
use crate::signals::Signals;

#[derive(Args)]
pub struct Power {
    board: String,
    #[arg(ignore_case = true)]
    action: Action,
}

#[derive(Clone, ValueEnum)]
enum Action {
    On,
    Off,
    Cycle,
    Reset,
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

impl From<Power> for Request {
    fn from(Power { board, action }: Power) -> Self {
        let action = match action {
            Action::On => PowerAction::On,
            Action::Off => PowerAction::Off,
            Action::Cycle => PowerAction::Cycle,
            Action::Reset => PowerAction::Reset,
        };
        Self::Power(request::Power { board: Some(board), action, timeout_ms: Some(limits::WAIT_MS) })
    }
}

impl From<Flash> for Request {
    fn from(Flash { board, image, recipe }: Flash) -> Self {
        Self::Flash(request::Flash { board: Some(board), recipe, image, timeout_ms: Some(limits::WAIT_MS) })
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

impl Desk {
    /// So that the next line of a script finds the board on. A further signal ends only the wait.
    pub(super) async fn await_cycles(&self) {
        let (boards, Ok(mut signals)) = (self.lab.cycling_boards(), Signals::listen()) else { return };
        for board in boards {
            tell(format_args!("boardhand: finishing the power cycle, so that {board} is not left off"));
            let failure = tokio::select! {
                failure = self.lab.await_cycle(&board) => failure,
                _ = signals.next() => return,
            };
            failure.iter().for_each(|why| tell(format_args!("boardhand: {why}")));
        }
    }

    pub(super) async fn errand(&self, request: Request) -> u8 {
        self.warn();
        let reply = self.call(request).await;
        let exit_code = self.conclude(&reply);
        // The program's 0 must not hide a boot that has failed.
        if reply.status == Some(Status::Crashed) { FAILED } else { exit_code }
    }
}
