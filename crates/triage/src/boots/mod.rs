//! A log as boots: the stages of each, its faults, and how two differ.

mod compare;
mod draft;
mod signs;
mod split;

use boardhand_console::Cursor;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub use self::{
    compare::{Comparison, Slower},
    split::{BOOT_LOOP, Boots},
};
use crate::Finding;

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Boot {
    /// Its number, from 1.
    pub boot: u64,
    pub outcome: Outcome,
    /// When it began; absent for a saved log.
    #[schemars(with = "Option<String>")]
    pub timestamp: Option<Timestamp>,
    /// The session whose log its cursors are in; absent for a saved log.
    pub session: Option<String>,
    /// Where it begins in the log.
    pub cursor: Cursor,
    /// The start of the kernel's or the application's banner, or else the bootloader's.
    pub version: Option<String>,
    /// Someone stopped the bootloader, so its lines and its time are partly theirs.
    pub attended: bool,
    pub stages: Vec<Stage>,
    /// The alerts that it raised.
    pub faults: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It has reached a login, a shell or a microcontroller's application.
    Up,
    Crashed,
    /// Its kernel has reported a lockup, and no prompt has come since.
    LockedUp,
    /// Another boot began before it was up.
    Reset,
    /// The log ends before it is up.
    Incomplete,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    pub stage: StageName,
    /// Where it begins in the log.
    pub cursor: Cursor,
    /// The time since the boot began, if the log tells it.
    pub start_ms: Option<u64>,
    /// The time until the next stage, if the log tells it.
    pub duration_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StageName {
    Bootloader,
    Kernel,
    Init,
    Login,
    Application,
}

/// A boot, and what it printed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BootLog {
    #[serde(flatten)]
    pub boot: Boot,
    pub lines: BootLines,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BootLines {
    pub bootloader: Vec<String>,
    /// From there until the login.
    pub system: Vec<String>,
    /// Lines that are never news, and are not missing either: the bodies of crash reports, and the
    /// kernel's first lines after the login, which in another boot may come before it.
    pub aside: Vec<String>,
    /// There were more than are kept.
    pub cut: bool,
}

impl Boot {
    /// Every field that holds the board's own text.
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        self.faults.iter_mut().flat_map(Finding::texts).chain(&mut self.version)
    }
}

impl BootLog {
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let BootLines { bootloader, system, aside, .. } = &mut self.lines;
        self.boot.texts().chain(bootloader).chain(system).chain(aside)
    }
}
