//! `agent-server-*`: a TCP server for one client at a time.

use std::sync::Arc;

use boardhand_lab::{
    Error, Reply, Status,
    slots::{Action, Form, ListenerEvent, ListenerInfo, Place},
};
use serde_json::{Value, json};

use super::family::{Call, Family, Hex, Nothing, READ_WAIT_MS, Says, Text, arguments};
use crate::mcp::{Door, Tool};

const CHUNK_BYTES: u32 = 4096;

const SERVER: Family = Family {
    name: "pms-infra-agent-server",
    busy: "already listening.",
    idle: "not connected",
    down: |_| "not connected".into(),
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

pub fn tools(door: &Arc<Door>) -> Vec<Tool> {
    vec![
        SERVER.tool(
            door,
            "agent-server-listen",
            "Listen on a TCP port, and return at once. One client is served at a time, and only from `sandboxNetworks`.",
            listen,
        ),
        SERVER.tool(door, "agent-server-status", "Tell whether it listens, and has a client.", |_: Nothing| {
            Ok(Call(Action::Listener { most_events: 0 }, Says::Of(status)))
        }),
        SERVER.tool(
            door,
            "agent-server-events",
            "Take what has happened, oldest first: ClientConnected, BytesReceived (in hex), ClientDisconnected, \
             ListenerStopped, ErrorOccurred.",
            |it: Events| Ok(Call(Action::Listener { most_events: it.max_events.unwrap_or(u32::MAX) }, Says::Of(events))),
        ),
        SERVER.tool(
            door,
            "agent-server-read",
            "Take up to 4096 of the client's unread bytes as UTF-8 text. The events keep their own copy.",
            |_: Nothing| Call::read(CHUNK_BYTES, Form::Text),
        ),
        SERVER.tool(
            door,
            "agent-server-read-byte",
            "Take up to 4096 of the client's unread bytes as hex digits. The events keep their own copy.",
            |_: Nothing| Call::read(CHUNK_BYTES, Form::Hex),
        ),
        SERVER.tool(door, "agent-server-write", "Send text to the client.", |it: Text| it.write("success")),
        SERVER.tool(door, "agent-server-write-byte", "Send exact bytes to the client.", |it: Hex| it.write("success")),
        SERVER.tool(
            door,
            "agent-server-close",
            "Hang up on the client and go on listening; or, with no client, stop listening.",
            |_: Close| Ok(Call(Action::Close, Says::Of(closed))),
        ),
    ]
}

fn listen(Listen { port, host, .. }: Listen) -> Result<Call, Error> {
    let with_address = |reply: &Reply| ("listening.".into(), reply.output.clone().unwrap_or_default());
    let says = if port.trim() == "0" { Says::Of(with_address) } else { Says::First("listening.".into()) };
    Call::open_raw(Place::Listener { host: host.unwrap_or_default(), port }, READ_WAIT_MS, says)
}

fn status(reply: &Reply) -> (String, String) {
    let ListenerInfo { is_listening, is_connected, .. } = reply.listener.clone().unwrap_or_default();
    (json!({"isListening": is_listening, "isConnected": is_connected}).to_string(), String::new())
}

fn events(reply: &Reply) -> (String, String) {
    let handle = "default";
    let events = reply.listener.iter().flat_map(|listener| &listener.events).map(|event| match event {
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

fn closed(reply: &Reply) -> (String, String) {
    let what = if reply.status == Some(Status::Closed) { "listener" } else { "connection" };
    (format!("{what} closed."), String::new())
}
