//! The user's labgrid farm, and who they are there.

use boardhand_link::{Address, Place, Port, SerialSettings};

use crate::network::{decode, host_and_port};
use crate::{Board, ConfigError, Environment, SerialLink};

const COORDINATOR_PORT: u16 = 20408;
/// In the order of Python's `getpass.getuser`, after labgrid's own.
const USER_VARIABLES: [&str; 4] = ["LOGNAME", "USER", "LNAME", "USERNAME"];

/// Only the user chooses it, so there is no default.
#[derive(Clone, Debug, Default)]
pub enum Coordinator {
    #[default]
    Unset,
    At(Address),
    /// It is in a config that the user has not trusted.
    Withheld(ConfigError),
    /// A variable is wrong, which must not break the config for all other boards.
    Unusable(ConfigError),
}

pub(crate) fn coordinator(text: &str) -> Result<Address, String> {
    let (host, port) = host_and_port(text.trim()).map_err(|_| "must be HOST or HOST:PORT")?;
    Ok(Address { host, port: port.unwrap_or(COORDINATOR_PORT) })
}

/// What follows `labgrid://`.
pub(crate) fn place(text: &str) -> Result<Port, String> {
    let (name, console) = text.split_once('/').unwrap_or((text, ""));
    let (name, console) = (decode(name), decode(console));
    let is_invalid = |word: &String| word.len() > 255 || word.contains(char::is_control);
    if name.is_empty() || text.contains('?') || is_invalid(&name) || is_invalid(&console) {
        return Err("must have the form labgrid://PLACE or labgrid://PLACE/CONSOLE".into());
    }
    Ok(Port::Place(Place { console: Some(console).filter(|name| !name.is_empty()), ..Place::named(&name) }))
}

impl Board {
    /// A place that is in no config, under the name of its `target`. `None` for any other port.
    pub fn of_place(target: &str, settings: SerialSettings) -> Option<Self> {
        let serial = Some(SerialLink { settings, console: Default::default() });
        Some(Self { name: target.into(), serial, ..Self::default() }).filter(|board| board.farm_place().is_some())
    }

    /// The name or alias of the place that it is.
    pub fn farm_place(&self) -> Option<&str> {
        if let Port::Place(place) = &self.serial.as_ref()?.settings.port { Some(&place.name) } else { None }
    }
}

impl Environment {
    /// `HOST/USER`, as labgrid-client would form it on this machine.
    pub fn labgrid_user(&self) -> Result<String, ConfigError> {
        let own_host = || gethostname::gethostname().to_string_lossy().into();
        let host = self.variable("LG_HOSTNAME").map_or_else(own_host, String::from);
        let login = || USER_VARIABLES.iter().find_map(|name| self.nonempty_variable(name));
        match self.variable("LG_USERNAME").or_else(login).map(String::from).or_else(account) {
            // Every labgrid-client that looks at the place would fail on a second slash.
            Some(user) if !user.contains('/') && !host.contains('/') => Ok(format!("{host}/{user}")),
            _ => Err(ConfigError::new(
                "labgrid needs a user's and a host's name, with no slash in either",
                "Set LG_USERNAME and LG_HOSTNAME, and start boardhand again.",
            )),
        }
    }
}

#[cfg(unix)]
fn account() -> Option<String> {
    uzers::get_current_username()?.into_string().ok()
}

#[cfg(not(unix))]
fn account() -> Option<String> {
    None
}
