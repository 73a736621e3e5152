//! A board's boots on disk, one to a file. `docs/triage.md` describes the format.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use boardhand_session::record::{create, file_name};
use boardhand_triage::BootLog;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

const VERSION: u32 = 1;
const PIN: &str = "pinned.json";
/// How many boots are kept, besides the pinned one.
pub(super) const MAX_BOOTS: usize = 20;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format_version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Serialize, Deserialize)]
struct Pin {
    boot: Option<u64>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn of(state_dir: &Path, board: &str) -> Self {
        Self(state_dir.join("boots").join(file_name(board)))
    }

    /// In ascending order. Files that cannot be read count too, so that none is written over.
    pub(super) fn numbers(&self) -> Vec<u64> {
        let number = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".json")?.parse::<u32>().ok();
        let mut numbers = Vec::from_iter(fs::read_dir(&self.0).into_iter().flatten().flatten().filter_map(number));
        numbers.sort_unstable();
        numbers.into_iter().map(u64::from).collect()
    }

    pub(super) fn read(&self, number: u64) -> Result<BootLog, String> {
        let mut log: BootLog = self.load(&format!("{number}.json"))?;
        log.boot.boot = number;
        Ok(log)
    }

    /// Stores a boot, and deletes the oldest.
    pub(super) fn write(&self, log: &BootLog) -> io::Result<()> {
        self.store(&format!("{}.json", log.boot.boot), log)?;
        let pinned = self.pinned();
        let old = self.numbers().into_iter().rev().skip(MAX_BOOTS).filter(|number| Some(*number) != pinned);
        old.into_iter().try_for_each(|number| fs::remove_file(self.0.join(format!("{number}.json"))))
    }

    pub(super) fn pinned(&self) -> Option<u64> {
        self.load::<Pin>(PIN).ok()?.boot
    }

    pub(super) fn pin(&self, boot: Option<u64>) -> io::Result<()> {
        self.store(PIN, Pin { boot })
    }

    fn load<T: DeserializeOwned>(&self, name: &str) -> Result<T, String> {
        let path = self.0.join(name);
        let left_out = |why: String| format!("{} is left out: {why}.", path.display());
        let damaged = |error: serde_json::Error| left_out(format!("it is damaged ({error})"));
        let json = fs::read(&path).map_err(|error| left_out(error.to_string()))?;
        match serde_json::from_slice::<Stored<()>>(&json).map_err(damaged)?.format_version {
            VERSION => serde_json::from_slice(&json).map_err(damaged),
            other => Err(left_out(format!("it has format version {other}, and this boardhand reads {VERSION}"))),
        }
    }

    /// A file is whole or as it was, whenever the process is killed.
    fn store(&self, name: &str, content: impl Serialize) -> io::Result<()> {
        let draft = self.0.join(format!("{name}.new"));
        // Only a process that was killed has left one.
        _ = fs::remove_file(&draft);
        create(&draft)?.write_all(&serde_json::to_vec(&Stored { format_version: VERSION, content })?)?;
        fs::rename(draft, self.0.join(name))
    }
}
