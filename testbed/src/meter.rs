//! Building our own Cortex-M3 firmware, whose source is in `meter/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::program::conda_prefix;
use crate::{Missing, cache, debian};

const ELF: &str = "meter.elf";
const RUST_LIBRARY: &str = "libgain.a";
const C_FLAGS: &str = "-mcpu=cortex-m3 -std=c11 -ffreestanding -nostdlib -Og -g -Wall -Wextra -Werror -T meter.ld";
/// Rust's objects say that they need no executable stack, and the linker warns that the C ones are silent.
const LINK_FLAGS: &str = "-lgcc -Wl,-z,noexecstack";
const RUST_FLAGS: &str = "--target thumbv7m-none-eabi --edition 2024 -C opt-level=s -g";
/// With LTO, the unused part of `core` leaves no debug information at address 0, where our code is.
const LIBRARY_FLAGS: &str = "--crate-type staticlib -C lto -D warnings gain.rs";

/// The meter's ELF, with debug information. It is built again when its source changes.
pub fn meter_elf() -> Result<PathBuf, Missing> {
    build("meter", &[])
}

/// The same but for one byte of its image: its banner says `v1.1`. It stands for an ELF that is not the one flashed.
pub fn meter_variant_elf() -> Result<PathBuf, Missing> {
    build("meter-variant", &["-DVERSION=\"1.1\""])
}

/// [`meter_elf`] with neither symbols nor debug information.
pub fn meter_stripped_elf() -> Result<PathBuf, Missing> {
    let objcopy = debian::command(&toolchain()?, "arm-none-eabi-objcopy");
    Ok(cache::copy("meter-stripped", &meter_elf()?, objcopy, &["--strip-all"]))
}

/// Describes the meter's `UART0`, a `UART1` derived from it, and a `GHOST` at an address where nothing answers.
pub fn meter_svd() -> PathBuf {
    crate::source::path("meter.svd")
}

pub(crate) fn toolchain() -> Result<PathBuf, Missing> {
    debian::unpacked("arm-gcc", &["gcc-arm-none-eabi", "binutils-arm-none-eabi"])
}

fn build(name: &str, defines: &[&str]) -> Result<PathBuf, Missing> {
    let toolchain = toolchain()?;
    let entries = fs::read_dir(source()).expect("the meter's source is there");
    let mut files = Vec::from_iter(entries.map(|entry| entry.expect("a readable folder").file_name()));
    files.sort();
    let texts = files.iter().map(|file| fs::read_to_string(source().join(file)).expect("a source file"));

    let rustc = Command::new("rustc").arg("-vV").output().expect("rustc is on the PATH");
    let version = String::from_utf8_lossy(&rustc.stdout);
    let recipe = [&String::from_iter(texts), C_FLAGS, LINK_FLAGS, RUST_FLAGS, LIBRARY_FLAGS, &version].join("\n");
    let library = rust_library(&version, &recipe)?;

    let folder = cache::built(name, &(recipe + &defines.concat()), |folder| {
        fs::create_dir(folder).expect("the target folder is writable");
        let mut gcc = debian::command(&toolchain, "arm-none-eabi-gcc");
        gcc.current_dir(source()).args(C_FLAGS.split(' ')).args(defines).arg("-o").arg(folder.join(ELF));
        gcc.args(files.iter().filter(|file| Path::new(file).extension().is_some_and(|extension| extension == "c")));
        gcc.arg(library).args(LINK_FLAGS.split(' '));
        gcc
    });
    Ok(folder.join(ELF))
}

fn source() -> PathBuf {
    crate::source::path("meter")
}

/// Clippy compiles it, since it is in no package and so no other check would see it.
fn rust_library(version: &str, recipe: &str) -> Result<PathBuf, Missing> {
    let (core, builtins) = rust_core(version)?;
    let folder = cache::built("meter-rust", recipe, |folder| {
        let mut clippy = rust_compiler("clippy-driver", folder);
        clippy.current_dir(source()).args(LIBRARY_FLAGS.split(' ')).arg("-L").arg(core).arg("-L").arg(builtins);
        clippy
    });
    Ok(folder.join(RUST_LIBRARY))
}

/// The folders of `core` and `compiler_builtins`, built from the source of the host's own release of Rust, so that
/// no rustup target is needed.
fn rust_core(version: &str) -> Result<(PathBuf, PathBuf), Missing> {
    let field = |name| version.lines().find_map(|line| line.strip_prefix(name)).expect("rustc describes itself");
    let (release, commit) = (field("release: "), field("commit-hash: "));
    let source = conda_prefix("rust-src", &format!("rust-src={release}"))?.join("lib/rustlib/src/rust/library");
    let recipe = [version, RUST_FLAGS].join("\n");
    let build = |name: &str, folder: &Path| {
        let mut rustc = rust_compiler("rustc", folder);
        rustc.env("RUSTC_BOOTSTRAP", "1").args(["--crate-type", "rlib", "--cap-lints", "allow", "--crate-name", name]);
        rustc
    };
    let core = cache::built("meter-core", &recipe, |folder| {
        let mut rustc = build("core", folder);
        // Its files get the paths that they have in anyone's firmware.
        rustc.arg(format!("--remap-path-prefix={}=/rustc/{commit}/library", source.display()));
        rustc.arg(source.join("core/src/lib.rs"));
        rustc
    });
    // The compiler insists on this crate, but libgcc has the functions, so it is empty.
    let builtins = cache::built("meter-builtins", &recipe, |folder| {
        let mut rustc = build("compiler_builtins", folder);
        let empty = folder.join("lib.rs");
        fs::write(&empty, "#![feature(compiler_builtins)] #![compiler_builtins] #![no_std]").expect("a new folder");
        rustc.arg("-L").arg(&core).arg(empty);
        rustc
    });
    Ok((core, builtins))
}

fn rust_compiler(program: &str, folder: &Path) -> Command {
    fs::create_dir(folder).expect("the target folder is writable");
    let mut compiler = Command::new(program);
    compiler.args(RUST_FLAGS.split(' ')).arg("--out-dir").arg(folder);
    compiler
}
