//! A static program for the board's Linux, before and after a small change. Its source is `relink.c`.

use std::fs;
use std::path::PathBuf;

use crate::crasher::{tool, toolchain};
use crate::{Missing, cache, source};

const FLAGS: &str = "-O2 -static -Wall -Wextra -Werror relink.c";

/// Each prints `version 1` or `version 2`.
pub fn relinked_programs() -> Result<[PathBuf; 2], Missing> {
    let toolchain = toolchain()?;
    Ok([1, 2].map(|version| {
        let built =
            cache::built(&format!("relink-{version}"), &[include_str!("../relink.c"), FLAGS].join("\n"), |folder| {
                fs::create_dir(folder).expect("the target folder is writable");
                let mut gcc = tool(&toolchain, "gcc-12");
                gcc.current_dir(source::path("")).arg("--sysroot").arg(&toolchain).args(FLAGS.split(' '));
                gcc.arg(format!("-DVERSION={version}")).arg("-o").arg(folder.join("program"));
                gcc
            });
        built.join("program")
    }))
}
