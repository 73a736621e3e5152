//! Completing the frames of crashes from a board's ELF files, and fitting them into a reply.

use std::{fs, path::PathBuf};

use boardhand_triage::{Crash, symbols};

/// So many crashes in one list keep all of their frames. The others keep their first.
const WHOLE_CRASHES: usize = 3;

/// Returns a note on each file that could not do all that it should. Files are read anew each
/// time, since they change with every build; a kernel's can take a second.
pub(crate) fn resolve<'a>(elf: &[PathBuf], crashes: impl Iterator<Item = &'a mut Crash>) -> Vec<String> {
    let mut crashes = Vec::from_iter(crashes.filter(|crash| !crash.frames.is_empty()));
    if crashes.is_empty() || elf.is_empty() {
        return Vec::new();
    }
    let mut resolve = |path: &PathBuf| {
        // Opening a FIFO could block for good.
        let is_file = fs::metadata(path).map_err(|error| error.to_string())?.is_file();
        let file = is_file.then(|| fs::File::open(path)).ok_or("it is not a regular file")?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        symbols::resolve(&name, file.map_err(|error| error.to_string())?, &mut crashes)
    };
    let note = |path: &PathBuf| Some(format!("`elf` {}: {}.", dunce::simplified(path).display(), resolve(path).err()?));
    tokio::task::block_in_place(|| elf.iter().filter_map(note).collect())
}

pub(crate) fn shorten<'a>(crashes: impl Iterator<Item = &'a mut Crash>) {
    crashes.skip(WHOLE_CRASHES).for_each(|crash| crash.frames.truncate(1));
}
