//! The boots that are kept, and which of them a caller means.

use std::collections::BTreeMap;

use boardhand_api::{Code, Error, Hint, Note};
use boardhand_triage::{BootLog, Outcome};

use super::folder::Folder;

pub(crate) const NO_BOOTS: &str = "No boot has been seen. With the console open, reset the board or reboot it.";

#[derive(Default)]
pub(crate) struct BootList {
    folder: Option<Folder>,
    pub(crate) boots: BTreeMap<u64, BootLog>,
    pub(crate) pinned: Option<u64>,
}

impl BootList {
    /// What is in `folder`. A file that cannot be read gets a note.
    pub(crate) fn read(folder: Option<Folder>, notes: &mut Vec<Note>) -> Self {
        let Some(folder) = folder else { return Self::default() };
        let read = |number| Some((number, folder.read(number).map_err(|why| notes.push(why.into())).ok()?));
        let boots = folder.numbers().into_iter().filter_map(read).collect();
        Self { boots, pinned: folder.pinned(), folder: Some(folder) }
    }

    pub(crate) fn pin(&mut self, number: Option<u64>) -> Result<(), Error> {
        let unwritable = |error| {
            Error::new(Code::Io, format!("cannot store the pin: {error}")).with_hint("Check the state folder's rights.")
        };
        self.folder.iter().try_for_each(|folder| folder.pin(number)).map_err(unwritable)?;
        self.pinned = number;
        Ok(())
    }

    /// The boot that `argument` names by `word`. `previous` and `good` look back from boot `from`.
    pub(crate) fn choose(&self, argument: &str, word: &str, from: u64) -> Result<&BootLog, Error> {
        let word = word.trim().trim_start_matches('#').to_lowercase();
        let (Some(first), Some(last)) = (self.boots.keys().next(), self.boots.keys().next_back()) else {
            return Err(Error::new(Code::NotFound, "no boot is kept").with_hint(NO_BOOTS));
        };
        let mut earlier = self.boots.range(..from.min(*last)).map(|(_, log)| log).rev();
        let pinned = self.pinned.and_then(|number| self.boots.get(&number));
        let (found, lack) = match (word.as_str(), word.parse::<i64>()) {
            ("latest" | "last" | "current", _) => (self.boots.get(last), ""),
            ("previous", _) => (earlier.next(), "there is no earlier boot"),
            ("pinned", _) => (pinned, "no boot is pinned"),
            ("good", _) => (
                pinned.or_else(|| earlier.find(|log| log.boot.outcome == Outcome::Up)),
                "no boot is pinned, and no earlier one came up",
            ),
            (_, Ok(number @ 1..)) => (self.boots.get(&number.unsigned_abs()), "that boot is not kept"),
            (_, Ok(back)) => (self.boots.values().nth_back(back.unsigned_abs() as usize), "so many are not kept"),
            _ => {
                return Err(Error::invalid(format!("`{argument}` must be a number, latest, previous, pinned or good")));
            }
        };
        found.ok_or_else(|| {
            Error::new(Code::NotFound, format!("`{argument}`: {lack}"))
                .with_hint(Hint::ListBoots { first: *first, last: *last })
        })
    }
}
