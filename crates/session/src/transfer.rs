//! The progress of a file transfer.

use boardhand_console::Cursor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    #[default]
    Push,
    Pull,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    #[default]
    Auto,
    Sftp,
    Ssh,
    Adb,
    Zmodem,
    Console,
    Tftp,
    Ymodem,
    Xmodem,
}

#[derive(Clone, Debug)]
pub struct TransferProgress {
    pub direction: Direction,
    pub local: String,
    pub remote: String,
    /// The one under way, and since when.
    pub method: Option<(Method, Instant)>,
    /// Both count the file's own bytes, however few cross the wire.
    pub bytes: u64,
    pub total_bytes: Option<u64>,
    pub is_compressed: bool,
    pub retries: u32,
    /// What both sides have agreed on, as `md5:…`.
    pub checksum: Option<String>,
    /// How much was sent in place of the whole, if the board had the rest.
    pub delta_bytes: Option<u64>,
    /// The rate that the line was raised to.
    pub baud: Option<u32>,
    /// Only for a folder.
    pub changes: Option<FolderChanges>,
    pub notes: Vec<String>,
    pub started_at: Instant,
    pub ended_at: Option<Instant>,
    /// Where the transfer's commands start in the log, if it uses the console.
    pub console_cursor: Option<Cursor>,
}

/// What has come of the files, links and folders in a folder.
#[derive(Clone, Debug, Default)]
pub struct FolderChanges {
    pub created: Names,
    pub updated: Names,
    pub deleted: Names,
    /// Each with the reason.
    pub failed: Names,
    pub unchanged: u64,
}

/// How many there are, and the first of them.
#[derive(Clone, Debug, Default)]
pub struct Names {
    pub count: u64,
    pub first: Vec<String>,
}

impl Names {
    /// Keeps a reply short whatever the folder's size.
    const MAX_SHOWN: usize = 10;

    pub fn add(&mut self, name: impl FnOnce() -> String) {
        self.count += 1;
        self.first.extend((self.first.len() < Self::MAX_SHOWN).then(name));
    }
}

impl TransferProgress {
    pub fn new(direction: Direction, local: String, remote: String) -> Self {
        Self {
            direction,
            local,
            remote,
            method: None,
            bytes: 0,
            total_bytes: None,
            is_compressed: false,
            retries: 0,
            checksum: None,
            delta_bytes: None,
            baud: None,
            changes: None,
            notes: Vec::new(),
            started_at: Instant::now(),
            ended_at: None,
            console_cursor: None,
        }
    }
}

impl std::fmt::Display for Method {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}
