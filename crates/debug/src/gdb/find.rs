//! The gdbs on the `PATH` that may know a machine.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use crate::Machine;

/// The likeliest first. Only starting one shows what it knows.
pub(super) fn candidates(machine: Option<Machine>, is_for_linux: bool) -> Vec<PathBuf> {
    // A relative folder would start at a place that a project's files can fill.
    let folders = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let files = folders.iter().filter(|folder| folder.is_absolute()).flat_map(fs::read_dir).flatten().flatten();
    let ranked = |path: PathBuf| Some((rank(&path, machine, is_for_linux).filter(|_| path.is_file())?, path));
    let mut found = Vec::from_iter(files.filter_map(|file| ranked(file.path())));
    found.sort_by_key(|(rank, _)| *rank);
    let mut paths = Vec::new();
    for (_, path) in found {
        let is_known = |known: &PathBuf| known.canonicalize().ok() == path.canonicalize().ok();
        if !paths.iter().any(is_known) {
            paths.push(path);
        }
    }
    paths
}

fn rank(path: &Path, machine: Option<Machine>, is_for_linux: bool) -> Option<u8> {
    let name = path.file_name()?.to_str()?.to_lowercase();
    let name = name.strip_suffix(env::consts::EXE_SUFFIX)?;
    let is_machines = machine.is_some_and(|machine| machine.toolchains().iter().any(|start| name.starts_with(start)));
    match name {
        "gdb-multiarch" => Some(1),
        "gdb" => Some(3),
        _ if !name.ends_with("-gdb") || !is_machines => None,
        _ => Some(if name.contains("linux") == is_for_linux { 0 } else { 2 }),
    }
}
