//! Telnet over a connected socket, to a host's own server or to a terminal server.

mod com_port;
#[cfg(test)]
mod fuzz;
mod protocol;
mod wire;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use socket2::SockRef;
use tokio::{net::TcpStream, sync::watch};

use self::{com_port::ComPort, protocol::Protocol, wire::Wire};
use crate::{
    Controls, Ending, Link, LinkError, ModemLines, SerialSettings, Signal, Size, Terminal, Uart, relay, task,
    wait_at_most,
};

/// How long the first input is held back for a server that may never negotiate.
const NEGOTIATION_LIMIT: Duration = Duration::from_millis(500);

pub(crate) enum Role {
    Terminal,
    /// A terminal that is sent lines which end in CR LF.
    Lines,
    /// A serial line that the server has set to this rate.
    Console(u32),
    /// A serial line that we set, by RFC 2217.
    ComPort(watch::Sender<SerialSettings>),
}

struct TelnetControls {
    wire: Arc<Wire>,
    uart: Option<Box<dyn Uart>>,
    /// The endpoint's, so that a change outlasts this link.
    size: watch::Sender<Size>,
    task: task::Task,
}

pub(crate) async fn open(socket: TcpStream, role: Role, size: watch::Sender<Size>) -> Result<Link, LinkError> {
    // After Ctrl-C, servers send one byte of a command as urgent data. Without it the next byte would be lost.
    SockRef::from(&socket)
        .set_out_of_band_inline(true)
        .map_err(|error| LinkError::os("cannot set up telnet", error))?;
    let wire = Arc::new(Wire::new(match role {
        Role::Lines => Protocol::for_lines(*size.borrow()),
        _ => Protocol::new(*size.borrow(), matches!(role, Role::ComPort(_))),
    }));
    let uart: Option<Box<dyn Uart>> = match &role {
        Role::Terminal | Role::Lines => None,
        Role::Console(baud) => Some(Box::new(FixedLine { wire: wire.clone(), baud: *baud })),
        Role::ComPort(line) => Some(Box::new(ComPort::new(wire.clone(), line.clone()))),
    };
    let (task, starter) = task::prepare();
    let (link, input, output) = relay::link(Arc::new(TelnetControls { wire: wire.clone(), uart, size, task }));
    starter.start(wire.clone().carry(socket, input, output));
    if let Role::ComPort(line) = role {
        ComPort::new(wire.clone(), line).configure().await?;
    }
    wait_at_most(NEGOTIATION_LIMIT, wire.until(|state| state.protocol.is_settled().then_some(()))).await;
    Ok(link)
}

#[async_trait]
impl Controls for TelnetControls {
    fn uart(&self) -> Option<&dyn Uart> {
        self.uart.as_deref()
    }

    fn terminal(&self) -> Option<&dyn Terminal> {
        self.uart.is_none().then_some(self)
    }

    async fn close(&self) -> Ending {
        self.task.close().await
    }
}

#[async_trait]
impl Terminal for TelnetControls {
    async fn resize(&self, size: Size) -> Result<(), LinkError> {
        if !self.wire.change(|state| state.protocol.resize(size))? {
            return Err(LinkError::Unsupported("this telnet server takes no window size".into()));
        }
        self.size.send_replace(size);
        Ok(())
    }

    async fn signal(&self, _: Signal) -> Result<(), LinkError> {
        Err(LinkError::Unsupported("telnet carries no signals".into()))
    }
}

/// Of a serial line's controls, plain telnet has only the break.
struct FixedLine {
    wire: Arc<Wire>,
    baud: u32,
}

#[async_trait]
impl Uart for FixedLine {
    fn baud(&self) -> u32 {
        self.baud
    }

    async fn set_baud(&self, _: u32) -> Result<(), LinkError> {
        Err(LinkError::Unsupported("telnet:// cannot set a baud rate; rfc2217:// can".into()))
    }

    async fn set_lines(&self, _: ModemLines) -> Result<(), LinkError> {
        Err(LinkError::Unsupported("telnet:// cannot set modem lines; rfc2217:// can".into()))
    }

    fn can_break(&self) -> bool {
        self.wire.look(|state| state.protocol.has_begun())
    }

    /// The server chooses the length.
    async fn send_break(&self, _: Duration) -> Result<(), LinkError> {
        if !self.can_break() {
            return Err(LinkError::Unsupported("this server does not speak telnet, and cannot send a break".into()));
        }
        self.wire.change(|state| state.protocol.send_break())
    }
}
