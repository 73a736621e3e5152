//! Making replies of stretches of a session's log.

mod errand;
mod job;
mod lines;
mod reading;
mod reason;
mod screen;
mod transfer;
mod window;

use std::ops::Range;

use boardhand_compat::config::SetName;
use boardhand_console::{Cursor, Excerpt, Fitted};

pub(crate) use self::{
    reading::Reading,
    reason::{diagnose, is_asking},
};
use crate::{Reply, entry::Entry, lab::Visit, limits};

impl Visit<'_> {
    pub(crate) fn reading<'a>(&self, entry: &'a Entry) -> Reading<'a> {
        Reading::new(entry.session(), self.lab.secrets(), self.caller.is_person())
    }

    /// How many characters of output a reply may hold.
    pub(crate) fn budget(&self) -> usize {
        match self.caller.set {
            _ if self.caller.is_person() => usize::MAX,
            // Its tools have no cursor with which to reach what was left out.
            SetName::Toolkit => limits::MAX_REPLY_CHARS,
            _ => limits::REPLY_CHARS,
        }
    }

    /// Puts the lines of `range` into `reply`, as far as `excerpt` takes them, and counts them as read.
    pub(crate) fn show_history(&self, entry: &Entry, range: Range<Cursor>, mut excerpt: Excerpt, reply: &mut Reply) {
        let mut reading = self.reading(entry);
        let end = reading.history(range, |line| excerpt.push(line));
        reply.set_output(excerpt.finish(), "");
        reply.set_lost(reading.lost_bytes);
        reply.set_folded(reading.folded);
        entry.has_read(self.caller, end);
    }
}

impl Reply {
    /// Sets the output, without `trailer` and the newline before that.
    pub(crate) fn set_output(&mut self, Fitted { text, omitted }: Fitted, trailer: &str) {
        let text = text.strip_suffix(trailer).unwrap_or(&text);
        self.final_newline = text.ends_with('\n').then_some(true);
        self.output = Some(text.strip_suffix('\n').unwrap_or(text).to_owned());
        self.omitted = omitted.map(|omitted| omitted.chars);
        self.omitted_cursor = omitted.map(|omitted| omitted.cursor);
    }

    pub(crate) fn set_folded(&mut self, states: u64) {
        if states > 0 {
            self.folded = Some(states);
            self.notes.push("The earlier states of a line that was drawn again are left out; the log has them.".into());
        }
    }

    pub(crate) fn set_lost(&mut self, bytes: u64) {
        if bytes > 0 {
            self.lost_bytes = Some(bytes);
            self.notes.push(format!("Gap: {bytes} bytes of this have been evicted from the log (see `logBytes`)."));
        }
    }
}
