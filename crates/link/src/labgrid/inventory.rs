//! What the coordinator has told of its places and resources, and what follows from it. No I/O.

use std::collections::BTreeMap;

use glob::Pattern;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    FarmError,
    messages::{Match, Path, Place, Reservation, Resource, Update},
};
use crate::{Address, LinkError, Socket};

const CONSOLE_CLASS: &str = "NetworkSerialPort";
/// Those for which `labgrid-client power` has a driver.
const POWER_CLASSES: [&str; 7] = [
    "NetworkPowerPort",
    "NetworkUSBPowerPort",
    "NetworkSiSPMPowerPort",
    "PDUDaemonPort",
    "TasmotaPowerPort",
    "NetworkYKUSHPowerPort",
    "NetworkSysfsGPIO",
];
const MAX_NAMES_IN_ERROR: usize = 20;

/// It has none of the resources' parameters, among which are passwords.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PlaceInfo {
    /// The target that opens it.
    pub target: String,
    /// Its name at the coordinator.
    pub name: String,
    /// Its other names.
    pub aliases: Vec<String>,
    /// Its tags at the coordinator.
    pub tags: BTreeMap<String, String>,
    /// Its comment at the coordinator.
    pub comment: String,
    /// Who has acquired it, as `HOST/USER`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
    /// Who has reserved it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserved_for: Option<String>,
    /// Whether this user has it, has been let in, or could acquire it.
    pub usable: bool,
    /// The names of its serial consoles.
    pub consoles: Vec<String>,
    /// Whether it has a power switch.
    pub power: bool,
}

pub struct Console {
    pub name: String,
    pub socket: Socket,
    pub speed: Option<u32>,
}

pub struct Inventory {
    user: String,
    places: BTreeMap<String, Place>,
    resources: BTreeMap<Path, Resource>,
    pub reservations: Vec<Reservation>,
}

impl Inventory {
    pub fn new(user: &str) -> Self {
        Self { user: user.into(), places: BTreeMap::new(), resources: BTreeMap::new(), reservations: Vec::new() }
    }

    pub fn update(&mut self, Update { resource, del_resource, place, del_place }: Update) {
        self.resources.extend(resource.map(|resource| (resource.path.clone(), resource)));
        self.places.extend(place.map(|place| (place.name.clone(), place)));
        del_resource.and_then(|path| self.resources.remove(&path));
        del_place.and_then(|name| self.places.remove(&name));
    }

    pub fn list(&self) -> Vec<PlaceInfo> {
        let info = |place: &Place| PlaceInfo {
            target: super::Place::named(&place.name).to_string(),
            name: place.name.clone(),
            aliases: place.aliases.clone(),
            tags: place.tags.clone(),
            comment: place.comment.clone(),
            holder: Some(place.acquired.clone()).filter(|holder| !holder.is_empty()),
            reserved_for: self.reserved_for(place).map(Into::into),
            usable: self.check_usable(place).is_ok(),
            consoles: self.consoles(place).map(|(name, _)| name.into()).collect(),
            power: self.resources(place).any(|(_, resource)| POWER_CLASSES.contains(&&*resource.class)),
        };
        self.places.values().map(info).collect()
    }

    /// By its whole name or alias: a part of one, which labgrid-client takes, may come to mean another board.
    pub fn place(&self, name: &str) -> Result<&Place, FarmError> {
        let aliased =
            |alias: &str| Vec::from_iter(self.places.values().filter(|it| it.aliases.iter().any(|a| a == alias)));
        let ranks = [Vec::from_iter(self.places.get(name)), aliased(&self.own_alias(name)), aliased(name)];
        match ranks.iter().find(|found| !found.is_empty()).map(Vec::as_slice) {
            Some([place]) => Ok(place),
            Some(several) => Err(FarmError::Missing(format!(
                "{name} is an alias of several places: {}",
                names(several.iter().map(|place| &*place.name))
            ))),
            None => Err(FarmError::Missing(format!(
                "the farm has no place {name}; its places: {}",
                names(self.places.keys().map(String::as_str))
            ))),
        }
    }

    /// To labgrid-client a reservation's `+TOKEN` and the user's own aliases come before a place's name.
    pub fn is_shadowed(&self, name: &str) -> bool {
        let alias = self.own_alias(name);
        name.starts_with('+') || self.places.values().any(|other| other.name != name && other.aliases.contains(&alias))
    }

    fn own_alias(&self, name: &str) -> String {
        format!("{}:{name}", self.user.rsplit('/').next().unwrap_or_default())
    }

    pub fn note_acquired(&mut self, name: &str) {
        if let Some(place) = self.places.get_mut(name) {
            place.acquired.clone_from(&self.user);
        }
    }

    /// Whether it is ours, or could be acquired.
    pub fn check_usable(&self, place: &Place) -> Result<(), FarmError> {
        let shared = || self.resources(place).find(|(_, resource)| !resource.acquired.is_empty());
        let obstacle = if self.is_ours(place) {
            return Ok(());
        } else if !place.acquired.is_empty() {
            format!("is held by {}", place.acquired)
        } else if let Some(owner) = self.reserved_for(place).filter(|owner| *owner != self.user) {
            format!("is reserved for {owner}")
        } else if let Some((name, Resource { acquired, .. })) = shared() {
            match self.places.get(acquired).filter(|other| !other.acquired.is_empty()) {
                Some(other) => format!("shares {name} with place {acquired}, which is held by {}", other.acquired),
                None => format!("needs {name}, which its exporter has marked as acquired by {acquired}"),
            }
        } else {
            return Ok(());
        };
        Err(FarmError::Taken(format!("place {} {obstacle}", place.name)))
    }

