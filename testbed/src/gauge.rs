//! Building our own RISC-V firmware, whose source is in `gauge/`.

use std::fs;
use std::path::PathBuf;

use crate::{Missing, cache, debian, source};

const ELF: &str = "gauge.elf";
const FLAGS: &str = "-march=rv32imac_zicsr -mabi=ilp32 -std=c11 -ffreestanding -nostdlib -Og -g -Wall -Wextra -Werror \
                     -T gauge.ld start.S main.c";
const SOURCES: [&str; 3] =
    [include_str!("../gauge/gauge.ld"), include_str!("../gauge/start.S"), include_str!("../gauge/main.c")];

/// The gauge's ELF, with debug information. It is built again when its source changes.
pub fn gauge_elf() -> Result<PathBuf, Missing> {
    let toolchain = debian::unpacked("riscv-gcc", &["gcc-riscv64-unknown-elf", "binutils-riscv64-unknown-elf"])?;
    let folder = cache::built("gauge", &(SOURCES.concat() + FLAGS), |folder| {
        fs::create_dir(folder).expect("the target folder is writable");
        let mut gcc = debian::command(&toolchain, "riscv64-unknown-elf-gcc");
        gcc.current_dir(source::path("gauge")).args(FLAGS.split(' ')).arg("-o").arg(folder.join(ELF));
        gcc
    });
    Ok(folder.join(ELF))
}
