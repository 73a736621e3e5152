//! `agent-server-*`: a TCP server for one client at a time.

use boardhand_api::{Error, Reply, Status};
use serde_json::{Value, json};

use super::{
    arguments::{Hex, NoArguments, Text, arguments},
    built_in::BuiltIn,
    call::{ResultText, SlotCall},
    group::ToolGroup,
};
use crate::pty_server::{
    journal::journal,
    slots::{Action, ListenerEvent, ListenerInfo, READ_WAIT, ReadFormat, SlotResult, SlotTarget},
};

const CHUNK_BYTES: u32 = 4096;

const SERVER: ToolGroup = ToolGroup {
    journal: journal!("pms-infra-agent-server"),
    already_open: "already listening.",
    not_open: "not connected",
    link_down: |_| "not connected".into(),
};

arguments! {
    Listen {
        /// A number, or a service's name. 0 takes a free port.
        port: String,
        /// The address of this machine to listen on. Default 127.0.0.1.
        host: Option<String>,
    }
    Events {
        /// The most events to take, up to the default of 100. The rest stay queued.
        max_events: Option<u32>,
    }
    Close {
        /// Has no effect.
        #[serde(rename = "target")]
        _target: Option<String>,
    }
}

pub fn tools() -> Vec<BuiltIn> {
    vec![
        SERVER.tool("agent-server-listen",
            "Listen on a TCP port, and return at once. One client is served at a time, and only from `sandboxNetworks`.",
            listen,
        ),
        SERVER.tool("agent-server-status", "Tell whether it listens, and has a client.", |_: NoArguments| {
            Ok(SlotCall(Action::Listener { max_events: 0 }, ResultText::Both(status)))
        }),
        SERVER.tool("agent-server-events",
            "Take what has happened, oldest first: ClientConnected, BytesReceived (in hex), ClientDisconnected, \
             ListenerStopped, ErrorOccurred.",
            |it: Events| Ok(SlotCall(Action::Listener { max_events: it.max_events.unwrap_or(u32::MAX) }, ResultText::Both(events))),
        ),
        SERVER.tool("agent-server-read",
            "Take up to 4096 of the client's unread bytes as UTF-8 text. The events keep their own copy.",
            |_: NoArguments| SlotCall::read(CHUNK_BYTES, ReadFormat::Text),
        ),
        SERVER.tool("agent-server-read-byte",
            "Take up to 4096 of the client's unread bytes as hex digits. The events keep their own copy.",
            |_: NoArguments| SlotCall::read(CHUNK_BYTES, ReadFormat::Hex),
        ),
        SERVER.tool("agent-server-write", "Send text to the client.", |it: Text| it.write("success")),
        SERVER.tool("agent-server-write-byte", "Send exact bytes to the client.", |it: Hex| it.write("success")),
        SERVER.tool("agent-server-close",
            "Hang up on the client and go on listening; or, with no client, stop listening.",
            |_: Close| Ok(SlotCall(Action::Close, ResultText::Both(closed))),
        ),
    ]
}

fn listen(Listen { port, host, .. }: Listen) -> Result<SlotCall, Error> {
    let with_address = |reply: &Reply<SlotResult>| ("listening.".into(), reply.result.output.as_str().into());
    let text = if port.trim() == "0" { ResultText::Both(with_address) } else { ResultText::First("listening.".into()) };
    SlotCall::open_raw(SlotTarget::Listener { host: host.unwrap_or_default(), port }, READ_WAIT, text)
}

fn status(reply: &Reply<SlotResult>) -> (String, String) {
    let ListenerInfo { is_listening, is_connected, .. } = reply.result.listener;
    (json!({"isListening": is_listening, "isConnected": is_connected}).to_string(), String::new())
}

fn events(reply: &Reply<SlotResult>) -> (String, String) {
    let handle = "default";
    let events = reply.result.listener.events.iter().map(|event| match event {
        ListenerEvent::Connected { address } => {
            json!({"tag": "ClientConnected", "handleName": handle, "remoteAddr": address})
        }
        ListenerEvent::Received { hex } => {
            json!({"tag": "BytesReceived", "handleName": handle, "bytes": hex.to_uppercase()})
        }
        ListenerEvent::Disconnected => json!({"tag": "ClientDisconnected", "handleName": handle}),
        ListenerEvent::Stopped => json!({"tag": "ListenerStopped"}),
        ListenerEvent::Fault { message } => json!({"tag": "ErrorOccurred", "message": message}),
    });
    (Value::from_iter(events).to_string(), String::new())
}

fn closed(reply: &Reply<SlotResult>) -> (String, String) {
    let what = if reply.status == Some(Status::Closed) { "listener" } else { "connection" };
    (format!("{what} closed."), String::new())
}
