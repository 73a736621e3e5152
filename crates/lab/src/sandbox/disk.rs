//! Whole files, through the handle that confines them.

use std::{
    io::{self, ErrorKind, Read, Write},
    path::Path,
};

use boardhand_config::ConfinedPath;
use cap_std::fs::OpenOptions;

use crate::{Code, Error, limits};

pub(crate) fn read(place: &ConfinedPath) -> Result<Vec<u8>, Error> {
    let failed = |error| failure("read", place, error);
    let metadata = place.root.metadata(&place.rest).map_err(failed)?;
    // Opening a FIFO or a device could block for good.
    if !metadata.is_file() {
        return Err(failed(not_a_file()));
    }
    limits::check(
        &format!("the size of {} in bytes", place.path.display()),
        metadata.len(),
        limits::FILE_BYTES as u64,
    )?;
    let mut bytes = Vec::new();
    place.root.open(&place.rest).and_then(|file| file.take(metadata.len()).read_to_end(&mut bytes)).map_err(failed)?;
    Ok(bytes)
}

pub(super) fn make_folder(place: &ConfinedPath) -> Result<(), Error> {
    place.root.create_dir_all(&place.rest).map_err(|error| failure("create", place, error))
}

/// Writes a file beside it and renames that, so that a reader, or a crash, finds the old file or the new.
pub(super) fn replace(place: &ConfinedPath, bytes: &[u8]) -> Result<(), Error> {
    let ConfinedPath { root, rest, .. } = place;
    let failed = |error| failure("write", place, error);
    let earlier = root.metadata(rest).ok();
    match &earlier {
        Some(metadata) if !metadata.is_file() => return Err(failed(not_a_file())),
        Some(metadata) if metadata.permissions().readonly() => {
            return Err(failed(io::Error::new(ErrorKind::PermissionDenied, "it is read-only")));
        }
        _ => root.create_dir_all(rest.parent().unwrap_or(Path::new(""))).map_err(failed)?,
    }
    let draft = rest.with_file_name(format!(".boardhand-{:016x}", fastrand::u64(..)));
    let mut file = root.open_with(&draft, OpenOptions::new().write(true).create_new(true)).map_err(failed)?;
    let written = earlier
        .map_or(Ok(()), |metadata| inherit(&file, &metadata))
        .and_then(|()| file.write_all(bytes))
        .and_then(|()| file.sync_all());
    drop(file);
    written.and_then(|()| root.rename(&draft, root, rest)).map_err(|error| {
        root.remove_file(&draft).ok();
        failed(error)
    })
}

/// Gives `file` the mode of the `old` one, and its owner as far as this user may.
fn inherit(file: &cap_std::fs::File, old: &cap_std::fs::Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::fchown;

        use cap_std::fs::MetadataExt;

        fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid()))).ok();
    }
    file.set_permissions(old.permissions())
}

fn not_a_file() -> io::Error {
    io::Error::other("it is not a regular file")
}

pub(super) fn failure(verb: &str, place: &ConfinedPath, error: io::Error) -> Error {
    let code = match error.kind() {
        ErrorKind::NotFound => Code::NotFound,
        ErrorKind::PermissionDenied => Code::PermissionDenied,
        _ => Code::Io,
    };
    Error::new(code, format!("cannot {verb} {}: {error}", place.path.display())).with_hint("Check the path.")
}
