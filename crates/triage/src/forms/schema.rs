//! The keys of a file in `systems/`.

use serde::Deserialize;

use super::pattern::{Pattern, Patterns, Sieve};
use crate::{CauseKind, Severity};

/// What one system prints when it is in trouble.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct System {
    /// One of these is in every heading, failure and alert of the file, in some case. They are read before the
    /// rest is, by `keywords_of`.
    #[serde(rename = "words")]
    _words: serde::de::IgnoredAny,
    #[serde(default)]
    pub(crate) crashes: Vec<Family>,
    #[serde(default)]
    pub(crate) failures: Vec<FailureForm>,
    /// Lines that show a kernel to have got further.
    #[serde(default)]
    pub(crate) progress: Patterns,
    /// Lines of a boot from which a logger's prefix is learnt.
    #[serde(default)]
    pub(crate) landmarks: Patterns,
    /// Lines with which a firmware says that it is about to restart, or has.
    #[serde(default)]
    pub(crate) restarts: Patterns,
    /// The first that matches a line names it, so the particular comes before the general.
    #[serde(default)]
    pub(crate) alerts: Vec<AlertForm>,
    /// What healthy systems print, in the words of those alerts.
    #[serde(default)]
    pub(crate) harmless: Patterns,
    #[serde(skip)]
    pub(super) sieves: Sieves,
}

#[derive(Default)]
pub(super) struct Sieves {
    pub(super) headings: Sieve,
    pub(super) failures: Sieve,
    pub(super) alerts: Sieve,
}

/// An alert that a single line raises.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AlertForm {
    pub(crate) pattern: String,
    pub(crate) severity: Severity,
    pub(crate) line: Patterns,
    #[serde(default)]
    pub(crate) unless: Patterns,
}

/// The lines that tell of one cause of a failed boot.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FailureForm {
    pub(crate) kind: CauseKind,
    /// The boot has failed.
    #[serde(default)]
    pub(crate) sure: Patterns,
    /// It has if it gets no further.
    #[serde(default)]
    pub(crate) likely: Patterns,
    /// It has if nothing at all follows.
    #[serde(default)]
    pub(crate) last: Patterns,
    /// Boots that come up print these too. They are shown before the line with which one fails.
    #[serde(default)]
    pub(crate) clues: Patterns,
    #[serde(default)]
    pub(crate) unless: Patterns,
}

/// The crash reports that are read in the same way.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Family {
    pub(crate) pattern: String,
    pub(crate) severity: Severity,
    #[serde(default)]
    pub(crate) style: Style,
    pub(crate) headings: Vec<Heading>,
    /// Its last line, if it has one.
    #[serde(default)]
    pub(crate) end: Patterns,
    /// A line by which a test says that it has caused the fault on purpose, and goes on.
    #[serde(default)]
    pub(crate) on_purpose: Patterns,
    /// Lines that name the `task`, `pid` or `message`, the `pc` or `lr`, or the place: `file`, `line` and `function`. What
    /// is no plain register may be named too: `fault_address`, `far`, and `mcause` or `exccause` in decimal.
    #[serde(default)]
    pub(crate) facts: Patterns,
    /// Each match is a frame: `address` or a list of `addresses`, `function`, `offset` in hex or `bytes` in
    /// decimal, `size`, `module`, the address `in_module`, `file` and `line`. A file alone is the last frame's.
    #[serde(default)]
    pub(crate) frames: Patterns,
    #[serde(default)]
    pub(crate) stack: StackKind,
    /// After the first frame, this begins another task's or processor's.
    #[serde(default)]
    pub(crate) other_stack: Patterns,
    /// Its lines in which an alert of one line would see trouble of its own.
    #[serde(default)]
    pub(crate) own_lines: Patterns,
    /// What a printer adds to the end of each message.
    #[serde(default)]
    pub(crate) suffix: Patterns,
    /// It may print its registers before its heading.
    #[serde(default)]
    pub(crate) registers_first: bool,
    /// It is a library's or an application's, and a system's own report may follow and take it over.
    #[serde(default)]
    pub(crate) portable: bool,
}

/// The lists of a [`FailureForm`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    Sure,
    Likely,
    Last,
    Clue,
}

impl System {
    pub(super) fn heading_lines(&self) -> impl Iterator<Item = ((&Family, &Heading), &Pattern)> {
        let headings = self.crashes.iter().flat_map(|family| family.headings.iter().map(move |it| (family, it)));
        headings.flat_map(|(family, heading)| heading.line.iter().map(move |line| ((family, heading), line)))
    }

    pub(super) fn failure_lines(&self) -> impl Iterator<Item = ((&FailureForm, Certainty), &Pattern)> {
        use Certainty::{Clue, Last, Likely, Sure};
        self.failures.iter().flat_map(|form| {
            let lists = [(Sure, &form.sure), (Likely, &form.likely), (Last, &form.last), (Clue, &form.clues)];
            lists.into_iter().flat_map(move |(certainty, lines)| lines.iter().map(move |it| ((form, certainty), it)))
        })
    }

    pub(super) fn alert_lines(&self) -> impl Iterator<Item = (&AlertForm, &Pattern)> {
        self.alerts.iter().flat_map(|form| form.line.iter().map(move |line| (form, line)))
    }
}

impl Family {
    /// Whether it is a Linux kernel that prints these.
    pub(crate) fn is_kernels(&self) -> bool {
        matches!(self.style, Style::Kernel | Style::Process)
    }
}

/// Who prints a report.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Style {
    /// Linux, about itself and by its own symbols.
    Kernel,
    /// Linux, about a process.
    Process,
    /// A program, about itself.
    Program,
    #[default]
    Firmware,
}

/// What the addresses of a stack are.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StackKind {
    /// Where calls return to, which may be the next line or even the next function.
    #[default]
    Returns,
    /// The faulting instruction, and then the calls themselves.
    Exact,
    /// Whatever on the stack looks like a return address.
    Guessed,
}

/// A line that begins a report, or goes on with one of its family that began with a lower `step`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Heading {
    pub(crate) kind: String,
    /// It may name what `facts` do.
    pub(crate) line: Patterns,
    #[serde(default)]
    pub(crate) unless: Patterns,
    #[serde(default)]
    pub(crate) step: u8,
    /// In place of the family's.
    pub(crate) pattern: Option<String>,
    /// Others print these words too, so it counts only once an address follows or the console stops.
    #[serde(default)]
    pub(crate) unsure: bool,
    /// It cannot begin a report.
    #[serde(default)]
    pub(crate) only_follows: bool,
    /// One report may have several such lines.
    #[serde(default)]
    pub(crate) repeats: bool,
    /// A later heading says all that it does.
    #[serde(default)]
    pub(crate) preamble: bool,
    /// Where its `message` is, if it has a line of its own.
    pub(crate) message: Option<MessageLine>,
    /// It prints no trace, and follows from the report just before it.
    #[serde(default)]
    pub(crate) consequence: bool,
    /// A ROM prints it as it starts, about the boot that has ended.
    #[serde(default)]
    pub(crate) after_reset: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MessageLine {
    Before,
    After,
}
