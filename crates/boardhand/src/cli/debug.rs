//! `debug`, and the process that keeps gdb or its server.

use std::{env, process::ExitCode};

use boardhand_lab::ops::debug::{Inspect, What};
use clap::Args;

use super::{choice::one_of, context::Cli};

#[derive(Args)]
pub struct Debug {
    board: String,
    #[arg(default_value = "where", ignore_case = true, value_parser = one_of::<What>())]
    what: What,
    /// For value and memory an expression; for peripheral a name, such as UART0 or UART0.CTRL
    expression: Option<String>,
    /// How many bytes of memory [default: 64]
    #[arg(long, value_name = "BYTES")]
    length: Option<u64>,
    /// Look at this thread
    #[arg(long, value_name = "ID")]
    thread: Option<u64>,
    /// Start at this frame
    #[arg(long, value_name = "NUMBER")]
    frame: Option<u32>,
    /// Look at this running Linux process, by its name or id
    #[arg(long, value_name = "PROCESS")]
    program: Option<String>,
    /// Read this core file: its path on the board, or a relative one here
    #[arg(long, value_name = "FILE", conflicts_with = "program")]
    core: Option<String>,
}

pub(super) async fn debug(cli: &Cli, arguments: Debug) -> u8 {
    cli.warn();
    let Debug { board, what, expression, length, thread, frame, program, core } = arguments;
    cli.conclude(
        &cli.call(Inspect { board: Some(board), what: Some(what), expression, length, thread, frame, program, core })
            .await,
    )
}

/// Like a place's keeper, it is no command of clap's.
pub fn is_keeper() -> bool {
    env::args_os().nth(1).is_some_and(|word| word == boardhand_debug::KEEPER_COMMAND)
}

pub async fn keep() -> ExitCode {
    boardhand_debug::keep().await.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
