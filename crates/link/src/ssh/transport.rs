//! What an SSH connection runs over: a socket, or a channel of a jump host.

use std::{
    io,
    net::{Shutdown, TcpStream},
};

use tokio::io::{AsyncRead, AsyncWrite};

use super::{SshSettings, connection::Connection};
use crate::{LinkError, OrLog, socket::dial::dial};

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Transport {
    pub stream: Box<dyn Stream>,
    pub guard: StreamGuard,
}

/// russh gives its stream to a task that cannot be aborted. Dropping this cuts the stream, which ends that task.
pub enum StreamGuard {
    /// A copy of the socket.
    Socket(TcpStream),
    Jump {
        _connection: Box<Connection>,
    },
}

impl Drop for StreamGuard {
    fn drop(&mut self) {
        if let Self::Socket(socket) = self {
            socket.shutdown(Shutdown::Both).or_log("shut the SSH socket down");
        }
    }
}

pub async fn direct(settings: &SshSettings) -> Result<Transport, LinkError> {
    let share = |stream: tokio::net::TcpStream| -> io::Result<_> {
        stream.set_nodelay(true)?;
        let stream = stream.into_std()?;
        let guard = StreamGuard::Socket(stream.try_clone()?);
        Ok(Transport { guard, stream: Box::new(tokio::net::TcpStream::from_std(stream)?) })
    };
    let server = settings.server();
    share(dial(&server, settings.address_guard.as_ref()).await?)
        .map_err(|error| LinkError::Unreachable(format!("cannot connect to {server}: {error}")))
}

pub async fn through(connection: Connection, jump: &SshSettings, to: &SshSettings) -> Result<Transport, LinkError> {
    use russh::{ChannelOpenFailure::AdministrativelyProhibited, Error::ChannelOpenFailure};
    let (jump, server) = (jump.server(), to.server());
    server.validate()?;
    let channel = connection.handle.channel_open_direct_tcpip(&server.host, server.port.into(), "127.0.0.1", 0).await;
    let channel = channel.map_err(|error| match error {
        ChannelOpenFailure(AdministrativelyProhibited) => {
            LinkError::Unsupported(format!("the jump host {jump} does not allow forwarding to {server}"))
        }
        ChannelOpenFailure(_) => LinkError::Unreachable(format!("the jump host {jump} cannot connect to {server}")),
        _ => LinkError::Unreachable(format!("the jump host {jump} was lost: {}", connection.loss())),
    })?;
    Ok(Transport {
        stream: Box::new(channel.into_stream()),
        guard: StreamGuard::Jump { _connection: Box::new(connection) },
    })
}
