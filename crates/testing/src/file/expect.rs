//! What a step's `expect` asks for.

use boardhand_api::{Code, Error, Status};
use boardhand_config::yaml::{Node, Value};
use boardhand_lab::limits;
use boardhand_triage::{Finding, State};
use regex::Regex;

use super::node::{self, Fault, Result};
use crate::values::{Usage, Values};

pub(super) const KEYS: [&str; 16] = [
    "exit_code",
    "status",
    "error",
    "state",
    "contains",
    "not_contains",
    "match",
    "not_match",
    "between",
    "min_ms",
    "max_ms",
    "alert",
    "ignore_alerts",
    "reset",
    "tests",
    "otherwise",
];

/// Its texts are templates. An empty list asks for nothing.
#[derive(Default)]
pub(crate) struct Expect {
    pub(super) line: u64,
    pub(crate) exit_codes: Option<ExitCodes>,
    pub(crate) statuses: Vec<Status>,
    pub(crate) errors: Vec<Code>,
    pub(crate) states: Vec<State>,
    pub(crate) contains: Vec<String>,
    pub(crate) not_contains: Vec<String>,
    pub(crate) matches: Vec<String>,
    pub(crate) not_matches: Vec<String>,
    pub(crate) ranges: Vec<Range>,
    pub(crate) min_ms: Option<u64>,
    pub(crate) max_ms: Option<u64>,
    pub(crate) alerts: Vec<AlertPattern>,
    pub(crate) ignored_alerts: Vec<AlertPattern>,
    /// Whether the board may reset.
    pub(crate) resets: bool,
    pub(crate) tests: Option<WantedTests>,
    /// The step checks the bench, so what it does not find is an error.
    pub(crate) checks_bench: bool,
}

