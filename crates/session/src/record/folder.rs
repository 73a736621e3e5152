//! Where recordings are kept: a folder a board, readable only by the user.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, File},
    io,
    path::{self, Path, PathBuf},
    time::SystemTime,
};

use boardhand_link::OrLog;
use jiff::Timestamp;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode_byte, utf8_percent_encode};
use serde::Serialize;

const ENDING: &str = ".jsonl";
/// No board's name starts with a dot.
const UNCONFIGURED: &str = ".other";
/// Every command-line run makes a file, and each new file has the folder looked through.
const MAX_FILES: usize = 500;
/// What some file system or other refuses in a name.
const ESCAPED: &AsciiSet =
    &CONTROLS.add(b'%').add(b'/').add(b'\\').add(b':').add(b'*').add(b'?').add(b'"').add(b'<').add(b'>').add(b'|');

/// One session on disk.
#[derive(Clone, Debug, Serialize)]
pub struct Recorded {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub board: Option<String>,
    pub last_written: Timestamp,
    pub size_bytes: u64,
    /// Oldest first.
    pub parts: Vec<PathBuf>,
}

/// A board's name as that of a file or folder.
pub fn file_name(board: &str) -> String {
    if is_device(board) {
        return board.bytes().map(percent_encode_byte).collect();
    }
    let escaped = |char: char| utf8_percent_encode(char.encode_utf8(&mut [0; 4]), ESCAPED).to_string();
    board.chars().map(|char| if char.is_ascii() { escaped(char) } else { char.into() }).collect()
}

/// Windows takes a name such as `aux` or `com3.log` for the device, in any folder. Which ones depends on its version.
fn is_device(name: &str) -> bool {
    let meaning = || path::absolute(format!(r"C:\{name}"));
    cfg!(windows) && meaning().is_ok_and(|path| path.to_string_lossy().starts_with(r"\\.\"))
}

pub(super) fn of_board(board: Option<&str>) -> String {
    board.map_or(UNCONFIGURED.into(), file_name)
}

pub(super) fn part(folder: &Path, name: &str, number: u64) -> PathBuf {
    folder.join(format!("{name}.{number}{ENDING}"))
}

pub(super) fn reopen(path: &Path) -> io::Result<File> {
    File::options().append(true).open(path)
}

/// A new file, and the folders that lead to it. On Windows they take the rights of the user's profile.
pub fn create(path: &Path) -> io::Result<File> {
    let (mut folders, mut file) = (DirBuilder::new(), File::options());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        folders.mode(0o700);
        file.mode(0o600);
    }
    path.parent().map_or(Ok(()), |folder| folders.recursive(true).create(folder))?;
    file.append(true).create_new(true).open(path)
}

struct Part {
    path: PathBuf,
    name: String,
    number: u64,
    bytes: u64,
    written: SystemTime,
}

/// The parts in `folder`, the one that was written longest ago first.
fn parts(folder: &Path) -> io::Result<Vec<Part>> {
    let part = |entry: fs::DirEntry| {
        let (file_name, metadata) = (entry.file_name().into_string().ok()?, entry.metadata().ok()?);
        let (name, number) = file_name.strip_suffix(ENDING)?.rsplit_once('.')?;
        let (number, written) = (number.parse().ok()?, metadata.modified().ok()?);
        Some(Part { path: entry.path(), name: name.into(), number, bytes: metadata.len(), written })
    };
    let mut parts: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(part).collect();
    parts.sort_by_key(|part| (part.written, part.number));
    Ok(parts)
}

/// Deletes the oldest parts but `kept`, until the rest take no more than `room_bytes`.
pub(super) fn prune(folder: &Path, room_bytes: u64, kept: &Path) -> io::Result<()> {
    let parts = parts(folder)?;
    let (mut bytes, mut files) = (parts.iter().map(|part| part.bytes).sum::<u64>(), parts.len());
    for part in parts.iter().filter(|part| part.path != kept) {
        if bytes <= room_bytes && files <= MAX_FILES {
            break;
        }
        // Another process may be at the same work.
        fs::remove_file(&part.path).or_log("delete an old part of a recording");
        (bytes, files) = (bytes - part.bytes, files - 1);
    }
    Ok(())
}

/// The sessions below `root`, the one that was written last at the end.
pub fn recorded(root: &Path) -> io::Result<Vec<Recorded>> {
    let mut sessions = BTreeMap::new();
    let folders = match fs::read_dir(root) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        folders => folders?.flatten().filter(|entry| entry.path().is_dir()),
    };
    for folder in folders {
        let board = percent_decode_str(&folder.file_name().to_string_lossy()).decode_utf8_lossy().into_owned();
        let mut parts = parts(&folder.path())?;
        parts.sort_by_key(|part| part.number);
        for part in parts {
            let session = sessions.entry((board.clone(), part.name.clone())).or_insert_with(|| Recorded {
                name: part.name,
                board: (board != UNCONFIGURED).then(|| board.clone()),
                last_written: Timestamp::UNIX_EPOCH,
                size_bytes: 0,
                parts: Vec::new(),
            });
            session.last_written = part.written.try_into().unwrap_or_default();
            session.size_bytes += part.bytes;
            session.parts.push(part.path);
        }
    }
    let mut sessions: Vec<_> = sessions.into_values().collect();
    sessions.sort_by_key(|session| session.last_written);
    Ok(sessions)
}
