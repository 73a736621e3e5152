//! Resolving paths, and reading small text files.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{self, Component, Path, PathBuf, Prefix};

use encoding_rs::UTF_8;

/// Like `canonicalize`, for a path whose end need not exist. `None` if that end has a `..` or a
/// dangling link, since nobody can say where those will lead.
pub fn resolve(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    let mut resolved = existing.canonicalize().ok()?;
    for part in path.strip_prefix(existing).ok()?.components() {
        let Component::Normal(name) = part else { return None };
        resolved.push(name);
    }
    Some(resolved)
}

/// The device or network share that a Windows path is on, going by its text. `None` for a drive.
pub fn volume(path: &Path) -> Option<String> {
    // This turns a reserved name in any folder, such as NUL, into the device that it means.
    let path = path::absolute(path).ok()?;
    let Component::Prefix(prefix) = path.components().next()? else { return None };
    let name = match prefix.kind() {
        Prefix::Disk(_) | Prefix::VerbatimDisk(_) => return None,
        Prefix::UNC(server, share) | Prefix::VerbatimUNC(server, share) => {
            format!(r"{}\{}", server.display(), share.display())
        }
        Prefix::DeviceNS(device) | Prefix::Verbatim(device) => device.display().to_string(),
    };
    Some(name.to_lowercase())
}

/// Refuses a new file's name that Windows cannot store. With a colon, NTFS would hide the content
/// in a stream of another file.
pub fn check_name(name: &OsStr) -> io::Result<()> {
    match name.to_string_lossy().chars().find(|char| cfg!(windows) && r#":<>"|?*"#.contains(*char)) {
        Some(odd) => Err(io::Error::new(io::ErrorKind::InvalidInput, format!("on Windows a name cannot hold {odd:?}"))),
        None => Ok(()),
    }
}

/// The rest of `path` below `folder`, unless a name in it starts with a dot.
pub fn visible_below<'a>(path: &'a Path, folder: &Path) -> Option<&'a Path> {
    let rest = path.strip_prefix(folder).ok()?;
    rest.iter().all(|name| !name.as_encoded_bytes().starts_with(b".")).then_some(rest)
}

/// A file's text: UTF-8, or UTF-16 with a byte order mark, as `>` writes it in Windows PowerShell.
pub fn read_text(path: &Path, max_bytes: u64) -> io::Result<String> {
    // Opening a FIFO or a device could block forever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(io::Error::other(format!("it is over the limit of {} KiB", max_bytes >> 10)));
    }
    match UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.trim_start_matches('\u{feff}').into()),
        _ => Err(io::Error::other("it is neither UTF-8 text, nor UTF-16 with a byte order mark")),
    }
}
