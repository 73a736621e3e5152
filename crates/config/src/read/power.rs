//! The `power` and `flash` sections.

use std::time::Duration;

use super::field::{Field, Result};
use super::section::Section;
use super::yaml::Value;
use crate::words::flag;
use crate::{HostCommand, LineSequence, Means, Power, Recipe, Trusted};

const MAX_SEQUENCE: Duration = Duration::from_secs(60);

pub fn power(field: Field) -> Result<Power> {
    let power = Section::new(field, &[&["on", "off", "cycle", "reset", "offMs", "timeoutMs"]])?;
    let timeout = power.get("timeoutMs").milliseconds(Power::TIMEOUT_MS)?;
    let means = |key| means(power.get(key), timeout);
    Ok(Power {
        on: means("on")?,
        off: means("off")?,
        cycle: means("cycle")?,
        reset: means("reset")?,
        off_time: power.get("offMs").milliseconds(Power::OFF_MS)?,
        timeout,
    })
}

fn means(field: Field, timeout: Duration) -> Result<Option<Means>> {
    let (command, lines) = match field.value() {
        Value::Map(_) => {
            let means = Section::new(field.clone(), &[&["command", "lines"]])?;
            (command(&means.get("command"), timeout)?, means.get("lines").parse(sequence)?)
        }
        _ => (command(&field, timeout)?, None),
    };
    match (command, lines) {
        (Some(_), Some(_)) => Err(field.error("takes command or lines, not both")),
        (command, lines) => Ok(command.map(Means::Command).or(lines.map(Means::Lines))),
    }
}

fn sequence(text: &str) -> std::result::Result<LineSequence, String> {
    let is_short = |sequence: &LineSequence| sequence.length() <= MAX_SEQUENCE;
    Some(text.parse()?).filter(is_short).ok_or_else(|| "may last 60 s at most".into())
}

pub fn recipes(field: Field) -> Result<Vec<Recipe>> {
    Section::of_names(field)?.entries().map(|(name, field)| recipe(name, field)).collect()
}

fn recipe(name: &str, field: Field) -> Result<Recipe> {
    let recipe = Section::new(field, &[&["command", "timeoutMs", "releasePort", "reset"]])?;
    let command = command(&recipe.get("command"), recipe.get("timeoutMs").milliseconds(600_000)?)?;
    Ok(Recipe {
        name: name.into(),
        command: command.ok_or_else(|| recipe.field.error("needs a command"))?,
        releases_port: recipe.get("releasePort").parse(flag)?.unwrap_or(true),
        resets: recipe.get("reset").parse(flag)?.unwrap_or(false),
    })
}

fn command(field: &Field, timeout: Duration) -> Result<Option<Trusted<HostCommand>>> {
    let Some(written) = field.argv()? else { return Ok(None) };
    let cwd = field.reading.command_folder.clone();
    let approved = field.reading.claim(&["command", &field.reading.folder.to_string_lossy(), &field.key], &written);
    if approved.is_some_and(|argv| argv != written) {
        field.warn("stays as first loaded until a restart");
    }
    Ok(Some(approved.map(|argv| HostCommand { argv: argv.to_vec(), cwd, timeout }).ok_or_else(|| field.withhold())))
}
