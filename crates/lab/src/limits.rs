//! The sizes and times past which a request is refused.

use std::time::Duration;

use boardhand_api::{Code, Error};

pub const SESSIONS: usize = 512;
pub const COMMAND_BYTES: usize = 64 * 1024;
pub const SEND_BYTES: usize = 1024 * 1024;
pub const REQUEST_BYTES: usize = 4 * 1024 * 1024;
/// A parsed value takes a hundred times the two bytes that it can be written in.
pub const REQUEST_VALUES: usize = 64 * 1024;
pub const BATCH_REQUESTS: usize = 100;
/// A file that is read or edited, and the text that is written or returned at once.
pub const FILE_BYTES: usize = 32 * 1024 * 1024;
pub const FILE_WRITE_BYTES: usize = 1024 * 1024;
pub const PATTERN_BYTES: usize = 4096;
/// A search takes time in proportion to the log, times the size of a pattern that may be huge.
pub const SEARCH: Duration = Duration::from_secs(10);
/// Some clients cut a result at about 12,000 characters.
pub const REPLY_CHARS: usize = 8000;
pub const MAX_REPLY_CHARS: usize = 1_000_000;
pub const TERMINAL_SIDE: u16 = 1000;
/// What `tcsendbreak` uses, and longer than a character at any rate.
pub(crate) const BREAK_MS: u64 = 250;
/// A week.
pub const WAIT_MS: u64 = 7 * 24 * 3600 * 1000;

pub fn check(what: &str, size: u64, limit: u64) -> Result<(), Error> {
    let message = || format!("{what} is {size}, and the limit is {limit}");
    if size <= limit { Ok(()) } else { Err(Error::new(Code::LimitExceeded, message())) }
}

/// The duration that the argument `name` gives.
pub fn wait(name: &str, milliseconds: u64) -> Result<Duration, Error> {
    check(&format!("`{name}`"), milliseconds, WAIT_MS).map(|()| Duration::from_millis(milliseconds))
}

pub fn pattern(name: &str, pattern: &str) -> Result<regex::Regex, Error> {
    check(&format!("the length of `{name}`"), pattern.len() as u64, PATTERN_BYTES as u64)?;
    regex::RegexBuilder::new(pattern).multi_line(true).size_limit(2 << 20).build().map_err(|error| {
        let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
        Error::invalid(format!("`{name}` is not a usable regular expression: {cause}"))
            .with_hint(r"Put a \ before each of ( ) [ ] { } . * + ? | ^ $ \ that stands for itself.")
    })
}
