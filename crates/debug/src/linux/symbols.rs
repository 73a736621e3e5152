//! Which of this machine's files have the symbols of a board's programs and libraries.

use std::{fs, path::PathBuf};

use crate::{Elf, Error, Result, gdb::Gdb, report::Stop};

/// In gdb's folder.
const FOLDER: &str = "symbols";

/// The file among `elf` that has the symbols of the board's program at `path`: `app`, `app.debug` or `app.elf`.
pub(super) fn local_elf(elf: &[PathBuf], path: &str) -> Result<Option<Elf>> {
    named(elf, path).map(|file| Elf::read(file)).transpose()
}

fn named<'a>(elf: &'a [PathBuf], path: &str) -> Option<&'a PathBuf> {
    let name = path.rsplit('/').next().unwrap_or(path);
    elf.iter().find(|file| [file.file_name(), file.file_stem()].contains(&Some(name.as_ref())))
}

/// Lets gdb find the programs and libraries among `elf` by their build ids, for any stripped file that it meets.
pub(super) async fn offer_symbols(gdb: &mut Gdb, elf: &[PathBuf]) -> Result<()> {
    for elf in elf.iter().filter_map(|path| Elf::read(path).ok()).filter(|elf| elf.is_for_linux && elf.has_lines) {
        let Some((first, rest)) = elf.build_id.as_ref().and_then(|(id, _)| id.split_first()) else { continue };
        let folder = gdb.folder().join(FOLDER).join(".build-id").join(hex::encode([*first]));
        fs::create_dir_all(&folder)
            .and_then(|()| fs::copy(&elf.path, folder.join(hex::encode(rest) + ".debug")))
            .map_err(|error| Error::io(&format!("copy {} for gdb", elf.path.display()), error))?;
    }
    // The second is gdb's default, and so is looked for on the board too.
    let folders = if cfg!(windows) { FOLDER.into() } else { format!("{FOLDER}:/usr/lib/debug") };
    gdb.run(&format!("-gdb-set debug-file-directory {folders}")).await.map(drop)
}

/// Why frames of the program at `path`, or of a library that is among `elf`, have no lines.
pub(super) fn missing_lines(elf: &[PathBuf], path: &str, stop: &Stop) -> Vec<String> {
    let places = || stop.frames.iter().map(|frame| &frame.place);
    let mut libraries = Vec::from_iter(places().filter(|it| it.line.is_none()).filter_map(|it| it.module.as_deref()));
    libraries.retain(|library| named(elf, library).is_some());
    let is_bare = places().any(|it| it.module.is_none()) && places().all(|it| it.line.is_none());
    let mut names = Vec::from_iter(libraries.into_iter().chain(is_bare.then_some(path)));
    names.sort_unstable();
    names.dedup();
    let why = |name: &str| match named(elf, name).map(|file| Elf::read(file)) {
        None => Some(format!(
            "The board's {name} is stripped. For lines and variables, list the file from its build under `elf`."
        )),
        Some(Ok(elf)) if elf.has_lines && name != path => Some(format!(
            "{} under `elf` is not used: its build id is missing, or is not that of the board's file.",
            elf.name()
        )),
        Some(_) => None,
    };
    names.into_iter().filter_map(why).collect()
}
