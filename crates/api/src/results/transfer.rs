//! How a file transfer stands.

use std::time::Duration;

use boardhand_session::{Direction, Method};
use indicatif::{HumanBytes, HumanDuration};
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::{Masked, text::list};

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TransferInfo {
    pub direction: Direction,
    /// Once one has been chosen.
    pub method: Option<Method>,
    pub local: Masked,
    pub remote: Masked,
    /// These and the rate count the file's own bytes, however few cross the wire.
    pub bytes: u64,
    pub total_bytes: Option<u64>,
    pub elapsed_ms: u64,
    pub bytes_per_second: u64,
    pub remaining_ms: Option<u64>,
    pub compressed: bool,
    pub retries: u32,
    /// What both sides have agreed on.
    pub checksum: Option<String>,
    /// What was sent in place of the whole, if the board had the rest.
    pub delta_bytes: Option<u64>,
    /// The rate that the line was raised to.
    pub baud: Option<u32>,
    /// Once a folder's transfer has ended.
    pub folder: Option<FolderInfo>,
}

/// What has come of the files, links and folders in a folder.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FolderInfo {
    pub created: NamesInfo,
    pub updated: NamesInfo,
    pub deleted: NamesInfo,
    /// Each with the reason.
    pub failed: NamesInfo,
    pub unchanged: u64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct NamesInfo {
    pub count: u64,
    /// The first ten.
    pub names: Vec<Masked>,
}

impl FolderInfo {
    fn lines(&self) -> Vec<String> {
        let line = |(word, NamesInfo { count, names }): (&str, &NamesInfo)| {
            let more = (*count > names.len() as u64).then(|| "…".into());
            let names: Vec<_> = names.iter().map(ToString::to_string).chain(more).collect();
            (*count > 0).then(|| format!("{word} {count}: {}", names.join(if word == "failed" { "; " } else { ", " })))
        };
        let lists = [
            ("created", &self.created),
            ("updated", &self.updated),
            ("deleted", &self.deleted),
            ("failed", &self.failed),
        ];
        let unchanged = (self.unchanged > 0).then(|| format!("unchanged {}", self.unchanged));
        lists.into_iter().filter_map(line).chain(unchanged).collect()
    }
}

impl TransferInfo {
    pub fn lines(&self) -> Vec<String> {
        let Self { local, remote, bytes, .. } = self;
        let (from, to) = if self.direction == Direction::Push { (local, remote) } else { (remote, local) };
        let total =
            self.total_bytes.filter(|total| total != bytes).map(|total| format!(" of {total}")).unwrap_or_default();
        let details = [
            Some(format!("{bytes}{total} bytes in {:.1} s", self.elapsed_ms as f64 / 1000.0)),
            self.method.is_some().then(|| self.pace()),
            self.compressed.then(|| "compressed".into()),
            self.delta_bytes.filter(|bytes| *bytes > 0).map(|bytes| format!("as a delta of {bytes} bytes")),
            self.baud.map(|baud| format!("at {baud} baud")),
            (self.retries > 0).then(|| format!("retries {}", self.retries)),
            self.checksum.as_ref().map(|checksum| format!("checked by {checksum}")),
        ];
        let line = format!("transfer: {from} to {to}, {}", list(details));
        [line].into_iter().chain(self.folder.iter().flat_map(FolderInfo::lines)).collect()
    }

    /// The rate, the method and the time left.
    pub fn pace(&self) -> String {
        let method = self.method.map(|method| format!(" by {method}")).unwrap_or_default();
        let left = self.remaining_ms.map(|ms| format!(", about {} left", HumanDuration(Duration::from_millis(ms))));
        format!("{}/s{method}{}", HumanBytes(self.bytes_per_second), left.unwrap_or_default())
    }
}
