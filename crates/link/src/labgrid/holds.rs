//! The places that this process is using.

use std::{
    fs::File,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use super::{Coordinator, Farm, FarmError, keeper, locks::PlaceLocks};
use crate::LinkError;

pub struct Holds {
    folder: PathBuf,
    taken: Mutex<Vec<Taken>>,
}

/// The right to use a place. One that boardhand has acquired is released when the last hold on it,
/// in any process, is dropped.
pub struct Hold {
    place: String,
    identity: String,
    is_shadowed: bool,
    _as_user: Arc<File>,
}

struct Taken {
    place: String,
    locks: PlaceLocks,
    as_user: Weak<File>,
}

impl Hold {
    /// The place's own name, even if it was asked for by an alias.
    pub fn place(&self) -> &str {
        &self.place
    }

    /// Whether labgrid-client would take that name for another place.
    pub fn is_shadowed(&self) -> bool {
        self.is_shadowed
    }

    /// The same for every hold of this user's on this place.
    pub(super) fn identity(&self) -> &str {
        &self.identity
    }
}

impl Holds {
    /// `folder` is where this user's processes note which places they use.
    pub fn new(folder: PathBuf) -> Arc<Self> {
        Arc::new(Self { folder, taken: Mutex::default() })
    }

    /// Acquires the place, unless this user has it or has been let in.
    pub async fn take(&self, farm: &Farm, name: &str) -> Result<Hold, LinkError> {
        let mut coordinator = Coordinator::connect(farm).await?;
        let name = coordinator.refresh().await?.place(name)?.name.clone();
        let identity = format!("labgrid://{}@{}/{name}", farm.user, coordinator.address);
        let locks = PlaceLocks::new(&self.folder, &identity);
        let unusable = |error| LinkError::Io(format!("cannot lock a file in {}: {error}", self.folder.display()));
        let as_user = Arc::new(locks.enter().await.map_err(unusable)?);
        self.taken().retain(|earlier| earlier.locks != locks || earlier.as_user.strong_count() > 0);
        self.taken().push(Taken { place: name.clone(), locks: locks.clone(), as_user: Arc::downgrade(&as_user) });

        let inventory = coordinator.refresh().await?;
        inventory.check_usable(inventory.place(&name)?)?;
        let is_shadowed = inventory.is_shadowed(&name);
        if inventory.still_ours(&name).is_err()
            && let Err(refusal) = keeper::start(farm, &name, &locks).await
        {
            // Someone may have been quicker, even this user, and the coordinator's refusal does not say who.
            let inventory = coordinator.refresh().await?;
            inventory.check_usable(inventory.place(&name)?)?;
            let refused = |_| FarmError::Coordinator(format!("place {name} could not be acquired: {refusal}"));
            inventory.still_ours(&name).map_err(refused)?;
        }
        Ok(Hold { place: name, identity, is_shadowed, _as_user: as_user })
    }

    /// Waits for the releases that are due, and gives a sentence for each that has failed.
    pub async fn await_releases(&self) -> Vec<String> {
        let dropped = Vec::from_iter(self.taken().extract_if(.., |taken| taken.as_user.strong_count() == 0));
        let mut failures = Vec::new();
        for Taken { place, locks, .. } in dropped {
            let failure = locks.failure_of_release().await;
            failures.extend(failure.map(|why| format!("Place {place} could not be released: {why}.")));
        }
        failures.dedup();
        failures
    }

    fn taken(&self) -> MutexGuard<'_, Vec<Taken>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
