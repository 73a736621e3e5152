//! What can be done to a file, and what is found there.

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct File {
    /// A relative one starts at the working directory, not at the sandbox.
    pub path: String,
    pub action: Action,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    List,
    MakeFolder,
    /// Lines count from 1. Both ends are included, and moved into the file if they lie outside.
    Read {
        first: Option<i64>,
        last: Option<i64>,
    },
    Measure,
    Grep {
        pattern: String,
    },
    Write {
        contents: String,
    },
    /// Every occurrence of each old text becomes the new one, in order. All are made, or none.
    Replace {
        replacements: Vec<(String, String)>,
    },
    Patch {
        patch: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileInfo {
    /// Absolute, and free of links.
    pub path: String,
    pub found: Found,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Found {
    Nothing,
    Entries(Vec<FolderEntry>),
    Text(String),
    Size { lines: u64, bytes: u64 },
    Hits(Vec<Hit>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FolderEntry {
    pub name: String,
    pub path: String,
    pub is_folder: bool,
    pub bytes: Option<u64>,
}

/// Lines and columns count from 1, the columns in characters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hit {
    pub line: u64,
    pub text: String,
    pub columns: Vec<u64>,
}
