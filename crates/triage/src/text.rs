//! Matching and keeping a board's text.

use std::sync::LazyLock;

use boardhand_console::{Line, Stamp, find_stamp};
use regex::Regex;

/// No more of a line than this is kept in a finding.
const KEPT_CHARS: usize = 300;

/// A time before each line, with or without a date and brackets; and a system log's `host kernel:`.
pub(crate) static TIME_PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    let date = r"(?:\w{3} )?(?:\w{3} +\d+ |\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T_-]+|\d{8}[ _-]|\d+ )";
    let time = format!(r"(?:{date})?\d\d?:\d\d:\d\d(?:[.,:]\d+)?(?: ?[AP]M|Z|[+-]\d\d:?\d\d)?");
    ascii_regex(&format!(r"^(?:\[{time}(?: \d{{4}})?\]|\({time}\)|{time})(?::| -> | - | \| | \S+ kernel:)? ?"))
});

/// A line without the kernel's stamp, or the time that `dmesg -T` or a system log puts in its place.
#[derive(Clone, Copy)]
pub(crate) struct Message<'a> {
    pub(crate) stamp: Option<Stamp>,
    pub(crate) text: &'a str,
}

impl<'a> Message<'a> {
    pub(crate) fn of(line: &'a str) -> Self {
        let Some((place, stamp)) = find_stamp(line) else {
            let may_have_time = line.starts_with('[') || line.as_bytes().get(3) == Some(&b' ');
            let time = may_have_time.then(|| TIME_PREFIX.find(line)).flatten();
            return Self { stamp: None, text: line[time.map_or(0, |time| time.end())..].trim() };
        };
        // The stamp may be followed at once by the caller, as in `[    T1]`.
        let text = &line[place.end..];
        let after_caller = text.strip_prefix('[').and_then(|rest| rest.split_once(']')).map(|(_, rest)| rest);
        Self { stamp: Some(stamp), text: after_caller.unwrap_or(text).trim() }
    }
}

/// The line, or of a very long one the part from the match on.
pub(crate) fn detail(line: &Line, matched: &str) -> String {
    let start = line.text.find(matched).filter(|at| *at > KEPT_CHARS / 2).unwrap_or(0);
    clip(line.text[start..].trim())
}

pub(crate) fn clip(text: &str) -> String {
    text.chars().take(KEPT_CHARS).collect()
}

/// `regex` with ASCII classes. They are all that built-in patterns need, and compile many times faster.
pub(crate) fn ascii(regex: &str) -> String {
    [(r"\b", r"(?-u:\b)"), (r"\w", "[0-9A-Za-z_]"), (r"\W", "[^0-9A-Za-z_]"), (r"\d", "[0-9]")]
        .iter()
        .fold(regex.to_owned(), |regex, (class, plain)| regex.replace(class, plain))
}

pub(crate) fn ascii_regex(regex: &str) -> Regex {
    Regex::new(&ascii(regex)).expect("a built-in pattern is valid")
}
