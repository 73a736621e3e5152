//! Writing files and folders, through the handle that confines them.

use std::{
    io::{self, ErrorKind, Write},
    path::Path,
};

use boardhand_api::Error;
use boardhand_config::ConfinedPath;
use boardhand_lab::files::{failure, not_a_file};
use boardhand_link::OrLog;
use cap_std::fs::OpenOptions;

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
        root.remove_file(&draft).or_log("remove the draft of a file");
        failed(error)
    })
}

/// Gives `file` the mode of the `old` one, and its owner as far as this user may.
fn inherit(file: &cap_std::fs::File, old: &cap_std::fs::Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::fchown;

        use cap_std::fs::MetadataExt;

        fchown(file, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(file, None, Some(old.gid())))
            .or_log("keep a file's owner");
    }
    file.set_permissions(old.permissions())
}
