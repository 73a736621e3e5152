//! A firmware's log lines, which have no kernel's stamp, in the raw bytes of a line.

use crate::{
    row::{Row, escape_length, open_escape},
    without_escapes,
};

const ESC: u8 = 0x1b;
const ERASE_BELOW: &[u8] = b"\x1b[J";

/// How a firmware's log lines look. It is given text without escape sequences and returns.
pub trait LogForm: Send + Sync {
    /// The first place at which a log line starts, or may be starting unless the line `has_ended`.
    fn log_start(&self, text: &[u8], has_ended: bool) -> Option<LogStart>;

    /// Whether `text` starts with a prompt that is erased for each log line, and then drawn again.
    fn is_redrawn(&self, text: &[u8]) -> bool;
}

#[derive(Clone, Copy)]
pub struct LogStart {
    pub at: usize,
    pub is_sure: bool,
}

/// Where a log line starts in `line`, with the colours before it.
pub(crate) fn find_log(form: &dyn LogForm, line: &[u8], has_ended: bool) -> Option<LogStart> {
    let (mut text, mut starts) = (Vec::new(), Vec::new());
    let find = |text: &[u8], starts: &[usize], has_ended| {
        form.log_start(text, has_ended).map(|found| LogStart { at: starts[found.at], ..found })
    };
    // `start` is where the colours since the last other byte begin.
    let (mut at, mut start) = (0, 0);
    while let Some(&byte) = line.get(at) {
        let escape = (byte == ESC).then(|| escape_length(&line[at..]));
        at += escape.map_or(1, |length| length.unwrap_or(line.len() - at));
        match (byte, escape) {
            (_, Some(None)) => continue,
            (_, Some(_)) if line[at - 1] == b'm' => continue,
            (_, Some(_)) => {}
            (b'\r', _) => {
                if let Some(found) = find(&text, &starts, true) {
                    return Some(found);
                }
                text.clear();
                starts.clear();
            }
            _ => {
                text.push(byte);
                starts.push(start);
            }
        }
        start = at;
    }
    let colours = (!has_ended && start < line.len()).then_some(LogStart { at: start, is_sure: false });
    find(&text, &starts, has_ended).or(colours)
}

/// A move to the start of the prompt's row, and the erasing of that row.
pub(crate) struct Wipe {
    pub(crate) start: usize,
    /// `None` while the erasing is still to come.
    pub(crate) end: Option<usize>,
}

pub(crate) fn find_wipe(form: &dyn LogForm, line: &[u8]) -> Option<Wipe> {
    memchr::memchr_iter(ESC, line).find_map(|start| {
        let moved = start + escape_length(&line[start..]).filter(|length| line[start + length - 1] == b'D')?;
        let (rest, shown) = (&line[moved..], |end| Row::fold(&String::from_utf8_lossy(&line[..end]), None).left);
        let end = rest.starts_with(ERASE_BELOW).then_some(moved + ERASE_BELOW.len());
        let is_wipe = (end.is_some() || ERASE_BELOW.starts_with(rest))
            && shown(moved).is_empty()
            && form.is_redrawn(shown(start).as_bytes());
        is_wipe.then_some(Wipe { start, end })
    })
}

/// A prompt's row that has been erased for log lines. It counts as still there until it is drawn again.
#[derive(Default)]
pub(crate) struct ErasedRow {
    pub(crate) bytes: Vec<u8>,
    pub(crate) lines_since: usize,
}

impl ErasedRow {
    /// After this many lines the prompt is not coming back: the firmware has crashed, or is another.
    pub(crate) const MAX_LINES: usize = 64;

    /// Whether `line` is this row again, or the prompt with other text.
    pub(crate) fn is_replaced_by(&self, form: &dyn LogForm, line: &[u8], has_ended: bool) -> bool {
        let old = Row::text(&String::from_utf8_lossy(&self.bytes));
        // Not as it is shown, since the row may have been drawn whole and then shortened.
        let new = without_escapes(&String::from_utf8_lossy(&line[..open_escape(line).unwrap_or(line.len())]));
        let is_on_its_way = !has_ended && new.len() < old.len() && old.starts_with(&new);
        !is_on_its_way && form.is_redrawn(new.as_bytes())
    }
}
