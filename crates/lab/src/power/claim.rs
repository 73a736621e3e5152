//! A labgrid place, for the length of a power job.

use std::{path::PathBuf, sync::Arc};

use boardhand_api::{Code, Error};
use boardhand_config::{HostCommand, Power};
use boardhand_link::{Farm, Hold, Holds};

pub(crate) const CLIENT: &str = "labgrid-client";

/// With these, labgrid-client would read a test suite's setup, or boot the board into a state of it.
pub(crate) const CLIENT_VARIABLES: &[&str] = &["LG_ENV", "LG_STATE", "STATE", "LG_INITIAL_STATE"];

/// The place that a power job must hold, so that it never reaches a board that is someone else's.
pub(crate) struct Claim {
    pub(crate) holds: Arc<Holds>,
    pub(crate) farm: Farm,
    pub(crate) place: String,
    pub(crate) cwd: PathBuf,
    pub(crate) power: Power,
}

impl Claim {
    pub(crate) async fn take(&self) -> Result<Hold, Error> {
        Ok(self.holds.take(&self.farm, &self.place).await?)
    }

    /// A farm's power drivers are labgrid's Python, which runs on the client's side.
    pub(crate) fn power_command(&self, hold: &Hold, action: &str) -> Result<HostCommand, Error> {
        if hold.is_shadowed() {
            let message = format!("labgrid-client would take the name {} for another place", hold.place());
            return Err(Error::new(Code::Unsupported, message).with_hint("The user can remove that alias of theirs."));
        }
        let argv = vec![
            CLIENT.into(),
            format!("--coordinator={}", self.farm.coordinator),
            format!("--place={}", hold.place()),
            "power".into(),
            format!("--delay={}", self.power.off_time.as_secs_f64()),
            action.into(),
        ];
        Ok(HostCommand { argv, cwd: self.cwd.clone(), timeout: self.power.timeout })
    }
}
