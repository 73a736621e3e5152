//! The `boardhand` binary: an MCP server and a command line, both thin fronts of the lab.

mod cli;
mod logging;
mod mcp;
mod signals;
mod stderr;
mod web;

use std::{process::ExitCode, time::Duration};

use clap::Parser;

fn main() -> std::io::Result<ExitCode> {
    #[cfg(windows)]
    boardhand_link::prepare_process();
    #[cfg(unix)]
    raise_descriptor_limit();
    let is_helper = cli::farm::is_keeper() || cli::power::is_finisher() || cli::debug::is_keeper();
    let arguments = (!is_helper).then(cli::Arguments::parse);
    let _log = match logging::start() {
        Ok(guard) => guard,
        Err(message) => {
            stderr::tell(format_args!("boardhand: {message}"));
            return Ok(ExitCode::from(255));
        }
    };
    // Two threads at least, so that capture goes on while a reply is being made.
    let threads = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 4);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let exit_code = match arguments {
        Some(arguments) => runtime.block_on(cli::execute(arguments)),
        None if cli::power::is_finisher() => runtime.block_on(cli::power::finish_cycle()),
        None if cli::debug::is_keeper() => runtime.block_on(cli::debug::keep()),
        None => runtime.block_on(cli::farm::keep_place()),
    };
    // A read from the terminal cannot be cancelled, and must not keep the process alive.
    runtime.shutdown_timeout(Duration::from_millis(50));
    Ok(exit_code)
}

/// A session takes up to four descriptors, and a process often starts with room for 256 or 1,024.
#[cfg(unix)]
fn raise_descriptor_limit() {
    use boardhand_link::OrLog;
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(8 * boardhand_lab::limits::SESSIONS as u64);
    // If this fails, the open that finds no descriptor says so.
    setrlimit(Nofile, Rlimit { current: current.map(|current| current.max(wanted)), maximum })
        .or_log("raise the limit on open files");
}
