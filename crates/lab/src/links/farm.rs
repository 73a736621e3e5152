//! The user's labgrid farm.

use std::sync::Arc;

use boardhand_api::{Code, Error};
use boardhand_config::Coordinator;
use boardhand_link::{Endpoint, Farm, Place, PlaceEndpoint, SerialSettings};

use super::guard::forbidden;
use crate::context::Context;

pub(crate) fn farm(cx: &Context<'_>) -> Result<Farm, Error> {
    cx.check_config()?;
    match cx.config.coordinator.clone() {
        Coordinator::At(coordinator) => Ok(Farm { coordinator, user: cx.lab.environment.labgrid_user()? }),
        Coordinator::Unset => Err(Error::new(Code::NotFound, "no labgrid coordinator is set")
            .with_hint("The user can set `labgrid.coordinator` in the config, or LG_COORDINATOR.")),
        Coordinator::Withheld(error) => Err(Error::untrusted(error)),
        Coordinator::Unusable(error) => Err(error.into()),
    }
}

pub(super) fn endpoint(cx: &Context<'_>, place: Place, line: SerialSettings) -> Result<Box<dyn Endpoint>, Error> {
    let authority = cx.authority();
    let guard =
        move |host: &str, address, named_by| authority.network().exporter(host, address, named_by).map_err(forbidden);
    Ok(Box::new(PlaceEndpoint::new(cx.lab.holds.clone(), farm(cx)?, place, line, Arc::new(guard))?))
}
