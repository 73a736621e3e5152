//! How long the toolkit's `*_exec` tools wait.

use std::time::Duration;

use boardhand_config::extension::{Field, Result, Section};
use boardhand_config::{Board, Config};

use super::Settings;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExecTimeouts {
    /// Commands that never end, besides the built-in ones.
    pub resident_commands: Vec<String>,
    /// For a resident command, which is then interrupted.
    pub sampling: Duration,
    /// For any other command, which is then left running.
    pub fallback: Duration,
}

impl ExecTimeouts {
    /// Those of `board`, or of a target that is not a configured board.
    pub fn of(config: &Config, board: Option<&Board>) -> Self {
        let own = board.and_then(|board| board.extension.get().cloned());
        let all = Settings::of(config).exec.clone().then(own.unwrap_or_default());
        Self {
            resident_commands: all.resident_commands,
            sampling: all.sampling.unwrap_or(Duration::from_secs(10)),
            fallback: all.fallback.unwrap_or(Duration::from_secs(300)),
        }
    }
}

/// What one section of the config sets.
#[derive(Clone, Debug, Default)]
pub(super) struct Overrides {
    resident_commands: Vec<String>,
    sampling: Option<Duration>,
    fallback: Option<Duration>,
}

impl Overrides {
    /// Joins the lists. The times of `inner` win.
    fn then(self, inner: Self) -> Self {
        Self {
            resident_commands: [self.resident_commands, inner.resident_commands].concat(),
            sampling: inner.sampling.or(self.sampling),
            fallback: inner.fallback.or(self.fallback),
        }
    }
}

/// A device can have the keys directly, or under `execTimeout`.
pub(super) fn of_device(device: &Section) -> Result<Overrides> {
    Ok(nested(device)?.then(overrides(device)?))
}

pub(super) fn nested(section: &Section) -> Result<Overrides> {
    section.get("execTimeout").section(overrides)
}

fn overrides(section: &Section) -> Result<Overrides> {
    Ok(Overrides {
        resident_commands: section.get("residentCommands").each(Field::string)?,
        sampling: section.get("samplingTimeoutMs").milliseconds()?,
        fallback: section.get("fallbackTimeoutMs").milliseconds()?,
    })
}
