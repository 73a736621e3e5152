//! Building our own Cortex-M3 firmware, whose source is in `meter/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Missing, cache, debian};

const ELF: &str = "meter.elf";
const FLAGS: &str = "-mcpu=cortex-m3 -std=c11 -ffreestanding -nostdlib -Og -g -Wall -Wextra -Werror -T meter.ld";

/// The meter's ELF, with debug information. It is built again when its source changes.
pub fn meter_elf() -> Result<PathBuf, Missing> {
    let toolchain = debian::unpacked("arm-gcc", &["gcc-arm-none-eabi", "binutils-arm-none-eabi"])?;
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("meter");
    let entries = fs::read_dir(&source).expect("the meter's source is there");
    let mut files = Vec::from_iter(entries.map(|entry| entry.expect("a readable folder").path()));
    files.sort();
    let texts = String::from_iter(files.iter().map(|file| fs::read_to_string(file).expect("a source file")));

    let folder = cache::built("meter", &(texts + FLAGS), |folder| {
        fs::create_dir(folder).expect("the target folder is writable");
        let mut gcc = Command::new(toolchain.join("usr/bin/arm-none-eabi-gcc"));
        gcc.current_dir(&source).env("LD_LIBRARY_PATH", debian::library_path(&toolchain));
        gcc.args(FLAGS.split(' ')).arg("-o").arg(folder.join(ELF));
        gcc.args(files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "c")));
        gcc
    });
    Ok(folder.join(ELF))
}
