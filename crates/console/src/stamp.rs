//! The `[   12.345678]` that Linux puts before each of its console lines.

use std::ops::Range;

/// Microseconds on the kernel's own clock.
pub type Stamp = u64;

/// Seconds are padded to five places; ten digits are three centuries.
const SECONDS_WIDTH: usize = 10;
const FRACTION_WIDTH: usize = 6;

pub(crate) enum Scan {
    Whole(Stamp),
    /// The bytes ran out while they could still become a stamp.
    Partial,
}

/// Each stamp in `bytes`, with its offset.
pub(crate) fn stamps(bytes: &[u8]) -> impl Iterator<Item = (usize, Scan)> {
    memchr::memchr_iter(b'[', bytes).filter_map(|at| Some((at, scan(&bytes[at + 1..])?)))
}

/// Whether some part of `text` would pass for the start of a kernel line.
pub fn has_stamp(text: &str) -> bool {
    find_stamp(text).is_some()
}

/// The first stamp in `text`, and where it is.
pub fn find_stamp(text: &str) -> Option<(Range<usize>, Stamp)> {
    stamps(text.as_bytes()).find_map(|(at, scan)| match scan {
        Scan::Whole(stamp) => Some((at..at + text[at..].find(']')? + 1, stamp)),
        Scan::Partial => None,
    })
}

/// The stamp whose `[` comes just before `bytes`.
pub(crate) fn scan(bytes: &[u8]) -> Option<Scan> {
    let (mut stamp, mut has_seconds, mut fraction) = (0, false, None);
    for (at, &byte) in bytes.iter().enumerate() {
        match (byte, fraction) {
            (b' ', None) if !has_seconds && at < SECONDS_WIDTH => continue,
            (b'0'..=b'9', None) if at < SECONDS_WIDTH => has_seconds = true,
            (b'.', None) if has_seconds => fraction = Some(0),
            (b'0'..=b'9', Some(digits)) if digits < FRACTION_WIDTH => fraction = Some(digits + 1),
            (b']', Some(FRACTION_WIDTH)) => return Some(Scan::Whole(stamp)),
            _ => return None,
        }
        if byte.is_ascii_digit() {
            stamp = stamp * 10 + Stamp::from(byte - b'0');
        }
    }
    Some(Scan::Partial)
}
