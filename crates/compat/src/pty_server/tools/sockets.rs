//! `agent-socket-*` and `socket-*`: a connection to a server.

use boardhand_api::Error;

use super::{
    arguments::{Bytes, Hex, Message, NoArguments, Size, Text, arguments},
    built_in::BuiltIn,
    call::{ResultText, SlotCall},
    group::ToolGroup,
};
use crate::pty_server::{
    journal::journal,
    slots::{Action, Mode, READ_WAIT, ReadFormat, SlotTarget},
};

const RAW: ToolGroup = ToolGroup {
    journal: journal!("pms-infra-agent-socket"),
    already_open: "socket is already connected.",
    not_open: "socket is not connected.",
    link_down: |cause| format!("socket is not connected.\n{cause}"),
};
const PROMPTED: ToolGroup = ToolGroup { journal: journal!("pms-infra-socket"), ..RAW };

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

pub fn tools() -> Vec<BuiltIn> {
    vec![
        RAW.tool("agent-socket-open", "Connect to a TCP server or a Unix socket. Nothing is sent.", open),
        RAW.tool(
            "agent-socket-read",
            "Take the socket's unread bytes as UTF-8 text. Empty if none come within 100 ms.",
            |it: Length| SlotCall::read(it.length, ReadFormat::Text),
        ),
        RAW.tool(
            "agent-socket-read-byte",
            "Take the socket's unread bytes as hex digits. Empty if none come within 100 ms.",
            |it: Length| SlotCall::read(it.length, ReadFormat::Hex),
        ),
        RAW.tool("agent-socket-write", "Send text on the socket.", |it: Text| it.write("")),
        RAW.tool("agent-socket-write-byte", "Send exact bytes on the socket.", |it: Hex| it.write("")),
        RAW.tool("agent-socket-close", "Close the socket.", |_: NoArguments| SlotCall::close("socket is closed.")),
        PROMPTED.tool("socket-open", "Connect to a TCP server, for the other socket-* tools.", |it: Server| {
            let (target, text) = tcp(it.host, it.port);
            let mode = Mode::Prompted { prompts: &[], greeting: None };
            Ok(SlotCall(Action::Open { target, mode }, text))
        }),
        PROMPTED.tool(
            "socket-telnet",
            "Connect to a telnet server, and return its output up to the first prompt. Go on with socket-message.",
            |Server { host, port, .. }| {
                SlotCall::open_to_prompt(SlotTarget::Tcp { host, port, is_telnet: true }, "", &["login:"])
            },
        ),
        PROMPTED.tool("socket-read", "Wait for bytes from the server, and take them as hex digits.", Size::await_bytes),
        PROMPTED.tool("socket-write", "Send exact bytes to the server.", |it: Bytes| it.write("socket")),
        PROMPTED.tool(
            "socket-message",
            "Send a line to the server, ended by CRLF, and return its answer up to the next prompt.",
            |it: Message| it.ask("\r\n"),
        ),
        PROMPTED.tool("socket-close", "Close the connection of socket-open or socket-telnet.", |_: NoArguments| {
            SlotCall::close("socket is teminated.")
        }),
    ]
}

fn open(Open { host, port, file, .. }: Open) -> Result<SlotCall, Error> {
    let (target, text) = match (file.filter(|file| !file.is_empty()), host.zip(port)) {
        (Some(file), _) => {
            (SlotTarget::Unix(file.clone()), ResultText::First(format!("socket connected to unix://{file}")))
        }
        (None, Some((host, port))) => tcp(host, port),
        (None, None) => return Err(Error::invalid("give `file`, or both `host` and `port`")),
    };
    SlotCall::open_raw(target, READ_WAIT, text)
}

fn tcp(host: String, port: String) -> (SlotTarget, ResultText) {
    let text = ResultText::First(format!("socket connected to {host}:{port}"));
    (SlotTarget::Tcp { host, port, is_telnet: false }, text)
}
