//! The `spi` tool, on this machine's devices.

use std::sync::Arc;

use boardhand_lab::bus::{self, spi};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    Hardware, Outcome, UNCONFIRMED,
    bus::{ask, bytes, listing, path, received},
};
use crate::mcp::{Effect, Tool, text_result};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    action: spi::SpiAction,
    /// Such as "2.0" for /dev/spidev2.0. Not needed for list.
    device: Option<String>,
    /// In Hz, up to 125000000. Default 1000000.
    speed: Option<u32>,
    /// 0 to 3. Default 0.
    mode: Option<u8>,
    /// Word size, 1 to 32. Default 8.
    bits: Option<u8>,
    /// For transfer: up to 4096 bytes, each 0 to 255.
    data: Option<Vec<u8>>,
    /// For read: 1 to 4096.
    length: Option<u32>,
    /// Must be true for a transfer. Ask the user first.
    confirm: Option<bool>,
}

pub fn tool(hardware: &Arc<Hardware>) -> Tool {
    let description =
        "List this machine's SPI devices, exchange bytes with one, or read while sending zeros. Linux only.";
    Tool::adapter(hardware, "spi", Effect::Acts, description, |hardware, arguments| async move {
        text_result(perform(&hardware, arguments).await)
    })
}

async fn perform(hardware: &Hardware, arguments: Arguments) -> Outcome {
    let Arguments { action, device, speed, mode, bits, data, length, confirm } = arguments;
    if action == spi::SpiAction::Transfer && confirm != Some(true) {
        return Err(UNCONFIRMED.into());
    }
    let request = spi::SpiRequest {
        action,
        session: None,
        device,
        data: bytes(data).filter(|_| action == spi::SpiAction::Transfer),
        length: length.filter(|_| action == spi::SpiAction::Read),
        mode: mode.or(Some(0)),
        speed_hz: speed.or(Some(1_000_000)),
        bits: bits.or(Some(8)),
        confirm,
    };
    let mut answer = ask(hardware, bus::Request::Spi(request)).await?;
    let (device, (bytes, hex)) = (path(answer.name.as_deref().unwrap_or_default()), received(answer.data.take()));
    Ok(match action {
        spi::SpiAction::List => match listing(answer, "device", "spidev") {
            devices if devices.is_empty() => "No SPI devices found. One must be bound to the spidev driver.".into(),
            devices => format!("Found {} SPI device(s):\n{:#}", devices.len(), json!(devices)),
        },
        spi::SpiAction::Transfer => {
            format!("{:#}", json!({"device": device, "sent": answer.written_bytes, "received": bytes, "hex": hex}))
        }
        spi::SpiAction::Read => {
            format!("{:#}", json!({"device": device, "bytes": bytes, "hex": hex, "length": bytes.len()}))
        }
    })
}
