//! The keys that configure alerts and name ELF files.

use std::path::PathBuf;

use boardhand_triage::{OwnPattern, Rules, Severity};

use super::field::{Field, Result, loose_pattern};
use super::section::Section;
use super::yaml::Value;
use crate::{paths, values};

/// The rules in this section, and then the inherited ones.
pub fn alerts(alerts: &Section, inherited: &Rules) -> Result<Rules> {
    let mut rules = Rules {
        patterns: alerts.get("patterns").entries()?.map(own_pattern).collect::<Result<_>>()?,
        muted_lines: alerts.get("muteLines").each(|item| item.parse(line_pattern))?,
        muted_patterns: inherited.muted_patterns.clone(),
    };
    rules.patterns.extend_from_slice(&inherited.patterns);
    rules.muted_lines.extend_from_slice(&inherited.muted_lines);
    for item in alerts.get("mute").items() {
        let Some(name) = item.text()?.map(str::trim) else { continue };
        let known = rules.names().find(|known| known.eq_ignore_ascii_case(name)).map(String::from);
        if known.is_none() {
            let guess = values::did_you_mean(name, rules.names());
            item.warn(&format!("names no pattern{}", guess.as_deref().unwrap_or("; text belongs in muteLines")));
        }
        rules.muted_patterns.extend(known);
    }
    Ok(rules)
}

fn own_pattern((name, field): (&str, Field)) -> Result<OwnPattern> {
    if name.is_empty() || name.len() > 64 || !name.chars().all(|char| char.is_alphanumeric() || "_-".contains(char)) {
        return Err(field.error("needs a name of up to 64 letters, digits, _ and -"));
    }
    let (regex, severity) = if let Value::Map(_) = field.value() {
        let severities = [("warning", Severity::Warning), ("error", Severity::Error), ("fatal", Severity::Fatal)];
        field.section(|pattern| {
            Ok((pattern.get("match"), pattern.get("severity").parse(|text| values::choose(text, &severities))?))
        })?
    } else {
        (field.clone(), None)
    };
    let regex = regex.parse(line_pattern)?.ok_or_else(|| field.error("needs a pattern, by itself or under `match`"))?;
    Ok(OwnPattern { name: name.into(), severity: severity.unwrap_or(Severity::Error), regex })
}

fn line_pattern(text: &str) -> Result<regex::Regex, String> {
    let regex = loose_pattern(text)?;
    if regex.is_match("") { Err("matches an empty line, so it says nothing about any other".into()) } else { Ok(regex) }
}

pub fn elf(field: &Field) -> Result<Vec<PathBuf>> {
    field.each(|item| file(item, "elf"))
}

/// A file to read, which needs trust as this `kind` if it is on another volume.
pub fn file(field: &Field, kind: &str) -> Result<Option<PathBuf>> {
    // On Windows, opening a file on a server logs in to that server.
    let is_approved = |path: &PathBuf| {
        paths::volume(path).is_none_or(|volume| Some(&volume) == paths::volume(&field.reader.folder).as_ref())
            || field.reader.claim(&[kind, &path.to_string_lossy()], &[]).is_some()
    };
    let path = field.path()?;
    if path.as_ref().is_some_and(|path| !is_approved(path)) {
        field.withhold();
        return Ok(None);
    }
    Ok(path)
}
