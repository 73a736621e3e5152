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
    pub notes: Vec<String>,
    pub started_at: Instant,
    pub ended_at: Option<Instant>,
    /// Where the transfer's commands start in the log, if it uses the console.
    pub console_cursor: Option<Cursor>,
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
