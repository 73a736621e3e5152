//! `agent-serial-*` and `serial-*`: a serial port.

use std::sync::Arc;

use boardhand_lab::{
    Error,
    slots::{self, Form, Place, SerialLine},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::family::{Bytes, Call, Family, Hex, Message, Nothing, Says, Size, Text, arguments};
use crate::mcp::{Door, Tool};

const RAW: Family = Family {
    name: "pms-infra-agent-serial",
    busy: "serial is already connected.",
    idle: "serial is not connected.",
    down: |cause| format!("serial is not connected.\n{cause}"),
};
const PROMPTED: Family = Family { name: "pms-infra-serial", ..RAW };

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

#[derive(PartialEq, Deserialize, JsonSchema)]
enum FlowControl {
    #[serde(rename = "NoFlowControl")]
    None,
    Software,
}

pub fn tools(door: &Arc<Door>) -> Vec<Tool> {
    vec![
        RAW.tool(door, "agent-serial-open", "Open a serial port, and keep all that arrives. Nothing is sent.", open),
        RAW.tool(
            door,
            "agent-serial-read",
            "Take the port's unread bytes as UTF-8 text. Empty if none come within the port's timeout.",
            |it: Size| Call::read(it.size, Form::Text),
        ),
        RAW.tool(
            door,
            "agent-serial-read-byte",
            "Take the port's unread bytes as hex digits. Empty if none come within the port's timeout.",
            |it: Size| Call::read(it.size, Form::Hex),
        ),
        RAW.tool(door, "agent-serial-write", "Send text on the serial port.", |it: Text| it.write("success")),
        RAW.tool(door, "agent-serial-write-byte", "Send exact bytes on the serial port.", |it: Hex| {
            it.write("success")
        }),
        RAW.tool(door, "agent-serial-close", "Free the serial port.", |_: Nothing| Call::close("serial is closed.")),
        PROMPTED.tool(
            door,
            "serial-open",
            "Open a serial console at 8N1, press Enter, and return its output up to the first prompt.",
            |it: Console| Call::open_to_prompt(Place::Serial(plain_line(it.device, it.speed)), "\r", &["login:"]),
        ),
        PROMPTED.tool(
            door,
            "serial-read",
            "Wait for bytes from the console, and take them as hex digits.",
            Call::await_bytes,
        ),
        PROMPTED.tool(door, "serial-write", "Send exact bytes to the console.", |it: Bytes| it.write("serial")),
        PROMPTED.tool(
            door,
            "serial-message",
            "Send a line to the console, ended by CR, and return its output up to the next prompt.",
            |it: Message| it.ask("\r"),
        ),
        PROMPTED.tool(door, "serial-close", "Free the port of serial-open.", |_: Nothing| {
            Call::close("serial is teminated.")
        }),
    ]
}

fn plain_line(device: String, baud: u32) -> SerialLine {
    SerialLine { device, baud, data_bits: 8, stop_bits: 1, parity: slots::Parity::None, has_xon_xoff: false }
}

fn open(open: Open) -> Result<Call, Error> {
    let says = Says::First(format!("serial connected to {}", open.device));
    let plain = plain_line(open.device, open.comm_speed.unwrap_or(9600));
    let line = SerialLine {
        data_bits: open.bits_per_word.unwrap_or(plain.data_bits),
        stop_bits: open.stopb.unwrap_or(plain.stop_bits),
        parity: match open.parity {
            None | Some(Parity::None) => slots::Parity::None,
            Some(Parity::Odd) => slots::Parity::Odd,
            Some(Parity::Even) => slots::Parity::Even,
        },
        has_xon_xoff: open.flow_control == Some(FlowControl::Software),
        ..plain
    };
    Call::open_raw(Place::Serial(line), 100 * u64::from(open.timeout.unwrap_or(1)), says)
}
