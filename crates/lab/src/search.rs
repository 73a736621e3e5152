//! A caller's pattern, which gives up when its time is spent.

use std::{sync::OnceLock, time::Instant};

use boardhand_api::{Code, Error};
use regex::{Match, Regex};

use crate::limits;

pub struct Search {
    /// The argument that gave the pattern.
    name: &'static str,
    pattern: Regex,
    started_at: OnceLock<Instant>,
}

impl Search {
    pub fn new(name: &'static str, pattern: &str) -> Result<Self, Error> {
        Ok(Self { name, pattern: limits::pattern(name, pattern)?, started_at: OnceLock::new() })
    }

    pub fn finds(&self, text: &str) -> bool {
        self.has_time() && self.pattern.is_match(text)
    }

    /// The time is checked after each, since finding each may take a pass over all of `text`.
    pub fn matches<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Match<'a>> {
        self.pattern.find_iter(text).take_while(|_| self.has_time())
    }

    /// An error if it has given up, so that what it did find is not taken for all.
    pub fn finish(&self, hint: &str) -> Result<(), Error> {
        let message = format!("the search for `{}` was given up after {} s", self.name, limits::SEARCH.as_secs());
        if self.has_time() { Ok(()) } else { Err(Error::new(Code::LimitExceeded, message).with_hint(hint)) }
    }

    /// The time counts from the first use.
    fn has_time(&self) -> bool {
        self.started_at.get_or_init(Instant::now).elapsed() <= limits::SEARCH
    }
}
