//! Firmware behind a server: its ELF files, where their code is, and its reset.

use std::sync::Arc;

use super::{Connection, Subject, Target};
use crate::{
    Cause, Elf, Error, Result, Server, Setup,
    elf::Image,
    gdb::{Gdb, LONG_LIMIT, console},
    process::Role,
};

/// Starts gdb and gives it the symbols, before anything is halted.
pub(crate) async fn open_firmware(setup: &Setup, server: Arc<Server>) -> Result<Target> {
    if setup.ports.is_empty() {
        return Err(Error::new(
            Cause::Unsupported,
            "no program is being debugged, and the board has no `debug.connect`",
        )
        .with_hint("Give `program` or `core`; or the user can name a GDB server in the config."));
    }
    let (mut files, mut failures) = (Vec::<Elf>::new(), Vec::new());
    for path in &setup.elf {
        match Elf::read(path) {
            Ok(elf) if elf.is_for_linux || files.first().is_some_and(|first| first.machine != elf.machine) => {}
            Ok(elf) => files.push(elf),
            Err(error) => failures.push(error),
        }
    }
    if let (true, Some(error)) = (files.is_empty(), failures.first()) {
        return Err(error.clone());
    }
    let mut gdb = Gdb::start(&setup.gdb, files.first().map(|elf| elf.machine), Role::FirmwareGdb).await?;
    // Or a gdb that was built for Linux would step by breakpoints, and look for libraries.
    gdb.prefer("osabi none").await;
    // It would ask this as it disconnects, which it cannot while the target runs.
    gdb.prefer("remote trace-status-packet off").await;
    let images = files.into_iter().enumerate().map(|(number, elf)| Image::new(elf, gdb.folder(), number));
    let images = images.collect::<Result<Vec<_>>>()?;
    if let Some(first) = images.first() {
        gdb.run(&format!("-file-exec-file {}", first.copy)).await?;
    }
    let mut target = Target::new(gdb, images, Subject::Firmware(Box::new(Connection::new(setup.clone(), server))));
    target.notes.extend(failures.into_iter().map(|error| format!("Left out: {}.", error.message)));
    load_symbols(&mut target).await.map(|()| target)
}

async fn load_symbols(Target { gdb, images, .. }: &mut Target) -> Result<()> {
    for (number, Image { copy, offset, .. }) in images.iter().enumerate() {
        let command = match number {
            0 => format!("symbol-file -o {offset:#x} {copy}"),
            _ => format!("add-symbol-file {copy} -o {offset:#x}"),
        };
        if number == 0 {
            gdb.console("symbol-file").await?;
        }
        gdb.run_within(&console(&command), LONG_LIMIT).await?;
    }
    Ok(())
}

/// If the pc is in no image, finds the one that has moved there, as U-Boot does to the top of RAM.
pub(super) async fn locate(target: &mut Target) -> Result<()> {
    let Target { gdb, images, subject: Subject::Firmware(_), .. } = target else { return Ok(()) };
    let Some(pc) = gdb.pc().await? else { return Ok(()) };
    if images.iter().any(|image| image.holds(pc)) {
        return Ok(());
    }
    for image in images {
        if let Some(offset) = image.find_offset(gdb, pc).await {
            image.other_offset = Some(std::mem::replace(&mut image.offset, offset));
            return load_symbols(target).await;
        }
    }
    Ok(())
}

pub(super) async fn is_qemu(gdb: &mut Gdb) -> bool {
    gdb.console("maintenance packet qqemu.sstepbits").await.is_ok_and(|answer| answer.contains("ENABLE="))
}

/// Leaves it halted at its first instruction.
pub(super) async fn reset(target: &mut Target) -> Result<()> {
    let Target { gdb, subject: Subject::Firmware(connection), .. } = target else {
        return Err(Error::new(Cause::Unsupported, "only firmware can be reset")
            .with_hint("Start the program again, or detach first."));
    };
    let commands: &[_] = match is_qemu(gdb).await {
        true => &["system_reset"],
        false if connection.is_served_by("jlink") || connection.is_served_by("st-link") => &["reset"],
        false => &["reset halt", "reset"],
    };
    let mut said = String::new();
    for command in commands {
        said = gdb
            .console(&format!("monitor {command}"))
            .await
            .unwrap_or_else(|error| format!("error: {}", error.message));
        // Most servers tell of a failure only in words.
        if !["error", "unknown", "unrecognized", "supported", "fail"]
            .iter()
            .any(|word| said.to_lowercase().contains(word))
        {
            gdb.forget_registers().await?;
            return locate(target).await;
        }
    }
    let error = Error::new(Cause::Unsupported, format!("the server has not reset the target: {:.300}", said.trim()));
    Err(error.with_hint("Use the board's `power.reset`."))
}
