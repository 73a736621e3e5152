//! Reading a log back, with secrets masked and our own typing out of the way.

use std::{ops::Range, sync::Arc};

use boardhand_console::{Cursor, Line, LineKind, Note, Secrets, Stamp};
use boardhand_profile::Profile;
use boardhand_session::{Output, Session, log_form};

use super::{
    lines::Lines,
    window::{STRIDE, Window, unfinished_secret},
};

/// How far a run of returns is followed, to see what is on its other side.
const RETURNS_BYTES: Cursor = 16;

/// Which lines are lifted out of the others. The default lifts none.
#[derive(Clone, Default)]
pub(crate) struct Lifting {
    /// The kernel's lines are those stamped from the floor to the ceiling.
    floor: Option<Stamp>,
    ceiling: Option<Stamp>,
    profile: Option<Arc<Profile>>,
    /// The prompt behind which the reading starts, if it does.
    prompt: String,
}

impl Lifting {
    /// For the exchange around `output`, whose command may hold text in a log line's form.
    pub(super) fn around(self, output: &Output) -> Self {
        Self { profile: output.profile.clone(), ..self }
    }

    /// For what was typed for `output`, or came before that.
    pub(super) fn behind_prompt_of(self, output: Option<&Output>) -> Self {
        let prompt = output.filter(|_| self.profile.is_some()).map(|output| output.prompt.clone());
        Self { prompt: prompt.unwrap_or_default(), ..self }
    }
}

pub struct LogReader<'a> {
    session: &'a Session,
    secrets: Secrets,
    window: Window,
    /// Whether control characters in a command's output stay as they are, for a program that takes it.
    is_exact: bool,
    /// How much of what was asked for had been evicted.
    pub(crate) lost_bytes: u64,
    /// How many states of progress bars were left out.
    pub(crate) folded: u64,
    /// Whether a checksum vouches for the output that is being read.
    is_checked: bool,
}

impl<'a> LogReader<'a> {
    pub(super) fn new(session: &'a Session, secrets: Secrets, is_exact: bool) -> Self {
        let secrets = secrets.also_in(session.options().encoding);
        Self { session, secrets, window: Window::default(), is_exact, lost_bytes: 0, folded: 0, is_checked: false }
    }

    /// Gives `take` what is left of `range`, piece by piece, each with its cursor.
    pub fn bytes(&mut self, range: Range<Cursor>, mut take: impl FnMut(Cursor, &[u8])) {
        let end = range.end.min(self.session.with_log(|log| log.end()));
        self.lost_bytes += self.session.with_log(|log| log.missed(range.start..end));
        let mut read = || {
            let mut at = range.start;
            while at < end {
                if !self.window.range.contains(&at) {
                    self.window = Window::new(self.session, &self.secrets, at..end);
                }
                let from = at.max(self.window.range.start).min(end);
                self.lost_bytes += from - at;
                at = end.min(self.window.range.end);
                take(from, self.window.get(from..at));
            }
        };
        // Megabytes take a while, and this thread's other tasks may be capturing.
        if end.saturating_sub(range.start) > STRIDE { tokio::task::block_in_place(read) } else { read() }
    }

    /// Where the log ends in the beginning of a secret. A reader who goes further gets that masked,
    /// whatever it turns out to be.
    pub(crate) fn unfinished_secret(&self) -> Option<Cursor> {
        unfinished_secret(self.session, &self.secrets)
    }

    /// Gives `take` the lines of `range`, with those of `lifting` taken out of the
    /// others. Returns where to go on, which is before any half of a character.
    pub(crate) fn lines(&mut self, range: Range<Cursor>, lifting: &Lifting, take: impl FnMut(Line)) -> Cursor {
        self.lines_as(false, range, lifting, take)
    }

    fn lines_as(
        &mut self,
        is_exact: bool,
        range: Range<Cursor>,
        lifting: &Lifting,
        mut take: impl FnMut(Line),
    ) -> Cursor {
        let transcript = self.session.transcript(range.start).on_screen_of(self.session.size().cols);
        let transcript = if self.is_checked { transcript.without_wraps() } else { transcript };
        let mut transcript = self.session.with_log(|log| transcript.within(log)).behind(&lifting.prompt);
        transcript.lift_kernel_lines(lifting.floor);
        transcript.lift_up_to(lifting.ceiling.unwrap_or(Stamp::MAX));
        transcript.lift_log_lines(log_form(lifting.profile.as_ref()));
        let mut lines = Lines::new(transcript, self.session.size(), self.secrets.clone(), is_exact);
        self.bytes(range, |at, bytes| lines.push(at, bytes, &mut take));
        let (end, folded) = lines.finish(&mut take);
        self.folded += folded;
        end
    }

