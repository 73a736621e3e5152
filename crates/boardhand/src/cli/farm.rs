//! Releasing labgrid places on the way out.

use std::{env, process::ExitCode};

use super::context::Cli;
use crate::{signals::Signals, stderr::tell};

/// Whether this is the process that boardhand starts for each place that it acquires. That is no
/// command of clap's, which would offer it for completion even if it were hidden.
pub fn is_keeper() -> bool {
    env::args_os().nth(1).is_some_and(|word| word == boardhand_link::KEEPER_COMMAND)
}

pub async fn keep_place() -> ExitCode {
    let Ok(mut signals) = Signals::listen() else { return ExitCode::FAILURE };
    boardhand_link::keep_place(&Vec::from_iter(env::args_os().skip(2)), signals.next()).await;
    ExitCode::SUCCESS
}

/// So that the next line of a script finds the place free. A signal ends only the wait.
pub(super) async fn await_releases(cli: &Cli) {
    let Ok(mut signals) = Signals::listen() else { return };
    tokio::select! {
        failures = cli.lab.await_releases() => failures.iter().for_each(tell),
        _ = signals.next() => {}
    }
}
