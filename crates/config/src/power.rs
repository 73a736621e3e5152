//! A board's configured ways to switch power and to flash.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use boardhand_link::ModemLines;

use crate::ConfigError;

/// A program on this machine, which is run without a shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostCommand {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub timeout: Duration,
}

/// An error says that the command waits for the user's trust.
pub type Trusted<T> = Result<T, ConfigError>;

#[derive(Clone, Debug)]
pub enum PowerMethod {
    Command(Trusted<HostCommand>),
    Lines(LineSequence),
}

#[derive(Clone, Debug)]
pub struct Power {
    pub on: Option<PowerMethod>,
    pub off: Option<PowerMethod>,
    pub cycle: Option<PowerMethod>,
    pub reset: Option<PowerMethod>,
    /// Between `off` and `on`, when they stand in for `cycle`.
    pub off_time: Duration,
    /// The time limit for each command.
    pub timeout: Duration,
}

impl Power {
    pub fn can_restart(&self) -> bool {
        self.reset.is_some() || self.cycle.is_some() || (self.off.is_some() && self.on.is_some())
    }
}

impl Default for Power {
    fn default() -> Self {
        let (off_time, timeout) = (Duration::from_secs(2), Duration::from_secs(60));
        Self { on: None, off: None, cycle: None, reset: None, off_time, timeout }
    }
}

#[derive(Clone, Debug)]
pub struct Recipe {
    pub name: String,
    /// `{port}` and `{image}` in its arguments are still to be filled in.
    pub command: Trusted<HostCommand>,
    pub releases_port: bool,
    /// Whether the board's GDB server is stopped meanwhile. `None` leaves that to the command's words.
    pub releases_probe: Option<bool>,
    /// Whether the board is reset once the port is back, so that all of its boot is seen.
    pub resets: bool,
}

/// Each setting of DTR and RTS, and how long it is held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineSequence(pub Vec<(ModemLines, Duration)>);

impl LineSequence {
    pub const FORM: &str = r#"levels and pauses, such as "dtr=0 rts=1, 100ms, rts=0""#;

    pub fn length(&self) -> Duration {
        self.0.iter().fold(Duration::ZERO, |total, (_, pause)| total.saturating_add(*pause))
    }

    fn parse(text: &str) -> Option<Self> {
        let mut steps: Vec<(ModemLines, Duration)> = Vec::new();
        for word in text.to_ascii_lowercase().split([' ', ',', ';']).filter(|word| !word.is_empty()) {
            let Some((line, level)) = word.split_once('=') else {
                let (_, pause) = steps.last_mut()?;
                *pause = pause.saturating_add(Duration::from_millis(word.trim_end_matches("ms").parse().ok()?));
                continue;
            };
            // Levels with no pause between them are set together.
            if steps.last().is_none_or(|(_, pause)| !pause.is_zero()) {
                steps.push((ModemLines::default(), Duration::ZERO));
            }
            let (lines, _) = steps.last_mut()?;
            let line = if line == "dtr" { &mut lines.dtr } else { (line == "rts").then_some(&mut lines.rts)? };
            let level = ["0", "1", "off", "on", "false", "true"].iter().position(|known| *known == level)? % 2 == 1;
            if line.replace(level).is_some() {
                return None;
            }
        }
        (!steps.is_empty()).then_some(Self(steps))
    }
}

impl FromStr for LineSequence {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).ok_or_else(|| format!("must be {}", Self::FORM))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_between_pauses_are_set_together() {
        let lines = |dtr, rts| ModemLines { dtr, rts };
        let first = (lines(Some(false), Some(true)), Duration::from_millis(100));
        let expected = LineSequence(vec![first, (lines(None, Some(false)), Duration::ZERO)]);
        assert_eq!(LineSequence::parse("DTR=0, rts=on, 100ms, rts=0"), Some(expected));
        for wrong in ["", "100ms", "cts=1", "dtr=2", "dtr=1 dtr=0", "dtr=1 soon"] {
            assert_eq!(LineSequence::parse(wrong), None, "{wrong}");
        }
    }
}
