//! The request that opens a session. It is not in `ops`, since the session keeps it.

use std::collections::BTreeMap;

use boardhand_dialect::DialectName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Open {
    /// A board (cam, cam/ssh), COM3, /dev/ttyUSB0, serial:///dev/ttyUSB0?baud=9600, usb://0403:6001, ssh://user@host:port?jump=user@bastion, adb://SERIAL, labgrid://PLACE, telnet://, rfc2217://, tcp:// or listen:// with host:port, unix:///path, shell, powershell, pty or pipe. A socket takes ?behind=serial, terminal or pipe.
    pub target: Option<String>,
    /// For pty, pipe and adb: a program and its arguments. {wait} gives its exit code.
    pub command: Option<Vec<String>>,
    /// Its working directory.
    pub cwd: Option<String>,
    /// Its extra variables.
    pub env: Option<BTreeMap<String, String>>,
    /// For a terminal: whether `env` is all of its variables.
    #[schemars(skip)]
    pub replaces_env: Option<bool>,
    /// Default 80; 200 for powershell and cmd.exe.
    pub cols: Option<u16>,
    /// Default 24.
    pub rows: Option<u16>,
    /// Such as gbk. Default utf-8.
    pub encoding: Option<String>,
    /// What an unfamiliar prompt is taken for.
    pub dialect: Option<DialectName>,
    /// Such as zephyr or at, if it is not recognised.
    pub profile: Option<String>,
    /// Regex of an unrecognised prompt.
    pub prompt: Option<String>,
    /// What Enter sends. Default cr, or lf with no terminal.
    pub line_ending: Option<LineEndingName>,
    /// Whether {run} keeps kernel messages out of output. Default separate.
    pub kernel_lines: Option<KernelLines>,
    /// Changes a serial port's settings, a board's too, as a target's query does: `baud=9600&parity=even`.
    #[schemars(skip)]
    pub serial: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LineEndingName {
    Cr,
    Lf,
    Crlf,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KernelLines {
    Separate,
    Inline,
}
