//! What the user has said about a console.

use boardhand_triage::{Prompt, State};

use crate::Lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Posix,
    PowerShell,
    Cmd,
    /// U-Boot or barebox.
    Bootloader,
    /// Anything else with a prompt: no markers, and no exit code.
    Prompt,
}

impl Dialect {
    pub(crate) fn is_shell(self) -> bool {
        self.state() == State::Shell
    }

    pub(crate) fn state(self) -> State {
        match self {
            Self::Posix | Self::PowerShell | Self::Cmd => State::Shell,
            Self::Bootloader => State::Bootloader,
            Self::Prompt => State::Application,
        }
    }

    pub fn prompt(self) -> Prompt {
        match self {
            Self::Posix | Self::PowerShell | Self::Cmd => Prompt::Shell,
            Self::Bootloader => Prompt::Bootloader,
            Self::Prompt => Prompt::Application,
        }
    }
}

#[derive(Clone)]
pub struct Settings {
    /// What an unfamiliar prompt is taken for. `None` asks it.
    pub dialect: Option<Dialect>,
    /// Whether a prompt that does not look like a shell's may be asked if it is one.
    pub expects_shell: bool,
    /// Whether the user has given a pattern for the prompt.
    pub has_own_prompt: bool,
    pub enter: &'static str,
    pub has_echo: bool,
    pub probe: Probe,
    pub credentials: Option<Credentials>,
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

// A dialect as users name it, in the config and in a request. A doc comment would go into the schema.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DialectName {
    #[default]
    Auto,
    Posix,
    Powershell,
    Cmd,
    Uboot,
    Prompt,
}

impl DialectName {
    /// Each name with its word.
    pub fn choices() -> Vec<(&'static str, Self)> {
        use DialectName::*;
        vec![
            ("auto", Auto),
            ("posix", Posix),
            ("powershell", Powershell),
            ("cmd", Cmd),
            ("uboot", Uboot),
            ("prompt", Prompt),
        ]
    }

    /// `None` for `auto`.
    pub fn dialect(self) -> Option<Dialect> {
        match self {
            Self::Auto => None,
            Self::Posix => Some(Dialect::Posix),
            Self::Powershell => Some(Dialect::PowerShell),
            Self::Cmd => Some(Dialect::Cmd),
            Self::Uboot => Some(Dialect::Bootloader),
            Self::Prompt => Some(Dialect::Prompt),
        }
    }
}
