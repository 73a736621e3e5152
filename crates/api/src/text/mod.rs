//! A reply as plain text. Our own words come first, one line each, and the board's last, so that
//! nothing a board prints can pass for them.

mod findings;
mod test_run;

use std::fmt;

use boardhand_session::{Event, EventKind};
use boardhand_triage::TestResults;
use serde::Serialize;

pub(crate) use self::findings::diagnostics;
pub use self::{
    findings::{boots, comparison, saved_log},
    test_run::{test_failure, test_progress, test_results, test_run},
};
use crate::{Masked, Note, OperationResult, Reader, Reply, Status};

/// What a result adds to the text, by where it goes.
#[derive(Default)]
pub struct Parts {
    /// In the status line, after the status.
    pub outcome: Vec<String>,
    /// In the status line, after the state.
    pub settings: Vec<String>,
    pub before_notes: Vec<String>,
    pub after_notes: Vec<String>,
    /// What was asked for, if that is no output. The command line prints it on stdout.
    pub listing: Vec<String>,
    pub output: String,
}

impl Parts {
    pub fn add_tests(&mut self, tests: &Option<Masked<TestResults>>) {
        let Some(tests) = tests else { return };
        self.outcome.push(match (tests.has_failed(), tests.complete) {
            (true, _) => "tests failed".into(),
            (false, true) => "tests passed".into(),
            (false, false) => "tests unfinished".into(),
        });
        self.before_notes.extend(test_results(tests));
    }
}

/// It displays as the whole reply.
pub struct Text {
    pub status: String,
    /// The lines between the status and the listing.
    pub remarks: Vec<String>,
    pub listing: Vec<String>,
    pub output: String,
}

impl<T: OperationResult> Reply<T> {
    pub fn text(&self, reader: &dyn Reader) -> Text {
        let mut parts = Parts::default();
        self.result.describe(&mut parts);

        let mut status = vec![self.status.map_or("error".to_owned(), word)];
        status.extend(parts.outcome);
        status.extend(self.session.as_ref().map(|session| format!("session {session}")));
        status.extend(self.state.map(|state| format!("state {}", word(state))));
        status.extend(self.profile.as_ref().map(|profile| format!("profile {profile}")));
        status.extend(parts.settings);
        status.extend(self.cursor.map(|cursor| format!("cursor {cursor}")));

        let mut lines = Vec::new();
        if let Some(error) = &self.error {
            lines.push(format!("error {}: {}", word(error.code), error.message));
            lines.extend(
                Some(reader.hint(&error.hint)).filter(|hint| !hint.is_empty()).map(|hint| format!("next: {hint}")),
            );
        }
        lines.extend(parts.before_notes);
        lines.extend(reader.notes(&self.notes).iter().map(|note| format!("note: {note}")));
        lines.extend(findings::alerts(&self.alerts));
        // What the status or an alert has said is not said again.
        let is_status = |event: &&Masked<Event>| {
            event.kind == EventKind::Crashed && self.status == Some(Status::Crashed) && event.session == self.session
        };
        lines.extend(self.events.iter().filter(|event| !is_status(event)).map(|event| {
            let session = event.session.as_ref().map(|session| format!("{session}, ")).unwrap_or_default();
            format!(
                "event {} ({session}{:.3}{}): {}",
                word(event.kind),
                event.timestamp,
                times(event.count),
                event.detail
            )
        }));
        let is_abridged = self.notes.iter().any(|note| matches!(note, Note::ReportLines { .. }));
        let is_heading = |line: &&Masked| {
            let crashes = self.alerts.iter().filter(|alert| is_abridged && alert.finding.crash.is_some());
            crashes.flat_map(|alert| alert.finding.detail.split("; ").next()).any(|heading| heading == ***line)
        };
        lines.extend(self.kernel.iter().filter(|line| !is_heading(line)).map(|line| format!("kernel: {line}")));
        lines.extend(parts.after_notes);

        let listing = self.stop.iter().flat_map(|stop| stop.lines()).chain(parts.listing).collect();
        let [remarks, listing] = [lines, listing].map(|lines| lines.into_iter().map(one_line).collect());
        Text { status: status.join(", "), remarks, listing, output: parts.output }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.status)?;
        self.remarks.iter().chain(&self.listing).try_for_each(|line| write!(out, "\n{line}"))?;
        if self.output.is_empty() { Ok(()) } else { write!(out, "\noutput:\n{}", self.output) }
    }
}

/// Each line of `text` after `label`.
pub fn labelled(label: &str, text: &Option<Masked>) -> Vec<String> {
    text.iter().flat_map(|text| text.lines()).map(|line| format!("{label}: {line}")).collect()
}

pub fn list(parts: impl IntoIterator<Item = Option<String>>) -> String {
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

fn times(count: u64) -> String {
    if count > 1 { format!(", {count} times") } else { String::new() }
}

pub fn columns<'a>(cells: impl IntoIterator<Item = Option<&'a str>>) -> String {
    cells.into_iter().flatten().filter(|cell| !cell.is_empty()).collect::<Vec<_>>().join("  ")
}

/// A title, and a line for each item. Nothing if the list was not asked for.
pub fn section<T>(title: &str, items: &Option<Vec<T>>, describe: impl Fn(&T) -> String) -> Vec<String> {
    let Some(items) = items else { return Vec::new() };
    let title = format!("{title}:{}", if items.is_empty() { " none" } else { "" });
    [title].into_iter().chain(items.iter().map(|item| format!("  {}", describe(item)))).collect()
}

pub fn one_line(text: String) -> String {
    text.replace(|char: char| char.is_control() && char != '\t', " ")
}

/// A variant's name as JSON has it.
pub fn word(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|name| Some(name.as_str()?.to_owned())).unwrap_or_default()
}
