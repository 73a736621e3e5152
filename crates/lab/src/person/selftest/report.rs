//! What a selftest has found. Text that is not this module's own gets here only through the redactor.

use std::time::Duration;

use boardhand_link::{LineErrors, Uart};
use serde::Serialize;
use serde_with::skip_serializing_none;

#[derive(Serialize)]
pub struct Report {
    pub version: &'static str,
    pub system: String,
    /// `skipped` if nothing failed, but the test was interrupted or no data was checked.
    pub verdict: Verdict,
    pub interrupted: bool,
    pub links: Vec<LinkReport>,
    /// What a pass does not prove.
    pub note: &'static str,
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
pub struct LinkReport {
    /// Such as `serial`, `rfc2217` or `ssh`.
    pub link: String,
    pub port: Option<String>,
    pub adapter: Option<Adapter>,
    pub settings: Option<String>,
    pub checks: Vec<Check>,
}

#[skip_serializing_none]
#[derive(PartialEq, Serialize)]
pub struct Adapter {
    /// As in `1a86:7523`.
    pub usb: Option<String>,
    pub description: Option<String>,
    pub driver: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: String,
    pub verdict: Verdict,
    pub detail: String,
    /// Whether it has compared data with what was expected. An open port alone is no success.
    #[serde(skip)]
    has_compared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    /// It was not tried, or its result cannot be told.
    Skipped,
}

impl Adapter {
    pub const UNKNOWN: Self = Self { usb: None, description: None, driver: None };
}

impl Report {
    pub(super) fn new(links: Vec<LinkReport>, note: &'static str, interrupted: bool) -> Self {
        let checks = || links.iter().flat_map(|link| &link.checks);
        let verdict = if checks().any(|check| check.verdict == Verdict::Fail) {
            Verdict::Fail
        } else if !interrupted && checks().any(|check| check.has_compared) {
            Verdict::Pass
        } else {
            Verdict::Skipped
        };
        let system = format!("{}, {}", boardhand_link::system_version(), std::env::consts::ARCH);
        Self { version: env!("CARGO_PKG_VERSION"), system, verdict, interrupted, links, note }
    }
}

impl Check {
    pub(super) fn pass(name: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { name: name.into(), verdict: Verdict::Pass, detail: detail.into(), has_compared: false }
    }

    /// A pass for data that came as expected.
    pub(super) fn matched(name: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { has_compared: true, ..Self::pass(name, detail) }
    }

    pub(super) fn fail(name: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { verdict: Verdict::Fail, ..Self::pass(name, detail) }
    }

    pub(super) fn skipped(name: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { verdict: Verdict::Skipped, ..Self::pass(name, detail) }
    }

    /// What the driver has counted since it had counted `before`.
    pub(super) fn line_errors(uart: Option<&dyn Uart>, before: LineErrors) -> Self {
        const NAME: &str = "line errors";
        match uart.and_then(Uart::errors).map(|errors| errors - before) {
            None => Self::skipped(NAME, "this port does not tell of overruns, framing or parity errors"),
            Some(errors) if errors.is_damage() => Self::fail(NAME, format!("the driver reports {errors}")),
            Some(errors) if uart.is_some_and(Uart::sees_framing) => {
                Self::pass(NAME, format!("the driver reports {errors}"))
            }
            Some(_) => Self::skipped(NAME, "the driver reports none, but is not known to report them all"),
        }
    }
}

/// The median and the range of some round trips.
pub(super) fn spread(mut times: Vec<Duration>) -> String {
    times.sort_unstable();
    let ms = |time: Option<&Duration>| time.map_or(0.0, |time| time.as_secs_f64() * 1000.0);
    let (median, least, most) = (ms(times.get(times.len() / 2)), ms(times.first()), ms(times.last()));
    format!("median {median:.1} ms of {}, from {least:.1} to {most:.1} ms", times.len())
}

/// As in "1 byte" and "2 bytes".
pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
