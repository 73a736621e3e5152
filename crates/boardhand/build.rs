//! Links a release for Linux with the code of its start in one place, so that starting reads fewer pages.

use std::{env, fs, path::Path, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=startup.ld");
    let option = format!("-T{}", Path::new(&variable("CARGO_MANIFEST_DIR")).join("startup.ld").display());
    if variable("CARGO_CFG_TARGET_OS") == "linux" && variable("PROFILE") == "release" && linker_takes(&option) {
        println!("cargo::rustc-link-arg-bins={option}");
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Not every linker reads such a script, so it is tried on an empty program.
fn linker_takes(option: &str) -> bool {
    let (folder, mut rustc) = (variable("OUT_DIR"), Command::new(variable("RUSTC")));
    let source = Path::new(&folder).join("empty.rs");
    rustc.arg(&source).args(["--out-dir", &folder, "--target", &variable("TARGET"), &format!("-Clink-arg={option}")]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    fs::write(source, "fn main() {}").is_ok() && rustc.output().is_ok_and(|output| output.status.success())
}
