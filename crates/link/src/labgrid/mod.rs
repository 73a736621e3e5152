//! Places of a labgrid farm: listing them, holding them, and their consoles.
//!
//! The coordinator is spoken to directly, so none of this needs labgrid on this machine.

mod coordinator;
mod endpoint;
mod grpc;
mod holds;
mod inventory;
mod keeper;
mod locks;
mod messages;

use std::fmt;

use self::coordinator::Coordinator;
pub use self::{
    endpoint::{ExporterGuard, PlaceEndpoint},
    holds::{Hold, Holds},
    inventory::PlaceInfo,
    keeper::{KEEPER_COMMAND, keep_place},
};
use crate::Address;

/// A coordinator, and who we are to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Farm {
    pub coordinator: Address,
    /// `HOST/USER`.
    pub user: String,
}

impl Farm {
    /// In the order of their names.
    pub async fn places(&self) -> Result<Vec<PlaceInfo>, FarmError> {
        let mut coordinator = Coordinator::connect(self).await?;
        Ok(coordinator.refresh().await?.list())
    }
}

/// A place's serial console.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// Or one of its aliases.
    pub name: String,
    /// The resource's name, for a place that has several.
    pub console: Option<String>,
    /// The speed that the exporter publishes counts, unless the user has given one.
    pub takes_exporters_baud: bool,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escape = |text: &str| text.replace('%', "%25").replace('/', "%2F").replace('?', "%3F");
        write!(f, "labgrid://{}", escape(&self.name))?;
        self.console.iter().try_for_each(|console| write!(f, "/{}", escape(console)))
    }
}

impl Place {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), console: None, takes_exporters_baud: true }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum FarmError {
    /// The coordinator is down, has failed, or is not a labgrid coordinator.
    #[error("{0}")]
    Coordinator(String),
    /// No such place, or no such console in it.
    #[error("{0}")]
    Missing(String),
    /// The place is someone else's.
    #[error("{0}")]
    Taken(String),
}
