//! Telling the board's feed, and its other sessions, what one session has seen.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use boardhand_console::Cursor;
use boardhand_triage::Report;

use crate::{Board, EventKind};

/// No reply has room for the first lines of more.
const MAX_REPORTS: usize = 256;

/// Where in the log a crash has been reported.
#[derive(Clone)]
pub struct CrashReport {
    pub range: Range<Cursor>,
    /// It came while a command was printing, and so may be a log that the command shows.
    pub is_in_output: bool,
}

pub(crate) struct Announcer {
    pub(crate) session: String,
    pub(crate) board: Arc<Board>,
    /// The last lockup on this link, until a prompt follows it.
    locked_up_at: Option<Cursor>,
    /// The latest for which there are alerts, in order.
    pub(crate) reports: VecDeque<CrashReport>,
}

/// The circumstances in which something was seen.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sighting {
    Live,
    /// A command may only have printed it.
    InOutput,
    /// In the history that the port's host gave us on joining, which raises no alerts.
    InHistory,
}

impl Announcer {
    pub(crate) fn new(session: &str, board: Arc<Board>) -> Self {
        Self { session: session.to_owned(), board, locked_up_at: None, reports: VecDeque::new() }
    }

    /// A fatal report ends the waits that have begun up to `seen_at`.
    pub(crate) fn raise(&mut self, report: Report, seen_at: Cursor, sighting: Sighting) {
        if report.finding.crash.is_some() && sighting != Sighting::InHistory {
            self.note_report(&report, sighting);
        }
        if report.is_withdrawn {
            return self.board.feed.withdraw(&self.session, &report.finding);
        }
        if !report.is_update && report.finding.is_lockup() {
            self.locked_up_at = Some(report.finding.cursor);
            self.board.set_locked_up(true);
        }
        if sighting != Sighting::InHistory {
            let ends_waits = sighting == Sighting::Live && report.finding.is_deadly();
            self.board.feed.raise(self.board.name(), &self.session, report, ends_waits.then_some(seen_at));
        }
    }

    fn note_report(&mut self, Report { finding, end, is_withdrawn, .. }: &Report, sighting: Sighting) {
        let known = self.reports.pop_back_if(|last| last.range.start == finding.cursor);
        let is_in_output = known.map_or(sighting == Sighting::InOutput, |known| known.is_in_output);
        if !is_withdrawn && self.reports.back().is_none_or(|last| last.range.start < finding.cursor) {
            self.reports.push_back(CrashReport { range: finding.cursor..*end, is_in_output });
            self.reports.drain(..self.reports.len().saturating_sub(MAX_REPORTS));
        }
    }

    /// The board's system has shown a prompt, which starts at `cursor`.
    pub(crate) fn prompt(&mut self, cursor: Cursor) {
        if self.locked_up_at.take_if(|at| *at < cursor).is_some() {
            self.board.set_locked_up(false);
        }
    }

    pub(crate) fn post(&self, kind: EventKind, detail: impl Into<String>, sighting: Sighting) {
        if !(sighting == Sighting::InHistory && kind == EventKind::Reset) {
            self.board.feed.post(kind, Some(&self.session), detail);
        }
    }
}