    /// The lines of `output` in `range`, without the later lines of a command that is typed one at a time.
    pub(crate) fn output(&mut self, output: &Output, range: Range<Cursor>, mut take: impl FnMut(Line)) {
        let is_fetched = output.first_copy.is_some() && range.start >= output.range.start;
        let (floor, ceiling) = (output.kernel_floor.filter(|_| !is_fetched), Some(output.kernel_ceiling));
        let lifting = &Lifting { floor, ceiling, profile: output.profile.clone(), prompt: String::new() };
        self.is_checked = output.is_held;
        let mut at = range.start;
        if self.starts_at_return(&range) {
            take(Line { start: at, end: at, text: String::new(), kind: LineKind::Whole });
        }
        for note in self.session.with_log(|log| log.notes(range.clone())).iter().filter(|note| !note.range.is_empty()) {
            self.lines_as(self.is_exact, at..note.range.start, lifting, &mut take);
            at = at.max(note.range.end);
        }
        self.lines_as(self.is_exact, at..range.end, lifting, take);
        self.is_checked = false;
    }

    /// Whether a bare return parts `range` from the text before it, to which it must not be joined.
    fn starts_at_return(&self, range: &Range<Cursor>) -> bool {
        let read = |range| self.session.with_log(|log| log.read(range).1);
        let before = read(range.start.saturating_sub(RETURNS_BYTES)..range.start);
        let after = read(range.start..range.end.min(range.start + RETURNS_BYTES));
        let neighbours = [before.iter().rfind(|byte| **byte != b'\r'), after.iter().find(|byte| **byte != b'\r')];
        (before.ends_with(b"\r") || after.starts_with(b"\r"))
            && neighbours.iter().all(|byte| byte.is_some_and(|byte| *byte != b'\n'))
    }

    /// The stretches of `range` that are only our own questions and their answers.
    pub(crate) fn own_exchanges(&self, range: Range<Cursor>) -> Vec<Range<Cursor>> {
        let notes = self.session.with_log(|log| log.notes(range));
        notes.into_iter().filter(|note| note.text.is_none()).map(|note| note.range).collect()
    }

    /// Lifts all of the kernel's and the firmware's log lines that this session can.
    pub(crate) fn every_log_line(&self) -> Lifting {
        let floor = self.session.options().lifts_kernel_lines.then_some(Stamp::ZERO);
        Lifting { floor, profile: self.session.profiles().lifted(), ..Lifting::default() }
    }

    /// As [`lines`](Self::lines), but as a terminal would have shown them had each command been typed plainly.
    pub fn history(&mut self, range: Range<Cursor>, take: impl FnMut(Line)) -> Cursor {
        self.history_lifting(range, &Lifting::default(), take)
    }

    /// The same without the kernel's and the firmware's log lines.
    pub(super) fn history_without_log(&mut self, range: Range<Cursor>, mut take: impl FnMut(Line)) {
        self.history_lifting(range, &self.every_log_line(), |line| _ = (!line.is_kernel()).then(|| take(line)));
    }

    fn history_lifting(&mut self, range: Range<Cursor>, lifting: &Lifting, mut take: impl FnMut(Line)) -> Cursor {
        let notes = self.session.with_log(|log| log.notes(range.clone()));
        let (marks, notes): (Vec<_>, Vec<_>) = notes.into_iter().partition(|note| note.is_mark);
        let mut marks = marks.into_iter().peekable();
        let mark_at =
            |at, mark: Note| Line { start: at, end: at, text: mark.text.unwrap_or_default(), kind: LineKind::Whole };
        let end = self.annotated(range, notes, lifting, |line| {
            while let Some(mark) = marks.next_if(|mark| mark.range.start < line.end) {
                take(mark_at(line.start, mark));
            }
            take(line);
        });
        // Those in what is hidden. One at the end comes with the next read.
        marks.filter(|mark| mark.range.start < end).for_each(|mark| take(mark_at(end, mark)));
        end
    }

    fn annotated(
        &mut self,
        range: Range<Cursor>,
        notes: Vec<Note>,
        lifting: &Lifting,
        mut take: impl FnMut(Line),
    ) -> Cursor {
        let mut at = range.start;
        for Note { range: noted, text, .. } in notes {
            self.lines_before_note(at..noted.start, text.is_none(), lifting, &mut take);
            let hidden = at.max(noted.start)..noted.end.min(range.end);
            if let Some(mut text) = text {
                self.secrets.mask_excerpt(&mut text);
                take(Line { start: hidden.start, end: hidden.end, text, kind: LineKind::Whole });
            }
            at = hidden.start.max(hidden.end);
            let folded = self.folded;
            self.lines(hidden, &self.every_log_line(), |line| {
                if line.is_kernel() {
                    take(line);
                }
            });
            self.folded = folded;
        }
        self.lines(at..range.end, lifting, take)
    }

    /// A closing marker brings a newline of its own, which is dropped where it makes an empty line.
    fn lines_before_note(
        &mut self,
        range: Range<Cursor>,
        may_be_marker: bool,
        lifting: &Lifting,
        take: &mut impl FnMut(Line),
    ) {
        let mut last: Option<Line> = None;
        self.lines(range, lifting, |line| last.replace(line).into_iter().for_each(&mut *take));
        if let Some(line) = last.filter(|line| !(may_be_marker && line.text.is_empty())) {
            take(if line.is_kernel() { line } else { Line { kind: LineKind::Whole, ..line } });
        }
    }
}
