//! Making one record of a crash's many lines.

mod forms;
mod trace;

use boardhand_console::{Line, Stamp};
use regex::Captures;

pub(crate) use self::{
    forms::{FAMILIES, Heading, KEYWORDS, headings},
    trace::is_report_code,
};
use self::{
    forms::{OOPS, PANIC, Style},
    trace::Trace,
};
use crate::{
    Crash, Finding,
    text::{Message, clip, detail},
};

/// A report does not pause for this long: by the kernel's clock, or by the time of arrival.
const MAX_PAUSE_US: u128 = 2_000_000;
const MAX_PAUSE_MS: i64 = 5000;
/// An OOM kill lists every process, and 32-bit ARM dumps the whole stack.
const MAX_LINES: usize = 2000;
/// A heading that needs an address gets it within this many lines. A report's consequences come as soon.
const NEARBY_LINES: usize = 25;

/// A report that has begun.
pub(crate) struct CrashRecord {
    heading: &'static Heading,
    finding: Finding,
    trace: Trace,
    /// The stamp of its last line. Only a report that began with a stamp has one.
    stamp: Option<Stamp>,
    received_ms: Option<i64>,
    lines: usize,
    /// Lines since its last that cannot have been its own.
    unrelated_lines: usize,
    needs_address: bool,
    has_only_preamble: bool,
    has_kill_notice: bool,
    pub(crate) has_ended: bool,
}

/// Whether a line belongs to a record.
#[derive(PartialEq)]
pub(crate) enum LineRole {
    Unrelated,
    /// It may be part of the report, but can still raise an alert of its own.
    Possible,
    Own,
}

impl CrashRecord {
    pub(crate) fn begin(
        (heading, parts): (&'static Heading, Captures),
        (line, message): (&Line, Message),
        received_ms: Option<i64>,
        earlier: Option<&Self>,
    ) -> Self {
        let family = heading.family;
        // Such a panic prints no trace of its own: the oops before it has.
        let is_cause = |earlier: &&Self| {
            std::ptr::eq(family, &PANIC) && earlier.is_oops() && message.text.contains("Fatal exception")
        };
        let cause = earlier.filter(is_cause).map(|oops| oops.trace.crash.clone()).unwrap_or_default();
        let mut trace = Trace::of(Crash { kind: heading.kind.into(), ..cause });
        trace.heading(family.style, message.text, &parts);
        Self {
            heading,
            finding: Finding::new(family.pattern, family.severity, detail(line, &parts[0]), line.start),
            trace,
            stamp: message.stamp,
            received_ms,
            lines: 1,
            unrelated_lines: 0,
            needs_address: heading.needs_address,
            has_only_preamble: heading.is_preamble,
            has_kill_notice: false,
            has_ended: family.end.is_match(message.text),
        }
    }

    /// The finding so far, or `None` while it may not be a crash.
    pub(crate) fn finding(&self) -> Option<Finding> {
        (!self.needs_address).then(|| Finding { crash: Some(self.trace.crash.clone()), ..self.finding.clone() })
    }

    /// Whether `message` comes too late to have anything to do with it.
    pub(crate) fn is_over(&self, message: Message, received_ms: Option<i64>) -> bool {
        let has_paused =
            self.stamp.zip(message.stamp).is_some_and(|(last, now)| last.abs_diff(now).as_micros() > MAX_PAUSE_US)
                || self.received_ms.zip(received_ms).is_some_and(|(last, now)| now - last > MAX_PAUSE_MS);
        // Firmware has no long reports, and often no last line.
        let is_short = self.heading.family.style != Style::Kernel;
        let max_lines = if self.needs_address {
            NEARBY_LINES
        } else if is_short {
            4 * NEARBY_LINES
        } else {
            MAX_LINES
        };
        has_paused || self.unrelated_lines > NEARBY_LINES || self.lines > max_lines
    }

    /// Whether an unfinished line may turn out to be one of its own.
    pub(crate) fn may_claim(&self, message: Message) -> bool {
        !self.needs_address && (self.may_hold(message) || self.is_ended_by(message) || self.is_kill_notice(message))
    }

    /// Whether this is the shell's message about the process that an oops has killed.
    fn is_kill_notice(&self, message: Message) -> bool {
        self.is_oops() && !self.has_kill_notice && message.text.ends_with("Segmentation fault")
    }

    fn may_hold(&self, message: Message) -> bool {
        !self.has_ended && self.stamp.is_some() == message.stamp.is_some()
    }

    fn is_ended_by(&self, message: Message) -> bool {
        !self.has_ended && self.heading.family.end.is_match(message.text)
    }

    /// Whether `heading` is a later line of this report.
    pub(crate) fn continues_with(&self, heading: &Heading) -> bool {
        !self.has_ended && std::ptr::eq(self.heading.family, heading.family) && heading.step > self.heading.step
    }

    /// Whether `heading`, which may be ordinary text, must not end this report.
    pub(crate) fn outweighs(&self, heading: &Heading) -> bool {
        let is_next = std::ptr::eq(self.heading.family, heading.family) && !self.trace.crash.frames.is_empty();
        heading.needs_address && !self.has_ended && !self.needs_address && !is_next
    }

    pub(crate) fn continue_with(
        &mut self,
        (heading, parts): (&'static Heading, Captures),
        (line, message): (&Line, Message),
    ) {
        if self.has_only_preamble {
            self.finding.detail = detail(line, &parts[0]);
        } else if !heading.is_preamble {
            self.finding.detail = clip(&format!("{}; {}", self.finding.detail, message.text));
        }
        self.has_only_preamble &= heading.is_preamble;
        self.needs_address &= heading.needs_address;
        self.trace.heading(heading.family.style, message.text, &parts);
        self.heading = heading;
    }

    pub(crate) fn take(&mut self, message: Message, received_ms: Option<i64>) -> LineRole {
        let family = self.heading.family;
        let is_end = self.is_ended_by(message);
        if self.is_kill_notice(message) {
            self.has_kill_notice = true;
            return LineRole::Own;
        }
        if !is_end && !self.may_hold(message) {
            self.unrelated_lines += 1;
            return LineRole::Unrelated;
        }
        (self.stamp, self.received_ms) = (message.stamp.or(self.stamp), received_ms);
        (self.lines, self.unrelated_lines, self.has_ended) = (self.lines + 1, 0, is_end);
        self.trace.line(family.style, message.text);
        self.needs_address &= self.trace.crash.frames.is_empty();
        if is_end || trace::is_own_line(message.text) { LineRole::Own } else { LineRole::Possible }
    }

    fn is_oops(&self) -> bool {
        std::ptr::eq(self.heading.family, &OOPS)
    }
}
