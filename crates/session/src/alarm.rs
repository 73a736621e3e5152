//! Which lines raise an alert: each once, and none for the echo of what was typed or for an old log.

use std::sync::Arc;

use boardhand_console::{Cursor, Line, find_stamp, has_stamp, marked_uptime};
use boardhand_triage::{Analysis, Boots, Replays, Report, Rules, is_panic};
use jiff::Timestamp;
use tokio::{sync::watch, time::Instant};

use crate::{Board, lock};

/// How many boots wait to be taken. They pile up only while a command prints old ones.
const MAX_BOOTS: usize = 20;

/// Takes the lines of a [parted](boardhand_console::Transcript::parted) transcript.
pub(crate) struct Alarm {
    pub(crate) analysis: Analysis,
    pub(crate) replays: Replays,
    board: Arc<Board>,
    typed: Option<Typed>,
    /// The start of the unfinished line, and how many of its parts have been taken.
    parts_taken: (Cursor, usize),
    /// A panic that was taken for an old one. It counts after all if the board turns out to be down.
    old_panic: Option<Line>,
    /// A live line has cut an old one in two, whose rest is still to come.
    is_old_line_cut: bool,
    started_at: Instant,
    /// When the last bytes arrived.
    heard_ms: Option<i64>,
    /// The same since `started_at`, which spares each line a look at the clock.
    heard_after_ms: u64,
    pub(crate) boots_changed: watch::Sender<()>,
}

struct Typed {
    text: String,
    /// The first line that holds this ends the echo.
    until: String,
}

#[derive(Default)]
pub(crate) struct Heard {
    pub(crate) reports: Vec<Report>,
    /// The line is only an echo or an old log's, and says nothing of the board's state.
    pub(crate) is_mere_text: bool,
}

impl Alarm {
    pub(crate) fn new(rules: Rules, board: Arc<Board>, is_console: bool) -> Self {
        Self {
            analysis: Analysis::new(rules, Boots::new(MAX_BOOTS, true)),
            replays: Replays::new(is_console),
            board,
            typed: None,
            parts_taken: (0, 0),
            old_panic: None,
            is_old_line_cut: false,
            started_at: Instant::now(),
            heard_ms: None,
            heard_after_ms: 0,
            boots_changed: watch::Sender::default(),
        }
    }

    fn now_ms(&self) -> u64 {
        self.started_at.elapsed().as_millis() as u64
    }

    pub(crate) fn hear(&mut self) {
        self.heard_ms = Some(Timestamp::now().as_millisecond());
        self.heard_after_ms = self.now_ms();
    }

    pub(crate) fn expect_echo(&mut self, text: &str, until: &str) {
        self.typed = (!text.is_empty()).then(|| Typed { text: text.to_owned(), until: until.to_owned() });
    }

    /// Whether the trouble in `line` is only in what was typed, as with `grep 'Kernel panic'`.
    fn is_echo(&self, line: &Line) -> bool {
        self.typed.as_ref().is_some_and(|typed| {
            let stamp = line.text.split_inclusive(']').next().filter(|_| line.is_kernel());
            self.analysis.alarming(&line.text).any(|words| typed.text.contains(stamp.unwrap_or(words)))
        })
    }

    /// Raw input has been sent, which `is_command` if it has entered a line at a shell.
    pub(crate) fn input(&mut self, is_command: bool) {
        if is_command {
            self.replays.begin_raw(self.typed.as_ref().map_or("", |typed| &typed.text), self.now_ms());
        }
        self.replays.wake(self.now_ms());
    }

    /// A job has entered its command. The marker that begins it may not arrive whole.
    pub(crate) fn entered(&mut self) {
        self.answered();
        if let Some(typed) = self.typed.as_ref().filter(|typed| !typed.until.is_empty()) {
            self.replays.begin(&typed.text, None, self.now_ms());
        }
    }

    /// The shell has come back from its command.
    pub(crate) fn answered(&mut self) {
        self.replays.end();
        (self.old_panic, self.is_old_line_cut) = (None, false);
    }

    /// The board is down.
    pub(crate) fn crashed(&mut self) -> Vec<Report> {
        self.old_panic.take().map(|line| self.analysis.line(&line, self.heard_ms)).unwrap_or_default()
    }

