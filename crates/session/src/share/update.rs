//! Updates to a session's state, which are passed to every process that shares the port.

use std::ops::Range;

use boardhand_console::{Cursor, EchoMask, Note};
use boardhand_link::LineErrors;
use boardhand_triage::State;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::{EventKind, Session, capture::Capture, lock};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum SessionUpdate {
    /// Raw input was sent. Only its effects are passed on, since it may be a password.
    Input {
        last: Option<u8>,
        enters: bool,
        interrupts: bool,
        is_persons: bool,
    },
    /// That input was binary, and so its answer will be.
    ExpectBinary,
    /// A secret is about to be typed. This goes only to the host, which masks the echo for all.
    Mask(Vec<u8>),
    ExpectEcho {
        text: String,
        until: String,
    },
    /// A job has taken the lease.
    JobStarted,
    CommandRunning(bool),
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
    /// Applies `update` here, and passes it to the other processes on the port.
    pub(crate) fn publish(&self, update: SessionUpdate) {
        self.apply(update, Origin::Own);
    }

    pub(super) fn apply(&self, update: SessionUpdate, origin: Origin) {
        if let (SessionUpdate::Input { interrupts: true, .. }, Some(job)) = (&update, self.job()) {
            job.interrupt();
        }
        let capture = &mut *lock(&self.capture);
        let end = capture.log.end();
        match (&capture.peers.guest, origin) {
            (Some(guest), Origin::Own) => guest.send_update(update.clone()),
            _ if matches!(update, SessionUpdate::Mask(_)) => {}
            _ => capture
                .peers
                .guests
                .retain(|other| Origin::Guest(other.id) == origin || other.send_update(end, &update)),
        }
        capture.apply(update, origin);
        self.board().changed.send_replace(());
    }

    /// Returns the console on behalf of a person who took it, if their process has gone without returning it.
    pub(crate) fn return_console_if(&self, has_gone: impl FnOnce(Origin) -> bool) {
        let taker = lock(&self.capture).peers.taker;
        if taker.is_some_and(has_gone) {
            self.publish(SessionUpdate::Event(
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
    Guest(u64),
}

impl Capture {
    fn apply(&mut self, update: SessionUpdate, origin: Origin) {
        let is_others = origin != Origin::Own;
        match update {
            SessionUpdate::Input { last, enters, is_persons, .. } => {
                self.peers.is_persons_turn = is_persons;
                if !is_others && self.judge.may_ask_for_secret(&self.snapshot(), is_persons) {
                    self.timeline.expect_secret(b"", self.writes());
                }
                self.take_input(enters);
                self.last_input = last.or(self.last_input);
                self.input(enters);
                self.binary.input(false, self.log.end());
            }
            SessionUpdate::ExpectBinary => self.binary.input(true, self.log.end()),
            SessionUpdate::Mask(secret) => {
                self.mask = self.peers.guest.is_none().then(|| EchoMask::new(&secret));
                self.timeline.expect_secret(&secret, self.writes());
            }
            SessionUpdate::ExpectEcho { text, until } => self.scanner.expect_echo(&text, &until),
            SessionUpdate::JobStarted => {
                self.peers.jobs_started += 1;
                self.binary.input(false, self.log.end());
                self.port_file.awaits_prompt = false;
                // Another process's job may change what reads the console. It also clears any half-typed line
                // itself.
                if is_others {
                    (self.inputs, self.last_input) = (self.inputs + 1, None);
                }
            }
            SessionUpdate::CommandRunning(is_command_running) => {
                self.peers.is_persons_turn &= !is_command_running;
                self.job_ended_at = (!is_command_running).then(Instant::now);
                if is_command_running && is_others {
                    self.tracker.line_entered();
                }
                match (std::mem::replace(&mut self.is_command_running, is_command_running), is_command_running) {
                    (false, true) => {
                        self.command_start = self.log.end();
                        self.scanner.entered();
                    }
                    (true, false) => {
                        self.scanner.replays.end();
                        self.announce();
                    }
                    _ => {}
                }
            }
            SessionUpdate::Confirm(state, range) => self.confirm(state, range),
            SessionUpdate::Annotate(range, text) => {
                self.timeline.shown(self.log.end(), &range, text.as_deref());
                self.log.annotate(Note::new(range, text));
            }
            SessionUpdate::ExpectReset(cursor) => self.tracker.expect_reset(cursor),
            SessionUpdate::WentDown { comes_back } => self.went_down(comes_back),
            SessionUpdate::LineErrors(errors) => self.take_line_errors(errors),
            SessionUpdate::Person(has_person) => self.peers.has_person = has_person,
            SessionUpdate::Event(kind, detail) => {
                match kind {
                    EventKind::ConsoleTaken => self.peers.taker = Some(origin),
                    EventKind::ConsoleReturned => self.peers.taker = None,
                    _ => {}
                }
                self.post(kind, detail);
            }
        }
    }

    /// Resets the state that another process left behind when it went away.
    pub(crate) fn forget_others(&mut self, has_own_person: bool) {
        self.apply(SessionUpdate::CommandRunning(false), Origin::Host);
        self.peers.has_person = has_own_person;
    }
}
