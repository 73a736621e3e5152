//! What a call tells the debugger about its board. The caller's policy has allowed all of it.

use std::{fmt, net::SocketAddr, path::PathBuf, sync::Arc};

use boardhand_session::Board;

use crate::{GdbChoice, ServerSetup};

#[derive(Clone)]
pub struct Setup {
    pub gdb: GdbChoice,
    pub elf: Vec<PathBuf>,
    /// Where the server may be, the likeliest first. There is none for a board of which only programs are debugged.
    pub ports: Vec<Port>,
    pub server: Option<ServerSetup>,
    /// Its sessions learn when it is halted.
    pub board: Arc<Board>,
    /// Locked while gdb is connected, and while the board is halted, for other processes to see.
    pub connected_lock: PathBuf,
    pub halted_lock: PathBuf,
}

#[derive(Clone, PartialEq)]
pub enum Port {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

/// As gdb's `target remote` takes it.
impl fmt::Display for Port {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(out),
            Self::Unix(path) => path.display().fmt(out),
        }
    }
}