    pub(crate) fn line(&mut self, line: &Line) -> Heard {
        let mut heard = Heard::default();
        let last = self.earlier_parts(line, &mut heard);
        self.part(last.as_ref().unwrap_or(line), true, &mut heard);
        let typed = self.typed.take_if(|typed| !line.is_kernel() && line.text.contains(&typed.until));
        // What ends such an echo is the marker with which a shell begins the command.
        if let Some(typed) = typed.filter(|typed| !typed.until.is_empty()) {
            self.replays.begin(&typed.text, marked_uptime(&line.text), self.heard_after_ms);
        }
        heard
    }

    pub(crate) fn unfinished(&mut self, line: &Line) -> Vec<Report> {
        let mut heard = Heard::default();
        let last = self.earlier_parts(line, &mut heard);
        let last = last.as_ref().unwrap_or(line);
        if !self.is_echo(last) && !self.may_be_old(&last.text) {
            heard.reports.extend(self.analysis.unfinished(last, self.heard_ms));
        }
        heard.reports
    }

    /// Takes the new parts that returns have ended in `line`, and gives the last, if it has several.
    fn earlier_parts(&mut self, line: &Line, heard: &mut Heard) -> Option<Line> {
        let (earlier, last) = split_last_part(&line.text)?;
        // A finding is known by its cursor, so each part gets one of its own.
        let part =
            |number: usize, text: &str| Line { start: line.start + number as Cursor, text: text.into(), ..*line };
        let mut taken = if self.parts_taken.0 == line.start { self.parts_taken.1 } else { 0 };
        for text in earlier.split('\n').skip(taken) {
            self.part(&part(taken, text), false, heard);
            taken += 1;
        }
        self.parts_taken = (line.start, taken);
        Some(part(taken, last))
    }

    /// The kernel prints whenever it must, so a live line may start in the middle of an old one.
    fn part(&mut self, line: &Line, is_last: bool, heard: &mut Heard) {
        let intruder = self.replays.is_answering().then(|| second_stamp(&line.text)).flatten();
        let Some(at) = intruder.filter(|at| self.may_be_old(&line.text[..*at])) else {
            let is_rest = self.is_old_line_cut && !has_stamp(&line.text);
            self.is_old_line_cut &= !is_rest;
            let is_old = self.is_old(&line.text) || is_rest;
            return self.take(line, is_old, is_last, heard);
        };
        let live = Line { start: line.start + at as Cursor, text: line.text[at..].into(), ..*line };
        let is_old = self.is_old(&live.text);
        self.is_old_line_cut = !is_old;
        self.take(&live, is_old, is_last, heard);
    }

    fn is_old(&mut self, text: &str) -> bool {
        self.replays.line(text, self.heard_after_ms, &mut lock(&self.board.heard_lines))
    }

    fn may_be_old(&self, text: &str) -> bool {
        self.replays.may_be_old(text, self.now_ms(), &lock(&self.board.heard_lines))
    }

    fn take(&mut self, line: &Line, is_old: bool, is_last: bool, heard: &mut Heard) {
        let is_echo = self.is_echo(line);
        heard.is_mere_text = is_echo || (is_old && self.replays.only_reads_raw());
        match (is_echo, is_old) {
            (true, _) => {}
            (_, true) => {
                if !heard.is_mere_text {
                    self.analysis.replayed(line, self.heard_ms);
                }
                self.old_panic = self.old_panic.take().or_else(|| is_panic(&line.text).then(|| line.clone()));
            }
            _ if is_last => heard.reports.extend(self.analysis.line(line, self.heard_ms)),
            _ => heard.reports.extend(self.analysis.overwritten(line, self.heard_ms)),
        }
    }

    /// The console rests at a prompt of the board's system, which starts at `cursor`.
    pub(crate) fn prompt(&mut self, cursor: Cursor) {
        self.analysis.boots.prompt(cursor, self.heard_ms);
    }

    pub(crate) fn announce_boots(&self) {
        if self.analysis.boots.is_changed() {
            self.boots_changed.send_replace(());
        }
    }
}

/// The earlier parts of a line and its last, if it has several.
pub(crate) fn split_last_part(text: &str) -> Option<(&str, &str)> {
    memchr::memrchr(b'\n', text.as_bytes()).map(|at| (&text[..at], &text[at + 1..]))
}

fn second_stamp(text: &str) -> Option<usize> {
    let (first, _) = find_stamp(text)?;
    Some(first.end + find_stamp(&text[first.end..])?.0.start)
}
