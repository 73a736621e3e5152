//! Debian packages, unpacked under `target/testbed` and never installed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Missing, cache};

pub(crate) const UNPACK_DEBS: &str = include_str!("../unpack-debs");

/// Unpacks `packages`, and those of their dependencies that the host lacks, under
/// `target/testbed/NAME`, and returns that root. Only the first call fetches anything.
///
/// # Panics
///
/// If the fetch fails on Debian 12, where a skip would hide a broken test bed.
pub fn unpacked(name: &str, packages: &[&str]) -> Result<PathBuf, Missing> {
    check_host(name)?;
    let recipe = format!("{packages:?}\n{UNPACK_DEBS}");
    Ok(cache::built(name, &recipe, |root| {
        let mut unpack = script("unpack-debs");
        unpack.arg(lists()).arg(root).args(packages);
        unpack
    }))
}

/// The `LD_LIBRARY_PATH` that programs unpacked under `root` need.
pub fn library_path(root: &Path) -> String {
    let (root, arch) = (root.display(), std::env::consts::ARCH);
    format!("{root}/usr/lib/{arch}-linux-gnu:{root}/lib/{arch}-linux-gnu")
}

/// Runs the program `name` that is unpacked under `root`.
pub(crate) fn command(root: &Path, name: &str) -> Command {
    let mut command = Command::new(root.join("usr/bin").join(name));
    command.env("LD_LIBRARY_PATH", library_path(root));
    command
}

/// Package names, paths and library versions are those of one release, so no other will do.
pub(crate) fn check_host(what: &str) -> Result<(), Missing> {
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let says = |line| release.lines().any(|other| other == line);
    if says("ID=debian") && says("VERSION_ID=\"12\"") && Path::new("/usr/bin/apt-get").exists() {
        Ok(())
    } else {
        Err(Missing::new(what, "it can be fetched only on Debian 12 with apt"))
    }
}

/// Where apt keeps its package lists for all our fetches.
pub(crate) fn lists() -> PathBuf {
    cache::folder().join("apt-lists")
}

/// One of the scripts beside this crate's manifest.
pub(crate) fn script(name: &str) -> Command {
    Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(name))
}
