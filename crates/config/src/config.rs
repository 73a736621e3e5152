use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use boardhand_profile::Profiles;
use boardhand_triage::Rules;

use crate::extension::Slot;
use crate::{Allow, Board, Coordinator, Dirs, KeyProvider, Psh, Setting};

/// The settings in force.
#[derive(Clone, Debug)]
pub struct Config {
    /// The file they came from, if there is one.
    pub path: Option<PathBuf>,
    /// The board meant when a caller names none.
    pub default: Option<String>,
    /// In the file's order.
    pub boards: Vec<Board>,
    /// The user's, and the built-in ones.
    pub profiles: Profiles,
    pub allow: Allow,
    /// The labgrid farm's coordinator.
    pub coordinator: Coordinator,
    /// The tools that are switched on or off by name.
    pub tools: BTreeMap<String, bool>,
    /// The size of each session's log in memory.
    pub log_bytes: usize,
    pub recording: Recording,
    /// For targets that are not a configured board.
    pub psh: Psh,
    /// For targets that are not a configured board.
    pub key_provider: KeyProvider,
    /// Folders that are used where `allow.dirs` has none. The user has not approved their scripts.
    pub fallback_dirs: Dirs,
    /// Whether there may be a list of scripts, prompts or resources, now or after trust.
    pub has_list_folders: bool,
    /// How long one of the user's scripts may run.
    pub script_timeout: Duration,
    /// For targets that are not a configured board.
    pub alerts: Rules,
    pub warnings: Vec<String>,
    /// The listing for `boardhand config`, sorted by key.
    pub settings: Vec<Setting>,
    /// Files and folders that control boardhand or hold secrets, whether or not they exist yet.
    pub protected: Vec<PathBuf>,
    pub extension: Slot,
}

/// What is written to disk.
#[derive(Clone, Debug)]
pub struct Recording {
    /// Whether every session is recorded, or none. Unset, those of configured boards are.
    pub all: Option<bool>,
    /// The disk space for each board's recordings.
    pub room_bytes: u64,
}

impl Default for Recording {
    fn default() -> Self {
        Self { all: None, room_bytes: 64 << 20 }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            path: None,
            default: None,
            boards: Vec::new(),
            profiles: Profiles::default(),
            allow: Allow::default(),
            coordinator: Coordinator::Unset,
            tools: BTreeMap::new(),
            log_bytes: 8 << 20,
            recording: Recording::default(),
            psh: Psh::default(),
            key_provider: KeyProvider::default(),
            fallback_dirs: Dirs::default(),
            has_list_folders: false,
            script_timeout: Duration::from_secs(30),
            alerts: Rules::default(),
            warnings: Vec::new(),
            settings: Vec::new(),
            protected: Vec::new(),
            extension: Slot::default(),
        }
    }
}

impl Config {
    pub fn board(&self, name: &str) -> Option<&Board> {
        self.boards.iter().find(|board| board.name == name)
    }

    /// The folders in force.
    pub fn dirs(&self) -> Dirs {
        self.allow.dirs.clone().or(self.fallback_dirs.clone())
    }

    /// Every secret that resolves now, for masking. An empty one masks nothing and is left out.
    pub fn secrets(&self) -> Vec<String> {
        let secrets = self.boards.iter().flat_map(Board::secrets);
        let mut values: Vec<_> = secrets.filter_map(|secret| secret.reveal().ok()).collect();
        values.retain(|value| !value.is_empty());
        values.sort();
        values.dedup();
        values
    }
}
