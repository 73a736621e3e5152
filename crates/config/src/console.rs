use std::str::FromStr;
use std::sync::Arc;

use boardhand_dialect::DialectName;
use boardhand_profile::{Profile, Profiles};
use encoding_rs::Encoding;
use regex::Regex;

use crate::values::choose;
use crate::{Become, KeyProvider, Secret};

/// How to talk to what is at the far end of a link.
#[derive(Clone, Debug)]
pub struct ConsoleSettings {
    pub encoding: &'static Encoding,
    /// `None` leaves the choice to the link and the dialect.
    pub line_ending: Option<LineEnding>,
    pub dialect: DialectName,
    /// `None` has it recognised.
    pub profile: Option<Arc<Profile>>,
    /// The prompt of a REPL or an MCU's shell.
    pub prompt: Option<Regex>,
    pub login_username: Option<String>,
    pub login_password: Option<Secret>,
    /// The link's own `become`. [`Board::elevation`](crate::Board::elevation) tells what is in force.
    pub elevation: Option<Become>,
    pub key_provider: KeyProvider,
    /// Whether the console echoes what is typed.
    pub echo: bool,
    pub probe: Probe,
    pub lift_kernel_lines: bool,
    pub uboot: Uboot,
    /// The rate that a serial line is raised to for one transfer.
    pub transfer_baud: Option<u32>,
}

impl Default for ConsoleSettings {
    fn default() -> Self {
        Self {
            encoding: encoding_rs::UTF_8,
            line_ending: None,
            dialect: DialectName::default(),
            profile: None,
            prompt: None,
            login_username: None,
            login_password: None,
            elevation: None,
            key_provider: KeyProvider::default(),
            echo: true,
            probe: Probe::default(),
            lift_kernel_lines: true,
            uboot: Uboot::default(),
            transfer_baud: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineEnding {
    Cr,
    Lf,
    CrLf,
}

impl FromStr for LineEnding {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Outside double quotes, YAML leaves a backslash as it is.
        match text {
            "\r" | r"\r" => Ok(Self::Cr),
            "\n" | r"\n" => Ok(Self::Lf),
            "\r\n" | r"\r\n" => Ok(Self::CrLf),
            _ => choose(text, &[("cr", Self::Cr), ("lf", Self::Lf), ("crlf", Self::CrLf)]),
        }
    }
}

/// What may be sent to a silent console to learn its state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Probe {
    #[default]
    BuiltIn,
    Forbidden,
    Text(String),
}

/// What a vendor changed in U-Boot.
#[derive(Clone, Debug, Default)]
pub struct Uboot {
    pub prompt: Option<Regex>,
    pub autoboot_prompts: Vec<Regex>,
    /// Text or a key's name, as written.
    pub stop_key: Option<String>,
    pub boot_command: Option<String>,
    /// Variables by which `printenv` proves a U-Boot whose prompt is not known.
    pub verify_env_keys: Vec<String>,
}

/// The error is worded to follow the setting's name.
pub fn profile_named(profiles: &Profiles, name: &str) -> Result<Arc<Profile>, String> {
    let names = || Vec::from_iter(profiles.iter().map(|profile| profile.name.as_str())).join(", ");
    profiles.named(name).cloned().ok_or_else(|| format!("must be one of {}", names()))
}

/// The encoding with this label. Prompts and markers are ASCII, so it must leave ASCII as it is.
pub fn encoding(label: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label(label.as_bytes())
        .filter(|found| found.is_ascii_compatible())
        .ok_or_else(|| "must name an ASCII-compatible encoding, such as utf-8, gbk or latin1".into())
}
