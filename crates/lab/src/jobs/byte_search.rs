//! Finding the end of a binary answer.

use boardhand_api::{Error, Note};
use boardhand_console::Cursor;
use boardhand_session::Session;
use memchr::memmem;

use crate::limits;

#[derive(Clone)]
pub(crate) enum AnswerEnd {
    Sequence(Vec<u8>),
    Length(u64),
}

impl AnswerEnd {
    pub(crate) fn sequence(name: &str, bytes: Vec<u8>) -> Result<Self, Error> {
        limits::check(&format!("the length of `{name}`"), bytes.len() as u64, limits::PATTERN_BYTES as u64)?;
        if bytes.is_empty() { Err(Error::invalid(format!("`{name}` has no bytes"))) } else { Ok(Self::Sequence(bytes)) }
    }

    pub(crate) fn length(name: &str, length: u64) -> Result<Self, Error> {
        if length == 0 { Err(Error::invalid(format!("`{name}` is at least 1"))) } else { Ok(Self::Length(length)) }
    }
}

#[derive(Clone)]
pub(crate) struct ByteSearch {
    awaited: AnswerEnd,
    start: Cursor,
    /// No sequence that starts before this matches.
    searched: Cursor,
}

impl ByteSearch {
    pub(crate) fn new(awaited: AnswerEnd, start: Cursor) -> Self {
        Self { awaited, start, searched: start }
    }

    /// Where the answer ends, if that is within the log up to `end`.
    pub(super) fn find(&mut self, session: &Session, end: Cursor) -> Option<Cursor> {
        match &self.awaited {
            AnswerEnd::Length(length) => self.start.checked_add(*length).filter(|whole| *whole <= end),
            AnswerEnd::Sequence(sequence) => {
                let (first, bytes) = session.with_log(|log| log.read(self.searched..end));
                // A read may end in the middle of the sequence.
                self.searched = self.searched.max(end.saturating_sub(sequence.len() as Cursor));
                memmem::find(&bytes, sequence).map(|at| first + (at + sequence.len()) as Cursor)
            }
        }
    }

    /// How far an answer has come that is not complete at `end`.
    pub(super) fn progress(&self, end: Cursor) -> Note {
        let count = end.saturating_sub(self.start);
        match self.awaited {
            AnswerEnd::Length(length) => format!("{count} of {length} bytes have come.").into(),
            AnswerEnd::Sequence(_) => format!("{count} bytes have come, without the awaited sequence.").into(),
        }
    }
}