    /// The place, which was ours and must still be.
    pub fn still_ours(&self, name: &str) -> Result<&Place, FarmError> {
        let fate = match self.places.get(name) {
            Some(place) if self.is_ours(place) => return Ok(place),
            Some(place) if place.acquired.is_empty() => "has been released, or its coordinator restarted".into(),
            Some(place) => format!("is now held by {}", place.acquired),
            None => "has been deleted".into(),
        };
        Err(FarmError::Taken(format!("place {name} {fate}")))
    }

    /// Of an acquired place.
    pub fn console(&self, place: &Place, wanted: Option<&str>) -> Result<Console, LinkError> {
        let all = Vec::from_iter(self.consoles(place));
        let named = |wanted| all.iter().find(|(name, _)| *name == wanted);
        let missing = |what: String| FarmError::Missing(format!("place {} {what}", place.name));
        let known = names(all.iter().map(|(name, _)| *name));
        let (name, resource) = match (wanted, all.as_slice()) {
            (_, []) => Err(missing("has no serial console, or its exporter is down".into())),
            (None, [only]) => Ok(only),
            (None, _) => named("default").ok_or(missing(format!("has several consoles; add /NAME for one of {known}"))),
            (Some(wanted), _) => named(wanted).ok_or(missing(format!("has no console {wanted}, only {known}"))),
        }?;
        if resource.extra.get("proxy_required").is_some_and(|value| value.flag) {
            let why = format!("the exporter of place {} is isolated, and boardhand opens no SSH tunnels", place.name);
            return Err(LinkError::Unsupported(why));
        }
        let text = |key: &str| resource.params.get(key)?.text.as_deref();
        let number = |key: &str| resource.params.get(key)?.number;
        let address = text("host").and_then(|host| address(host, number("port"))).filter(|_| resource.is_available);
        let address = address.ok_or_else(|| missing(format!("has a console {name}, but its port is absent now")))?;
        let socket = match text("protocol").unwrap_or("rfc2217") {
            "rfc2217" => Socket::Rfc2217(address),
            "raw" => Socket::Tcp(address),
            other => return Err(LinkError::Unsupported(format!("console {name} has the unknown protocol {other}"))),
        };
        Ok(Console { name: (*name).into(), socket, speed: number("speed").and_then(|speed| speed.try_into().ok()) })
    }

    fn is_ours(&self, place: &Place) -> bool {
        place.acquired == self.user || (!place.acquired.is_empty() && place.allowed.contains(&self.user))
    }

    fn reserved_for(&self, place: &Place) -> Option<&str> {
        self.reservations.iter().find(|it| it.token == place.reservation).map(|it| &*it.owner)
    }

    /// Each under the name that it has in this place. An acquired place has only what it got then.
    fn resources<'a>(&'a self, place: &'a Place) -> impl Iterator<Item = (&'a str, &'a Resource)> {
        let is_within = |resource: &&Resource| place.acquired.is_empty() || resource.acquired == place.name;
        self.resources.values().filter(is_within).filter_map(|resource| {
            let Match { rename, .. } = place.matches.iter().find(|patterns| fits(patterns, resource))?;
            Some((if rename.is_empty() { &*resource.path.name } else { rename }, resource))
        })
    }

    fn consoles<'a>(&'a self, place: &'a Place) -> impl Iterator<Item = (&'a str, &'a Resource)> {
        self.resources(place).filter(|(_, resource)| resource.class == CONSOLE_CLASS)
    }
}

fn fits(
    Match { exporter, group, class, name, .. }: &Match,
    Resource { path, class: its_class, .. }: &Resource,
) -> bool {
    let fits = |pattern: &str, text: &str| {
        let is_literal = !pattern.contains(['*', '?', '[']);
        pattern == "*" || pattern == text || (!is_literal && Pattern::new(pattern).is_ok_and(|it| it.matches(text)))
    };
    fits(group, &path.group)
        && fits(exporter, &path.exporter)
        && fits(class, its_class)
        && (name.is_empty() || fits(name, &path.name))
}

/// A port within `host` comes first, as in labgrid.
fn address(host: &str, port: Option<u64>) -> Option<Address> {
    let (host, port) = match host.rsplit_once(':') {
        Some((host, own)) if host.ends_with(']') || !host.contains(':') => (host, own.parse().ok()?),
        _ => (host, port?.try_into().ok()?),
    };
    Some(Address { host: host.trim_matches(['[', ']']).into(), port })
}

fn names<'a>(all: impl ExactSizeIterator<Item = &'a str>) -> String {
    let (count, shown) = (all.len(), Vec::from_iter(all.take(MAX_NAMES_IN_ERROR)).join(", "));
    match count {
        0 => "none".into(),
        1..=MAX_NAMES_IN_ERROR => shown,
        _ => format!("{shown} and {} more", count - MAX_NAMES_IN_ERROR),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_may_bring_its_port() {
        let found = |host, port| address(host, port).map(|address| address.to_string());
        assert_eq!(found("rack.invalid", Some(7)).unwrap(), "rack.invalid:7");
        assert_eq!(found("rack.invalid:8", Some(7)).unwrap(), "rack.invalid:8");
        assert_eq!(found("[::1]:8", None).unwrap(), "[::1]:8");
        assert_eq!(found("[::1]", Some(7)), found("::1", Some(7)));
        assert_eq!((found("rack.invalid", None), found("rack.invalid", Some(65536))), (None, None));
    }
}
