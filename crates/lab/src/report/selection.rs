//! The lines that a caller has asked for, by `grep` and `tail`.

use std::collections::VecDeque;

use boardhand_api::Error;
use boardhand_console::{Cursor, Line, LineKind};

use crate::search::Search;

/// The default takes every line.
#[derive(Default)]
pub(crate) struct Selection {
    pub(crate) grep: Option<Search>,
    /// How many lines go with each match, on either side.
    pub(crate) context: usize,
    pub(crate) tail: Option<usize>,
    /// The output goes into a file, so the reply needs none of it unless `grep` or `tail` asks.
    pub(crate) is_saved: bool,
}

impl Selection {
    pub(crate) fn new(grep: Option<&str>, tail: Option<u32>) -> Result<Self, Error> {
        let grep = grep.map(|grep| Search::new("grep", grep)).transpose()?;
        Ok(Self { grep, tail: tail.map(|tail| tail as usize), ..Self::default() })
    }

    pub(crate) fn takes_all(&self) -> bool {
        self.grep.is_none() && self.tail.is_none()
    }

    pub(crate) fn finds(&self, text: &str) -> bool {
        self.grep.as_ref().is_none_or(|grep| grep.finds(text))
    }

    pub(crate) fn sieve(&self) -> Sieve<'_> {
        let (before, last, pieces, passed_over) = Default::default();
        Sieve { selection: self, tail: self.tail, before, after: 0, last, pieces, has_overflowed: false, passed_over }
    }
}

/// Lines that a reply does not show.
#[derive(Clone, Copy, Default)]
pub(crate) struct LeftOut {
    pub(crate) lines: u64,
    pub(crate) chars: u64,
    /// Where the first of them starts.
    pub(crate) cursor: Option<Cursor>,
}

impl LeftOut {
    pub(super) fn add(&mut self, line: &Line) {
        let chars = (line.text.chars().count() + line.newline().len()) as u64;
        *self = self.and(Self { lines: 1, chars, cursor: Some(line.start) });
    }

    pub(super) fn and(self, other: Self) -> Self {
        let cursor = self.cursor.into_iter().chain(other.cursor).min();
        Self { lines: self.lines + other.lines, chars: self.chars + other.chars, cursor }
    }
}

/// A long line comes in pieces, and is searched and counted as one.
#[derive(Default)]
pub(crate) struct Pieces(Option<Line>);

impl Pieces {
    /// The line, once it has ended. A kernel's line may come in the middle of another.
    pub(crate) fn join(&mut self, line: Line) -> Option<Line> {
        let line = match self.0.take_if(|_| !line.is_kernel()) {
            Some(begun) => Line { start: begun.start, text: begun.text + &line.text, ..line },
            None => line,
        };
        if line.kind == LineKind::Piece {
            self.0 = Some(line);
            return None;
        }
        Some(line)
    }

    pub(crate) fn rest(&mut self) -> Option<Line> {
        self.0.take()
    }
}

/// Applies a [`Selection`] to lines as they come.
pub(crate) struct Sieve<'a> {
    selection: &'a Selection,
    pub(super) tail: Option<usize>,
    /// The lines that a match would bring along, and how many the last one still does.
    before: VecDeque<Line>,
    after: usize,
    last: VecDeque<Line>,
    pieces: Pieces,
    has_overflowed: bool,
    passed_over: LeftOut,
}

impl Sieve<'_> {
    /// Gives `take` the lines that are now known to be wanted.
    pub(crate) fn push(&mut self, line: Line, mut take: impl FnMut(Line)) {
        if self.selection.grep.is_none() && self.tail.is_none() {
            return take(line);
        }
        if let Some(line) = self.pieces.join(line) {
            let is_match = self.selection.finds(&line.text);
            self.take(line, is_match, take);
        }
    }

    /// The same for a whole line that has been searched already.
    pub(crate) fn take(&mut self, line: Line, is_match: bool, mut take: impl FnMut(Line)) {
        let Selection { grep: Some(_), context, .. } = self.selection else { return self.keep(line, &mut take) };
        self.before.push_back(Line { kind: LineKind::Whole, ..line });
        if is_match || self.after > 0 {
            self.after = if is_match { *context } else { self.after - 1 };
            std::mem::take(&mut self.before).into_iter().for_each(|line| self.keep(line, &mut take));
        }
        self.before.drain(..self.before.len().saturating_sub(*context)).for_each(|line| self.passed_over.add(&line));
    }

    fn keep(&mut self, line: Line, take: &mut impl FnMut(Line)) {
        let Some(tail) = self.tail else { return take(line) };
        self.last.push_back(line);
        self.has_overflowed |= self.last.len() > tail;
        self.last.drain(..self.last.len().saturating_sub(tail)).for_each(|line| self.passed_over.add(&line));
    }

    /// Where the tail starts, if there were more lines than it takes.
    pub(crate) fn full_tail(&self) -> Option<Cursor> {
        self.has_overflowed.then(|| self.last.front().map_or(Cursor::MAX, |line| line.start))
    }

    pub(crate) fn finish(mut self, mut take: impl FnMut(Line)) -> LeftOut {
        if let Some(line) = self.pieces.rest() {
            let is_match = self.selection.finds(&line.text);
            self.take(line, is_match, &mut take);
        }
        self.before.iter().for_each(|line| self.passed_over.add(line));
        self.last.into_iter().for_each(take);
        self.passed_over
    }
}
