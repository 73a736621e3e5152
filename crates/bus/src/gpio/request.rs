//! A GPIO request. The fields' comments become the descriptions in its schema.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Edge, GpioTask, LineAction, LineFilter};
use crate::{
    Error, Result,
    error::quote,
    operation,
    value::{forbidden, required, timeout, within},
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct GpioRequest {
    /// set holds the level until release, which makes the line an input. pulse drives value, then holds the opposite.
    pub action: GpioAction,
    /// A session or board, for its buses. Default: this machine's.
    pub session: Option<String>,
    /// Name, number or label. With it, list shows all its lines.
    pub chip: Option<String>,
    /// Name, or offset on the chip.
    pub line: Option<String>,
    /// The level: 0 or 1. Default 1 for pulse.
    pub value: Option<String>,
    /// Of a pulse. Default 100.
    pub duration_ms: Option<u64>,
    /// To wait for. Default both.
    pub edge: Option<Edge>,
    /// For wait. Default 10000.
    pub timeout_ms: Option<u64>,
    /// Must be true to set, pulse or release.
    pub confirm: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GpioAction {
    #[default]
    List,
    Get,
    Set,
    Pulse,
    Release,
    Wait,
}

const MAX_PULSE_MS: u64 = 30_000;

impl GpioRequest {
    pub(crate) fn check(self) -> Result<operation::Task> {
        if !matches!(self.action, GpioAction::Set | GpioAction::Pulse) {
            forbidden("value", &self.value)?;
        }
        if self.action != GpioAction::Pulse {
            forbidden("duration_ms", &self.duration_ms)?;
        }
        let level = self.value.as_deref().map(level).transpose()?;
        let action = match self.action {
            GpioAction::List => return Ok(operation::Task::Gpio(GpioTask::List { chip: self.chip })),
            GpioAction::Get => LineAction::Get,
            GpioAction::Set => LineAction::Set(required("value", level)?),
            GpioAction::Pulse => {
                let milliseconds = within("duration_ms", self.duration_ms.unwrap_or(100), 1..=MAX_PULSE_MS)?;
                LineAction::Pulse(level.unwrap_or(true), Duration::from_millis(milliseconds))
            }
            GpioAction::Release => LineAction::Release,
            GpioAction::Wait => {
                LineAction::Wait(self.edge.unwrap_or(Edge::Both), timeout(self.timeout_ms.unwrap_or(10_000))?)
            }
        };
        let line = required("line", self.line.as_deref().map(str::trim))?;
        let line = line.parse().map_or_else(|_| LineFilter::Name(line.into()), LineFilter::Offset);
        Ok(operation::Task::Gpio(GpioTask::Line { chip: self.chip, line, action }))
    }
}

fn level(text: &str) -> Result<bool> {
    match text.trim().to_lowercase().as_str() {
        "1" | "high" | "true" => Ok(true),
        "0" | "low" | "false" => Ok(false),
        _ => Err(Error::invalid(format!("`value` is 0 or 1, not `{}`", quote(text)))),
    }
}
