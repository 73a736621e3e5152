//! Building our second Cortex-M3 firmware, whose source is `valve.c`.

use std::fs;
use std::path::PathBuf;

use crate::{Missing, cache, debian, meter, source};

const ELF: &str = "valve.elf";
const FLAGS: &str = "-mcpu=cortex-m3 -std=c11 -ffreestanding -nostdlib -O0 -g3 -Wall -Wextra -Werror \
                     -ffunction-sections -Wl,--gc-sections -T meter/meter.ld valve.c";

/// The valve's ELF, with debug information. It is built again when its source changes.
pub fn valve_elf() -> Result<PathBuf, Missing> {
    build("valve", &[])
}

/// The same but for one variable's first value.
pub fn valve_variant_elf() -> Result<PathBuf, Missing> {
    build("valve-variant", &["-DLIMIT=9"])
}

fn build(name: &str, defines: &[&str]) -> Result<PathBuf, Missing> {
    let toolchain = meter::toolchain()?;
    let recipe = [include_str!("../valve.c"), include_str!("../meter/meter.ld"), FLAGS, &defines.concat()].concat();
    let folder = cache::built(name, &recipe, |folder| {
        fs::create_dir(folder).expect("the target folder is writable");
        let mut gcc = debian::command(&toolchain, "arm-none-eabi-gcc");
        gcc.current_dir(source::path("")).args(FLAGS.split(' ')).args(defines).arg("-o").arg(folder.join(ELF));
        gcc
    });
    Ok(folder.join(ELF))
}
