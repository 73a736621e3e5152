//! The user's labgrid farm, under the caller's policy.

use std::{path::PathBuf, sync::Arc};

use boardhand_config::{Board, Coordinator, HostCommand, Power, Target};
use boardhand_link::{Endpoint, Farm, Hold, Holds, Place, PlaceEndpoint, SerialSettings};

use crate::{
    Code, Error, Lab,
    error::{forbidden, untrusted},
    lab::Visit,
};

pub(crate) const CLIENT: &str = "labgrid-client";
/// With these, labgrid-client would read a test suite's setup, or boot the board into a state of it.
pub(crate) const CLIENT_VARIABLES: &[&str] = &["LG_ENV", "LG_STATE", "STATE", "LG_INITIAL_STATE"];

/// The place that an errand must hold, so that it never reaches a board that is someone else's.
pub(crate) struct Claim {
    holds: Arc<Holds>,
    farm: Farm,
    place: String,
    cwd: PathBuf,
    power: Power,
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

impl Lab {
    /// Waits until the places of closed sessions are released, and tells of those that could not be.
    /// They are released even if nobody waits.
    pub async fn await_releases(&self) -> Vec<String> {
        self.holds.await_releases().await
    }
}

impl Visit<'_> {
    pub(crate) fn farm(&self) -> Result<Farm, Error> {
        self.check_config()?;
        match self.config.coordinator.clone() {
            Coordinator::At(coordinator) => Ok(Farm { coordinator, user: self.lab.environment.labgrid_user()? }),
            Coordinator::Unset => Err(Error::new(Code::NotFound, "no labgrid coordinator is set")
                .with_hint("The user can set `labgrid.coordinator` in the config, or LG_COORDINATOR.")),
            Coordinator::Withheld(error) => Err(untrusted(error)),
            Coordinator::Unusable(error) => Err(error.into()),
        }
    }

    pub(crate) fn claim(&self, board: &Board) -> Result<Option<Claim>, Error> {
        let Some(place) = board.farm_place() else { return Ok(None) };
        let (holds, cwd) = (self.lab.holds.clone(), self.lab.environment.state_dir.clone());
        Ok(Some(Claim { holds, farm: self.farm()?, place: place.into(), cwd, power: board.power.clone() }))
    }

    /// The board that `target` is, if it is a place.
    pub(crate) fn place_as_board(&self, target: &str) -> Option<Board> {
        let Ok(Target::Serial(settings)) = Target::parse(target, &self.config) else { return None };
        Board::of_place(target, settings)
    }

    pub(crate) fn place_endpoint(&self, place: Place, line: SerialSettings) -> Result<Box<dyn Endpoint>, Error> {
        let authority = self.caller.authority(&self.config);
        let guard = move |host: &str, address, named_by| {
            authority.network().exporter(host, address, named_by).map_err(forbidden)
        };
        Ok(Box::new(PlaceEndpoint::new(self.lab.holds.clone(), self.farm()?, place, line, Arc::new(guard))?))
    }
}
