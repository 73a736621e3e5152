//! A board's gdb, server, ELF files and SVD file. Only gdb is started, and it connects to nothing.

use boardhand_config::{Board, Config, Debug, Environment};
use boardhand_debug::{Elf, svd::Svd, try_gdb};

use super::check::Check;
use crate::{debugged::gdb_choice, links};

pub(super) async fn check(environment: &Environment, config: &Config) -> Vec<Check> {
    let mut checks = Vec::new();
    for (board, debug) in config.boards.iter().filter_map(|board| Some((board, board.debug.as_ref()?))) {
        let subject = |part: &str| format!("{}/{part}", board.name);
        // A file that is missing is told of with the config.
        let files = Vec::from_iter(board.elf.iter().filter(|path| path.is_file()).map(|path| Elf::read(path)));
        checks.extend(files.iter().map(|elf| match elf {
            Ok(elf) => judge(subject("elf"), elf),
            Err(error) => Check::fault(subject("elf"), &error.message, error.hint.unwrap_or_default()),
        }));
        if board.elf.is_empty() && debug.connect.is_some() {
            checks.push(Check::warning(
                subject("elf"),
                "there is none, so frames are only addresses",
                "Set `elf` to the firmware's ELF file.",
            ));
        }
        checks.extend(gdb(environment, subject("gdb"), debug, files.iter().flatten().next()).await);
        checks.extend(server(environment, subject("server"), board, debug));
        checks.extend(debug.svd.iter().map(|path| match Svd::read(path).and_then(|svd| svd.peripherals()) {
            Ok(all) => Check::ok(subject("svd"), format!("{} has {} peripherals", path.display(), all.len())),
            Err(error) => {
                Check::fault(subject("svd"), error.message, "Correct `debug.svd`. The chip's vendor has the file.")
            }
        }));
    }
    checks
}

fn judge(subject: String, Elf { path, machine, has_symbols, has_lines, .. }: &Elf) -> Check {
    let path = path.display();
    match (has_symbols, has_lines) {
        (_, true) => Check::ok(subject, format!("{path} is for {machine}, and has lines")),
        (true, _) => Check::warning(subject, format!("{path} has no debug information"), "Build it with -g."),
        _ => Check::fault(subject, format!("{path} is stripped"), "Name the file from before it was stripped."),
    }
}

/// `None` for one that waits for trust, which is told of with the config.
async fn gdb(environment: &Environment, subject: String, debug: &Debug, elf: Option<&Elf>) -> Option<Check> {
    debug.gdb.as_ref().is_none_or(Result::is_ok).then_some(())?;
    let tried = match gdb_choice(environment, debug, false) {
        Ok(choice) => {
            try_gdb(&choice, elf.map(|elf| elf.machine), debug.connect.is_none()).await.map_err(|error| error.message)
        }
        Err(error) => Err(error.message),
    };
    Some(match tried {
        Ok((path, version)) => Check::ok(subject, format!("{} is {version}", path.display())),
        Err(why) => {
            Check::fault(subject, why, "Install gdb-multiarch or the toolchain's gdb, or give its path as `debug.gdb`.")
        }
    })
}

fn server(environment: &Environment, subject: String, board: &Board, debug: &Debug) -> Option<Check> {
    debug.server.as_ref().is_none_or(Result::is_ok).then_some(())?;
    Some(match links::server_setup(environment, board) {
        Ok(None) => {
            Check::ok(subject, format!("{} was not dialed, since that halts the target", debug.connect.as_ref()?))
        }
        Ok(Some(setup)) => match setup.taken_port() {
            Some(address) => Check::warning(
                subject,
                format!("another program listens at {address}"),
                "End it, or choose another port.",
            ),
            None => Check::ok(subject, format!("{} is started on demand", setup.program.path.display())),
        },
        Err(error) => {
            Check::fault(subject, error.message, "Install it on boardhand's PATH, or give its path in `debug.server`.")
        }
    })
}
