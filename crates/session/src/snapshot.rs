//! A session at one moment, as its readers see it.

use std::{net::SocketAddr, sync::Arc};

use boardhand_console::{Cursor, Modes};
use boardhand_link::{Controls, Terminal, Uart};
use boardhand_profile::Profile;
use boardhand_triage::{Cause, Phase, Prompt, Stalled, State};
use tokio::time::Instant;

use crate::{Binary, Writer};

#[derive(Clone)]
pub enum LinkState {
    Up {
        writer: Writer,
        controls: Arc<dyn Controls>,
    },
    /// Being reopened.
    Lost {
        why: String,
    },
    /// Lent to another program.
    Released,
    Ended {
        why: String,
        exit_code: Option<i32>,
    },
}

impl LinkState {
    pub fn uart(&self) -> Option<&dyn Uart> {
        if let Self::Up { controls, .. } = self { controls.uart() } else { None }
    }

    pub fn terminal(&self) -> Option<&dyn Terminal> {
        if let Self::Up { controls, .. } = self { controls.terminal() } else { None }
    }

    /// Why nothing can be sent, if that is so.
    pub fn why_down(&self) -> Option<&str> {
        match self {
            Self::Up { .. } => None,
            Self::Lost { why } | Self::Ended { why, .. } => Some(why),
            Self::Released => Some("the port has been released"),
        }
    }
}

/// A session at one moment.
#[derive(Clone)]
pub struct Snapshot {
    pub link: LinkState,
    pub state: State,
    pub phase: Phase,
    /// The unfinished line up to the terminal's cursor, and what it asks for.
    pub line: String,
    pub prompt: Option<Prompt>,
    pub line_start: Cursor,
    pub profile: Option<Arc<Profile>>,
    pub end: Cursor,
    /// When the link last opened or delivered anything; and anything but a kernel line.
    pub heard_at: Instant,
    pub text_at: Instant,
    pub countdown: Option<String>,
    /// Counts the signs of a reset on this console, which a command may merely have printed.
    pub reset_signs: u64,
    /// The start of the last line that was such a sign.
    pub reset_at: Cursor,
    /// Counts those resets with which a microcontroller has restarted after a crash.
    pub crash_restarts: u64,
    /// Why the boot has failed, unless it has got further since.
    pub boot_failure: Option<Cause>,
    /// What the last lines mean if nothing follows them.
    pub stalled: Option<Stalled>,
    /// Goes up whenever the program on the console is known to be gone, as after a reset.
    pub epoch: u64,
    pub connections: u64,
    /// Counts raw sends, after which anything may be running.
    pub inputs: u64,
    /// Whether the console printed something by itself between the last conversation and the first raw send.
    pub has_printed_unasked: bool,
    /// A raw send entered a line, and no prompt has come since.
    pub is_answering: bool,
    /// The last byte of raw input on this connection.
    pub last_input: Option<u8>,
    pub binary: Binary,
    pub modes: Modes,
    /// Counts the answers to terminal queries. One that nobody read is in the shell's line.
    pub answers: u64,
}

impl Snapshot {
    /// Whether what is there is no system's shell or bootloader, and so may never show a prompt.
    pub fn is_firmware(&self) -> bool {
        !matches!(self.phase, Phase::Settled(State::Shell | State::Bootloader))
    }
}

/// A client that a listener has accepted. Its bytes end where the next client's start.
#[derive(Clone, Copy)]
pub struct Client {
    /// Counts from 1, as [`Snapshot::connections`] does.
    pub number: u64,
    pub address: SocketAddr,
    pub start: Cursor,
}
