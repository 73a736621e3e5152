//! Reading a session's log, or its screen.

use std::{collections::VecDeque, io::Write, ops::Range, path::Path};

use async_trait::async_trait;
use boardhand_api::{Code, Error, Masked, Note, OperationResult, Output, Reply, Status, text::Parts};
use boardhand_console::{Cursor, Excerpt, Fitted, Line, LineKind};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    context::Context,
    limits,
    operation::Operation,
    registry::Entry,
    report::LogReader,
    search::Search,
    sessions::{self, Need},
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Read {
    /// A session or a board, if not the default.
    pub session: Option<String>,
    /// Byte offset to page on from; 0 is the start. Default: the last reply's, or the start with grep, tail or save_to.
    pub cursor: Option<u64>,
    /// Default text.
    pub view: Option<View>,
    /// Only lines that match this regex.
    pub grep: Option<String>,
    /// Lines around each match.
    pub context: Option<u16>,
    /// Only the last so many lines, or bytes of hex.
    pub tail: Option<u32>,
    /// Show each line's time of arrival.
    pub timestamps: Option<bool>,
    /// Default 8000.
    pub max_chars: Option<u32>,
    /// Write all of it to this new file instead.
    pub save_to: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum View {
    #[default]
    Text,
    Screen,
    Hex,
}

#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
pub struct ReadResult {
    #[serde(flatten)]
    pub output: Output,
    /// The file that was written for `save_to`.
    pub saved_to: Option<Masked>,
}

/// Which lines are wanted, and how.
struct Selection {
    grep: Option<Search>,
    context: usize,
    tail: Option<usize>,
    timestamps: bool,
}

#[async_trait]
impl Operation for Read {
    const NAME: &'static str = "read";
    type Output = ReadResult;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        self.grep.iter().try_for_each(|grep| Search::new("grep", grep).map(drop))?;
        if let Some(path) = &self.save_to {
            cx.authority().files(&cx.caller.cwd, &cx.config).check_writable(Path::new(path))?;
        }
        sessions::check_name(cx, self.session.as_deref())
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<ReadResult>, Error> {
        let budget = self.max_chars.map_or(limits::REPLY_CHARS, |chars| chars as usize);
        limits::check("`max_chars`", budget as u64, limits::MAX_REPLY_CHARS as u64)?;
        let view = self.view.unwrap_or_default();
        if budget < 4 || (view != View::Text && self.grep.is_some()) {
            return Err(Error::invalid(if budget < 4 {
                "`max_chars` is at least 4"
            } else {
                "`grep` works on the text view only"
            }));
        }
        let selection = Selection {
            grep: self.grep.as_deref().map(|grep| Search::new("grep", grep)).transpose()?,
            context: self.context.unwrap_or(0).into(),
            tail: self.tail.map(|tail| tail as usize),
            timestamps: self.timestamps.unwrap_or(false),
        };
        let entry = sessions::find(cx, self.session.as_deref(), Need::Log).await?;
        let (oldest, newest) = entry.session().with_log(|log| (log.start(), log.end()));
        let searches = self.grep.is_some() || self.tail.is_some() || self.save_to.is_some();
        let from = self.cursor.unwrap_or(if searches { 0 } else { entry.unread(cx.caller) });
        if from > newest {
            return Err(Error::invalid(format!("cursor {from} is past the end of the log, which is {newest}")));
        }

        let budget = if self.save_to.is_some() { usize::MAX } else { budget };
        let mut reply = Reply::<ReadResult>::of(Status::Done);
        let (mut reader, range) = (cx.reporter(&entry).reader(), from.max(oldest)..newest);
        reader.lost_bytes = if view == View::Text { oldest.saturating_sub(from) } else { 0 };
        let end = match view {
            View::Screen => cx.reporter(&entry).show_screen(budget, &mut reply),
            View::Hex => read_hex(cx, &entry, from..newest, selection.tail, budget, &mut reply),
            View::Text if self.cursor.is_some() && !searches => {
                read_page(cx, &entry, &mut reader, range, &selection, budget, &mut reply)
            }
            View::Text => {
                let mut excerpt = if selection.tail.is_some() { Excerpt::tail(budget) } else { Excerpt::new(budget) };
                let end = select_lines(&entry, &mut reader, range, &selection, |line| excerpt.push(line));
                reply.result.output.set(excerpt.finish(), "", &cx.secrets());
                end
            }
        };
        selection.grep.map_or(Ok(()), |grep| grep.finish("Use a simpler pattern, or a later `cursor`."))?;
        reply.set_lost(reader.lost_bytes);
        reply.set_folded(reader.folded);
        reply.cursor = Some(end);
        match &self.save_to {
            Some(path) => save(cx, Path::new(path), &mut reply)?,
            None if self.grep.is_none() => entry.mark_read(cx.caller, end),
            None => {}
        }
        Ok(reply)
    }
}

impl OperationResult for ReadResult {
    fn describe(&self, parts: &mut Parts) {
        self.output.describe(parts);
    }
}

impl AsMut<Output> for ReadResult {
    fn as_mut(&mut self) -> &mut Output {
        &mut self.output
    }
}

/// Gives `take` the selected lines of `range`, and returns where to go on.
fn select_lines(
    entry: &Entry,
    reader: &mut LogReader,
    range: Range<Cursor>,
    selection: &Selection,
    mut take: impl FnMut(Line),
) -> Cursor {
    let (mut last, mut has_passed_over) = (VecDeque::new(), false);
    let mut keep = |mut line: Line| {
        let time = selection.timestamps.then(|| entry.session().with_log(|log| log.time_at(line.start))).flatten();
        if let Some(time) = time.and_then(|time| Timestamp::from_millisecond(time).ok()) {
            line.text = format!("{time:.3} {}", line.text);
        }
        let Some(tail) = selection.tail else { return take(line) };
        last.push_back(line);
        has_passed_over |= last.len() > tail;
        last.drain(..last.len().saturating_sub(tail));
    };
    let (mut before, mut after) = (VecDeque::new(), 0);
    let end = reader.history(range, |line| match &selection.grep {
        None => keep(line),
        Some(grep) => {
            let is_match = grep.finds(&line.text);
            before.push_back(Line { kind: LineKind::Whole, ..line });
            if is_match || after > 0 {
                after = if is_match { selection.context } else { after - 1 };
                before.drain(..).for_each(&mut keep);
            }
            before.drain(..before.len().saturating_sub(selection.context));
        }
    });
    // A tail that starts after the log's first line has all that was asked for.
    if has_passed_over {
        reader.lost_bytes =
            last.front().map_or(0, |first| entry.session().with_log(|log| log.missed(first.start..end)));
    }
    last.into_iter().for_each(take);
    end
}

/// The start of `range`, in whole lines unless the first is too long for that.
fn read_page(
    cx: &Context<'_>,
    entry: &Entry,
    reader: &mut LogReader,
    range: Range<Cursor>,
    selection: &Selection,
    budget: usize,
    reply: &mut Reply<ReadResult>,
) -> Cursor {
    // No byte makes more than a character, so this window is about a page.
    let window = range.start..range.end.min(range.start + budget as Cursor);
    let (mut text, mut left_out) = (String::new(), None);
    let end = select_lines(entry, reader, window.clone(), selection, |line| {
        let is_cut = line.kind == LineKind::Piece && window.end < range.end;
        if !text.is_empty() && line.start > range.start && (is_cut || text.len() + line.text.len() > budget) {
            left_out.get_or_insert(line.start);
        }
        if left_out.is_none() {
            text += &line.text;
            text.extend((line.kind != LineKind::Piece).then_some('\n'));
        }
    });
    reply.result.output.set(Fitted { text, omitted: None }, "", &cx.secrets());
    let end = left_out.unwrap_or(if end > range.start || window.end == range.end { end } else { window.end });
    set_rest(reply, end..if left_out.is_some() || window.end < range.end { range.end } else { end });
    end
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
    reply.notes.push(format!("Saved {} bytes to {}.", text.len(), path.display()).into());
    reply.result.saved_to = Some(Masked::new(path.display().to_string(), &cx.secrets()));
    Ok(())
}

fn read_hex(
    cx: &Context<'_>,
    entry: &Entry,
    range: Range<Cursor>,
    tail: Option<usize>,
    budget: usize,
    reply: &mut Reply<ReadResult>,
) -> Cursor {
    let start = tail.map_or(0, |tail| range.end.saturating_sub(tail as Cursor)).max(range.start);
    let rest = cx.reporter(entry).show_hex(start..range.end, budget, reply);
    set_rest(reply, rest.clone());
    rest.start
}

/// Says that `rest` is still to be read after this page.
fn set_rest(reply: &mut Reply<ReadResult>, rest: Range<Cursor>) {
    if !rest.is_empty() {
        let (count, cursor, output) = (rest.end - rest.start, rest.start, &mut reply.result.output);
        (output.omitted, output.omitted_cursor) = (Some(count), Some(cursor));
        reply.notes.push(Note::MoreBytes { count, cursor });
    }
}
