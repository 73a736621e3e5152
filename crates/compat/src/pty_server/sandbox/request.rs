//! What can be done to a file, and what is found there.

use boardhand_api::{Masked, OperationResult};
use serde::Serialize;

#[derive(Serialize)]
pub struct FileRequest {
    /// A relative one starts at the working directory, not at the sandbox.
    pub path: String,
    #[serde(skip)]
    pub action: Action,
}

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

#[derive(Default)]
pub struct FileResult {
    /// Absolute, and free of links.
    pub path: String,
    pub found: Found,
}

impl OperationResult for FileResult {}

#[derive(Default)]
pub enum Found {
    #[default]
    None,
    Entries(Vec<FolderEntry>),
    Text(Masked),
    Size {
        lines: u64,
        bytes: u64,
    },
    Hits(Vec<Hit>),
}

pub struct FolderEntry {
    pub name: String,
    pub path: String,
    pub is_folder: bool,
    pub bytes: Option<u64>,
}

/// Lines and columns count from 1, the columns in characters.
pub struct Hit {
    pub line: u64,
    pub text: Masked,
    pub columns: Vec<u64>,
}
