//! History, and the screen.

use std::{collections::VecDeque, io::Write, ops::Range, path::Path};

use boardhand_console::{Cursor, Excerpt, Fitted, Line, LineKind};
use jiff::Timestamp;

use super::open::Need;
use crate::{
    Code, Error, Reply, Status,
    entry::Entry,
    lab::Visit,
    limits,
    report::Reading,
    request::{Read, View},
    search::Search,
};

/// Which lines are wanted, and how.
struct Selection {
    grep: Option<Search>,
    context: usize,
    tail: Option<usize>,
    timestamps: bool,
}

impl Visit<'_> {
    pub(crate) async fn read(&mut self, read: Read) -> Result<Reply, Error> {
        let budget = read.max_chars.map_or(limits::REPLY_CHARS, |chars| chars as usize);
        limits::check("`max_chars`", budget as u64, limits::MAX_REPLY_CHARS as u64)?;
        let view = read.view.unwrap_or_default();
        if budget < 4 || (view != View::Text && read.grep.is_some()) {
            return Err(Error::invalid(if budget < 4 {
                "`max_chars` is at least 4"
            } else {
                "`grep` works on the text view only"
            }));
        }
        let selection = Selection {
            grep: read.grep.as_deref().map(|grep| Search::new("grep", grep)).transpose()?,
            context: read.context.unwrap_or(0).into(),
            tail: read.tail.map(|tail| tail as usize),
            timestamps: read.timestamps.unwrap_or(false),
        };
        let entry = self.session(read.session.as_deref(), Need::Log).await?;
        let (oldest, newest) = entry.session().with_log(|log| (log.start(), log.end()));
        let searches = read.grep.is_some() || read.tail.is_some() || read.save_to.is_some();
        let from = read.cursor.unwrap_or(if searches { 0 } else { entry.unread(self.caller) });
        if from > newest {
            return Err(Error::invalid(format!("cursor {from} is past the end of the log, which is {newest}")));
        }

        let budget = if read.save_to.is_some() { usize::MAX } else { budget };
        let mut reply = Reply::of(Status::Done);
        let (mut reading, range) = (self.reading(&entry), from.max(oldest)..newest);
        reading.lost_bytes = if view == View::Screen { 0 } else { oldest.saturating_sub(from) };
        let end = match view {
            View::Screen => self.show_screen(&entry, budget, &mut reply),
            View::Hex => read_hex(&mut reading, range, selection.tail, budget, &mut reply),
            View::Text if read.cursor.is_some() && !searches => {
                self.read_page(&entry, &mut reading, range, &selection, budget, &mut reply)
            }
            View::Text => {
                let mut excerpt = if selection.tail.is_some() { Excerpt::tail(budget) } else { Excerpt::new(budget) };
                let end = self.select(&entry, &mut reading, range, &selection, |line| excerpt.push(line));
                reply.set_output(excerpt.finish(), "");
                end
            }
        };
        selection.grep.map_or(Ok(()), |grep| grep.finish("Use a simpler pattern, or a later `cursor`."))?;
        reply.set_lost(reading.lost_bytes);
        reply.set_folded(reading.folded);
        reply.cursor = Some(end);
        match &read.save_to {
            Some(path) => self.save(Path::new(path), &mut reply)?,
            None if read.grep.is_none() => entry.has_read(self.caller, end),
            None => {}
        }
        Ok(reply)
    }

    /// Gives `take` the selected lines of `range`, and returns where to go on.
    fn select(
        &self,
        entry: &Entry,
        reading: &mut Reading,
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
        let end = reading.history(range, |line| match &selection.grep {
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
            reading.lost_bytes =
                last.front().map_or(0, |first| entry.session().with_log(|log| log.missed(first.start..end)));
        }
        last.into_iter().for_each(take);
        end
    }

    /// The start of `range`, in whole lines unless the first is too long for that.
    fn read_page(
        &self,
        entry: &Entry,
        reading: &mut Reading,
        range: Range<Cursor>,
        selection: &Selection,
        budget: usize,
        reply: &mut Reply,
    ) -> Cursor {
        // No byte makes more than a character, so this window is about a page.
        let window = range.start..range.end.min(range.start + budget as Cursor);
        let (mut text, mut left_out) = (String::new(), None);
        let end = self.select(entry, reading, window.clone(), selection, |line| {
            let is_cut = line.kind == LineKind::Piece && window.end < range.end;
            if !text.is_empty() && line.start > range.start && (is_cut || text.len() + line.text.len() > budget) {
                left_out.get_or_insert(line.start);
            }
            if left_out.is_none() {
                text += &line.text;
                text.extend((line.kind != LineKind::Piece).then_some('\n'));
            }
        });
        reply.set_output(Fitted { text, omitted: None }, "");
        let end = left_out.unwrap_or(if end > range.start || window.end == range.end { end } else { window.end });
        reply.set_rest(end..if left_out.is_some() || window.end < range.end { range.end } else { end });
        end
    }

    /// Moves the reply's output into a new file.
    fn save(&self, path: &Path, reply: &mut Reply) -> Result<(), Error> {
        let (mut file, path) =
            self.caller.authority(&self.config).files(&self.caller.cwd, &self.config).create(path)?;
        let text =
            reply.output.take().unwrap_or_default() + if reply.final_newline.take().is_some() { "\n" } else { "" };
        let unwritable = |error| {
            Error::new(Code::Io, format!("cannot write {}: {error}", path.display())).with_hint("Check the disk.")
        };
        tokio::task::block_in_place(|| file.write_all(text.as_bytes())).map_err(unwritable)?;
        reply.notes.push(format!("Saved {} bytes to {}.", text.len(), path.display()));
        reply.saved_to = Some(path.display().to_string());
        Ok(())
    }
}

fn read_hex(
    reading: &mut Reading,
    range: Range<Cursor>,
    tail: Option<usize>,
    budget: usize,
    reply: &mut Reply,
) -> Cursor {
    let wanted = tail.map_or(0, |tail| range.end.saturating_sub(tail as Cursor));
    reading.lost_bytes = reading.lost_bytes.min(range.start.saturating_sub(wanted));
    let start = wanted.max(range.start);
    let end = range.end.min(start.saturating_add(budget as Cursor / 2));
    let output = reply.output.insert(String::new());
    reading.bytes(start..end, |_, bytes| *output += &hex::encode(bytes));
    reply.set_rest(end..range.end);
    end
}

impl Reply {
    /// Says that `rest` is still to be read after this page.
    fn set_rest(&mut self, rest: Range<Cursor>) {
        if !rest.is_empty() {
            (self.omitted, self.omitted_cursor) = (Some(rest.end - rest.start), Some(rest.start));
            self.notes.push(format!("{} more bytes follow, from cursor {}.", rest.end - rest.start, rest.start));
        }
    }
}
