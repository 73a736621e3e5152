//! The `i2c` tool, on this machine's buses.

use std::sync::Arc;

use boardhand_lab::bus::{self, Number, i2c};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Hardware, Outcome, UNCONFIRMED,
    bus::{ask, bytes, listing, path, received},
};
use crate::mcp::{Effect, Tool, text_result};

const MAX_BYTES: usize = 256;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    action: Action,
    /// Its number, such as "1" for /dev/i2c-1. Not needed for detect.
    bus: Option<String>,
    /// For read and write: the 7-bit address, 0x03 to 0x77.
    #[schemars(with = "Option<u8>")]
    address: Option<Number>,
    /// Sent before the read or the data: 0 to 255.
    #[schemars(with = "Option<u8>")]
    register: Option<Number>,
    /// For write: up to 256 bytes, each 0 to 255.
    data: Option<Vec<u8>>,
    /// For read: 1 to 256. Default 1.
    length: Option<u32>,
    /// Must be true for a write. Ask the user first.
    confirm: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Detect,
    Scan,
    Read,
    Write,
}

pub fn tool(hardware: &Arc<Hardware>) -> Tool {
    let description =
        "List this machine's I2C buses, scan one for devices, or read or write a device's bytes. Linux only.";
    Tool::adapter(hardware, "i2c", Effect::Acts, description, |hardware, arguments| async move {
        text_result(perform(&hardware, arguments).await)
    })
}

async fn perform(hardware: &Hardware, arguments: Arguments) -> Outcome {
    let Arguments { action, bus, address, register, data, length, confirm } = arguments;
    let base = i2c::I2cRequest { bus, confirm, ..i2c::I2cRequest::default() };
    let request = match action {
        Action::Detect => base,
        Action::Scan => i2c::I2cRequest { action: i2c::I2cAction::Scan, ..base },
        Action::Read if length.is_some_and(|length| length as usize > MAX_BYTES) => {
            return Err(format!("length must be between 1 and {MAX_BYTES}"));
        }
        Action::Read => i2c::I2cRequest { action: i2c::I2cAction::Read, address, register, length, ..base },
        Action::Write if confirm != Some(true) => return Err(UNCONFIRMED.into()),
        Action::Write => match bytes(data).filter(|data| data.0.len() <= MAX_BYTES) {
            None => return Err(format!("data is required for write: 1 to {MAX_BYTES} bytes")),
            data => i2c::I2cRequest { action: i2c::I2cAction::Write, address, register, data, ..base },
        },
    };
    let answer = ask(hardware, bus::Request::I2c(request)).await?;
    let (bus, address) = (path(answer.name.as_deref().unwrap_or_default()), answer.address.clone().unwrap_or_default());
    Ok(match action {
        Action::Detect => match listing(answer, "bus", "i2c-") {
            buses if buses.is_empty() => "No I2C buses found. The i2c-dev module must be loaded.".into(),
            buses => format!("Found {} I2C bus(es):\n{:#}", buses.len(), json!(buses)),
        },
        Action::Scan => match answer.devices.iter().flatten().map(device).collect::<Vec<_>>() {
            devices if devices.is_empty() => format!("No devices found on {bus}. Check the wiring and the pull-ups."),
            devices => format!("Scan of {bus}:\n{:#}", json!({"bus": bus, "devices": devices, "count": devices.len()})),
        },
        Action::Read => {
            let (bytes, hex) = received(answer.data);
            let mut read = json!({"bus": bus, "address": address, "bytes": bytes, "hex": hex, "length": bytes.len()});
            answer.notes.into_iter().for_each(|note| read["note"] = note.into());
            format!("{read:#}")
        }
        Action::Write => {
            let count = answer.written_bytes.unwrap_or(0) + usize::from(register.is_some());
            format!("Wrote {count} byte(s) to device {address} on {bus}")
        }
    })
}

fn device(device: &i2c::Device) -> Value {
    match device.in_use {
        true => json!({"address": device.address, "status": "busy (in use by kernel driver)"}),
        false => json!({"address": device.address}),
    }
}
