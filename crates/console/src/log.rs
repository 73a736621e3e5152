//! The bounded record of what a link delivered.

use std::{collections::VecDeque, ops::Range};

use crate::Cursor;

/// Arrival times closer together than this share one entry.
const TIME_STEP_MS: i64 = 5;
/// The indexes hold one entry for this many bytes of capacity, which keeps them smaller than the log.
const BYTES_PER_ENTRY: usize = 128;
/// How far the log grows beyond its capacity for the sake of bytes that are to be kept.
const MAX_KEPT_BYTES: usize = 256 << 20;

/// A ring of the newest bytes. Reading never consumes, and a cursor never changes its meaning.
pub struct Log {
    /// At most `capacity` bytes, or those from `kept_from` on, grown on demand. The first is at `start`.
    bytes: VecDeque<u8>,
    capacity: usize,
    start: Cursor,
    /// When the byte at each cursor arrived, in ascending order of cursors.
    times: VecDeque<(Cursor, i64)>,
    /// In ascending order, and not overlapping.
    notes: VecDeque<Note>,
    /// No note has been longer, which bounds the search for those that reach into a range.
    longest_note: Cursor,
    kept_from: Option<Cursor>,
    /// Where bytes never reached the log, and how many.
    gaps: VecDeque<(Cursor, u64)>,
}

/// Text that history shows in place of the lines that start in `range`.
#[derive(Clone, Debug)]
pub struct Note {
    pub range: Range<Cursor>,
    pub text: Option<String>,
    /// The note is about the bytes around it. It is shown before their line, and does not split that line.
    pub is_mark: bool,
}

impl Note {
    pub fn new(range: Range<Cursor>, text: Option<String>) -> Self {
        Self { range, text, is_mark: false }
    }
}

impl Log {
    pub fn new(capacity: usize) -> Self {
        let (bytes, times, notes, gaps) = Default::default();
        Self { bytes, capacity, start: 0, times, notes, longest_note: 0, kept_from: None, gaps }
    }

    /// Evicts nothing from `cursor` on, for a reader that must get every byte.
    pub fn keep_from(&mut self, cursor: Cursor) {
        self.kept_from = Some(cursor);
    }

    /// Records that so many bytes have been missed at the end.
    pub fn note_gap(&mut self, bytes: u64) {
        self.gaps.retain(|(at, _)| *at >= self.start);
        self.gaps.push_back((self.end(), bytes));
    }

    /// How many bytes were missed within `range`.
    pub fn missed(&self, range: Range<Cursor>) -> u64 {
        self.gaps.iter().filter(|(at, _)| range.contains(at)).map(|(_, bytes)| bytes).sum()
    }

    /// The oldest cursor that can still be read.
    pub fn start(&self) -> Cursor {
        self.start
    }

    pub fn end(&self) -> Cursor {
        self.start + self.bytes.len() as Cursor
    }

    pub fn append(&mut self, bytes: &[u8], unix_ms: i64) {
        let starts_a_line = self.bytes.back().is_none_or(|&last| last == b'\n') || bytes.contains(&b'\n');
        if starts_a_line && self.times.back().is_none_or(|(_, last)| (unix_ms - last).abs() >= TIME_STEP_MS) {
            self.times.push_back((self.end(), unix_ms));
        }
        let wanted = self.kept_from.map_or(0, |from| (self.end() + bytes.len() as Cursor).saturating_sub(from));
        let capacity = self.capacity.max(wanted.min(MAX_KEPT_BYTES as Cursor).next_power_of_two() as usize);
        let excess = (self.bytes.len() + bytes.len()).saturating_sub(capacity);
        let evicted = excess.min(self.bytes.len());
        self.bytes.drain(..evicted);
        let kept = &bytes[excess - evicted..];
        // The ring uses all of its allocation in turn, and the default growth could make that twice the capacity.
        let room = (self.bytes.len() + kept.len()).next_power_of_two().min(capacity);
        self.bytes.reserve_exact(room - self.bytes.len());
        self.bytes.extend(kept);
        self.start += excess as Cursor;

        let entries = capacity / BYTES_PER_ENTRY;
        while self.times.get(1).is_some_and(|(at, _)| *at <= self.start || self.times.len() > entries) {
            self.times.pop_front();
        }
        while self.notes.front().is_some_and(|note| note.range.end < self.start || self.notes.len() > entries) {
            self.notes.pop_front();
        }
    }

    /// What is left of `range`, and where that starts: later than asked for, after an eviction.
    pub fn read(&self, range: Range<Cursor>) -> (Cursor, Vec<u8>) {
        let from = range.start.clamp(self.start, self.end());
        let to = range.end.clamp(from, self.end());
        let offsets = (from - self.start) as usize..(to - self.start) as usize;
        let (front, back) = self.bytes.as_slices();
        let [start, end] = [offsets.start, offsets.end].map(|at| (at.min(front.len()), at.saturating_sub(front.len())));
        (from, [&front[start.0..end.0], &back[start.1..end.1]].concat())
    }

    /// When the line that starts at `cursor` began to arrive, in milliseconds since 1970.
    pub fn time_at(&self, cursor: Cursor) -> Option<i64> {
        let after = self.times.partition_point(|(at, _)| *at <= cursor);
        Some(self.times.get(after.checked_sub(1)?)?.1)
    }

    pub fn annotate(&mut self, note: Note) {
        let place = self.notes.partition_point(|other| other.range.start <= note.range.start);
        self.longest_note = self.longest_note.max(note.range.end.saturating_sub(note.range.start));
        self.notes.insert(place, note);
    }

    /// Puts a mark at `at`, in place of any that is there.
    pub fn mark(&mut self, at: Cursor, text: String) {
        let recent = self.notes.iter_mut().rev().take_while(|note| note.range.start >= at);
        match recent.into_iter().find(|note| note.is_mark && note.range.start == at) {
            Some(mark) => mark.text = Some(text),
            None => self.annotate(Note { range: at..at, text: Some(text), is_mark: true }),
        }
    }

    /// The notes that bear on `range`.
    pub fn notes(&self, range: Range<Cursor>) -> Vec<Note> {
        let touches = |note: &&Note| {
            note.range.start < range.end && (note.range.start >= range.start || note.range.end > range.start)
        };
        let first = self.notes.partition_point(|note| note.range.start < range.start.saturating_sub(self.longest_note));
        self.notes.range(first..).filter(touches).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eviction_moves_the_start_and_keeps_cursors() {
        let mut log = Log::new(4);
        log.append(b"abc", 0);
        log.append(b"def", 0);
        assert_eq!(log.read(0..9), (2, b"cdef".to_vec()));
        log.append(b"0123456789", 0);
        assert_eq!(log.read(13..15), (13, b"78".to_vec()));
        assert_eq!(log.read(99..100), (16, vec![]));
    }

    #[test]
    fn what_is_kept_outlasts_the_capacity_until_it_has_been_read() {
        let mut log = Log::new(4);
        log.keep_from(1);
        log.append(b"012345678", 0);
        assert_eq!(log.read(0..99), (1, b"12345678".to_vec()));
        log.keep_from(9);
        log.append(b"9", 0);
        assert_eq!(log.read(0..99), (6, b"6789".to_vec()));
    }

    #[test]
    fn a_line_has_the_time_of_its_first_byte() {
        let mut log = Log::new(4096);
        log.append(b"on", 1000);
        log.append(b"e\n", 2000);
        log.append(b"two", 3000);
        assert_eq!((log.time_at(0), log.time_at(4)), (Some(1000), Some(3000)));
    }
}
