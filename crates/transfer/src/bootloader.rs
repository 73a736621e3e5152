//! What transfers at U-Boot and at barebox share, and telling the two apart.

use std::io::Write;

use boardhand_dialect::{CommandOutput, CommandSet, Conversation, debug};
use boardhand_session::{Cause, Failure};

use crate::{
    FileRequest,
    command::run_step,
    exchange::{EndMark, Exchange, run_exchange},
    hash::Hash,
    local,
    progress::{check_interrupted, report},
    protocol::{Protocol, dump::Dump},
    unsupported,
};

/// What U-Boot says to a command that it lacks.
pub(crate) const NO_COMMAND: &str = "Unknown command";
/// And barebox.
pub(crate) const NOT_FOUND: &str = ": Command not found";
/// Its dump takes 1.5 s at 115200 baud, and cannot be cancelled sooner.
const DUMP_BYTES: u64 = 4096;
/// How often an answer that does not fit is blamed on the wire.
pub(crate) const TRIES: u32 = 4;

/// Whether the bootloader that is taken for U-Boot is barebox, which U-Boot's `crc32` would crash.
pub(crate) async fn is_barebox(c: &mut Conversation) -> Result<bool, Failure> {
    let is_named = c.snapshot().profile.as_ref().is_some_and(|profile| profile.commands == Some(CommandSet::Uboot));
    if is_named && c.session().profiles().is_proven() {
        return Ok(false);
    }
    debug!("nothing has proven which bootloader this is; asking for its version");
    for _ in 0..TRIES {
        let output = run_step(c, CommandSet::Uboot, "version").await?;
        let says = |name| output.lines.iter().any(|line| line.to_lowercase().contains(name));
        if says("barebox") || output.mentions(NOT_FOUND) {
            return Ok(true);
        } else if says("u-boot") || says("uboot") || output.mentions(NO_COMMAND) {
            return Ok(false);
        }
    }
    Err(unsupported("`version` names neither U-Boot nor barebox; if it is one of them, set `profile` to say which"))
}

/// Fills the local file with `length` bytes. `command` dumps a count of them from an offset, and prints their CRC.
pub(crate) async fn read_dump(
    c: &mut Conversation,
    request: &FileRequest,
    commands: CommandSet,
    length: u64,
    command: impl Fn(u64, u64) -> String,
) -> Result<(), Failure> {
    report(c, |progress| progress.total_bytes = Some(length));
    let (mut file, mut arrived, mut tries) = (local::emptied(&request.local.file)?, 0, 0);
    while arrived < length {
        let count = (DUMP_BYTES >> (2 * tries)).min(length - arrived);
        let mut dump = Dump::new(count as usize);
        let output =
            exchange_with_bootloader(c, commands, &command(arrived, count), &mut dump, request, arrived).await?;
        if output.mentions(NO_COMMAND) || output.mentions(NOT_FOUND) {
            return Err(lacks(commands, "md or crc32"));
        } else if has_crc(&output, &Hash::Crc32.of(&dump.bytes[..]).map_err(local::failed)?) {
            file.write_all(&dump.bytes).map_err(local::failed)?;
            (arrived, tries) = (arrived + count, 0);
        } else if tries + 1 == TRIES {
            let what = format!("the dump at offset {arrived:#x} never had its CRC");
            return Err(output.explain(Cause::TransferFailed, &what));
        } else {
            tries += 1;
            report(c, |progress| progress.retries += 1);
        }
        check_interrupted(c)?;
    }
    Ok(())
}

/// `earlier` bytes of the file have come before.
pub(crate) async fn exchange_with_bootloader(
    c: &mut Conversation,
    commands: CommandSet,
    command: &str,
    protocol: &mut dyn Protocol,
    request: &FileRequest,
    earlier: u64,
) -> Result<CommandOutput, Failure> {
    let end = EndMark::new(c);
    let command = &format!("{command}; {}", end.in_bootloader());
    let (idle_limit, scale) = (request.idle_limit(), &|position| earlier + position);
    run_exchange(c, Exchange { commands, command, end: &end, protocol, idle_limit, scale, rate: None }).await
}

pub(crate) fn has_crc(output: &CommandOutput, sum: &str) -> bool {
    output.mentions(&format!("==> {sum}")) || output.mentions(&format!("==> 0x{sum}"))
}

pub(crate) fn lacks(commands: CommandSet, command: &str) -> Failure {
    let name = if commands == CommandSet::Barebox { "barebox" } else { "U-Boot" };
    unsupported(format!("this {name} has no {command}"))
}
