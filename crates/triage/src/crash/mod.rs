//! Making one record of a crash's many lines.

mod forms;
mod trace;

use boardhand_console::{Line, Stamp};
use regex::Captures;

pub(crate) use self::{
    forms::{CLUES, FAMILIES, Heading, headings},
    trace::is_machinery,
};
use self::{
    forms::{OOPS, PANIC, Style},
    trace::Trace,
};
use crate::{
    Crash, Finding,
    text::{Said, clip, detail},
};

/// A report does not pause for this long: by the kernel's clock, or by the time of arrival.
const MAX_PAUSE_US: u128 = 2_000_000;
const MAX_PAUSE_MS: i64 = 5000;
/// An OOM kill lists every process, and 32-bit ARM dumps the whole stack.
const MAX_LINES: usize = 2000;
/// A doubtful heading's address comes within this many lines, and so does what follows from a report.
const NEARBY_LINES: usize = 25;

/// A report that has begun.
pub(crate) struct Record {
    heading: &'static Heading,
    finding: Finding,
    trace: Trace,
    /// Of its last line. Only a report that began with a stamp has one.
    stamp: Option<Stamp>,
    heard_ms: Option<i64>,
    lines: usize,
    /// Lines since its last that cannot have been its own.
    strays: usize,
    is_doubtful: bool,
    has_only_preamble: bool,
    has_killed: bool,
    pub(crate) has_ended: bool,
}

/// What a line is to a record.
#[derive(PartialEq)]
pub(crate) enum Bearing {
    Stray,
    /// It may be part of it, and may tell of other trouble.
    Within,
    Own,
}

impl Record {
    pub(crate) fn begin(
        (heading, parts): (&'static Heading, Captures),
        (line, said): (&Line, Said),
        heard_ms: Option<i64>,
        earlier: Option<&Self>,
    ) -> Self {
        let family = heading.family;
        // Such a panic prints no trace of its own: the oops before it has.
        let is_cause = |earlier: &&Self| {
            std::ptr::eq(family, &PANIC) && earlier.is_oops() && said.text.contains("Fatal exception")
        };
        let cause = earlier.filter(is_cause).map(|oops| oops.trace.crash.clone()).unwrap_or_default();
        let mut trace = Trace::of(Crash { kind: heading.kind.into(), ..cause });
        trace.heading(family.style, said.text, &parts);
        Self {
            heading,
            finding: Finding::new(family.pattern, family.severity, detail(line, &parts[0]), line.start),
            trace,
            stamp: said.stamp,
            heard_ms,
            lines: 1,
            strays: 0,
            is_doubtful: heading.is_doubtful,
            has_only_preamble: heading.is_preamble,
            has_killed: false,
            has_ended: family.end.is_match(said.text),
        }
    }

    /// What it has come to so far, unless it may be no crash at all.
    pub(crate) fn finding(&self) -> Option<Finding> {
        (!self.is_doubtful).then(|| Finding { crash: Some(self.trace.crash.clone()), ..self.finding.clone() })
    }

    /// Whether `said` comes too late to have anything to do with it.
    pub(crate) fn is_over(&self, said: Said, heard_ms: Option<i64>) -> bool {
        let has_paused =
            self.stamp.zip(said.stamp).is_some_and(|(last, now)| last.abs_diff(now).as_micros() > MAX_PAUSE_US)
                || self.heard_ms.zip(heard_ms).is_some_and(|(last, now)| now - last > MAX_PAUSE_MS);
        // Firmware has no long reports, and often no last line.
        let is_short = self.heading.family.style != Style::Kernel;
        let most_lines = if self.is_doubtful {
            NEARBY_LINES
        } else if is_short {
            4 * NEARBY_LINES
        } else {
            MAX_LINES
        };
        has_paused || self.strays > NEARBY_LINES || self.lines > most_lines
    }

    /// Whether an unfinished line may turn out to be one of its own.
    pub(crate) fn may_claim(&self, said: Said) -> bool {
        !self.is_doubtful && (self.may_hold(said) || self.is_ended_by(said) || self.is_obituary(said))
    }

    /// Whether this is the shell's word for the process that an oops has killed.
    fn is_obituary(&self, said: Said) -> bool {
        self.is_oops() && !self.has_killed && said.text.ends_with("Segmentation fault")
    }

    fn may_hold(&self, said: Said) -> bool {
        !self.has_ended && self.stamp.is_some() == said.stamp.is_some()
    }

    fn is_ended_by(&self, said: Said) -> bool {
        !self.has_ended && self.heading.family.end.is_match(said.text)
    }

    /// Whether `heading` is a later line of this report.
    pub(crate) fn goes_on_with(&self, heading: &Heading) -> bool {
        !self.has_ended && std::ptr::eq(self.heading.family, heading.family) && heading.step > self.heading.step
    }

    /// Whether `heading`, which may be just words, must not break this report off.
    pub(crate) fn outweighs(&self, heading: &Heading) -> bool {
        let is_next = std::ptr::eq(self.heading.family, heading.family) && !self.trace.crash.frames.is_empty();
        heading.is_doubtful && !self.has_ended && !self.is_doubtful && !is_next
    }

    pub(crate) fn go_on(&mut self, (heading, parts): (&'static Heading, Captures), (line, said): (&Line, Said)) {
        if self.has_only_preamble {
            self.finding.detail = detail(line, &parts[0]);
        } else if !heading.is_preamble {
            self.finding.detail = clip(&format!("{}; {}", self.finding.detail, said.text));
        }
        self.has_only_preamble &= heading.is_preamble;
        self.is_doubtful &= heading.is_doubtful;
        self.trace.heading(heading.family.style, said.text, &parts);
        self.heading = heading;
    }

    pub(crate) fn take(&mut self, said: Said, heard_ms: Option<i64>) -> Bearing {
        let family = self.heading.family;
        let is_end = self.is_ended_by(said);
        if self.is_obituary(said) {
            self.has_killed = true;
            return Bearing::Own;
        }
        if !is_end && !self.may_hold(said) {
            self.strays += 1;
            return Bearing::Stray;
        }
        (self.stamp, self.heard_ms) = (said.stamp.or(self.stamp), heard_ms);
        (self.lines, self.strays, self.has_ended) = (self.lines + 1, 0, is_end);
        self.trace.line(family.style, said.text);
        self.is_doubtful &= self.trace.crash.frames.is_empty();
        if is_end || trace::is_own_line(said.text) { Bearing::Own } else { Bearing::Within }
    }

    fn is_oops(&self) -> bool {
        std::ptr::eq(self.heading.family, &OOPS)
    }
}
