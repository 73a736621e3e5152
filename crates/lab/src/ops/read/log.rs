//! Reading the log of an open session.

use std::ops::Range;

use boardhand_api::{Error, Reply, Status};
use boardhand_console::{Cursor, Fitted, Line, LineKind};
use jiff::Timestamp;

use super::{
    result::{ReadResult, set_rest},
    wanted::{View, Wanted},
};
use crate::{context::Context, registry::Entry, report::LogReader};

pub(super) fn read_log(
    cx: &Context<'_>,
    entry: &Entry,
    Range { start: from, end }: Range<Cursor>,
    view: View,
    wanted: &Wanted,
) -> Result<Reply<ReadResult>, Error> {
    let (oldest, newest) = entry.session().with_log(|log| (log.start(), log.end()));
    if from > newest {
        return Err(Error::invalid(format!("cursor {from} is past the end of the log, which is {newest}")));
    }
    let mut reply = Reply::<ReadResult>::of(Status::Done);
    let (mut reader, range) = (cx.reporter(entry).reader(), from.max(oldest).min(end)..end.min(newest));
    reader.lost_bytes = if view == View::Text { range.start - from } else { 0 };
    let end = match view {
        View::Screen => cx.reporter(entry).show_screen(wanted.budget, &mut reply),
        View::Hex => read_hex(cx, entry, from..newest, wanted.selection.tail, wanted.budget, &mut reply),
        View::Text if wanted.is_page => read_page(cx, entry, &mut reader, range, wanted, &mut reply),
        View::Text => {
            let mut excerpt = wanted.excerpt();
            let end = select_lines(entry, &mut reader, range, wanted, |line| excerpt.push(line));
            reply.result.output.set(excerpt.finish(), "", &cx.secrets());
            end
        }
    };
    reply.set_lost(reader.lost_bytes);
    reply.set_folded(reader.folded);
    Ok(Reply { cursor: Some(end), ..reply })
}

/// Gives `take` the selected lines of `range`, and returns where to go on.
fn select_lines(
    entry: &Entry,
    reader: &mut LogReader,
    range: Range<Cursor>,
    wanted: &Wanted,
    mut take: impl FnMut(Line),
) -> Cursor {
    let mut dated = |line: Line| {
        let time = wanted.timestamps.then(|| entry.session().with_log(|log| log.time_at(line.start))).flatten();
        take(wanted.dated(line, time.and_then(|time| Timestamp::from_millisecond(time).ok())));
    };
    let mut sieve = wanted.selection.sieve();
    let end = reader.history(range, |line| sieve.push(line, &mut dated));
    // A tail that starts after the log's first line has all that was asked for.
    if let Some(start) = sieve.full_tail() {
        reader.lost_bytes = entry.session().with_log(|log| log.missed(start..end));
    }
    sieve.finish(dated);
    end
}

/// The start of `range`, in whole lines unless the first is too long for that.
fn read_page(
    cx: &Context<'_>,
    entry: &Entry,
    reader: &mut LogReader,
    range: Range<Cursor>,
    wanted: &Wanted,
    reply: &mut Reply<ReadResult>,
) -> Cursor {
    // No byte makes more than a character, so this window is about a page.
    let budget = wanted.budget;
    let window = range.start..range.end.min(range.start + budget as Cursor);
    let (mut text, mut left_out) = (String::new(), None);
    let end = select_lines(entry, reader, window.clone(), wanted, |line| {
        let is_cut = line.kind == LineKind::Piece && window.end < range.end;
        if !text.is_empty() && line.start > range.start && (is_cut || text.len() + line.text.len() > budget) {
            left_out.get_or_insert(line.start);
        }
        if left_out.is_none() {
            text += &line.text;
            text.push_str(line.newline());
        }
    });
    reply.result.output.set(Fitted { text, omitted: None }, "", &cx.secrets());
    let end = left_out.unwrap_or(if end > range.start || window.end == range.end { end } else { window.end });
    set_rest(reply, end..if left_out.is_some() || window.end < range.end { range.end } else { end });
    end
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
