//! A report that has begun, while its lines come in.

use std::ptr;

use boardhand_console::{Cursor, Line, Stamp};

use super::{Suspicion, Tail, trace::Trace};
use crate::{
    Finding, Severity,
    forms::{Family, Heading, HeadingMatch, MessageLine, Pattern, Style},
    text::{Message, clip, detail, without_prefix},
};

/// A report does not pause for this long: by the kernel's clock, or by the time of arrival.
const MAX_PAUSE_US: u128 = 2_000_000;
const MAX_PAUSE_MS: i64 = 5000;
/// An OOM kill lists every process, and 32-bit ARM dumps the whole stack.
const MAX_KERNEL_LINES: usize = 2000;
/// Firmware has shorter reports, and often no last line.
const MAX_LINES: usize = 200;
/// An unsure heading gets its address within this many lines. A report's consequences come as soon.
const NEARBY_LINES: usize = 25;
const REPEAT_LINES: usize = 5;

/// Lines of any report in which an alert of one line would see trouble of its own.
static OWN_LINE: Pattern = Pattern::new(r"\+0x{hex}/0x|Modules linked in|Workqueue: |(?:\A| )#\d+ |(?i:bus error)");

pub(crate) struct CrashRecord {
    family: &'static Family,
    heading: &'static Heading,
    /// That of its first heading that was no preamble.
    kind: &'static str,
    finding: Finding,
    /// Where its first heading is.
    heading_at: Cursor,
    /// What stood before that, as it may before each line.
    prefix: String,
    trace: Trace,
    /// The stamp of its last line. Only a report that began with a stamp has one.
    stamp: Option<Stamp>,
    received_ms: Option<i64>,
    lines: usize,
    /// Lines since its last that cannot have been its own.
    unrelated_lines: usize,
    is_unsure: bool,
    has_only_preamble: bool,
    awaits_message: bool,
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
        HeadingMatch { family, heading, parts }: HeadingMatch,
        (line, message): (&Line, Message),
        received_ms: Option<i64>,
        earlier: Option<&Self>,
        before: &Tail,
    ) -> Self {
        let cause = earlier.filter(|earlier| heading.consequence && earlier.is_oops());
        let (mut trace, mut cursor) = (cause.map(|oops| oops.trace.clone()).unwrap_or_default(), line.start);
        trace.stack.is_complete = trace.stack.has_address();
        let dump = family.registers_first.then(|| Suspicion::of(before.unclaimed(), None)).flatten();
        if let Some(dump) = dump.filter(|dump| dump.has_registers) {
            dump.texts().for_each(|text| trace.line(family, text, false));
            cursor = dump.cursor();
        }
        trace.heading(family, message.text, &parts);
        let prefix = clip(&message.text[..parts.get_match().start()]);
        if heading.message == Some(MessageLine::Before) {
            let texts = before.unclaimed().map(|line| without_prefix(Message::of(line.text).text, &prefix));
            trace.message = texts.take(3).find(|text| !text.is_empty()).map(clip);
        }
        let pattern = heading.pattern.as_ref().unwrap_or(&family.pattern);
        Self {
            family,
            heading,
            kind: &heading.kind,
            finding: Finding::new(pattern, family.severity, detail(line, &parts[0]), cursor),
            heading_at: line.start,
            prefix,
            stamp: message.stamp,
            received_ms,
            lines: 1,
            unrelated_lines: 0,
            is_unsure: heading.unsure && !trace.stack.has_address(),
            has_only_preamble: heading.preamble,
            awaits_message: heading.message == Some(MessageLine::After),
            has_kill_notice: false,
            has_ended: family.end.is_match(message.text),
            trace,
        }
    }

    /// The finding so far, or `None` while it may not be a crash. Where it `is_hosted` by an operating system, a
    /// library's report ends only a process.
    pub(crate) fn finding(&self, is_hosted: bool) -> Option<Finding> {
        let severity = if is_hosted && self.family.portable { Severity::Error } else { self.finding.severity };
        let crash = || Some(self.trace.crash(self.kind, self.family.stack));
        (!self.is_unsure).then(|| Finding { severity, crash: crash(), ..self.finding.clone() })
    }

    pub(crate) fn is_sure(&self) -> bool {
        !self.is_unsure
    }

    pub(crate) fn is_firmwares(&self) -> bool {
        self.family.style == Style::Firmware && self.family.severity == Severity::Fatal
    }

    /// Where the heading is that would be a crash's if the console stopped.
    pub(crate) fn unsure_heading(&self) -> Option<Cursor> {
        (self.is_unsure && self.is_firmwares()).then_some(self.heading_at)
    }

    pub(crate) fn was_on_purpose(&self, message: Message) -> bool {
        !self.has_ended && self.family.on_purpose.is_match(message.text)
    }

    pub(crate) fn confirm(&mut self) {
        self.is_unsure = false;
    }

    /// Whether `message` comes too late to have anything to do with it.
    pub(crate) fn is_over(&self, message: Message, received_ms: Option<i64>) -> bool {
        let has_paused =
            self.stamp.zip(message.stamp).is_some_and(|(last, now)| last.abs_diff(now).as_micros() > MAX_PAUSE_US)
                || self.received_ms.zip(received_ms).is_some_and(|(last, now)| now - last > MAX_PAUSE_MS);
        let max_lines = match self.family.style {
            _ if self.is_unsure => 2 * NEARBY_LINES,
            Style::Kernel => MAX_KERNEL_LINES,
            _ => MAX_LINES,
        };
        has_paused || self.unrelated_lines > NEARBY_LINES || self.lines > max_lines
    }

    /// Whether an unfinished line may turn out to be one of its own.
    pub(crate) fn may_claim(&self, message: Message) -> bool {
        !self.is_unsure && (self.may_hold(message) || self.is_ended_by(message) || self.is_kill_notice(message))
    }

    /// Whether this is the shell's message about the process that an oops has killed.
    fn is_kill_notice(&self, message: Message) -> bool {
        self.is_oops() && !self.has_kill_notice && message.text.ends_with("Segmentation fault")
    }

    /// Firmware stops stamping its lines once its log is down, and Linux never does.
    fn may_hold(&self, message: Message) -> bool {
        !self.has_ended && (self.stamp.is_some() == message.stamp.is_some() || self.family.style == Style::Firmware)
    }

    fn is_ended_by(&self, message: Message) -> bool {
        !self.has_ended && self.family.end.is_match(message.text)
    }

    /// Whether the rest of its line may show `found` to be a later line of this report.
    pub(crate) fn may_continue_with(&self, found: &HeadingMatch) -> bool {
        self.continues_with(found)
            || (!self.has_ended && self.is_firmwares() && ptr::eq(self.family, found.family) && !self.is_unsure)
    }

    /// Whether `found` is a later line of this report.
    pub(crate) fn continues_with(&self, found: &HeadingMatch) -> bool {
        let is_next_step = ptr::eq(self.family, found.family) && found.heading.step > self.heading.step;
        let is_taken_over = self.family.portable
            && !found.family.portable
            && !self.is_unsure
            && self.lines <= NEARBY_LINES
            && found.family.style == Style::Firmware;
        !self.has_ended && (is_next_step || is_taken_over)
    }

    /// Whether `found`, which may be ordinary text or this report's last line, must not begin another.
    pub(crate) fn outweighs(&self, found: &HeadingMatch, message: Message) -> bool {
        // A handler may name the fault several times, and begins each report in the same words.
        let is_next = self.trace.stack.has_address() && Message::of(&self.finding.detail).text == message.text;
        // A system that has crashed runs its libraries' assertions and its own fault handlers on its way down.
        let is_aftermath = found.family.portable && !ptr::eq(self.family, found.family);
        let is_aftermath = is_aftermath && self.is_firmwares() && self.lines <= NEARBY_LINES;
        let is_repeat = found.heading.repeats && ptr::eq(self.heading, found.heading) && self.lines <= REPEAT_LINES;
        let is_own = (found.heading.unsure && !is_next) || is_aftermath || is_repeat || self.is_ended_by(message);
        !self.has_ended && !self.is_unsure && is_own
    }

    pub(crate) fn continue_with(
        &mut self,
        HeadingMatch { family, heading, parts }: HeadingMatch,
        (line, message): (&Line, Message),
    ) {
        if self.has_only_preamble {
            (self.finding.detail, self.kind) = (detail(line, &parts[0]), &heading.kind);
        } else if !heading.preamble {
            self.finding.detail = clip(&format!("{}; {}", self.finding.detail, message.text));
        }
        if self.has_only_preamble || !ptr::eq(self.family, family) {
            self.finding.pattern.clone_from(heading.pattern.as_ref().unwrap_or(&family.pattern));
            self.finding.severity = family.severity;
        }
        self.has_only_preamble &= heading.preamble;
        self.is_unsure &= heading.unsure;
        self.trace.heading(family, message.text, &parts);
        (self.family, self.heading) = (family, heading);
    }

    /// Takes a line, which `is_heading` if it has just been given to [`continue_with`](Self::continue_with).
    pub(crate) fn take(&mut self, message: Message, received_ms: Option<i64>, is_heading: bool) -> LineRole {
        let is_end = self.is_ended_by(message);
        let text = without_prefix(message.text, &self.prefix);
        let suffix = self.family.suffix.iter().find_map(|suffix| suffix.find(text));
        let message = Message { text: suffix.map_or(text, |suffix| &text[..suffix.start()]), ..message };
        if self.is_kill_notice(message) {
            self.has_kill_notice = true;
            return LineRole::Own;
        }
        if !is_end && !is_heading && !self.may_hold(message) {
            self.unrelated_lines += 1;
            return LineRole::Unrelated;
        }
        (self.stamp, self.received_ms) = (message.stamp.or(self.stamp), received_ms);
        (self.lines, self.unrelated_lines, self.has_ended) = (self.lines + 1, 0, is_end);
        let is_message = self.awaits_message && !is_heading && !message.text.is_empty();
        if is_message || is_heading {
            self.awaits_message = is_heading && self.heading.message == Some(MessageLine::After);
        }
        if is_message {
            self.trace.message.get_or_insert_with(|| clip(message.text));
        }
        if !is_heading {
            self.trace.line(self.family, message.text, self.kind == "rcu_stall");
        }
        self.is_unsure &= !self.trace.stack.has_address();
        let is_own = is_end || is_heading || is_message;
        match is_own || OWN_LINE.is_match(message.text) || self.family.own_lines.is_match(message.text) {
            true if !self.is_unsure => LineRole::Own,
            _ => LineRole::Possible,
        }
    }

    fn is_oops(&self) -> bool {
        self.family.pattern == "kernel_oops"
    }
}
