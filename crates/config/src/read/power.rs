//! The `power` and `flash` sections.

use std::time::Duration;

use super::field::{Field, Result};
use super::section::Section;
use super::yaml::Value;
use crate::values::flag;
use crate::{HostCommand, LineSequence, Power, PowerMethod, Recipe, Trusted};

const MAX_SEQUENCE: Duration = Duration::from_secs(60);
const FLASH_TIMEOUT: Duration = Duration::from_secs(600);

pub fn power(power: &Section) -> Result<Power> {
    let defaults = Power::default();
    let timeout = power.get("timeoutMs").milliseconds()?.unwrap_or(defaults.timeout);
    let method = |key| method(power.get(key), timeout);
    Ok(Power {
        on: method("on")?,
        off: method("off")?,
        cycle: method("cycle")?,
        reset: method("reset")?,
        off_time: power.get("offMs").milliseconds()?.unwrap_or(defaults.off_time),
        timeout,
    })
}

fn method(field: Field, timeout: Duration) -> Result<Option<PowerMethod>> {
    let (command, lines) = match field.value() {
        Value::Map(_) => field
            .section(|method| Ok((command(&method.get("command"), timeout)?, method.get("lines").parse(sequence)?)))?,
        _ => (command(&field, timeout)?, None),
    };
    match (command, lines) {
        (Some(_), Some(_)) => Err(field.error("takes command or lines, not both")),
        (command, lines) => Ok(command.map(PowerMethod::Command).or(lines.map(PowerMethod::Lines))),
    }
}

fn sequence(text: &str) -> Result<LineSequence, String> {
    let is_short = |sequence: &LineSequence| sequence.length() <= MAX_SEQUENCE;
    Some(text.parse()?).filter(is_short).ok_or_else(|| "may last 60 s at most".into())
}

pub fn recipes(field: &Field) -> Result<Vec<Recipe>> {
    field.entries()?.map(|(name, field)| field.section(|section| recipe(name, section))).collect()
}

fn recipe(name: &str, recipe: &Section) -> Result<Recipe> {
    let timeout = recipe.get("timeoutMs").milliseconds()?.unwrap_or(FLASH_TIMEOUT);
    let command = command(&recipe.get("command"), timeout)?;
    let [release_port, release_probe, reset] = ["releasePort", "releaseProbe", "reset"].map(|key| recipe.get(key));
    Ok(Recipe {
        name: name.into(),
        command: command.ok_or_else(|| recipe.field.error("needs a command"))?,
        releases_port: release_port.parse(flag)?.unwrap_or(true),
        releases_probe: release_probe.parse(flag)?,
        resets: reset.parse(flag)?.unwrap_or(false),
    })
}

pub fn command(field: &Field, timeout: Duration) -> Result<Option<Trusted<HostCommand>>> {
    Ok(field.argv()?.map(|written| trusted(field, &written, timeout)))
}

/// The command that is `written` in `field`, as the user has trusted it.
pub fn trusted(field: &Field, written: &[String], timeout: Duration) -> Trusted<HostCommand> {
    let cwd = field.reader.command_folder.clone();
    let approved = field.claim_command(written);
    if approved.is_some_and(|argv| argv != written) {
        field.warn("stays as first loaded until a restart");
    }
    approved.map(|argv| HostCommand { argv: argv.to_vec(), cwd, timeout }).ok_or_else(|| field.withhold())
}
