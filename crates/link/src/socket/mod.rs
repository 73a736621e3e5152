//! Links over sockets: raw TCP, Unix sockets, telnet and RFC 2217, and a listener.

pub(crate) mod dial;
mod listener;
pub(crate) mod stream;

use std::{fmt, path::PathBuf, time::Duration};

use async_trait::async_trait;
use tokio::sync::watch;

pub use self::{
    dial::{Address, AddressGuard, port_number, resolve},
    listener::ListenEndpoint,
};
use crate::{
    Ending, Endpoint, Link, LinkError, Port, SerialSettings, Size,
    telnet::{self, Role},
};

/// A server to connect to, and how to speak to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Socket {
    Tcp(Address),
    Unix(PathBuf),
    Telnet(Address),
    Rfc2217(Address),
}

/// What is behind a socket, which no protocol tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behind {
    /// A board's serial console.
    Serial,
    /// A terminal of its own for each connection.
    Terminal,
    /// A program with no terminal.
    Pipe,
}

impl Socket {
    pub fn scheme(&self) -> &'static str {
        match self {
            Self::Tcp(_) => "tcp",
            Self::Unix(_) => "unix",
            Self::Telnet(_) => "telnet",
            Self::Rfc2217(_) => "rfc2217",
        }
    }

    pub fn address(&self) -> Option<&Address> {
        match self {
            Self::Tcp(address) | Self::Telnet(address) | Self::Rfc2217(address) => Some(address),
            Self::Unix(_) => None,
        }
    }
}

impl fmt::Display for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) | Self::Telnet(address) | Self::Rfc2217(address) => {
                write!(f, "{}://{address}", self.scheme())
            }
            Self::Unix(path) => write!(f, "unix://{}", path.display()),
        }
    }
}

pub struct SocketEndpoint {
    socket: Socket,
    behind: Behind,
    /// Whether this stands for a serial port, which is still there after its server has hung up.
    is_port: bool,
    line: watch::Sender<SerialSettings>,
    size: watch::Sender<Size>,
    guard: Option<AddressGuard>,
    is_scripted: bool,
}

impl SocketEndpoint {
    /// One conversation, which is over when the server hangs up.
    pub fn new(socket: Socket, behind: Behind, size: Size) -> Self {
        let line = watch::Sender::new(SerialSettings::new(Port::Remote(socket.clone())));
        Self { socket, behind, is_port: false, line, size: watch::Sender::new(size), guard: None, is_scripted: false }
    }

    /// A serial port behind a server. Only RFC 2217 can pass the line's settings on.
    pub fn port(socket: Socket, line: SerialSettings) -> Result<Self, LinkError> {
        line.validate()?;
        Ok(Self::on_line(socket, watch::Sender::new(line)))
    }

    /// The same, with settings that outlast this endpoint.
    pub(crate) fn on_line(socket: Socket, line: watch::Sender<SerialSettings>) -> Self {
        Self { is_port: true, line, ..Self::new(socket, Behind::Serial, Size::default()) }
    }

    /// For a caller that speaks a protocol of its own. A lost link stays lost, since a new one would
    /// silently lose that protocol's state; and over telnet, CR LF is one newline.
    pub fn scripted(self) -> Self {
        Self { is_scripted: true, ..self }
    }

    /// Asks `guard` about every address before it is dialed.
    pub fn guarded(self, guard: AddressGuard) -> Self {
        Self { guard: Some(guard), ..self }
    }
}

#[async_trait]
impl Endpoint for SocketEndpoint {
    fn kind(&self) -> &'static str {
        self.socket.scheme()
    }

    fn describe(&self) -> String {
        self.socket.to_string()
    }

    async fn port(&self) -> Result<Option<String>, LinkError> {
        Ok(match self.socket.address() {
            _ if self.behind != Behind::Serial => None,
            Some(address) => dial::resolve(address, self.guard.as_ref()).await?.iter().min().map(ToString::to_string),
            None => Some(self.socket.to_string()),
        })
    }

    fn may_lose_bytes(&self) -> bool {
        self.behind == Behind::Serial
    }

    fn carries_kernel_lines(&self) -> bool {
        self.behind == Behind::Serial
    }

    fn was_running(&self) -> bool {
        self.behind == Behind::Serial
    }

    fn has_terminal(&self) -> bool {
        self.behind != Behind::Pipe
    }

    fn reopen_interval(&self) -> Option<Duration> {
        (!self.is_scripted).then_some(Duration::from_secs(1))
    }

    fn reopens_after(&self, ending: &Ending) -> bool {
        self.is_port || *ending != stream::hang_up()
    }

    async fn open(&self) -> Result<Link, LinkError> {
        let connect = async |address| {
            let stream = dial::dial(address, self.guard.as_ref()).await?;
            stream::tune(&stream).map(|()| stream).map_err(|error| LinkError::os("cannot set up the socket", error))
        };
        let (address, role) = match &self.socket {
            Socket::Unix(path) => return stream::unix(path).await,
            Socket::Tcp(address) => return Ok(stream::link(connect(address).await?)),
            Socket::Rfc2217(address) => (address, Role::ComPort(self.line.clone())),
            Socket::Telnet(address) if self.behind == Behind::Serial => {
                (address, Role::Console(self.line.borrow().baud))
            }
            Socket::Telnet(address) if self.is_scripted => (address, Role::Lines),
            Socket::Telnet(address) => (address, Role::Terminal),
        };
        telnet::open(connect(address).await?, role, self.size.clone()).await
    }
}
