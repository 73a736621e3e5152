//! Debuggers and their servers, each as one executable, since that is what a config names.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::program::{PYTHON_CORE, PYTHON_REST};
use crate::{Missing, cache, debian, firmware};

/// A gdb for every guest, with Python.
pub fn gdb_multiarch() -> Result<PathBuf, Missing> {
    // Its Python modules are in the package of the plain gdb.
    let root = debian::unpacked("gdb-multiarch", &["gdb-multiarch", "gdb", "libpython3.11", PYTHON_CORE, PYTHON_REST])?;
    Ok(wrapper(&root, "gdb-multiarch", &[("PYTHONHOME", &root.join("usr"))]))
}

/// OpenOCD, which finds its own scripts.
pub fn openocd() -> Result<PathBuf, Missing> {
    Ok(wrapper(&debian::unpacked("openocd", &["openocd"])?, "openocd", &[]))
}

/// The `qemu-system-arm` that runs the meter, for a test in which boardhand starts the server.
pub fn cortex_m_qemu() -> Result<PathBuf, Missing> {
    Ok(wrapper(&firmware::image()?.join("host"), "qemu-system-arm", &[]))
}

/// A script that needs no environment and becomes the program `name` under `root`. It has that name too, and is alone
/// in its folder, which can therefore go on a `PATH`.
pub(crate) fn wrapper(root: &Path, name: &str, variables: &[(&str, &Path)]) -> PathBuf {
    let libraries = debian::library_path(root);
    let mut script = String::from("#!/bin/sh\n");
    for (variable, value) in [("LD_LIBRARY_PATH", Path::new(&libraries))].iter().chain(variables) {
        script += &format!("export {variable}={}\n", quoted(value));
    }
    script += &format!("exec {} \"$@\"\n", quoted(&root.join("usr/bin").join(name)));

    let program = Path::new("bin").join(name);
    let folder = cache::built(&format!("{name}-wrapper"), &script, |folder| {
        fs::create_dir(folder).expect("the target folder is writable");
        fs::write(folder.join("source"), &script).expect("a new folder");
        // Through a child, for the reason given at `write_program`.
        let mut install = Command::new("install");
        install.current_dir(folder).args(["-D", "-m755", "source"]).arg(&program);
        install
    });
    folder.join(program)
}

fn quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}
