//! The notes on what a stop cannot be trusted for.

use super::{Subject, Target, motion::NO_TRAP};
use crate::{Result, report::Stop};

/// Adds why it has stopped where it should not have, and what it does not show.
pub(super) fn add_gaps(Target { gdb, subject, .. }: &mut Target, stop: &mut Stop) {
    let untested = gdb.remarks.condition_error.take();
    stop.notes.extend(untested.map(|why| format!("It has stopped since the condition could not be tested: {why}")));
    stop.notes.extend(std::mem::take(&mut gdb.remarks.lacks_trap).then(|| format!("It has stopped since {NO_TRAP}.")));
    let gaps = match subject {
        Subject::Program(process) => process.gaps(gdb, stop),
        Subject::Core(core) => core.gaps(stop),
        Subject::Firmware(_) => Vec::new(),
    };
    stop.notes.extend(gaps);
}

/// Adds what speaks against the ELF files.
pub(super) async fn add_doubts(Target { gdb, images, subject, notes, .. }: &mut Target, stop: &mut Stop) -> Result<()> {
    stop.notes.extend(notes.iter().cloned());
    let is_firmware = matches!(subject, Subject::Firmware(_));
    let pc = gdb.pc().await?.unwrap_or_default();
    let addresses = Vec::from_iter(stop.frames.iter().map(|frame| frame.address).chain([pc]));
    let is_in_use = |image: &crate::elf::Image| addresses.iter().any(|address| image.holds(*address));
    let is_elsewhere = !images.iter().any(is_in_use);
    if is_firmware && is_elsewhere {
        stop.notes.push(match Vec::from_iter(images.iter().map(|image| image.elf.name())).join(" or ") {
            names if names.is_empty() => "There are no symbols, since `elf` in the config names no firmware.".into(),
            names => format!(
                "The pc {pc:#010x} is not in the code of {names}: either that ELF file is not what is in the target, or \
                 other code runs, such as a ROM's or an operating system's."
            ),
        });
    }
    for image in images.iter_mut().filter(|image| is_in_use(image) || !is_firmware) {
        let name = image.elf.name();
        if !matches!(subject, Subject::Core(_)) {
            stop.notes.extend(image.compare(gdb, pc).await);
        }
        if is_firmware && image.offset != 0 {
            stop.notes.push(format!(
                "{name} has moved by {:#x} from its link address, and its symbols with it.",
                image.offset
            ));
        }
        if image.elf.has_changed() {
            stop.notes.push(format!("{name} has been written since gdb has read it. Detach to use the new one."));
        }
        if !image.elf.has_symbols {
            stop.stripped = Some(name);
        } else if !image.elf.has_lines {
            stop.notes.push(format!(
                "{name} has no debug information, so there are no lines or variables. Build it with -g."
            ));
        }
    }
    Ok(())
}
