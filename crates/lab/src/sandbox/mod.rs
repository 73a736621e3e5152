//! Reading and editing the files under `sandboxDir`.

pub(crate) mod disk;
mod patch;
mod request;
pub(crate) mod text;

use std::sync::Mutex;

use boardhand_config::{ConfinedPath, FileAccess};
use boardhand_session::lock;

pub use self::request::*;
use self::text::Text;
use crate::{Code, Error, Reply, Status, lab::Visit, limits, search::Search};

const MAX_ENTRIES: usize = 10_000;

/// An edit reads and then writes, so of two at once one would be lost.
static EDITING: Mutex<()> = Mutex::new(());

impl Visit<'_> {
    pub(crate) fn file(&self, File { path, action }: File) -> Result<Reply, Error> {
        self.check_config()?;
        let reads = matches!(action, Action::List | Action::Read { .. } | Action::Measure | Action::Grep { .. });
        tokio::task::block_in_place(|| {
            let place = boardhand_compat::config::sandboxed(
                &self.config,
                &self.work_dir().join(path),
                if reads { FileAccess::Read } else { FileAccess::Write },
            )?;
            let _alone = (!reads).then(|| lock(&EDITING));
            let mut reply = Reply::of(Status::Done);
            let found = match action {
                Action::List => list(&place, &mut reply).map(Found::Entries)?,
                Action::Measure => measure(&place)?,
                Action::Read { first, last } => {
                    lines(&self.shown(&place, &mut reply)?, first, last).map(Found::Text)?
                }
                Action::Grep { pattern } => {
                    grep(&self.shown(&place, &mut reply)?, &pattern, &mut reply).map(Found::Hits)?
                }
                Action::MakeFolder => disk::make_folder(&place).map(|()| Found::Nothing)?,
                Action::Write { contents } => write(&place, &contents).map(|()| Found::Nothing)?,
                Action::Replace { replacements } => edit(&place, |text| text.replace(&replacements))?,
                Action::Patch { patch } => edit(&place, |text| patch::apply(text, &patch))?,
            };
            Ok(Reply { sandbox: Some(FileInfo { path: place.path.display().to_string(), found }), ..reply })
        })
    }

    /// A file's text as it may leave the process.
    fn shown(&self, place: &ConfinedPath, reply: &mut Reply) -> Result<String, Error> {
        let bytes = disk::read(place)?;
        let mut text = match Text::decode(&bytes) {
            Ok(text) => text.content,
            Err(error) if bytes.contains(&0) => return Err(error),
            Err(_) => {
                reply.notes.push("The file is not UTF-8: each byte that does not fit shows as \u{fffd}.".into());
                String::from_utf8_lossy(&bytes).into_owned()
            }
        };
        self.lab.secrets().mask(&mut text);
        Ok(text)
    }
}

fn list(place: &ConfinedPath, reply: &mut Reply) -> Result<Vec<FolderEntry>, Error> {
    let failed = |error| disk::failure("list", place, error);
    let mut entries = Vec::new();
    for entry in place.root.read_dir(&place.rest).map_err(failed)? {
        if entries.len() == MAX_ENTRIES {
            reply.notes.push(format!("The folder has more than these {MAX_ENTRIES} entries."));
            break;
        }
        let name = entry.map_err(failed)?.file_name();
        // Of a link that leads out, only the name is told.
        let metadata = place.root.metadata(place.rest.join(&name)).ok();
        entries.push(FolderEntry {
            name: name.to_string_lossy().into(),
            path: place.path.join(&name).display().to_string(),
            is_folder: metadata.as_ref().is_some_and(|metadata| metadata.is_dir()),
            bytes: metadata.filter(|metadata| metadata.is_file()).map(|metadata| metadata.len()),
        });
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

fn measure(place: &ConfinedPath) -> Result<Found, Error> {
    let bytes = disk::read(place)?;
    let lines = match Text::decode(&bytes) {
        Ok(text) => text.content.lines().count(),
        Err(_) => bytes.split_inclusive(|byte| *byte == b'\n').count(),
    };
    Ok(Found::Size { lines: lines as u64, bytes: bytes.len() as u64 })
}

fn lines(text: &str, first: Option<i64>, last: Option<i64>) -> Result<String, Error> {
    let count = |number: i64| usize::try_from(number.max(0)).unwrap_or(usize::MAX);
    let (skipped, last) = (count(first.unwrap_or(1)).saturating_sub(1), last.map_or(usize::MAX, count));
    let lines: String = text.split_inclusive('\n').take(last).skip(skipped).collect();
    let what = "a read takes at most 1 MiB, so give a range of lines: the length in bytes";
    limits::check(what, lines.len() as u64, limits::FILE_WRITE_BYTES as u64).map(|()| lines)
}

fn grep(text: &str, pattern: &str, reply: &mut Reply) -> Result<Vec<Hit>, Error> {
    let (search, mut hits, mut room) = (Search::new("pattern", pattern)?, Vec::new(), limits::MAX_REPLY_CHARS);
    for (line, text) in (1..).zip(text.lines()).filter(|(_, text)| search.finds(text)) {
        // Each hit also costs its field names and numbers.
        let Some(left) = room.checked_sub(text.len() + 32) else {
            reply.notes.push(format!("There are more matches than fit, from line {line} on."));
            break;
        };
        room = left;
        let (mut at, mut column) = (0, 1);
        let columns = search.matches(text).map(|found| {
            column += text[std::mem::replace(&mut at, found.start())..found.start()].chars().count() as u64;
            column
        });
        hits.push(Hit { line, text: text.into(), columns: columns.collect() });
    }
    search.finish("Use a simpler pattern.").map(|()| hits)
}

fn write(place: &ConfinedPath, contents: &str) -> Result<(), Error> {
    limits::check("the length of `contents` in bytes", contents.len() as u64, limits::FILE_WRITE_BYTES as u64)?;
    let earlier = disk::read(place).ok().and_then(|bytes| Text::decode(&bytes).ok());
    disk::replace(place, &earlier.map_or_else(|| contents.into(), |earlier| earlier.rewritten(contents)))
}

fn edit(place: &ConfinedPath, change: impl FnOnce(&Text) -> Result<String, Error>) -> Result<Found, Error> {
    let text = Text::decode(&disk::read(place)?)?;
    disk::replace(place, &text.encode(&change(&text)?)).map(|()| Found::Nothing)
}

/// An edit that does not fit the file, which is left as it was.
fn mismatch(message: String) -> Error {
    Error::new(Code::NotFound, message).with_hint("The file is unchanged. Read it again, and correct the edit.")
}
