//! A terminal's log by lines: its first, its last, and how many there are.

use std::{collections::VecDeque, ops::Range};

use async_trait::async_trait;
use boardhand_api::{Error, OperationResult, Output, Reply, Status};
use boardhand_console::{Cursor, Excerpt, Line, LineKind, MARKER, is_marker};
use boardhand_lab::{Context, Entry, Operation, limits};
use serde::Serialize;

use super::{info::TerminalInfo, terminal::Terminal};

/// Besides Braille, which most spinners are drawn in. `|/-\` also start lines of tables and lists.
const SPINNER_FRAMES: &str = "◐◓◑◒◴◷◶◵◰◳◲◱▖▘▝▗";

/// Reads the first and last lines of a stretch of the log, or the screen of a full-screen program.
#[derive(Default, Serialize)]
pub struct ReadLines {
    pub session: String,
    /// Without it, the stretch is the newest `scrollback` lines.
    pub since: Option<Cursor>,
    pub scrollback: usize,
    pub head: usize,
    pub tail: usize,
    pub max_chars: usize,
    /// With returns and escape sequences.
    pub is_verbatim: bool,
    /// Of lines in a row that differ only in a spinner's frame, keeps the last.
    pub folds_spinners: bool,
}

#[derive(Default)]
pub struct LinesResult {
    pub info: TerminalInfo,
    pub counts: LineCounts,
    pub output: Output,
}

impl OperationResult for LinesResult {}

#[derive(Clone, Copy, Default)]
pub struct LineCounts {
    /// In the whole log.
    pub total: usize,
    /// In the stretch, as are the bytes and characters.
    pub lines: usize,
    pub bytes: usize,
    pub chars: usize,
    /// Those of them between the head and the tail.
    pub omitted: usize,
    /// Whether there were lines before the stretch that were asked for too.
    pub has_earlier: bool,
}

#[async_trait]
impl Operation for ReadLines {
    const NAME: &'static str = "terminal_read";
    type Output = LinesResult;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<LinesResult>, Error> {
        let terminal = Terminal::find(cx, &self.session).await?;
        // First, so that a command that is said to have ended has all of its output in the reply.
        let (info, mut reply) = (terminal.describe(&cx.secrets()), Reply::of(Status::Done));
        let counts = select_lines(cx, &terminal.entry, &self, &mut reply);
        Ok(reply.map(|output| LinesResult { info, counts, output }))
    }
}

fn select_lines(cx: &Context<'_>, entry: &Entry, wanted: &ReadLines, reply: &mut Reply<Output>) -> LineCounts {
    let (oldest, newest) = entry.session().with_log(|log| (log.start(), log.end()));
    let (mut counts, mut starts) = (LineCounts::default(), VecDeque::new());
    each_line(cx, entry, oldest..newest, wanted, |line| {
        counts.total += 1;
        starts.push_back(line.start);
        starts.drain(..starts.len().saturating_sub(wanted.scrollback));
    });
    let scrollback = starts.front().copied().filter(|_| counts.total > starts.len());
    let asked_from = wanted.since.or(scrollback).unwrap_or(0);
    let from = asked_from.clamp(oldest, newest);
    counts.has_earlier = from > wanted.since.unwrap_or(0);

    let budget = wanted.max_chars.min(limits::MAX_REPLY_CHARS);
    let (mut excerpt, mut tail, mut first_omitted) = (Excerpt::new(budget), VecDeque::new(), None);
    let end = each_line(cx, entry, from..newest, wanted, |line| {
        let newline = line.newline().len();
        counts.lines += 1;
        counts.bytes += line.text.len() + newline;
        counts.chars += line.text.chars().count() + newline;
        if counts.lines <= wanted.head {
            return excerpt.push(line);
        }
        tail.push_back(line);
        // More lines than characters could never be shown.
        if tail.len() > wanted.tail.min(budget) {
            counts.omitted += 1;
            let omitted = tail.pop_front();
            first_omitted = first_omitted.or(omitted.map(|line| line.start));
        }
    });
    if let Some(start) = first_omitted {
        let text = format!("[... {} lines omitted, from cursor {start} ...]", counts.omitted);
        excerpt.push(Line { start, end: start, text, kind: LineKind::Whole });
    }
    tail.into_iter().for_each(|line| excerpt.push(line));
    reply.result.set(excerpt.finish(), "", &cx.secrets());
    reply.cursor = Some(first_omitted.filter(|_| wanted.tail == 0).unwrap_or(end));
    if entry.session().snapshot().modes.is_full_screen && !wanted.is_verbatim && !entry.has_ended() {
        reply.cursor = Some(cx.reporter(entry).show_screen(budget, reply));
        counts.omitted = 0;
    } else {
        reply.set_lost(oldest.saturating_sub(asked_from));
    }
    counts
}

/// Returns where to go on.
fn each_line(
    cx: &Context<'_>,
    entry: &Entry,
    range: Range<Cursor>,
    wanted: &ReadLines,
    mut take: impl FnMut(Line),
) -> Cursor {
    // A closing marker is not yet hidden if its command has only just ended, and never if that was another shell.
    let mut take = |line: Line| {
        if !(line.text.starts_with(MARKER) && is_marker(&line.text)) {
            take(line);
        }
    };
    if wanted.is_verbatim {
        return each_verbatim_line(cx, entry, range, take);
    }
    let mut previous: Option<Line> = None;
    let end = cx.reporter(entry).reader().history(range, |line| match &mut previous {
        Some(frame) if wanted.folds_spinners && is_next_frame(&frame.text, &line.text) => {
            *frame = Line { start: frame.start, ..line };
        }
        _ => previous.replace(line).into_iter().for_each(&mut take),
    });
    previous.into_iter().for_each(take);
    end
}

/// The bytes as they came, but for our own framing of commands.
fn each_verbatim_line(cx: &Context<'_>, entry: &Entry, range: Range<Cursor>, mut take: impl FnMut(Line)) -> Cursor {
    let (mut at, secrets) = (range.start, cx.secrets());
    let copy = |range: Range<Cursor>, take: &mut dyn FnMut(Line)| {
        let (mut start, mut bytes) = (range.start, Vec::new());
        cx.reporter(entry).reader().bytes(range, |_, piece| bytes.extend_from_slice(piece));
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            let (end, text) = (start + line.len() as Cursor, line.strip_suffix(b"\n"));
            let kind = if text.is_some() { LineKind::Whole } else { LineKind::Piece };
            take(Line { start, end, text: String::from_utf8_lossy(text.unwrap_or(line)).into(), kind });
            start = end;
        }
    };
    for note in entry.session().with_log(|log| log.notes(range.clone())) {
        copy(at..note.range.start, &mut take);
        if let Some(mut text) = note.text {
            secrets.mask_excerpt(&mut text);
            take(Line { start: note.range.start, end: note.range.end, text: text + "\r", kind: LineKind::Whole });
        }
        at = at.max(note.range.end);
    }
    copy(at..range.end, &mut take);
    range.end
}

fn is_next_frame(line: &str, next: &str) -> bool {
    let is_frame = |char| ('\u{2801}'..='\u{28ff}').contains(&char) || SPINNER_FRAMES.contains(char);
    let [line, next] = [line, next].map(|line| line.trim_start().strip_prefix(is_frame));
    line.is_some() && line == next
}
