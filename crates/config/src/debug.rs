//! A board's debugger.

use std::{path::PathBuf, time::Duration};

use boardhand_link::Socket;

use crate::{ConsoleSettings, HostCommand, Trusted};

#[derive(Clone, Debug)]
pub struct Debug {
    /// `None` is one on the `PATH`.
    pub gdb: Option<Trusted<HostCommand>>,
    pub server: Option<Trusted<HostCommand>>,
    /// The server's port for gdb. A board without one can still have its programs debugged.
    pub connect: Option<Socket>,
    pub svd: Option<PathBuf>,
    pub rtt: Option<RttLink>,
    /// How long a target stays halted for a client that may have left without a word.
    pub halt_limit: Duration,
}

impl Default for Debug {
    fn default() -> Self {
        Self { gdb: None, server: None, connect: None, svd: None, rtt: None, halt_limit: Duration::from_secs(15 * 60) }
    }
}

/// The server's port for RTT.
#[derive(Clone, Debug)]
pub struct RttLink {
    pub socket: Socket,
    /// A program that makes text of the port's bytes.
    pub decoder: Option<Trusted<HostCommand>>,
    pub console: ConsoleSettings,
}
