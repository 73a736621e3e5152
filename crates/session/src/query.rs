//! Answering terminal queries, but only where someone is waiting for the answer.
//!
//! An answer is input. Given to a bootloader it stops the countdown, and given late, or for a query
//! that a command merely printed, it lands in the next command's line or on its standard input.

use std::{ops::Range, sync::LazyLock};

use boardhand_console::Cursor;
use boardhand_triage::{Phase, Prompt, State};
use regex::bytes::Regex;

use crate::{LinkState, capture::Capture};

/// What a terminal answers by itself: its cursor, status, attributes, modes and size, and string
/// replies such as its colours.
pub(crate) static ANSWERS: LazyLock<Regex> = LazyLock::new(|| {
    let reports = r"\x1b\[(\??[0-9]+;[0-9;]+R|\??[0-9;]+n|[?>=][0-9;]*c|\??[0-9;]+\$y|[0-9;]+t|\?[0-9]+u)";
    Regex::new(&format!(r"(?-u){reports}|\x1b[\]P][^\x07\x1b]*(\x07|\x1b\\)")).expect("valid")
});

/// linenoise's question, perhaps after its move to the right edge.
static CURSOR_QUERY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\x1b\[999C\x00?)?\x1b\[6n").expect("valid"));
const MEASURING_BYTES: Cursor = 16;

#[derive(Default)]
pub(crate) struct Queries {
    /// How many writes there had been when the last query came.
    writes: u64,
    pub(crate) answers: u64,
}

impl Capture {
    /// A program that drives the terminal reads its answers, and PowerShell waits for two at each
    /// prompt. So on a link that loses nothing they go out at once, ahead of anything that we type.
    pub(crate) fn note_queries(&mut self) {
        if self.screen.is_asked() {
            self.queries.writes = self.writes();
            if self.screen.modes().is_driven && !self.facts.may_lose_bytes {
                self.answer();
            }
        }
    }

    /// A firmware that asks before each prompt waits for ever, whatever its log prints meanwhile. It learns
    /// its width from the second answer, and is given one at which it never wraps a line.
    pub(crate) fn answer_firmware(&mut self, arrived: Range<Cursor>) {
        if !self.scanner.analysis.recognizer.profile().is_some_and(|profile| profile.asks_cursor) {
            return;
        }
        let (start, bytes) = self.log.read(arrived.start.saturating_sub(MEASURING_BYTES)..arrived.end);
        let Some(asked) = CURSOR_QUERY.find_iter(&bytes).last().filter(|it| start + it.end() as Cursor > arrived.start)
        else {
            return;
        };
        self.screen.take_answers();
        if let (LinkState::Up { writer, .. }, None) = (&self.link, &self.peers.guest) {
            writer.post(if asked.as_bytes().starts_with(b"\x1b[999C") { b"\x1b[1;1000R" } else { b"\x1b[1;1R" });
        }
    }

    /// The console has paused after its queries, as a program does that waits for the answers.
    pub(crate) fn answer_at_rest(&mut self) {
        if !self.screen.is_asked() {
            return;
        }
        let snapshot = self.snapshot();
        let is_driven = snapshot.modes.is_driven;
        let is_awaited = if self.facts.was_running {
            matches!(snapshot.phase, Phase::Settled(State::Shell | State::Application))
                && (is_driven || self.screen.is_measured())
        } else {
            // BusyBox asks after each prompt, and does just as well without an answer.
            (snapshot.prompt != Some(Prompt::Shell) || self.screen.is_measured())
                && !matches!(snapshot.state, State::Booting | State::Bootloader | State::Login | State::Locked)
        };
        if is_awaited && (is_driven || self.queries.writes == self.writes()) {
            self.answer();
        } else {
            self.screen.take_answers();
        }
    }

    fn answer(&mut self) {
        let answers = self.screen.take_answers();
        // On a link with no terminal, and in a binary answer, what looks like a query is data.
        let is_query = self.facts.has_terminal && !self.binary.is_last(self.log.end());
        if let (LinkState::Up { writer, .. }, true) = (&self.link, is_query) {
            // A port's host answers for all who share it.
            if self.peers.guest.is_none() {
                writer.post(answers.as_bytes());
            }
            self.queries.answers += 1;
        }
    }

    pub(crate) fn writes(&self) -> u64 {
        if let LinkState::Up { writer, .. } = &self.link { writer.writes() } else { 0 }
    }
}
