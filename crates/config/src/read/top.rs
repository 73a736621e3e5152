//! The keys at the top of the file.

use std::collections::BTreeMap;

use boardhand_triage::Rules;

use super::field::{Field, Result};
use super::section::Section;
use super::yaml::Node;
use super::{allow, board, labgrid, profile, triage, unlock};
use crate::values::{did_you_mean, flag, number};
use crate::{Board, Config, Recording};

pub fn config(top: &Section) -> Result<Config> {
    let reader = top.field.reader;
    let extension = &reader.environment.extension;
    let devices = top.get("devices");
    let entries = devices.entries()?.filter(|_| reader.included.is_empty());
    let alerts = top.get("alerts").section(|section| triage::alerts(section, &Rules::default()))?;
    let profiles = profile::profiles(&top.get("profiles"))?;
    reader.profiles.replace(profiles.clone());
    let read_board = |name: &str, field: Field| board::board(name, field, &alerts);
    let mut boards = entries.map(|(name, field)| read_board(name, field)).collect::<Result<_>>()?;
    let default_field = top.get("default");
    let preferred = extension.add_boards(&mut boards, &devices, &default_field, &read_board)?;

    let (defaults, log_bytes) = (Config::default(), top.get("logBytes"));
    log_bytes.list_default(defaults.log_bytes);
    // Only variables set these, for targets that are not a configured board.
    let unset = |key| top.field.child(key, &Node::NULL);
    let mut config = Config {
        path: reader.document.map(|document| document.path.clone()),
        log_bytes: log_bytes.parse(|text| number(text, 64 << 10..=1 << 30))?.unwrap_or(defaults.log_bytes),
        default: default(&default_field, &boards, preferred)?.inspect(|name| default_field.list_default(name)),
        boards,
        profiles,
        alerts,
        coordinator: top.get("labgrid").section(labgrid::labgrid)?,
        tools: tools(&top.get("tools"))?,
        recording: recording(top)?,
        psh: unset("psh").section(unlock::psh)?,
        key_provider: reader.with_defaults_if(|_| false, || unset("keyProvider").section(unlock::key_provider))?,
        ..defaults
    };
    allow::read(top, &mut config)?;
    extension.read(top, &mut config)?;
    Ok(config)
}

fn default(field: &Field, boards: &[Board], preferred: Option<&str>) -> Result<Option<String>> {
    let names = || boards.iter().map(|board| board.name.as_str());
    let only = |names: Vec<&str>| (names.len() == 1).then(|| names.concat());
    let Some(name) = field.text()?.map(str::trim) else {
        let preferred = names().find(|&name| Some(name) == preferred);
        return Ok(preferred.map(Into::into).or(only(names().collect())));
    };
    let found = only(names().filter(|&known| known == name).collect())
        .or_else(|| only(names().filter(|known| known.eq_ignore_ascii_case(name)).collect()));
    // Falling back on another board would send commands where they were not meant to go.
    if found.is_none() && !boards.is_empty() {
        let guess = did_you_mean(name, names());
        field.warn(&format!("names no board{}", guess.unwrap_or_default()));
    }
    Ok(found)
}

fn tools(field: &Field) -> Result<BTreeMap<String, bool>> {
    let mut switches = BTreeMap::new();
    for (name, tool) in field.entries()? {
        let enabled = tool.section(|tool| tool.get("enabled").parse(flag))?;
        switches.extend(enabled.map(|enabled| (name.to_owned(), enabled)));
    }
    Ok(switches)
}

fn recording(top: &Section) -> Result<Recording> {
    let room_bytes = top.get("recordBytes").parse(|text| number(text, 256 << 10..=1 << 40))?;
    Ok(Recording {
        all: top.get("record").parse(flag)?,
        room_bytes: room_bytes.unwrap_or(Recording::default().room_bytes),
    })
}
