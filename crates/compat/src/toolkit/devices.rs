//! Finding a configured device, which is the toolkit's word for a board.

use std::sync::Arc;

use boardhand_config::{Board, Config};
use boardhand_lab::{Lab, ops::list::SessionInfo};

use super::text::{lines, or};

pub struct Devices {
    pub config: Arc<Config>,
    /// Set if an edit has broken the config. `config` is then the one from before the edit.
    error: Option<String>,
}

impl Devices {
    pub fn of(lab: &Lab) -> Self {
        let (config, error) = lab.refresh_config();
        Self { config, error: error.map(|error| error.message) }
    }

    /// What is wrong with the config, which may be why a device is missing.
    pub fn faults(&self) -> impl Iterator<Item = &String> {
        self.error.iter().chain(&self.config.warnings)
    }

    /// The device to connect to: that of this name, or else the default one. Fails while the config is broken.
    pub fn find(&self, name: Option<&str>) -> Result<&Board, String> {
        if self.error.is_some() { Err(lines(self.faults())) } else { self.last_known(name) }
    }

    pub fn last_known(&self, name: Option<&str>) -> Result<&Board, String> {
        let name = name.filter(|name| !name.is_empty()).or(self.config.default.as_deref());
        name.and_then(|name| self.config.board(name)).ok_or_else(|| {
            let names = Vec::from_iter(self.config.boards.iter().map(|board| board.name.as_str())).join(", ");
            let what = name.map_or("There is no default device.".into(), |it| format!("Device '{it:.80}' not found."));
            lines([format!("{what} Available devices: {}", or(names, "(none)")), lines(self.faults())])
        })
    }

    pub fn of_session(&self, session: &SessionInfo) -> Option<&Board> {
        self.config.board(session.board.as_ref()?)
    }

    /// Says that `device` has no such link, and what in the config may be the cause.
    pub fn missing_link(&self, device: &Board, link: &str) -> String {
        lines([format!("Device '{}' does not support {link}.", device.name), lines(self.faults())])
    }
}
