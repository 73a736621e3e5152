//! Reading and editing the files under `sandboxDir`.

mod disk;
mod patch;
mod request;
mod text;

use std::sync::Mutex;

use async_trait::async_trait;
use boardhand_api::{Error, Masked, Reply};
use boardhand_config::{ConfinedPath, FileAccess};
use boardhand_lab::{Context, Operation, files, limits, search::Search};
use boardhand_session::lock;

pub use self::request::{Action, FileRequest, FileResult, FolderEntry, Found};
use self::{request::Hit, text::TextFile};
use crate::config::sandboxed;

const MAX_ENTRIES: usize = 10_000;

/// An edit reads and then writes, so of two at once one would be lost.
static EDITING: Mutex<()> = Mutex::new(());

#[async_trait]
impl Operation for FileRequest {
    const NAME: &'static str = "file";
    type Output = FileResult;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<FileResult>, Error> {
        cx.check_config()?;
        tokio::task::block_in_place(|| perform(cx, self)).map(Reply::done)
    }
}

fn perform(cx: &mut Context<'_>, FileRequest { path, action }: FileRequest) -> Result<FileResult, Error> {
    let reads = matches!(action, Action::List | Action::Read { .. } | Action::Measure | Action::Grep { .. });
    let access = if reads { FileAccess::Read } else { FileAccess::Write };
    let place = sandboxed(&cx.config, &cx.work_dir().join(path), access)?;
    let _alone = (!reads).then(|| lock(&EDITING));
    let found = match action {
        Action::List => Found::Entries(list(cx, &place)?),
        Action::Measure => measure(&place)?,
        Action::Read { first, last } => {
            Found::Text(Masked::new(lines(&masked_text(cx, &place)?, first, last)?, &cx.secrets()))
        }
        Action::Grep { pattern } => Found::Hits(grep(cx, &place, &pattern)?),
        Action::MakeFolder => disk::make_folder(&place).map(|()| Found::None)?,
        Action::Write { contents } => write(&place, &contents).map(|()| Found::None)?,
        Action::Replace { replacements } => edit(&place, |text| text.replace(&replacements))?,
        Action::Patch { patch } => edit(&place, |text| patch::apply(text, &patch))?,
    };
    Ok(FileResult { path: place.path.display().to_string(), found })
}

/// The whole file is masked first, so that neither a search nor a range of lines can reveal part of a secret.
fn masked_text(cx: &mut Context<'_>, place: &ConfinedPath) -> Result<Masked, Error> {
    let bytes = files::read(place)?;
    let text = match files::decode(&bytes) {
        Ok((text, _)) => text,
        Err(error) if bytes.contains(&0) => return Err(error),
        Err(_) => {
            cx.note("The file is not UTF-8: each byte that does not fit shows as \u{fffd}.");
            String::from_utf8_lossy(&bytes).into_owned()
        }
    };
    Ok(Masked::new(text, &cx.secrets()))
}

fn list(cx: &mut Context<'_>, place: &ConfinedPath) -> Result<Vec<FolderEntry>, Error> {
    let failed = |error| files::failure("list", place, error);
    let mut entries = Vec::new();
    for entry in place.root.read_dir(&place.rest).map_err(failed)? {
        if entries.len() == MAX_ENTRIES {
            cx.note(format!("The folder has more than these {MAX_ENTRIES} entries."));
            break;
        }
        let name = entry.map_err(failed)?.file_name();
        // A link that leads out of the sandbox has no metadata, so only its name is listed.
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
    let bytes = files::read(place)?;
    let lines = match TextFile::decode(&bytes) {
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

fn grep(cx: &mut Context<'_>, place: &ConfinedPath, pattern: &str) -> Result<Vec<Hit>, Error> {
    let (text, secrets) = (masked_text(cx, place)?, cx.secrets());
    let (search, mut hits, mut room) = (Search::new("pattern", pattern)?, Vec::new(), limits::MAX_REPLY_CHARS);
    for (line, text) in (1..).zip(text.lines()).filter(|(_, text)| search.finds(text)) {
        // Each hit also costs its field names and numbers.
        let Some(left) = room.checked_sub(text.len() + 32) else {
            cx.note(format!("There are more matches than fit, from line {line} on."));
            break;
        };
        room = left;
        let (mut at, mut column) = (0, 1);
        let columns = search.matches(text).map(|found| {
            column += text[std::mem::replace(&mut at, found.start())..found.start()].chars().count() as u64;
            column
        });
        hits.push(Hit { line, text: Masked::new(text.into(), &secrets), columns: columns.collect() });
    }
    search.finish("Use a simpler pattern.").map(|()| hits)
}

fn write(place: &ConfinedPath, contents: &str) -> Result<(), Error> {
    limits::check("the length of `contents` in bytes", contents.len() as u64, limits::FILE_WRITE_BYTES as u64)?;
    let earlier = files::read(place).ok().and_then(|bytes| TextFile::decode(&bytes).ok());
    disk::replace(place, &earlier.map_or_else(|| contents.into(), |earlier| earlier.rewritten(contents)))
}

fn edit(place: &ConfinedPath, change: impl FnOnce(&TextFile) -> Result<String, Error>) -> Result<Found, Error> {
    let text = TextFile::decode(&files::read(place)?)?;
    disk::replace(place, &text.encode(&change(&text)?)).map(|()| Found::None)
}
