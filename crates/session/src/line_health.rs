//! The errors that a serial port's driver has reported, and where in the log they fell.

use std::{collections::VecDeque, ops::Range, time::Duration};

use boardhand_console::Cursor;
use boardhand_link::LineErrors;
use tokio::time::Instant;

/// At a wrong rate every read brings errors. Those that follow a mark this closely, with no pause, are added to it.
const MARK_BYTES: Cursor = 256;
/// A receiver that starts in the middle of a byte takes a few more to find their edges.
const SETTLING: Duration = Duration::from_millis(100);
/// A read this long has probably left more in the driver's buffer.
const FULL_READ: Cursor = 4000;
const MAX_REPORTS: usize = 512;

#[derive(Default)]
pub(crate) struct LineHealth {
    /// Each report, with the range of bytes that were read with it. A driver gives no more exact position.
    reports: VecDeque<(Range<Cursor>, LineErrors)>,
    /// Whether the next bytes may have been waiting in the driver when it made the last report.
    is_backlog: bool,
    /// The rate, and where and when it was first seen.
    rate: Option<(u32, Cursor, Instant)>,
    /// The last mark, and whether the line has paused since.
    mark: Option<(Cursor, LineErrors, bool)>,
}

impl LineHealth {
    pub(crate) fn restart(&mut self, baud: Option<u32>, end: Cursor) {
        self.rate = baud.map(|baud| (baud, end, Instant::now()));
    }

    pub(crate) fn follow_rate(&mut self, baud: u32, end: Cursor) {
        if self.start_of_rate(baud).is_none() {
            self.restart(Some(baud), end);
        }
    }

    /// Where the bytes that were received at `baud` begin, if the last ones were.
    pub(crate) fn start_of_rate(&self, baud: u32) -> Option<Cursor> {
        self.rate.filter(|(rate, ..)| *rate == baud).map(|(_, start, _)| start)
    }

    /// Stores a report about the bytes from `end` on. Returns the baud rate if the report shows that the line
    /// damages bytes at that rate.
    pub(crate) fn report(&mut self, errors: LineErrors, end: Cursor) -> Option<u32> {
        match self.reports.back_mut() {
            Some((place, earlier)) if place.start == end => *earlier = *earlier + errors,
            _ => self.reports.push_back((end..end, errors)),
        }
        if self.reports.len() > MAX_REPORTS
            && let (Some((first, earlier)), Some((second, later))) =
                (self.reports.pop_front(), self.reports.front_mut())
        {
            (second.start, *later) = (first.start, earlier + *later);
        }
        self.is_backlog = true;
        let (baud, _, since) = self.rate?;
        (errors.overruns > 0 || errors.is_damage() && since.elapsed() > SETTLING).then_some(baud)
    }

    /// The log has taken the bytes of one read.
    pub(crate) fn receive(&mut self, read: Range<Cursor>) {
        if let Some((place, _)) = self.reports.back_mut().filter(|_| self.is_backlog) {
            place.end = read.end;
        }
        self.is_backlog &= read.end - read.start >= FULL_READ;
    }

    /// The driver has had nothing for a while, so a report since the last read is about that read.
    pub(crate) fn rest(&mut self) {
        if let Some((place, _)) = self.reports.back_mut().filter(|(place, _)| place.is_empty()) {
            place.start = place.start.saturating_sub(1);
        }
        self.is_backlog = false;
        self.mark.iter_mut().for_each(|(.., has_paused)| *has_paused = true);
    }

    /// Where the mark goes for a report at `end`, and all the errors that this mark then stands for.
    pub(crate) fn mark(&mut self, errors: LineErrors, end: Cursor) -> (Cursor, LineErrors) {
        let near = self.mark.filter(|(at, _, has_paused)| *at == end || !has_paused && end - at < MARK_BYTES);
        let (at, all) = near.map_or((end, errors), |(at, earlier, _)| (at, earlier + errors));
        self.mark = Some((at, all, false));
        (at, all)
    }

    /// All that may have fallen within `range`.
    pub(crate) fn within(&self, range: Range<Cursor>) -> LineErrors {
        let touching = self.reports.iter().filter(|(place, _)| place.start < range.end && place.end > range.start);
        touching.fold(LineErrors::default(), |sum, (_, errors)| sum + *errors)
    }
}

/// The event's text for the most severe kind of error. There are few texts, so that repeats fold into one event.
pub(crate) fn consequence(errors: LineErrors) -> Option<String> {
    let what = match errors {
        LineErrors { overruns: 1.., .. } => "an overrun, so bytes were lost",
        _ if errors.is_damage() => "framing or parity errors, so bytes were damaged, or a line setting is wrong",
        _ => return None,
    };
    Some(format!("the port has reported {what}; the log marks the place"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OVERRUN: LineErrors = LineErrors { overruns: 1, framing: 0, parity: 0, breaks: 0 };
    const FRAMING: LineErrors = LineErrors { overruns: 0, framing: 1, parity: 0, breaks: 0 };

    #[test]
    fn a_report_covers_all_that_the_driver_was_holding() {
        let mut health = LineHealth::default();
        health.receive(0..10);
        health.report(OVERRUN, 10);
        [10..4105, 4105..8200, 8200..8300, 8300..8400].into_iter().for_each(|read| health.receive(read));
        let overruns = [0..10, 10..11, 8299..8400, 8300..8400].map(|range| health.within(range).overruns);
        assert_eq!(overruns, [0, 1, 1, 0]);
    }

    #[test]
    fn a_stream_of_errors_gets_few_marks_and_loses_no_count() {
        let (mut health, mut marks) = (LineHealth::default(), std::collections::BTreeMap::new());
        for end in 0..2000 {
            health.report(FRAMING, end);
            marks.extend([health.mark(FRAMING, end)]);
            health.receive(end..end + 1);
        }
        assert_eq!(Vec::from_iter(marks.keys().copied()), Vec::from_iter((0..2000).step_by(256)));
        assert_eq!((marks.values().map(|mark| mark.framing).sum(), health.within(0..2000).framing), (2000_u64, 2000));
        health.rest();
        assert_eq!(health.mark(OVERRUN, 2000), (2000, OVERRUN));
    }

    #[tokio::test(start_paused = true)]
    async fn the_first_bytes_at_a_rate_may_be_misframed_on_a_sound_line() {
        let mut health = LineHealth::default();
        health.restart(Some(9600), 0);
        assert_eq!([FRAMING, OVERRUN].map(|errors| health.report(errors, 0)), [None, Some(9600)]);
        tokio::time::advance(2 * SETTLING).await;
        let line_break = LineErrors { breaks: 1, ..LineErrors::default() };
        assert_eq!([FRAMING, line_break].map(|errors| health.report(errors, 0)), [Some(9600), None]);
    }
}
