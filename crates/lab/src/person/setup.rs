//! What a person does to a folder and its config.

use std::path::{Path, PathBuf};

use boardhand_api::{Code, Error};
use boardhand_config::{ConfigSource, Environment, Setting};
use boardhand_link::HostKeys;
use boardhand_setup::{Init, Outcome, Step, Uninstall};
use serde::Serialize;

use crate::lab::Lab;

/// The settings in force, with no secret among them.
#[derive(Serialize)]
pub struct Resolved {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    pub settings: Vec<Setting>,
    pub warnings: Vec<String>,
}

/// Sets `folder` up, and trusts the config that is found there.
pub fn init(lab: &Lab, folder: &Path, init: &Init) -> Result<Vec<Step>, Error> {
    let environment = Environment { cwd: lab.environment.cwd.join(folder), ..lab.environment.clone() };
    let found = ConfigSource::find(None, &environment).found();
    // The user's own may be below the folder too, if that is their home.
    let is_users =
        |path: &PathBuf| environment.config_dir.as_ref().is_some_and(|own| path.starts_with(own.join("boardhand")));
    let (users, found) = (found.clone().filter(is_users), found.filter(|path| !is_users(path)));
    let found = found.and_then(|path| Some(path.strip_prefix(&environment.cwd).ok()?.to_str()?.replace('\\', "/")));
    let mut steps = boardhand_setup::init(folder, found.as_deref(), init).map_err(unusable)?;
    if init.writes_config {
        let path = found.unwrap_or(boardhand_setup::CONFIG.into());
        let (outcome, detail) = match ConfigSource::find(Some(path.clone().into()), &environment).trust() {
            Ok(_) => (Outcome::Trusted, users.map(|own| format!("here it takes the place of {}", own.display()))),
            Err(error) => (Outcome::Failed, Some(format!("it is not trusted: {error}"))),
        };
        steps.push(Step { path, outcome, detail });
    }
    Ok(steps)
}

pub fn uninstall(folder: &Path, uninstall: &Uninstall) -> Result<Vec<Step>, Error> {
    boardhand_setup::uninstall(folder, uninstall).map_err(unusable)
}

/// All settings, or only those of `board`.
pub fn resolved_config(lab: &Lab, board: Option<&str>) -> Result<Resolved, Error> {
    let config = lab.source.current()?;
    let mut settings = config.settings.clone();
    if let Some(name) = board {
        let names: Vec<_> = config.boards.iter().map(|board| board.name.as_str()).collect();
        let known =
            if names.is_empty() { "There are none.".into() } else { format!("There are: {}.", names.join(", ")) };
        config.board(name).ok_or_else(|| Error::invalid(format!("no board is named {name}")).with_hint(known))?;
        // Of `cam` and `cam.2`, a key is the longer one's.
        let owner = |key: &str| names.iter().filter(|name| key.starts_with(&format!("devices.{name}."))).max();
        settings.retain(|setting| owner(&setting.key) == Some(&name));
    }
    lab.add_secrets_of(&config);
    let (secrets, mut warnings) = (lab.secrets(), config.warnings.clone());
    settings.iter_mut().map(|setting| &mut setting.value).chain(&mut warnings).for_each(|text| secrets.mask(text));
    Ok(Resolved { path: config.path.as_ref().map(|path| path.display().to_string()), settings, warnings })
}

/// Trusts the config that was found, and returns its path.
pub fn trust_config(lab: &Lab) -> Result<PathBuf, Error> {
    Ok(lab.source.trust()?)
}

/// Forgets a host's SSH key, so that its next one is trusted. `false` if none was stored.
pub fn forget_host_key(lab: &Lab, host: &str, port: u16) -> Result<bool, Error> {
    let path = lab.environment.known_hosts();
    let unwritable = |error| Error::new(Code::Io, format!("cannot rewrite {}: {error}", path.display()));
    HostKeys::at(path.clone()).forget(host, port).map_err(unwritable)
}

fn unusable(cause: String) -> Error {
    Error::new(Code::Io, cause).with_hint("Correct that, and run this again.")
}
