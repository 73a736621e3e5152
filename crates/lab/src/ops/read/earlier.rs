//! Reading what a board printed in a period that the session's log does not hold.

use boardhand_api::{Code, Error, Note, Reply, Status};
use boardhand_config::{Board, LinkKind};
use boardhand_console::{Cursor, Excerpt, Fitted, Line, LineKind};
use jiff::Timestamp;

use super::{
    boot::Period,
    recorded,
    result::{ReadResult, set_rest},
    wanted::Wanted,
};
use crate::{context::Context, report::Sieve};

pub(super) fn read(
    cx: &Context<'_>,
    (board, link): (&Board, LinkKind),
    period: &Period,
    wanted: &Wanted,
) -> Result<Reply<ReadResult>, Error> {
    let unreadable = |error| Error::new(Code::Io, format!("cannot read the recordings: {error}"));
    let recordings = recorded::of_link(cx, board, link).map_err(unreadable)?;
    let (mut reply, mut text) = (Reply::<ReadResult>::of(Status::Done), Text::new(wanted));
    let remarks = recorded::read(&recordings, period, &cx.secrets(), |line, at| text.push(line, Some(at)));
    reply.notes.extend(remarks.first().map(|remark| format!("{remark}.").into()));
    if text.end == 0 && !period.kept_lines.is_empty() {
        reply.notes.push("This boot is no longer recorded, so these are only the lines kept for comparing it.".into());
        for line in period.kept_lines.clone() {
            let (start, end) = (text.end, text.end + line.len() as Cursor + 1);
            text.push(Line { start, end, text: line, kind: LineKind::Whole }, None);
        }
    } else if text.end == 0 {
        reply.notes.push(format!("Nothing of that is recorded for {}/{link}.", board.name).into());
    }
    if let Some(cursor) = wanted.cursor.filter(|cursor| *cursor > text.end) {
        return Err(Error::invalid(format!("cursor {cursor} is past the end of that text, which is {}", text.end)));
    }
    let (fitted, rest, end) = text.finish();
    reply.result.output.set(fitted, "", &cx.secrets());
    set_rest(&mut reply, rest.unwrap_or(end)..end);
    if reply.result.output.omitted.is_some() {
        reply.notes.push(Note::from("These cursors are not this session's: give them with the same `boot`."));
    }
    Ok(Reply { cursor: Some(rest.unwrap_or(end)), ..reply })
}

/// Keeps the lines that are wanted.
struct Text<'a> {
    wanted: &'a Wanted,
    sieve: Sieve<'a>,
    excerpt: Excerpt,
    /// How much of a page has been filled, and where the next one starts.
    page_bytes: usize,
    rest: Option<Cursor>,
    end: Cursor,
}

impl<'a> Text<'a> {
    fn new(wanted: &'a Wanted) -> Self {
        let excerpt = if wanted.is_page { Excerpt::new(usize::MAX) } else { wanted.excerpt() };
        Self { wanted, sieve: wanted.selection.sieve(), excerpt, page_bytes: 0, rest: None, end: 0 }
    }

    fn push(&mut self, line: Line, at: Option<Timestamp>) {
        // A remark shares its cursors with a line, and a page cannot end between them.
        let (start, is_new) = (line.start, line.start >= self.end);
        self.end = self.end.max(line.end);
        if self.end <= self.wanted.cursor.unwrap_or(0) || self.rest.is_some() {
            return;
        }
        let is_match = self.wanted.selection.finds(&line.text);
        let line = self.wanted.dated(line, at);
        if self.wanted.is_page
            && is_new
            && self.page_bytes > 0
            && self.page_bytes + line.text.len() > self.wanted.budget
        {
            self.rest = Some(start);
            return;
        }
        self.page_bytes += line.text.len() + 1;
        self.sieve.take(line, is_match, |line| self.excerpt.push(line));
    }

    fn finish(mut self) -> (Fitted, Option<Cursor>, Cursor) {
        self.sieve.finish(|line| self.excerpt.push(line));
        (self.excerpt.finish(), self.rest, self.end)
    }
}
