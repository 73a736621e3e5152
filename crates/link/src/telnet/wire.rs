//! Carries bytes between a socket and the protocol, which the link's controls share.

use std::{collections::VecDeque, io, sync::Arc};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    net::{
        TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::watch,
};

use super::protocol::Protocol;
use crate::{Ending, InputLines, LineErrors, LinkError, relay, socket::stream::exchange};

/// RFC 2217's messages by which a server stops and restarts our data.
const SUSPEND: u8 = 108;
const RESUME: u8 = 109;
/// And those by which it tells of errors on the line, and of the modem lines.
const LINE_STATE: u8 = 106;
pub const MODEM_STATE: u8 = 107;
/// More answers than are ever awaited at once, with room for the server's notices between them.
const KEPT_MESSAGES: usize = 64;
/// Only a server that asks on and on, and reads no answer, comes near this.
const OUTGOING_LIMIT: usize = 1 << 20;

pub struct Wire(watch::Sender<Shared>);

pub struct Shared {
    pub protocol: Protocol,
    /// The server's latest RFC 2217 messages.
    pub messages: VecDeque<Vec<u8>>,
    pub errors: LineErrors,
    pub input_lines: Option<InputLines>,
    is_suspended: bool,
    has_ended: bool,
}

/// Wakes all waiters when the link's task ends, for whatever reason.
struct EndNotice<'a>(&'a Wire);

impl Drop for EndNotice<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|shared| shared.has_ended = true);
    }
}

impl Wire {
    pub fn new(protocol: Protocol) -> Self {
        let (messages, errors, input_lines) = Default::default();
        Self(watch::Sender::new(Shared {
            protocol,
            messages,
            errors,
            input_lines,
            is_suspended: false,
            has_ended: false,
        }))
    }

    /// Any bytes that `change` makes the protocol queue are then sent.
    pub fn change<T>(&self, change: impl FnOnce(&mut Shared) -> T) -> Result<T, LinkError> {
        let mut result = None;
        self.0.send_modify(|shared| result = (!shared.has_ended).then(|| change(shared)));
        result.ok_or_else(LinkError::closed)
    }

    pub fn look<T>(&self, look: impl FnOnce(&Shared) -> T) -> T {
        look(&self.0.borrow())
    }

    /// Waits until `find` finds something. `None` if the link ends first.
    pub async fn until<T>(&self, find: impl Fn(&Shared) -> Option<T>) -> Option<T> {
        let mut changes = self.0.subscribe();
        let shared = changes.wait_for(|shared| shared.has_ended || find(shared).is_some()).await;
        find(&*shared.ok()?)
    }

    pub async fn carry(
        self: Arc<Self>,
        mut socket: TcpStream,
        input: DuplexStream,
        mut output: DuplexStream,
    ) -> Ending {
        let _notice = EndNotice(&self);
        let (incoming, outgoing) = socket.split();
        exchange(self.receive(incoming, &mut output), self.send(input, outgoing)).await
    }

    async fn receive(&self, socket: ReadHalf<'_>, output: &mut DuplexStream) -> io::Result<()> {
        let mut buffer = vec![0; relay::CHUNK];
        loop {
            // Not `read`, which takes a short read to mean that no more is there. One also stops at urgent data.
            socket.readable().await?;
            let count = match socket.try_read(&mut buffer) {
                Ok(0) => return Ok(()),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
                count => count?,
            };
            let data = self.change(|shared| shared.receive(&buffer[..count])).map_err(io::Error::other)??;
            // The reader is dropped only on the way to a close.
            let _ = output.write_all(&data).await;
        }
    }

    async fn send(&self, mut input: DuplexStream, mut socket: WriteHalf<'_>) -> io::Result<()> {
        let (mut changes, mut buffer) = (self.0.subscribe(), vec![0; relay::CHUNK]);
        loop {
            let (mut bytes, mut is_suspended) = (Vec::new(), false);
            self.0.send_if_modified(|shared| {
                (bytes, is_suspended) = (std::mem::take(&mut shared.protocol.outgoing), shared.is_suspended);
                false
            });
            socket.write_all(&bytes).await?;
            tokio::select! {
                Ok(count @ 1..) = input.read(&mut buffer), if !is_suspended => {
                    self.0.send_modify(|shared| shared.protocol.send(&buffer[..count]));
                }
                _ = changes.changed() => {}
            }
        }
    }
}

impl Shared {
    fn receive(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let received = self.protocol.receive(bytes);
        for message in received.com_port {
            match message[..] {
                [code @ (SUSPEND | RESUME), ..] => self.is_suspended = code == SUSPEND,
                [LINE_STATE, bits] => {
                    let [overrun, parity, framing, is_break] = [1, 2, 3, 4].map(|bit| bits >> bit & 1 != 0);
                    self.errors = self.errors + LineErrors::of_status(overrun, parity, framing, is_break);
                }
                [MODEM_STATE, bits] => {
                    let [cts, dsr, ri, dcd] = [4, 5, 6, 7].map(|bit| bits >> bit & 1 != 0);
                    self.input_lines = Some(InputLines { cts, dsr, dcd, ri });
                    self.messages.push_back(message);
                }
                _ => self.messages.push_back(message),
            }
        }
        self.messages.drain(..self.messages.len().saturating_sub(KEPT_MESSAGES));
        if self.protocol.outgoing.len() > OUTGOING_LIMIT {
            return Err(io::Error::other("the server negotiates without end"));
        }
        Ok(received.data)
    }
}
