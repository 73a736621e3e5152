//! Reading a log back, with secrets masked and our own typing out of the way.

use std::ops::Range;

use boardhand_console::{Cursor, Line, LineKind, Note, Page, Secrets, Stamp, Transcript};
use boardhand_session::{Output, Session};

/// The log is copied this much at a time, since capture waits meanwhile.
const STRIDE: Cursor = 256 * 1024;

pub(crate) struct Reading<'a> {
    session: &'a Session,
    secrets: Secrets,
    /// How much of what was asked for had been evicted.
    pub(crate) lost_bytes: u64,
    kernel_ceiling: Stamp,
}

impl<'a> Reading<'a> {
    pub(super) fn new(session: &'a Session, secrets: Secrets) -> Self {
        Self { session, secrets, lost_bytes: 0, kernel_ceiling: Stamp::MAX }
    }

    /// Gives `take` what is left of `range`, piece by piece, each with its cursor.
    pub(crate) fn bytes(&mut self, range: Range<Cursor>, mut take: impl FnMut(Cursor, &[u8])) {
        let end = range.end.min(self.session.with_log(|log| log.end()));
        self.lost_bytes += self.session.with_log(|log| log.missed(range.start..end));
        // A secret may lie across the edge of a piece.
        let margin = self.secrets.longest() as Cursor;
        let mut read = || {
            let mut at = range.start;
            while at < end {
                let (from, (first, mut bytes)) = self.session.with_log(|log| {
                    let from = at.max(log.start()).min(end);
                    (from, log.read(from.saturating_sub(margin)..end.min(from + STRIDE) + margin))
                });
                self.lost_bytes += from - at;
                at = end.min(from + STRIDE);
                self.secrets.mask_bytes(&mut bytes);
                take(from, &bytes[from.saturating_sub(first) as usize..at.saturating_sub(first) as usize]);
            }
        };
        // Megabytes take a while, and this thread's other tasks may be capturing.
        if end.saturating_sub(range.start) > STRIDE { tokio::task::block_in_place(read) } else { read() }
    }

    /// Gives `take` the lines of `range`, with those stamped from `kernel_floor` on lifted out of the
    /// others. Returns where to go on, which is before any half of a character.
    pub(crate) fn lines(
        &mut self,
        range: Range<Cursor>,
        kernel_floor: Option<Stamp>,
        mut take: impl FnMut(Line),
    ) -> Cursor {
        let mut transcript = Transcript::new(self.session.options().encoding, range.start).verbatim();
        let mut page = Page::new(self.session.size().cols, self.session.size().rows);
        transcript.lift_kernel_lines(kernel_floor);
        transcript.lift_up_to(self.kernel_ceiling);
        self.bytes(range, |at, bytes| {
            if at != transcript.end() {
                transcript.skip_to(at);
            }
            transcript.push(bytes);
            transcript.by_ref().for_each(|line| page.push(line, &mut take));
        });
        let rest = transcript.rest().line;
        let end = rest.end;
        if !rest.text.is_empty() {
            page.push(rest, &mut take);
        }
        page.finish(take);
        end
    }

    /// The lines of `output` in `range`, without the later lines of a command that is typed one at a time.
    pub(crate) fn output(&mut self, output: &Output, range: Range<Cursor>, mut take: impl FnMut(Line)) {
        let is_fetched = output.first_copy.is_some() && range.start >= output.range.start;
        let kernel_floor = output.kernel_floor.filter(|_| !is_fetched);
        self.kernel_ceiling = output.kernel_ceiling;
        let mut at = range.start;
        for note in self.session.with_log(|log| log.notes(range.clone())).iter().filter(|note| !note.range.is_empty()) {
            self.lines(at..note.range.start, kernel_floor, &mut take);
            at = at.max(note.range.end);
        }
        self.lines(at..range.end, kernel_floor, take);
        self.kernel_ceiling = Stamp::MAX;
    }

    /// The stretches of `range` that are only our own questions and their answers.
    pub(crate) fn asides(&self, range: Range<Cursor>) -> Vec<Range<Cursor>> {
        let notes = self.session.with_log(|log| log.notes(range));
        notes.into_iter().filter(|note| note.text.is_none()).map(|note| note.range).collect()
    }

    /// The floor at which every kernel line is lifted, if this session lifts any.
    pub(crate) fn every_kernel_line(&self) -> Option<Stamp> {
        self.session.options().lifts_kernel_lines.then_some(0)
    }

    /// As [`lines`](Self::lines), but as a terminal would have shown them had each command been typed plainly.
    pub(crate) fn history(&mut self, range: Range<Cursor>, mut take: impl FnMut(Line)) -> Cursor {
        let mut at = range.start;
        for Note { range: noted, text } in self.session.with_log(|log| log.notes(range.clone())) {
            self.lines_before_note(at..noted.start, text.is_none(), &mut take);
            let hidden = at.max(noted.start)..noted.end.min(range.end);
            if let Some(mut text) = text {
                self.secrets.mask(&mut text);
                take(Line { start: hidden.start, end: hidden.end, text, kind: LineKind::Whole });
            }
            at = hidden.start.max(hidden.end);
            self.lines(hidden, self.every_kernel_line(), |line| {
                if line.is_kernel() {
                    take(line);
                }
            });
        }
        self.lines(at..range.end, None, take)
    }

    /// A closing marker brings a newline of its own, which is dropped where it makes an empty line.
    fn lines_before_note(&mut self, range: Range<Cursor>, may_be_marker: bool, take: &mut impl FnMut(Line)) {
        let mut last: Option<Line> = None;
        self.lines(range, None, |line| last.replace(line).into_iter().for_each(&mut *take));
        if let Some(line) = last.filter(|line| !(may_be_marker && line.text.is_empty())) {
            take(Line { kind: LineKind::Whole, ..line });
        }
    }
}
