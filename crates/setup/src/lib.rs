//! Sets a folder up for MCP clients, and takes that back.
//!
//! [`init`] adds a config, two key files, a skill and an entry in each [`Client`]'s settings, and
//! keeps a record of them in the folder. [`uninstall`] removes what still matches that record.
//! [`survey`] finds the entries, whoever made them.

mod client;
mod folder;
mod init;
mod program;
mod record;
mod settings;
mod step;
mod survey;
mod uninstall;

pub use client::{Client, Launch, WORKSPACE_FOLDER};
pub use init::{Init, init};
pub use program::{is_in_npx_cache, program_name};
pub use step::{Outcome, Step};
pub use survey::{FoundEntry, ServerEntry, project_of, survey};
pub use uninstall::{Uninstall, uninstall};

/// The config that `init` writes.
pub const CONFIG: &str = "boardhand.yaml";
/// What a locked shell's key provider uses by default, beside the config.
const KEY_FILES: [&str; 2] = ["challenge.txt", "password_input.txt"];
/// The byte order mark, which some editors put before a file's text.
const BOM: char = '\u{feff}';
