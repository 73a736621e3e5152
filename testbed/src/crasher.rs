//! Building our own program for the board's Linux, whose source is `crasher.c`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Missing, cache, debian, source};

const NAME: &str = "crasher";
const FLAGS: &str = "-O0 -g -fPIC -pthread -Wall -Wextra -Werror -Wl,--build-id crasher.c";
/// Each part is named, since the compiler looks for them beside itself and not on the host.
const TOOLCHAIN: &[&str] = &[
    "gcc-12-aarch64-linux-gnu",
    "cpp-12-aarch64-linux-gnu",
    "binutils-aarch64-linux-gnu",
    "libgcc-12-dev-arm64-cross",
    "libgcc-s1-arm64-cross",
    "libc6-arm64-cross",
    "libc6-dev-arm64-cross",
    "linux-libc-dev-arm64-cross",
];

/// A dynamically linked PIE for arm64, with debug information and a build id. A test copies it to the board.
///
/// | arguments | does |
/// |---|---|
/// | `crash WORD` | prints `starting WORD`, and `about to parse` on stderr, then writes through a null pointer |
/// | `abort` | fails an assertion |
/// | `wait` | starts the thread `worker`, counts `rounds` until `/tmp/crash-now` exists, then does `crash now` |
/// | `exit N` | exits with N |
/// | `fork` | exits, while its child does `crash child` |
/// | `load LIBRARY ARGUMENT...` | gives those arguments to the [`crasher_library`] at that path |
pub fn crasher() -> Result<PathBuf, Missing> {
    build(NAME, "-pie")
}

/// The same code as `libcrasher.so`: with debug information, and as it would be shipped.
pub fn crasher_library() -> Result<[PathBuf; 2], Missing> {
    let library = build("libcrasher.so", "-shared")?;
    let stripped = cache::copy("libcrasher-stripped", &library, tool(&toolchain()?, "objcopy"), &["--strip-all"]);
    Ok([library, stripped])
}

fn build(name: &str, kind: &str) -> Result<PathBuf, Missing> {
    let toolchain = toolchain()?;
    let folder = cache::built(name, &[include_str!("../crasher.c"), FLAGS].join("\n"), |folder| {
        fs::create_dir(folder).expect("the target folder is writable");
        let mut gcc = tool(&toolchain, "gcc-12");
        gcc.current_dir(source::path("")).arg("--sysroot").arg(&toolchain);
        gcc.args(FLAGS.split(' ')).args([kind, "-o"]).arg(folder.join(name));
        gcc
    });
    Ok(folder.join(name))
}

/// The [`crasher`] as it would be shipped: with the same name and build id, and no symbols.
pub fn crasher_stripped() -> Result<PathBuf, Missing> {
    let (toolchain, program) = (toolchain()?, crasher()?);
    Ok(cache::copy("crasher-stripped", &program, tool(&toolchain, "objcopy"), &["--strip-all"]))
}

pub(crate) fn toolchain() -> Result<PathBuf, Missing> {
    debian::unpacked("arm64-gcc", TOOLCHAIN)
}

pub(crate) fn tool(toolchain: &Path, name: &str) -> Command {
    debian::command(toolchain, &format!("aarch64-linux-gnu-{name}"))
}
