//! What every kind of link offers.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{Channels, LineErrors, LinkError};

/// A place to connect to, which can be opened again after its link is lost.
#[async_trait]
pub trait Endpoint: Send + Sync {
    /// The first part of a session's name: `serial`, `ssh`, `pty`.
    fn kind(&self) -> &'static str;

    /// Where this leads, for people. Holds no secret.
    fn describe(&self) -> String;

    /// For a port that only one process can open, a name that is the same in every process. The policy is checked
    /// as for opening, but nothing is opened.
    async fn port(&self) -> Result<Option<String>, LinkError> {
        Ok(None)
    }

    /// What distinguishes this device from another of the same name, such as a USB adapter's ids.
    fn fingerprint(&self) -> Option<String> {
        None
    }

    /// The serial port's name as another program would open it now.
    fn device(&self) -> Option<String> {
        None
    }

    /// Whether bytes may be lost or changed on the way, as on a UART.
    fn may_lose_bytes(&self) -> bool;

    /// Whether a kernel may print on it, between the lines of whatever else is there.
    fn carries_kernel_lines(&self) -> bool;

    /// Whether the far side was already running when the link opened, and outlasts the link.
    /// Otherwise each link starts a new program.
    fn was_running(&self) -> bool;

    /// Whether a terminal is at the far end. Without one nothing echoes, a shell shows no prompt,
    /// a line ends in LF, and Ctrl-C is only a byte.
    fn has_terminal(&self) -> bool {
        true
    }

    /// What the latest link cannot do that others of its kind can, in sentences for the user.
    fn limitation(&self) -> Option<&'static str> {
        None
    }

    /// The pause between attempts to reopen a lost link, or `None` if a lost link stays lost.
    fn reopen_interval(&self) -> Option<Duration>;

    /// `false` if the other side meant to end the link, though it gave no exit code.
    fn reopens_after(&self, _ending: &Ending) -> bool {
        true
    }

    /// Whether its end is news. It is not if whatever has started the other side tells of that.
    fn announces_end(&self) -> bool {
        true
    }

    /// The listener, if the other side connects to us. Opening then waits for a client.
    fn listener(&self) -> Option<&dyn Listener> {
        None
    }

    /// Opens a link. Dropping the future abandons the attempt and leaves nothing behind.
    async fn open(&self) -> Result<Link, LinkError>;

    /// Gives up what is held from one link to the next, as none will be opened any more.
    fn leave(&self) {}
}

/// A port of this machine that clients connect to.
#[async_trait]
pub trait Listener: Send + Sync {
    async fn bind(&self) -> Result<(), LinkError>;

    /// Frees the port. The client of an open link stays.
    fn unbind(&self);

    /// Where the latest link came from.
    fn client(&self) -> Option<SocketAddr>;

    /// Why clients were not let in, since this was last asked.
    fn take_refusals(&self) -> Vec<String>;
}

/// An open byte stream.
pub struct Link {
    /// Gives end of file, or an error, once the other side is gone. Reads are cancel-safe.
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    /// An error of the kind `Unsupported` refuses the bytes of one write, and leaves the link usable.
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
    pub controls: Arc<dyn Controls>,
}

/// What a link can do besides carrying bytes.
#[async_trait]
pub trait Controls: Send + Sync {
    fn uart(&self) -> Option<&dyn Uart> {
        None
    }

    fn terminal(&self) -> Option<&dyn Terminal> {
        None
    }

    fn channels(&self) -> Option<&dyn Channels> {
        None
    }

    /// Frees the port or connection and ends every child, within half a second, and tells how
    /// the link ended. The reader and writer are dropped first; clones of the controls may live on.
    async fn close(&self) -> Ending;
}

/// How a link ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ending {
    /// The exit status of the program at the other end, if it exited and that was observed.
    pub exit_code: Option<i32>,
    /// The cause, as a clause: "the program exited with code 3".
    pub detail: String,
}

impl Ending {
    pub(crate) fn because(detail: impl Into<String>) -> Self {
        Self { exit_code: None, detail: detail.into() }
    }

    pub(crate) fn exited(code: i32) -> Self {
        Self { exit_code: Some(code), detail: format!("the program exited with code {code}") }
    }

    /// The other side was still there.
    pub(crate) fn on_request() -> Self {
        Self::because("the link was closed")
    }
}

/// The controls of a serial line. Settings made here hold when the endpoint is reopened.
#[async_trait]
pub trait Uart: Send + Sync {
    fn baud(&self) -> u32;

    async fn set_baud(&self, baud: u32) -> Result<(), LinkError>;

    /// Sets both lines at once, since a state in between resets some boards.
    async fn set_lines(&self, lines: ModemLines) -> Result<(), LinkError>;

    /// `false` if the link is known not to send breaks, as a PTY does not.
    fn can_break(&self) -> bool {
        true
    }

    /// Fails if no break was sent, since the key that follows one would then be plain input.
    async fn send_break(&self, length: Duration) -> Result<(), LinkError>;

    async fn input_lines(&self) -> Result<InputLines, LinkError> {
        Err(LinkError::Unsupported("this link does not tell the levels of CTS, DSR, DCD and RI".into()))
    }

    /// All since the link opened, or `None` if the driver does not tell. Quick enough to ask after every read.
    fn errors(&self) -> Option<LineErrors> {
        None
    }

    /// Whether it is sure to report framing errors, so that bytes without any came at the right rate.
    fn sees_framing(&self) -> bool {
        false
    }
}

/// The levels of the modem lines that the other side drives: `true` is asserted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputLines {
    pub cts: bool,
    pub dsr: bool,
    pub dcd: bool,
    pub ri: bool,
}

/// Levels for the modem lines: `true` is asserted, and `None` leaves a line as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ModemLines {
    pub dtr: Option<bool>,
    pub rts: Option<bool>,
}

impl ModemLines {
    /// These levels, and `earlier`'s for the lines that these leave as they are.
    pub(crate) fn or(self, earlier: Self) -> Self {
        Self { dtr: self.dtr.or(earlier.dtr), rts: self.rts.or(earlier.rts) }
    }
}

/// The controls of a terminal with a program behind it.
#[async_trait]
pub trait Terminal: Send + Sync {
    async fn resize(&self, size: Size) -> Result<(), LinkError>;

    /// Signals the foreground process group, or the remote program.
    async fn signal(&self, signal: Signal) -> Result<(), LinkError>;

    /// The process id of a local program.
    fn pid(&self) -> Option<u32> {
        None
    }

    /// Whether the terminal is the program's own now, and not a child's, if the system tells.
    fn is_in_foreground(&self) -> Option<bool> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl Default for Size {
    fn default() -> Self {
        Self { cols: 80, rows: 24 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Hup,
    Int,
    Quit,
    Kill,
    Usr1,
    Usr2,
    Term,
}
