//! U-Boot's `gpio`. A pin stays as it was left, so an output that no driver has claimed counts as held.

use std::time::Duration;

use async_trait::async_trait;

use super::Uboot;
use crate::{
    Error, Result,
    gpio::{Chip, Direction, GpioAccess, Line, LineFilter},
    value::is_plain,
};

#[async_trait]
impl GpioAccess for Uboot<'_> {
    async fn list_chips(&self, _: &LineFilter) -> Result<Vec<Chip>> {
        let output = self.run("gpio status -a", Duration::ZERO).await?;
        if output.contains("Usage:") {
            return Err(Error::unsupported("this U-Boot's `gpio` has no `status`, so its pins cannot be found"));
        }
        let mut banks = Vec::<Chip>::new();
        for row in output.lines() {
            if let Some(name) = row.strip_prefix("Bank ").and_then(|rest| rest.strip_suffix(':')) {
                // Some versions repeat the heading.
                if banks.last().is_none_or(|bank| bank.name != name) {
                    banks.push(Chip { name: name.into(), ..Chip::default() });
                }
            } else if let Some(bank) = banks.last_mut() {
                bank.lines.extend(line(&bank.name, row));
                bank.count = bank.lines.len() as u32;
            }
        }
        Ok(banks)
    }

    /// `gpio status` has told every value that can be known without changing the pin.
    async fn get(&self, line: &Line) -> Result<bool> {
        Err(Error::unsupported(format!("U-Boot does not tell the value of {line}")))
    }

    async fn set(&self, line: &Line, level: bool, pulse: Option<Duration>) -> Result<()> {
        let pin = pin(line)?;
        let drive = |level| format!("gpio {} {pin}", if level { "set" } else { "clear" });
        let Some(time) = pulse else { return self.change(&drive(level), Duration::ZERO).await };
        // Without it the pulse would still come, but far too short.
        self.run("sleep 0", Duration::ZERO).await?;
        self.change(&format!("{};sleep {};{}", drive(!level), time.as_secs_f64(), drive(level)), time).await
    }

    async fn release(&self, line: &Line) -> Result<()> {
        self.change(&format!("gpio input {}", pin(line)?), Duration::ZERO).await
    }
}

impl Uboot<'_> {
    async fn change(&self, commands: &str, extra_time: Duration) -> Result<()> {
        let output = self.run(commands, extra_time).await?;
        if output.contains("Warning: value of pin is still") {
            self.0.note("The pin did not read back as it was driven: its pad may have no input path, or be shorted.");
        }
        if output.contains("gpio: pin ") { Ok(()) } else { Err(Error::from_system_text("U-Boot's gpio", &output)) }
    }
}

fn pin(line: &Line) -> Result<String> {
    let pin = format!("{}{}", line.chip, line.offset);
    if is_plain(&pin) { Ok(pin) } else { Err(Error::unsupported(format!("{line} has a name that cannot be typed"))) }
}

/// From `GPIO1_5: input: 0 [ ]`, `GPIO1_5: output: 1 [x] consumer` or `GPIO1_5: func uart`.
fn line(bank: &str, row: &str) -> Option<Line> {
    let (offset, rest) = row.strip_prefix(bank)?.split_once(": ")?;
    let mut line = Line { chip: bank.into(), offset: offset.parse().ok()?, ..Line::default() };
    line.name = Some(format!("{bank}{offset}"));
    match rest.split_once(": ").filter(|_| !rest.starts_with("func")) {
        Some((direction, state)) => {
            line.direction = Direction::named(direction);
            line.value = state.get(..1).and_then(|value| value.parse().ok());
            let claim = state.split_once("[x]").map(|(_, consumer)| consumer.trim());
            line.consumer = claim.filter(|consumer| *consumer != "cmd_gpio").map(Into::into);
        }
        None => line.consumer = rest.starts_with("func").then(|| rest.trim().into()),
    }
    line.held = line.direction == Some(Direction::Output) && line.consumer.is_none();
    Some(line)
}
