//! What a host and a guest say: one JSON value a line. Cursors are the host's, and bytes are in hex.

use std::io;

use boardhand_console::Cursor;
use boardhand_link::LinkError;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::SessionUpdate;
use crate::{Cause, Failure, lease::LeaseWait};

/// Only equal versions share a port. [`Hello`] and [`Welcome`] keep their form, so that each can tell.
pub(super) const VERSION: u32 = 3;

#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    pub(super) process: u32,
    pub(super) wants_history: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Welcome {
    pub(super) version: u32,
    pub(super) process: u32,
    pub(super) history_bytes: u64,
    pub(super) port: PortState,
    pub(super) board: String,
    /// Whether a person is typing. Raw input does not wait for the history, so a guest has to know this at once.
    pub(super) has_person: bool,
}

/// A number stands for a request, which is answered by [`ToGuest::Done`].
#[derive(Serialize, Deserialize)]
pub(super) enum ToHost {
    Write(u64, String),
    Control(u64, Control),
    /// Asks for the lease, which then goes by that number. A job with no label is a person's.
    Take(u64, Option<String>, LeaseWait),
    Committed(u64),
    End(u64),
    SessionUpdate(SessionUpdate),
    Tap(TapRequest),
}

/// A guest's tap is held by the host, so that a file's bytes reach nobody's log.
#[derive(Serialize, Deserialize)]
pub(crate) enum TapRequest {
    Open,
    PassOn(String),
    /// Answered by [`ToGuest::Paused`]. The guest then passes on the bytes that were in flight, ahead of those that
    /// have come since.
    Pause,
    Close,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Control {
    Baud(u32),
    Lines { dtr: Option<bool>, rts: Option<bool> },
    Break(std::time::Duration),
    Release,
    Reclaim,
}

#[derive(Serialize, Deserialize)]
pub(super) enum ToGuest {
    Data(Cursor, String),
    Tapped(String),
    Paused,
    /// The guest was too slow for this many bytes.
    Missed(u64),
    Done(u64, Result<(), RemoteError>),
    Abandon(u64),
    SessionUpdate(SessionUpdate),
    Port(PortState),
    /// The host has lost the port itself.
    Lost(String),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct PortState {
    pub(super) baud: Option<u32>,
    pub(super) is_released: bool,
    #[serde(default)]
    pub(super) lacks_break: bool,
    #[serde(default)]
    pub(super) sees_framing: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RemoteError {
    kind: Kind,
    message: String,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    Busy,
    HeldByPerson,
    Invalid,
    Unsupported,
    Other,
}

impl RemoteError {
    pub(super) fn busy(message: String) -> Self {
        Self { kind: Kind::Busy, message }
    }

    pub(super) fn other(message: &str) -> Self {
        Self { kind: Kind::Other, message: message.into() }
    }
}

impl From<Failure> for RemoteError {
    fn from(Failure { cause, message }: Failure) -> Self {
        let kind = match cause {
            Cause::Busy => Kind::Busy,
            Cause::HeldByPerson => Kind::HeldByPerson,
            _ => Kind::Other,
        };
        Self { kind, message }
    }
}

impl From<RemoteError> for Failure {
    fn from(RemoteError { kind, message }: RemoteError) -> Self {
        let cause = match kind {
            Kind::Busy => Cause::Busy,
            Kind::HeldByPerson => Cause::HeldByPerson,
            _ => Cause::LinkLost,
        };
        Self { cause, message }
    }
}

impl From<LinkError> for RemoteError {
    fn from(error: LinkError) -> Self {
        let kind = match error {
            LinkError::Busy(_) => Kind::Busy,
            LinkError::Invalid(_) => Kind::Invalid,
            LinkError::Unsupported(_) => Kind::Unsupported,
            _ => Kind::Other,
        };
        Self { kind, message: error.to_string() }
    }
}

impl From<RemoteError> for LinkError {
    fn from(RemoteError { kind, message }: RemoteError) -> Self {
        match kind {
            Kind::Busy | Kind::HeldByPerson => Self::Busy(message),
            Kind::Invalid => Self::Invalid(message),
            Kind::Unsupported => Self::Unsupported(message),
            Kind::Other => Self::Io(message),
        }
    }
}

pub(super) async fn send_message(
    stream: &mut (impl AsyncWrite + Unpin),
    message: &(impl Serialize + Sync),
) -> io::Result<()> {
    let line = serde_json::to_string(message)? + "\n";
    stream.write_all(line.as_bytes()).await
}
