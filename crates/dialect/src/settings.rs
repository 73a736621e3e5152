//! What the user has said about a console.

use std::sync::Arc;

use boardhand_link::Elevation;

use crate::{dialects::Dialect, lock::Lock};

#[derive(Clone)]
pub struct Settings {
    /// What an unfamiliar prompt is taken for. `None` asks it.
    pub dialect: Option<&'static dyn Dialect>,
    /// Whether a prompt that does not look like a shell's may be asked if it is one.
    pub expects_shell: bool,
    /// Whether the user has given a pattern for the prompt.
    pub has_own_prompt: bool,
    pub enter: &'static str,
    pub has_echo: bool,
    /// Whether a profile's log lines are kept out of output.
    pub separates_log_lines: bool,
    pub probe: Probe,
    pub credentials: Option<Credentials>,
    /// Whose shell commands are for, if not the login's.
    pub elevation: Option<Arc<Elevation>>,
    pub locks: Vec<Lock>,
    pub stop_key: Option<String>,
    pub boot_command: Option<String>,
    /// Variables by which `printenv` proves a U-Boot, besides the usual ones.
    pub verify_env_keys: Vec<String>,
    pub reboot_command: Option<String>,
    /// Leads from a vendor's CLI to the shell.
    pub shell_command: Option<String>,
}

/// How a silent console is made to show a prompt.
#[derive(Clone)]
pub enum Probe {
    BuiltIn,
    Forbidden,
    Text(String),
}

#[derive(Clone)]
pub struct Credentials {
    pub user: String,
    /// The password, or why there is none.
    pub password: Result<String, String>,
}
