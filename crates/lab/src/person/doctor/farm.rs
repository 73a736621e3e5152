//! What the boards that are labgrid places need of this machine.

use boardhand_config::{Config, Coordinator, Environment};

use super::check::Check;
use crate::power::CLIENT;

pub(super) fn check(environment: &Environment, config: &Config) -> Option<Check> {
    config.boards.iter().find(|board| board.farm_place().is_some())?;
    Some(match (config.coordinator.clone(), environment.labgrid_user()) {
        (Coordinator::Unset, _) => Check::fault(
            "labgrid",
            "a board is a place, and no coordinator is set",
            "Set `labgrid.coordinator` in the config, or LG_COORDINATOR.",
        ),
        (Coordinator::Withheld(error) | Coordinator::Unusable(error), _) | (_, Err(error)) => {
            Check::fault("labgrid", &error, error.hint())
        }
        _ if environment.program(CLIENT, &environment.cwd).is_none() => Check::warning(
            "labgrid",
            format!("there is no program {CLIENT}, which switches a place's power"),
            "Install labgrid from PyPI, on boardhand's PATH.",
        ),
        (Coordinator::At(address), Ok(user)) => {
            Check::ok("labgrid", format!("you are {user}; {address} was not dialed"))
        }
    })
}
