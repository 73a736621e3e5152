//! `agent-serial-*` and `serial-*`: a serial port.

use std::time::Duration;

use boardhand_api::Error;
use boardhand_link::{self as link, Port, SerialSettings};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    arguments::{Bytes, Hex, Message, NoArguments, Size, Text, arguments},
    built_in::BuiltIn,
    call::{ResultText, SlotCall},
    group::ToolGroup,
};
use crate::pty_server::{
    journal::journal,
    slots::{ReadFormat, SlotTarget},
};

const RAW: ToolGroup = ToolGroup {
    journal: journal!("pms-infra-agent-serial"),
    already_open: "serial is already connected.",
    not_open: "serial is not connected.",
    link_down: |cause| format!("serial is not connected.\n{cause}"),
};
const PROMPTED: ToolGroup = ToolGroup { journal: journal!("pms-infra-serial"), ..RAW };

arguments! {
    Open {
        /// Such as /dev/ttyUSB0 or COM3.
        device: String,
        /// The baud rate. Default 9600.
        comm_speed: Option<u32>,
        /// Data bits. Default 8.
        bits_per_word: Option<u8>,
        /// Stop bits, 1 or 2. Default 1.
        stopb: Option<u8>,
        /// Default NoParity.
        parity: Option<Parity>,
        /// Default NoFlowControl.
        flow_control: Option<FlowControl>,
        /// How long a read waits for its first byte, in tenths of a second. Default 1.
        timeout: Option<u16>,
    }
    Console {
        /// Such as /dev/ttyUSB0 or COM3.
        device: String,
        /// The baud rate.
        speed: u32,
    }
}

#[derive(Deserialize, JsonSchema)]
enum Parity {
    #[serde(rename = "NoParity")]
    None,
    Odd,
    Even,
}

#[derive(Deserialize, JsonSchema)]
enum FlowControl {
    #[serde(rename = "NoFlowControl")]
    None,
    Software,
}

pub fn tools() -> Vec<BuiltIn> {
    vec![
        RAW.tool("agent-serial-open", "Open a serial port, and keep all that arrives. Nothing is sent.", open),
        RAW.tool(
            "agent-serial-read",
            "Take the port's unread bytes as UTF-8 text. Empty if none come within the port's timeout.",
            |it: Size| SlotCall::read(it.size, ReadFormat::Text),
        ),
        RAW.tool(
            "agent-serial-read-byte",
            "Take the port's unread bytes as hex digits. Empty if none come within the port's timeout.",
            |it: Size| SlotCall::read(it.size, ReadFormat::Hex),
        ),
        RAW.tool("agent-serial-write", "Send text on the serial port.", |it: Text| it.write("success")),
        RAW.tool("agent-serial-write-byte", "Send exact bytes on the serial port.", |it: Hex| it.write("success")),
        RAW.tool("agent-serial-close", "Free the serial port.", |_: NoArguments| SlotCall::close("serial is closed.")),
        PROMPTED.tool(
            "serial-open",
            "Open a serial console at 8N1, press Enter, and return its output up to the first prompt.",
            |it: Console| {
                SlotCall::open_to_prompt(SlotTarget::Serial(plain_line(it.device, it.speed)), "\r", &["login:"])
            },
        ),
        PROMPTED.tool(
            "serial-read",
            "Wait for bytes from the console, and take them as hex digits.",
            Size::await_bytes,
        ),
        PROMPTED.tool("serial-write", "Send exact bytes to the console.", |it: Bytes| it.write("serial")),
        PROMPTED.tool(
            "serial-message",
            "Send a line to the console, ended by CR, and return its output up to the next prompt.",
            |it: Message| it.ask("\r"),
        ),
        PROMPTED.tool("serial-close", "Free the port of serial-open.", |_: NoArguments| {
            SlotCall::close("serial is teminated.")
        }),
    ]
}

fn plain_line(device: String, baud: u32) -> SerialSettings {
    SerialSettings { baud, ..SerialSettings::new(Port::Path(device.into())) }
}

fn open(open: Open) -> Result<SlotCall, Error> {
    let text = ResultText::First(format!("serial connected to {}", open.device));
    let plain = plain_line(open.device, open.comm_speed.unwrap_or(9600));
    let line = SerialSettings {
        data_bits: open.bits_per_word.unwrap_or(plain.data_bits),
        stop_bits: open.stopb.unwrap_or(plain.stop_bits),
        parity: match open.parity {
            None | Some(Parity::None) => link::Parity::None,
            Some(Parity::Odd) => link::Parity::Odd,
            Some(Parity::Even) => link::Parity::Even,
        },
        flow_control: match open.flow_control {
            None | Some(FlowControl::None) => link::FlowControl::None,
            Some(FlowControl::Software) => link::FlowControl::Software,
        },
        ..plain
    };
    SlotCall::open_raw(
        SlotTarget::Serial(line),
        Duration::from_millis(100 * u64::from(open.timeout.unwrap_or(1))),
        text,
    )
}
