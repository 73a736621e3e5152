//! What one party does that changes what every session on the port knows.

use std::ops::Range;

use boardhand_console::{Cursor, EchoMask, Note};
use boardhand_link::LineErrors;
use boardhand_triage::State;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::{EventKind, Session, capture::Capture, lock};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum SessionUpdate {
    /// Raw input, of which only its effects are told: it may be a password.
    Input {
        last: Option<u8>,
        enters: bool,
        interrupts: bool,
        is_persons: bool,
    },
    /// Goes no further than the host, which masks the echo for all.
    Mask(Vec<u8>),
    ExpectEcho {
        text: String,
        until: String,
    },
    /// A conversation begins.
    Talks,
    Judge(bool),
    Confirm(State, Range<Cursor>),
    Annotate(Range<Cursor>, Option<String>),
    ExpectReset(Cursor),
    WentDown {
        comes_back: bool,
    },
    Person(bool),
    Event(EventKind, String),
    /// What the driver has reported since the last bytes.
    LineErrors(LineErrors),
}

impl SessionUpdate {
    /// For a log whose cursors are greater by `offset`.
    pub(super) fn shifted(self, offset: i64) -> Self {
        let shift =
            |range: Range<Cursor>| range.start.saturating_add_signed(offset)..range.end.saturating_add_signed(offset);
        match self {
            Self::Confirm(state, range) => Self::Confirm(state, shift(range)),
            Self::Annotate(range, text) => Self::Annotate(shift(range), text),
            Self::ExpectReset(cursor) => Self::ExpectReset(cursor.saturating_add_signed(offset)),
            other => other,
        }
    }
}

impl Session {
    /// Does `deed` here, and tells the others on the port.
    pub(crate) fn perform(&self, deed: SessionUpdate) {
        self.apply(deed, Origin::Own);
    }

    pub(super) fn apply(&self, deed: SessionUpdate, origin: Origin) {
        if let (SessionUpdate::Input { interrupts: true, .. }, Some(job)) = (&deed, self.job()) {
            job.interrupt();
        }
        let capture = &mut *lock(&self.capture);
        let end = capture.log.end();
        match (&capture.company.guest, origin) {
            (Some(guest), Origin::Own) => guest.tell(deed.clone()),
            _ if matches!(deed, SessionUpdate::Mask(_)) => {}
            _ => capture
                .company
                .visitors
                .retain(|visitor| Origin::Visitor(visitor.id) == origin || visitor.tell(end, &deed)),
        }
        capture.apply(deed, origin);
        self.board().changed.send_replace(());
    }

    /// In place of a person whose process took the console, and has gone without a word.
    pub(crate) fn return_console_if(&self, has_gone: impl FnOnce(Origin) -> bool) {
        let taker = lock(&self.capture).company.taker;
        if taker.is_some_and(has_gone) {
            self.perform(SessionUpdate::Event(
                EventKind::ConsoleReturned,
                "the person who had the console has gone".into(),
            ));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Own,
    Host,
    Visitor(u64),
}

impl Capture {
    fn apply(&mut self, deed: SessionUpdate, origin: Origin) {
        let is_others = origin != Origin::Own;
        match deed {
            SessionUpdate::Input { last, enters, is_persons, .. } => {
                self.company.is_persons_turn = is_persons;
                self.take_input(enters);
                self.last_input = last.or(self.last_input);
                self.input(enters);
            }
            SessionUpdate::Mask(secret) => {
                self.mask = self.company.guest.is_none().then(|| EchoMask::new(&secret));
                self.timeline.expect_secret(&secret, self.writes());
            }
            SessionUpdate::ExpectEcho { text, until } => self.alarm.expect_echo(&text, &until),
            SessionUpdate::Talks => {
                self.company.talks += 1;
                self.port_file.awaits_prompt = false;
                // What we had proven to be there may not be any more. A half-typed line is theirs to clear.
                if is_others {
                    (self.inputs, self.last_input) = (self.inputs + 1, None);
                }
            }
            SessionUpdate::Judge(is_judged) => {
                self.company.is_persons_turn &= !is_judged;
                self.talked_at = (!is_judged).then(Instant::now);
                if is_judged && is_others {
                    self.tracker.line_entered();
                }
                match (std::mem::replace(&mut self.is_judged, is_judged), is_judged) {
                    (false, true) => {
                        self.judged_from = self.log.end();
                        self.alarm.entered();
                    }
                    (true, false) => {
                        self.alarm.replays.end();
                        self.announce();
                    }
                    _ => {}
                }
            }
            SessionUpdate::Confirm(state, range) => self.confirm(state, range),
            SessionUpdate::Annotate(range, text) => self.log.annotate(Note::new(range, text)),
            SessionUpdate::ExpectReset(cursor) => self.tracker.expect_reset(cursor),
            SessionUpdate::WentDown { comes_back } => self.went_down(comes_back),
            SessionUpdate::LineErrors(errors) => self.take_line_errors(errors),
            SessionUpdate::Person(has_person) => self.company.has_person = has_person,
            SessionUpdate::Event(kind, detail) => {
                match kind {
                    EventKind::ConsoleTaken => self.company.taker = Some(origin),
                    EventKind::ConsoleReturned => self.company.taker = None,
                    _ => {}
                }
                self.post(kind, detail);
            }
        }
    }

    /// Undoes what a party has left half done by going away.
    pub(crate) fn forget_others(&mut self, has_own_person: bool) {
        self.apply(SessionUpdate::Judge(false), Origin::Host);
        self.company.has_person = has_own_person;
    }
}
