//! `agent-socket-*` and `socket-*`: a connection to a server.

use std::sync::Arc;

use boardhand_lab::{
    Error,
    slots::{Action, Form, Manner, Opening, Place},
};

use super::family::{Bytes, Call, Family, Hex, Message, Nothing, READ_WAIT_MS, Says, Text, arguments};
use crate::mcp::{Door, Tool};

const RAW: Family = Family {
    name: "pms-infra-agent-socket",
    busy: "socket is already connected.",
    idle: "socket is not connected.",
    down: |cause| format!("socket is not connected.\n{cause}"),
};
const PROMPTED: Family = Family { name: "pms-infra-socket", ..RAW };

arguments! {
    Open {
        /// The server's name or address, which `sandboxNetworks` must hold.
        host: Option<String>,
        /// A number, or a service's name.
        port: Option<String>,
        /// A Unix socket's path, in place of host and port.
        file: Option<String>,
    }
    Server {
        /// The server's name or address, which `sandboxNetworks` must hold.
        host: String,
        /// A number, or a service's name.
        port: String,
    }
    Length {
        /// The most bytes to take.
        length: u32,
    }
}

pub fn tools(door: &Arc<Door>) -> Vec<Tool> {
    vec![
        RAW.tool(door, "agent-socket-open", "Connect to a TCP server or a Unix socket. Nothing is sent.", open),
        RAW.tool(
            door,
            "agent-socket-read",
            "Take the socket's unread bytes as UTF-8 text. Empty if none come within 100 ms.",
            |it: Length| Call::read(it.length, Form::Text),
        ),
        RAW.tool(
            door,
            "agent-socket-read-byte",
            "Take the socket's unread bytes as hex digits. Empty if none come within 100 ms.",
            |it: Length| Call::read(it.length, Form::Hex),
        ),
        RAW.tool(door, "agent-socket-write", "Send text on the socket.", |it: Text| it.write("")),
        RAW.tool(door, "agent-socket-write-byte", "Send exact bytes on the socket.", |it: Hex| it.write("")),
        RAW.tool(door, "agent-socket-close", "Close the socket.", |_: Nothing| Call::close("socket is closed.")),
        PROMPTED.tool(door, "socket-open", "Connect to a TCP server, for the other socket-* tools.", |it: Server| {
            let (place, says) = tcp(it.host, it.port);
            let manner = Manner::Prompted { prompts: Vec::new(), greeting: None };
            Ok(Call(Action::Open(Opening { place, manner }), says))
        }),
        PROMPTED.tool(
            door,
            "socket-telnet",
            "Connect to a telnet server, and return its output up to the first prompt. Go on with socket-message.",
            |Server { host, port, .. }| {
                Call::open_to_prompt(Place::Tcp { host, port, is_telnet: true }, "", &["login:"])
            },
        ),
        PROMPTED.tool(
            door,
            "socket-read",
            "Wait for bytes from the server, and take them as hex digits.",
            Call::await_bytes,
        ),
        PROMPTED.tool(door, "socket-write", "Send exact bytes to the server.", |it: Bytes| it.write("socket")),
        PROMPTED.tool(
            door,
            "socket-message",
            "Send a line to the server, ended by CRLF, and return its answer up to the next prompt.",
            |it: Message| it.ask("\r\n"),
        ),
        PROMPTED.tool(door, "socket-close", "Close the connection of socket-open or socket-telnet.", |_: Nothing| {
            Call::close("socket is teminated.")
        }),
    ]
}

fn open(Open { host, port, file, .. }: Open) -> Result<Call, Error> {
    let (place, says) = match (file.filter(|file| !file.is_empty()), host.zip(port)) {
        (Some(file), _) => (Place::Unix(file.clone()), Says::First(format!("socket connected to unix://{file}"))),
        (None, Some((host, port))) => tcp(host, port),
        (None, None) => return Err(Error::invalid("give `file`, or both `host` and `port`")),
    };
    Call::open_raw(place, READ_WAIT_MS, says)
}

fn tcp(host: String, port: String) -> (Place, Says) {
    let says = Says::First(format!("socket connected to {host}:{port}"));
    (Place::Tcp { host, port, is_telnet: false }, says)
}
