//! What has gone wrong in a step.

use boardhand_api::{Error, Verdict};
use boardhand_session::Alert;
use boardhand_triage::TestResults;

use crate::tools::Wording;

/// A failure keeps this much of the end of its step's output.
const OUTPUT_LINES: usize = 8;
const OUTPUT_CHARS: usize = 600;

pub(super) struct Fault {
    pub(super) verdict: Verdict,
    pub(super) reason: String,
    /// The same for faults that are the same thing again, whatever their numbers.
    pub(super) kind: Box<str>,
    pub(super) hint: Option<Box<str>>,
    pub(super) alerts: Vec<Alert>,
    pub(super) tests: Option<Box<TestResults>>,
    pub(super) output: Option<String>,
    /// The board may take no command now.
    pub(super) may_be_down: bool,
}

impl Fault {
    fn new(verdict: Verdict, reason: String) -> Self {
        let (kind, may_be_down) = (without_numbers(&reason).into(), verdict == Verdict::Crash);
        Self { verdict, reason, kind, hint: None, alerts: Vec::new(), tests: None, output: None, may_be_down }
    }

    pub(super) fn fail(reason: impl Into<String>) -> Self {
        Self::new(Verdict::Fail, reason.into())
    }

    pub(super) fn hang(reason: impl Into<String>) -> Self {
        Self { may_be_down: true, ..Self::fail(reason) }
    }

    pub(super) fn crash(reason: impl Into<String>) -> Self {
        Self::new(Verdict::Crash, reason.into())
    }

    pub(super) fn bench(reason: impl Into<String>) -> Self {
        Self::new(Verdict::Error, reason.into())
    }

    pub(super) fn of_error(error: &Error, wording: Wording) -> Self {
        Self {
            hint: Some(wording.hint(&error.hint)).filter(|hint| !hint.is_empty()).map(Into::into),
            ..Self::bench(&error.message)
        }
    }

    /// The first of `alerts` is what has happened, since the others often follow from it.
    pub(super) fn of_alerts(alerts: Vec<Alert>) -> Option<Self> {
        let first = &alerts.first()?.finding;
        let frame = first.crash.as_ref().and_then(|crash| crash.frames.first());
        let function = first.crash.as_ref().and_then(|crash| crash.symbol.as_ref()).map(|it| format!(" in {it}"));
        let place = frame.and_then(|frame| Some(format!(" at {}:{}", frame.file.as_ref()?, frame.line?)));
        let (reason, kind) = if function.is_some() || place.is_some() {
            let reason = first.pattern.clone() + &function.unwrap_or_default() + &place.unwrap_or_default();
            (reason.clone(), reason)
        } else {
            let reason = format!("{}: {}", first.pattern, first.detail);
            (reason.clone(), without_numbers(&reason))
        };
        Some(Self { kind: kind.into(), alerts, ..Self::crash(reason) })
    }

    /// `None` if they have passed.
    pub(super) fn of_tests(tests: &TestResults) -> Option<Self> {
        let names =
            Vec::from_iter(tests.failures.iter().map(|failure| failure.name.as_str()).chain(tests.running.as_deref()));
        let fault = Self::fail(tests.problem()?);
        let kind = if names.is_empty() { fault.kind.clone() } else { names.join(" ").into() };
        Some(Self { kind, tests: Some(Box::new(tests.clone())), may_be_down: !tests.complete, ..fault })
    }

    pub(super) fn with_kind(self, kind: impl Into<String>) -> Self {
        Self { kind: kind.into().into(), ..self }
    }

    /// With the end of `output`, unless a record says more.
    pub(super) fn showing(self, output: &str) -> Self {
        let lines = Vec::from_iter(output.trim_end().lines());
        let end = lines[lines.len().saturating_sub(OUTPUT_LINES)..].join("\n");
        let end = &end[end.ceil_char_boundary(end.len().saturating_sub(OUTPUT_CHARS))..];
        let has_record = !self.alerts.is_empty() || self.tests.as_ref().is_some_and(|tests| tests.complete);
        Self { output: Some(end.to_owned()).filter(|end| !end.is_empty() && !has_record), ..self }
    }
}

/// Stamps, addresses and process numbers differ from one time to the next.
fn without_numbers(text: &str) -> String {
    let words = text.split(|char: char| !char.is_alphanumeric() && char != '_');
    let is_number = |word: &str| {
        word.starts_with(|char: char| char.is_ascii_digit())
            || (word.len() >= 8 && word.chars().all(|char| char.is_ascii_hexdigit()))
    };
    Vec::from_iter(words.filter(|word| !word.is_empty() && !is_number(word))).join(" ")
}

#[test]
fn the_same_trouble_is_one_kind() {
    let kind = |text| Fault::crash(text).kind;
    assert_eq!(kind("[  9.1] mmc0: error -110 at ffff80001234"), kind("[ 12.73] mmc0: error -84 at 0x10"));
    assert_ne!(kind("mmc0: error -110"), kind("mmc1: error -110"));
}
