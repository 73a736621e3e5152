//! How each set changes the rights of its own tools.

use std::sync::Arc;

use boardhand_config::extension::{Result, Section};
use boardhand_config::{Allow, Buses, Config, Local};

use super::{Lists, Settings};

/// Some of the toolkit's tools exist to run PowerShell, so they may until `allow.local` is set.
pub fn toolkit(config: &Config, allow: &mut Allow) {
    allow.plain_powershell = Settings::of(config).is_local_unset;
}

/// This set exists to run shells, so it may start any program until `allow.local` is set.
pub fn terminal(config: &Config, allow: &mut Allow) {
    if Settings::of(config).is_local_unset {
        allow.local = Local::Everything;
    }
}

/// The set's own lists bind it. Without any, no program or address is allowed.
pub fn pty_server(_: &Config, allow: &mut Allow) {
    allow.allowlist.get_or_insert_with(|| Arc::new(Lists::default()));
    allow.uses_allowlist = true;
}

/// Serving this set allows buses, unless `allow.buses` is set. Do not apply it while the config has an
/// error, since the file may forbid them.
pub fn hardware(_: &Config, allow: &mut Allow) {
    allow.buses.get_or_insert(Buses::Everything);
}

/// Whether `allow.local` has been unset for the whole run, so that no edit can give back a right. A
/// file that cannot be read may have set it.
pub(super) fn is_local_unset(top: &Section) -> Result<bool> {
    let reader = top.field.reader;
    let is_set = top.get("allow").entries()?.any(|(key, field)| key == "local" && !field.is_null());
    Ok(!is_set && !reader.is_fallback && reader.previous.is_none_or(|config| Settings::of(config).is_local_unset))
}