#[derive(PartialEq)]
pub(crate) enum ExitCodes {
    Any,
    NonZero,
    OneOf(Vec<i32>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WantedTests {
    AtLeast(u64),
    Ignored,
}

/// The bounds of a captured number, which belong to it. `None` is open.
pub(crate) struct Range {
    /// The group's name, or `None` for the first group.
    pub(crate) group: Option<String>,
    pub(crate) bounds: [Option<String>; 2],
}

/// An alert's name or kind, or a regex for its line.
pub(crate) struct AlertPattern {
    pub(crate) written: String,
    name: Regex,
    words: Regex,
}

impl Expect {
    pub(super) fn read(given: &Node) -> Result<Self> {
        let mut expect = Self { line: given.line, ..Self::default() };
        for (key, value) in node::entries(given, &KEYS, "keys of `expect`")? {
            let word = || node::text(value, key).map(|text| text.trim().to_lowercase());
            match key {
                "exit_code" => expect.exit_codes = Some(exit_codes(value)?),
                "status" => expect.statuses = node::words(value, key)?,
                "error" => expect.errors = node::words(value, key)?,
                "state" => expect.states = node::words(value, key)?,
                "contains" => expect.contains = node::texts(value, key)?,
                "not_contains" => expect.not_contains = node::texts(value, key)?,
                "match" => expect.matches = node::texts(value, key)?,
                "not_match" => expect.not_matches = node::texts(value, key)?,
                "between" => expect.ranges = ranges(value)?,
                "min_ms" => expect.min_ms = Some(node::whole_number(value, key)?),
                "max_ms" => expect.max_ms = Some(node::whole_number(value, key)?),
                "alert" => expect.alerts = AlertPattern::list(value, key)?,
                "ignore_alerts" => expect.ignored_alerts = AlertPattern::list(value, key)?,
                "reset" => expect.resets = node::flag(value, key)?,
                "tests" if word()? == "ignore" => expect.tests = Some(WantedTests::Ignored),
                "tests" => match node::whole_number(value, key) {
                    Ok(least @ 1..) => expect.tests = Some(WantedTests::AtLeast(least)),
                    _ => return Err(Fault::at(value, "`tests` must be a number from 1 up, or ignore")),
                },
                _ => match word()?.as_str() {
                    verdict @ ("error" | "fail") => expect.checks_bench = verdict == "error",
                    _ => return Err(Fault::at(value, "`otherwise` must be fail or error")),
                },
            }
        }
        if expect.min_ms.zip(expect.max_ms).is_some_and(|(min, max)| min > max) {
            return Err(Fault::at(given, "`min_ms` is more than `max_ms`"));
        }
        Ok(expect)
    }

    pub(crate) fn reads_text(&self) -> bool {
        self.templates().next().is_some()
    }

    /// What is looked for in the output.
    pub(super) fn sought(&self) -> impl Iterator<Item = &String> {
        [&self.contains, &self.not_contains, &self.matches, &self.not_matches].into_iter().flatten()
    }

    pub(super) fn templates(&self) -> impl Iterator<Item = &String> {
        self.sought().chain(self.ranges.iter().flat_map(|range| range.bounds.iter().flatten()))
    }
}

fn exit_codes(value: &Node) -> Result<ExitCodes> {
    let texts = node::texts(value, "exit_code")?;
    match node::meant(&texts.concat(), ["any", "nonzero"]) {
        Some("any") => Ok(ExitCodes::Any),
        Some(_) => Ok(ExitCodes::NonZero),
        None => {
            let codes = texts.iter().map(|text| text.trim().parse()).collect::<std::result::Result<_, _>>();
            codes
                .map(ExitCodes::OneOf)
                .map_err(|_| Fault::at(value, "`exit_code` must be a number, a list of them, nonzero or any"))
        }
    }
}

fn ranges(value: &Node) -> Result<Vec<Range>> {
    let bound = |node: &Node| match &node.value {
        Value::Null => Ok(None),
        _ => node::text(node, "between")
            .map(|text| Some(text.trim().to_owned()).filter(|it| !it.to_lowercase().ends_with(".inf"))),
    };
    let range = |group, node: &Node| match node::items(node) {
        [low, high] => Ok(Range { group, bounds: [bound(low)?, bound(high)?] }),
        _ => Err(Fault::at(node, "`between` must be two numbers, as [20, 30.5]").with_hint("null leaves a side open.")),
    };
    match &value.value {
        Value::Map(entries) if !entries.is_empty() => {
            entries.iter().map(|(name, node)| range(Some(name.clone()), node)).collect()
        }
        _ => Ok(vec![range(None, value)?]),
    }
}

impl AlertPattern {
    pub(super) fn list(value: &Node, key: &str) -> Result<Vec<Self>> {
        let pattern = |written: String| {
            let regex =
                |pattern: &str| limits::pattern(key, pattern).map_err(|error| Fault { line: value.line, error });
            regex(&written)?;
            let (name, words) = (regex(&format!("(?i)^(?:{written})$"))?, regex(&format!("(?i){written}"))?);
            Ok(Self { written, name, words })
        };
        node::texts(value, key)?.into_iter().map(pattern).collect()
    }

    pub(crate) fn matches(&self, alert: &Finding) -> bool {
        let mut names = [&alert.pattern].into_iter().chain(alert.crash.as_ref().map(|crash| &crash.kind));
        // One word is a name: the line of a panic may have `oops` in it, and is not meant by that.
        let is_name = self.written.chars().all(|char| char.is_alphanumeric() || char == '_');
        names.any(|name| self.name.is_match(name)) || (!is_name && self.words.is_match(&alert.detail))
    }
}

impl Range {
    /// The least and the greatest number that is in it.
    pub(crate) fn numbers(&self, values: &Values) -> std::result::Result<[f64; 2], Error> {
        let bound = |template: &Option<String>, open| {
            let Some(template) = template else { return Ok(open) };
            let text = values.fill(template, Usage::Text)?;
            number(&text).ok_or_else(|| {
                Error::invalid(format!("`between` has {text:.40?}, which is no number"))
                    .with_hint("Write it as 20, -0.5 or 0x1f.")
            })
        };
        Ok([bound(&self.bounds[0], f64::NEG_INFINITY)?, bound(&self.bounds[1], f64::INFINITY)?])
    }
}

/// Decimal, or hex after `0x`.
pub(crate) fn number(text: &str) -> Option<f64> {
    let text = text.trim().to_lowercase();
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|number| number as f64),
        None => text.parse().ok().filter(|number: &f64| number.is_finite()),
    }
}
