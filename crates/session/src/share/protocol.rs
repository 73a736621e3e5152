//! What a host and a guest say: one JSON value a line. Cursors are the host's, and bytes are in hex.

use std::io;

use boardhand_console::Cursor;
use boardhand_link::LinkError;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::SessionUpdate;
use crate::{Cause, Failure, lease::Patience};

/// Only equal versions share a port. [`Hello`] and [`Welcome`] keep their form, so that each can tell.
pub(super) const VERSION: u32 = 2;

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
    /// Raw input does not wait for the history, and so has to know this at once.
    pub(super) has_person: bool,
}

/// A number stands for a request, which is answered by [`ToGuest::Done`].
#[derive(Serialize, Deserialize)]
pub(super) enum ToHost {
    Write(u64, String),
    Control(u64, Control),
    /// Asks for the lease, which then goes by that number. A job with no label is a person's.
    Take(u64, Option<String>, Patience),
    Committed(u64),
    End(u64),
    SessionUpdate(SessionUpdate),
    Tap(Tapping),
}

/// A guest's tap is held by the host, so that a file's bytes reach nobody's log.
#[derive(Serialize, Deserialize)]
pub(crate) enum Tapping {
    Open,
    PassOn(String),
    /// Answered by [`ToGuest::Paused`]. What was on its way is then passed on ahead of what has come since.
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
    Done(u64, Result<(), Fault>),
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
pub(super) struct Fault {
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

impl Fault {
    pub(super) fn busy(message: String) -> Self {
        Self { kind: Kind::Busy, message }
    }

    pub(super) fn other(message: &str) -> Self {
        Self { kind: Kind::Other, message: message.into() }
    }
}

impl From<Failure> for Fault {
    fn from(Failure { cause, message }: Failure) -> Self {
        let kind = match cause {
            Cause::Busy => Kind::Busy,
            Cause::HeldByPerson => Kind::HeldByPerson,
            _ => Kind::Other,
        };
        Self { kind, message }
    }
}

impl From<Fault> for Failure {
    fn from(Fault { kind, message }: Fault) -> Self {
        let cause = match kind {
            Kind::Busy => Cause::Busy,
            Kind::HeldByPerson => Cause::HeldByPerson,
            _ => Cause::LinkLost,
        };
        Self { cause, message }
    }
}

impl From<LinkError> for Fault {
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

impl From<Fault> for LinkError {
    fn from(Fault { kind, message }: Fault) -> Self {
        match kind {
            Kind::Busy | Kind::HeldByPerson => Self::Busy(message),
            Kind::Invalid => Self::Invalid(message),
            Kind::Unsupported => Self::Unsupported(message),
            Kind::Other => Self::Io(message),
        }
    }
}

pub(super) async fn say(stream: &mut (impl AsyncWrite + Unpin), message: &(impl Serialize + Sync)) -> io::Result<()> {
    let line = serde_json::to_string(message)? + "\n";
    stream.write_all(line.as_bytes()).await
}
