//! What can be asked of a slot, and what it answers.

use std::{collections::BTreeMap, time::Duration};

use boardhand_api::{Masked, OperationResult, Output};
use boardhand_link::SerialSettings;
use serde::Serialize;

/// How long a read usually waits for its first byte.
pub const READ_WAIT: Duration = Duration::from_millis(100);

#[derive(Serialize)]
pub struct SlotRequest {
    /// The caller's own name for the slot.
    pub name: String,
    pub action: Action,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Fails as `busy` if the slot is in use. All others fail as `unknown_session` if it is empty.
    Open {
        #[serde(skip)]
        target: SlotTarget,
        #[serde(skip)]
        mode: Mode,
    },
    Write {
        #[serde(skip)]
        input: Input,
        awaits_prompt: bool,
    },
    /// Takes unread bytes. If it `waits`, it waits for some as long as for a prompt.
    Read { max_bytes: u32, format: ReadFormat, waits: bool },
    /// A listener only hangs up on its client, if it has one; the status is then `done`.
    Close,
    /// A listener's state, and that many of its events.
    Listener { max_events: u32 },
}

#[derive(Clone, Copy)]
pub enum Mode {
    /// Bytes go back and forth. A read that finds none waits this long.
    Raw { read_wait: Duration },
    /// Lines are answered up to a prompt, and `invalidChars` and `invalidCmds` apply.
    Prompted {
        /// Besides those of the config.
        prompts: &'static [&'static str],
        /// What to send before the first prompt is awaited. With `None`, no first prompt is awaited.
        greeting: Option<&'static str>,
    },
}

/// A `port` is a number or a service's name.
pub enum SlotTarget {
    Program(Program),
    Tcp {
        host: String,
        port: String,
        is_telnet: bool,
    },
    Unix(String),
    /// Its port is a path that holds the caller's name for the device.
    Serial(SerialSettings),
    Listener {
        host: String,
        port: String,
    },
}

#[derive(Default)]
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

pub enum Input {
    Text { text: String, ending: String },
    Bytes(Vec<u8>),
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReadFormat {
    Text,
    /// Text without escape sequences.
    Plain,
    Hex,
}

#[derive(Default)]
pub struct SlotResult {
    pub output: Output,
    /// That of a program which has ended, once all its output is read.
    pub exit_code: Option<i32>,
    pub listener: ListenerInfo,
}

#[derive(Default)]
pub struct ListenerInfo {
    pub is_listening: bool,
    pub is_connected: bool,
    pub events: Vec<ListenerEvent>,
}

pub enum ListenerEvent {
    Connected { address: String },
    Received { hex: String },
    Disconnected,
    Stopped,
    Fault { message: Masked },
}

impl From<Output> for SlotResult {
    fn from(output: Output) -> Self {
        Self { output, ..Self::default() }
    }
}

impl AsMut<Output> for SlotResult {
    fn as_mut(&mut self) -> &mut Output {
        &mut self.output
    }
}

impl OperationResult for SlotResult {
    fn exit_code(&self) -> Option<i32> {
        self.exit_code
    }
}
