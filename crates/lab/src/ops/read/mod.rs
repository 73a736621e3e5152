//! Reading a session's log, its screen, or what its board has printed before.

mod boot;
mod earlier;
mod log;
mod recorded;
mod result;
mod wanted;

use std::{io::Write, ops::Range, path::Path};

use async_trait::async_trait;
use boardhand_api::{Code, Error, Masked, Note, Reply};
use boardhand_config::Target;
use boardhand_console::Cursor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{boot::Period, log::read_log, wanted::Wanted};
pub use self::{result::ReadResult, wanted::View};
use crate::{
    context::Context,
    jobs::NewFile,
    limits,
    operation::Operation,
    registry::Entry,
    report::Selection,
    sessions::{self, Need},
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Read {
    /// Or a board.
    pub session: Option<String>,
    /// Where to start. Default: the last reply's, or 0 with grep, tail or save_to.
    pub cursor: Option<u64>,
    /// Default text.
    pub view: Option<View>,
    /// A number, latest, previous or all; also from before a restart.
    pub boot: Option<String>,
    /// Only lines that match this regex.
    pub grep: Option<String>,
    /// Lines around each match.
    pub context: Option<u16>,
    /// Only the last so many lines, or bytes of hex.
    pub tail: Option<u32>,
    /// Each line's time of arrival.
    pub timestamps: Option<bool>,
    /// Default 8000.
    pub max_chars: Option<u32>,
    /// Write all of it to this new file instead.
    pub save_to: Option<String>,
}

#[async_trait]
impl Operation for Read {
    const NAME: &'static str = "read";
    type Output = ReadResult;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        self.wanted()?;
        self.save_to.iter().try_for_each(|path| NewFile::check(cx, path))?;
        sessions::check_name(cx, self.session.as_deref())
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<ReadResult>, Error> {
        let (wanted, name) = (self.wanted()?, self.session.as_deref());
        let mut reply = match &self.boot {
            Some(boot) => read_boot(cx, name, boot, &wanted).await?,
            None => {
                let entry = sessions::find(cx, name, Need::Log).await?;
                let searches = !wanted.selection.takes_all() || self.save_to.is_some();
                let from = self.cursor.unwrap_or(if searches { 0 } else { entry.unread(cx.caller) });
                let mut reply = read_log(cx, &entry, from..Cursor::MAX, self.view.unwrap_or_default(), &wanted)?;
                let is_looking_back = self.cursor == Some(0) || searches;
                if is_looking_back && reply.result.output.as_str().is_empty() && has_earlier_sessions(cx, &entry) {
                    reply.notes.push(Note::EarlierSessions);
                }
                reply
            }
        };
        wanted.selection.grep.iter().try_for_each(|grep| grep.finish("Use a simpler pattern, or a later `cursor`."))?;
        match (&self.save_to, cx.selected(), reply.cursor) {
            (Some(path), ..) => save(cx, Path::new(path), &mut reply)?,
            (_, Some(entry), Some(end)) if self.grep.is_none() && self.boot.is_none() => {
                entry.mark_read(cx.caller, end)
            }
            _ => {}
        }
        Ok(reply)
    }
}

impl Read {
    fn wanted(&self) -> Result<Wanted, Error> {
        let budget = self.max_chars.map_or(limits::REPLY_CHARS, |chars| chars as usize);
        limits::check("`max_chars`", budget as u64, limits::MAX_REPLY_CHARS as u64)?;
        if budget < 4 {
            return Err(Error::invalid("`max_chars` is at least 4"));
        }
        let of_text = [("grep", &self.grep), ("boot", &self.boot)].into_iter().find(|(_, given)| given.is_some());
        if let Some((name, _)) = of_text.filter(|_| self.view.unwrap_or_default() != View::Text) {
            return Err(Error::invalid(format!("`{name}` works on the text view only")));
        }
        let context = self.context.unwrap_or(0).into();
        let selection = Selection { context, ..Selection::new(self.grep.as_deref(), self.tail)? };
        Ok(Wanted {
            is_page: self.cursor.is_some() && selection.takes_all() && self.save_to.is_none(),
            selection,
            cursor: self.cursor,
            timestamps: self.timestamps.unwrap_or(false),
            budget: if self.save_to.is_some() { usize::MAX } else { budget },
        })
    }
}

/// Opens nothing, since what a board did before it went missing is worth the most.
async fn read_boot(
    cx: &mut Context<'_>,
    name: Option<&str>,
    boot: &str,
    wanted: &Wanted,
) -> Result<Reply<ReadResult>, Error> {
    let period = Period::named(cx, name, boot)?;
    let entry = sessions::already_open(cx, name).map(|entry| cx.select(entry));
    let target = entry.as_ref().map_or_else(|| sessions::target(cx, name), |entry| Ok(entry.origin.target.clone()))?;
    let link = match &target {
        Target::Board { name, link } => cx.config.board(name).map(|board| (board, *link)),
        _ => None,
    };
    let link = link.filter(|(board, _)| sessions::boots_folder(cx, board).is_some());
    if let Some(entry) = &entry {
        let is_held = |range: &Range<Cursor>| range.start >= entry.session().with_log(|log| log.start());
        let range = period.in_log(entry).filter(|range| is_held(range) || link.is_none());
        let end = period.end.as_ref().map_or(Cursor::MAX, |boot| boot.cursor);
        if let Some(range) = range.or(link.is_none().then_some(0..end)) {
            let from = wanted.cursor.unwrap_or(0).clamp(range.start, range.end);
            return read_log(cx, entry, from..range.end, View::Text, wanted);
        }
        entry.recorders.catch_up().await;
    }
    let unrecorded = || {
        Error::new(Code::NotFound, "this has no open session, and is not recorded")
            .with_hint("Only a configured board is recorded, unless its `record` is false.")
    };
    tokio::task::block_in_place(|| earlier::read(cx, link.ok_or_else(unrecorded)?, &period, wanted))
}

fn has_earlier_sessions(cx: &Context<'_>, entry: &Entry) -> bool {
    let Target::Board { name, link } = &entry.origin.target else { return false };
    let recordings = cx.config.board(name).and_then(|board| recorded::of_link(cx, board, *link).ok());
    recordings.is_some_and(|all| all.iter().any(|recording| recording.last_written < entry.opened_at))
}

/// Moves the reply's output into a new file.
fn save(cx: &Context<'_>, path: &Path, reply: &mut Reply<ReadResult>) -> Result<(), Error> {
    let (mut file, path) = cx.authority().files(&cx.caller.cwd, &cx.config).create(path)?;
    let output = &mut reply.result.output;
    let text = output.printed();
    (output.text, output.final_newline) = (None, None);
    let unwritable =
        |error| Error::new(Code::Io, format!("cannot write {}: {error}", path.display())).with_hint("Check the disk.");
    tokio::task::block_in_place(|| file.write_all(text.as_bytes())).map_err(unwritable)?;
    reply.notes.push(Note::Saved { bytes: text.len() as u64, path: path.display().to_string(), goes_on: false });
    reply.result.saved_to = Some(Masked::new(path.display().to_string(), &cx.secrets()));
    Ok(())
}
