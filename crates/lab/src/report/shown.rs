//! What a reply shows of some lines: those that were asked for, without the long reports of crashes.

use std::{collections::VecDeque, ops::Range};

use boardhand_api::{Note, Output, Reply};
use boardhand_console::{Cursor, Excerpt, Line, LineKind, has_stamp};

use super::selection::{LeftOut, Sieve};

pub(super) struct Shown<'a> {
    /// The crash reports of which only the first line is shown, since an alert has their record.
    reports: Vec<Range<Cursor>>,
    /// The start of the one that is being read, and whether its lines are stamped.
    report: Option<(Cursor, bool)>,
    in_reports: LeftOut,
    /// Text at the end that is not the command's, and the last lines, in which that would be.
    trailer: String,
    last: VecDeque<Line>,
    sieve: Sieve<'a>,
    excerpt: Excerpt,
}

/// What was kept out of an excerpt on purpose.
#[derive(Clone, Copy, Default)]
pub(super) struct Hidden {
    pub(super) in_reports: LeftOut,
    pub(super) unselected: LeftOut,
}

impl<'a> Shown<'a> {
    pub(super) fn new(reports: Vec<Range<Cursor>>, sieve: Sieve<'a>, excerpt: Excerpt) -> Self {
        let (report, in_reports, trailer, last) = Default::default();
        Self { reports, report, in_reports, trailer, last, sieve, excerpt }
    }

    pub(super) fn without(self, trailer: &str) -> Self {
        Self { trailer: trailer.into(), ..self }
    }

    pub(super) fn push(&mut self, line: Line) {
        self.last.push_back(line);
        if let Some(line) = (self.last.len() > self.trailer.lines().count()).then(|| self.last.pop_front()).flatten() {
            self.take(line);
        }
    }

    fn take(&mut self, line: Line) {
        if self.is_in_report(&line) {
            return self.in_reports.add(&line);
        }
        self.sieve.push(line, |line| self.excerpt.push(line));
    }

    /// Programs go on printing among a kernel's lines, and what they print is no part of its report.
    fn is_in_report(&mut self, line: &Line) -> bool {
        let after = self.reports.partition_point(|report| report.start < line.end);
        let Some(report) = self.reports[..after].last().filter(|report| line.end <= report.end) else { return false };
        match self.report.filter(|(start, _)| *start == report.start) {
            Some((_, is_stamped)) => !is_stamped || has_stamp(&line.text),
            None => {
                self.report = Some((report.start, has_stamp(&line.text)));
                false
            }
        }
    }

    pub(super) fn finish(mut self) -> (Excerpt, Hidden) {
        let printed = |line: &Line| line.text.clone() + line.newline();
        let last = std::mem::take(&mut self.last);
        let text = String::from_iter(last.iter().map(printed));
        let mut room = text.strip_suffix(&self.trailer).unwrap_or(&text).len();
        for line in last {
            let text = printed(&line);
            match room {
                0 => break,
                _ if text.len() <= room => self.take(line),
                _ => self.take(Line { text: text[..room].into(), kind: LineKind::Piece, ..line }),
            }
            room = room.saturating_sub(text.len());
        }
        let unselected = self.sieve.finish(|line| self.excerpt.push(line));
        (self.excerpt, Hidden { in_reports: self.in_reports, unselected })
    }
}

impl Hidden {
    pub(super) fn and(self, other: Self) -> Self {
        Self { in_reports: self.in_reports.and(other.in_reports), unselected: self.unselected.and(other.unselected) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.in_reports.lines + self.unselected.lines == 0
    }

    /// Adds itself to what `output` says that it lacks.
    pub(super) fn count_in(&self, output: &mut Output) {
        let LeftOut { chars, cursor: Some(cursor), .. } = self.in_reports.and(self.unselected) else { return };
        output.omitted = Some(output.omitted.unwrap_or(0) + chars);
        output.omitted_cursor = Some(output.omitted_cursor.map_or(cursor, |own| own.min(cursor)));
    }

    pub(super) fn tell<T>(&self, reply: &mut Reply<T>) {
        let Self { in_reports, unselected } = self;
        reply.notes.extend(in_reports.cursor.map(|cursor| Note::ReportLines { count: in_reports.lines, cursor }));
        reply.notes.extend(unselected.cursor.map(|cursor| Note::OtherLines { count: unselected.lines, cursor }));
    }
}
