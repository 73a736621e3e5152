//! What can be asked of a slot, and what a listener's slot answers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Slot {
    /// The caller's own name for it.
    pub name: String,
    pub action: Action,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Fails as `busy` if the slot is in use. All others fail as `unknown_session` if it is empty.
    Open(Opening),
    Write {
        input: Input,
        awaits_prompt: bool,
    },
    /// Takes unread bytes. One that `blocks` waits for some as long as for a prompt.
    Read {
        most_bytes: u32,
        form: Form,
        blocks: bool,
    },
    /// A listener only hangs up on its client, if it has one; the status is then `done`.
    Close,
    /// A listener's state, and that many of its events.
    Listener {
        most_events: u32,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Opening {
    pub place: Place,
    pub manner: Manner,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Manner {
    /// Bytes go back and forth. A read that finds none waits this long.
    Raw { read_wait_ms: u64 },
    /// Lines are answered up to a prompt, and `invalidChars` and `invalidCmds` apply.
    Prompted {
        /// Besides those of the config.
        prompts: Vec<String>,
        /// What to send before the first prompt is awaited. With `None`, none is.
        greeting: Option<String>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Program(Program),
    /// `port` is a number or a service's name.
    Tcp {
        host: String,
        port: String,
        is_telnet: bool,
    },
    Unix(String),
    Serial(SerialLine),
    Listener {
        host: String,
        port: String,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Program {
    /// The first of these that the caller may run.
    pub names: Vec<String>,
    /// What the tool puts before the caller's arguments.
    pub own_arguments: Vec<String>,
    pub arguments: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    pub has_terminal: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SerialLine {
    pub device: String,
    pub baud: u32,
    pub data_bits: u8,
    pub stop_bits: u8,
    pub parity: Parity,
    pub has_xon_xoff: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parity {
    None,
    Odd,
    Even,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Text { text: String, ending: String },
    Bytes(Vec<u8>),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Text,
    /// Text without escape sequences.
    Plain,
    Hex,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListenerInfo {
    pub is_listening: bool,
    pub is_connected: bool,
    pub events: Vec<ListenerEvent>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ListenerEvent {
    Connected { address: String },
    Received { hex: String },
    Disconnected,
    Stopped,
    Fault { message: String },
}
