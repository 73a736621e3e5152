//! Text whose secrets have been masked, as a type that nothing else can make.

use std::{fmt, ops::Deref};

use boardhand_console::Secrets;
use boardhand_debug::report::{Reading, Stop};
use boardhand_session::{Alert, Event};
use boardhand_triage::{Boot, Comparison, Diagnostics, Finding, TestResults};
use schemars::JsonSchema;
use serde::Serialize;

/// A value that held a board's or a caller's text, and may now leave the process.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(description = "")]
pub struct Masked<T = String>(T);

/// Something whose texts can be masked.
pub trait Mask {
    fn mask(&mut self, secrets: &Secrets);
}

impl<T: Mask> Masked<T> {
    pub fn new(mut value: T, secrets: &Secrets) -> Self {
        value.mask(secrets);
        Self(value)
    }

    pub fn each(values: impl IntoIterator<Item = T>, secrets: &Secrets) -> Vec<Self> {
        values.into_iter().map(|value| Self::new(value, secrets)).collect()
    }

    pub fn into_inner(self) -> T {
        self.0
    }
}

impl Masked {
    /// For text that was cut before it was masked, so that part of a secret may be at either end.
    pub fn excerpt(mut text: String, secrets: &Secrets) -> Self {
        secrets.mask_excerpt(&mut text);
        Self(text)
    }

    /// Each line of `text`.
    pub fn lines(text: &str, secrets: &Secrets) -> Vec<Self> {
        Self::each(text.lines().map(String::from), secrets)
    }
}

impl<T> Deref for Masked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl fmt::Display for Masked {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Mask for String {
    fn mask(&mut self, secrets: &Secrets) {
        secrets.mask(self);
    }
}

impl Mask for Diagnostics {
    fn mask(&mut self, secrets: &Secrets) {
        self.texts().for_each(|text| secrets.mask(text));
    }
}

impl Mask for boardhand_bus::Answer {
    fn mask(&mut self, secrets: &Secrets) {
        self.texts().for_each(|text| secrets.mask(text));
    }
}

// The rest hold single lines of a console, across which a secret may have been split.

impl Mask for Event {
    fn mask(&mut self, secrets: &Secrets) {
        secrets.mask_excerpt(&mut self.detail);
    }
}

impl Mask for Alert {
    fn mask(&mut self, secrets: &Secrets) {
        self.finding.mask(secrets);
    }
}

impl Mask for Finding {
    fn mask(&mut self, secrets: &Secrets) {
        self.texts().for_each(|text| secrets.mask_excerpt(text));
    }
}

// gdb cuts long strings short.

impl Mask for Stop {
    fn mask(&mut self, secrets: &Secrets) {
        self.texts().for_each(|text| secrets.mask_excerpt(text));
    }
}

impl Mask for Reading {
    fn mask(&mut self, secrets: &Secrets) {
        self.texts().for_each(|text| secrets.mask_excerpt(text));
    }
}

impl Mask for TestResults {
    fn mask(&mut self, secrets: &Secrets) {
        self.texts().for_each(|text| secrets.mask_excerpt(text));
    }
}

impl Mask for Boot {
    fn mask(&mut self, secrets: &Secrets) {
        self.texts().for_each(|text| secrets.mask_excerpt(text));
    }
}

impl Mask for Comparison {
    fn mask(&mut self, secrets: &Secrets) {
        self.texts().for_each(|text| secrets.mask_excerpt(text));
    }
}

impl Mask for boardhand_session::AccessStep {
    fn mask(&mut self, secrets: &Secrets) {
        match self {
            Self::Login { user: text } | Self::Become { user: text } | Self::Autoboot { key: text, verified: _ } => {
                secrets.mask(text)
            }
            Self::Lock { profile, challenge, resumed: _ } => {
                [profile, challenge].into_iter().for_each(|text| secrets.mask(text))
            }
            Self::OpenLock | Self::Maintenance => {}
        }
    }
}
