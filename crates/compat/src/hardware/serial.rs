//! The `serial` tool, which has no sessions: each call names its port and settings.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use boardhand_api::{Reply, text::word};
use boardhand_lab::ops::list::{List, ListKind, PortKind};
use boardhand_toolset::{Effect, LabClient, Tool, text_result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    exchange::{Exchange, ExchangeResult},
    port_name,
    wording::{Outcome, UNCONFIRMED, failure},
};

const MAX_BYTES: i64 = 4096;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    action: Action,
    /// For read and write: such as /dev/ttyUSB0, /dev/cu.usbserial-1 or COM3.
    port: Option<String>,
    /// 50 to 4000000. Default 115200.
    baud: Option<i64>,
    /// 5 to 8. Default 8.
    data_bits: Option<i64>,
    /// Default none.
    parity: Option<Parity>,
    /// 1 or 2. Default 1.
    stop_bits: Option<i64>,
    /// 1 to 60000. Default 1000.
    timeout_ms: Option<i64>,
    /// For read: how many bytes to wait for, 1 to 4096.
    length: Option<i64>,
    /// For write: up to 4096 bytes, each 0 to 255.
    data: Option<Vec<i64>>,
    /// For write, in place of data. No line ending is added.
    text: Option<String>,
    /// Must be true for a write. Ask the user first.
    confirm: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Read,
    Write,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Parity {
    #[default]
    None,
    Even,
    Odd,
}

pub fn tool(client: &Arc<LabClient>) -> Tool {
    let description = "List this machine's serial ports, or write or read bytes on one. The answer to a write is \
        kept for the next read. A read that times out gives the bytes that came; `unread` counts those still waiting.";
    Tool::adapter(client, "serial", Effect::Acts, description, |client, arguments: Arguments| async move {
        text_result(match arguments.action {
            Action::List => list(&client).await,
            Action::Read | Action::Write => exchange(&client, arguments).await,
        })
    })
}

async fn list(client: &LabClient) -> Outcome {
    let reply = client.call(List { kind: Some(ListKind::Ports), session: None }).await;
    let ports = succeeded(reply, "failed to list serial ports")?.result.ports.into_iter().flatten();
    let describe = |path: String| {
        let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
        json!({"name": name, "path": port_name::check(&path).as_ref().unwrap_or(&path)})
    };
    let ports: Vec<_> = ports.filter(|port| port.kind == PortKind::Serial).map(|port| describe(port.path)).collect();
    if ports.is_empty() {
        return Ok("No serial ports found on this host.".into());
    }
    Ok(format!("{:#}", json!({"ports": ports, "count": ports.len()})))
}

async fn exchange(client: &LabClient, arguments: Arguments) -> Outcome {
    let Arguments { action, port, baud, data_bits, parity, stop_bits, timeout_ms, length, data, text, confirm } =
        arguments;
    if action == Action::Write && confirm != Some(true) {
        return Err(UNCONFIRMED.into());
    }
    let port = port_name::check(&port.ok_or("port is required, such as /dev/ttyUSB0 or COM3")?)?;
    let baud = within("baud", baud.unwrap_or(115_200), 50..=4_000_000)?;
    let data_bits = within("data_bits", data_bits.unwrap_or(8), 5..=8)?;
    let stop_bits = within("stop_bits", stop_bits.unwrap_or(1), 1..=2)?;
    let timeout_ms = within("timeout_ms", timeout_ms.unwrap_or(1000), 1..=60_000)?;
    let parity = word(parity.unwrap_or_default());
    let (write, read) = match action {
        Action::Write => (to_write(text, data)?, 0),
        _ => (Vec::new(), within("length", length.ok_or("length is required for read (1-4096)")?, 1..=MAX_BYTES)?),
    };

    let target = format!("serial://{port}?baud={baud}&data_bits={data_bits}&parity={parity}&stop_bits={stop_bits}");
    let request = Exchange { target, write: write.clone(), read, timeout: Duration::from_millis(timeout_ms.into()) };
    let reply = client.call(request).await;
    let reply = succeeded(reply, &format!("serial {} failed on {port}", word(action)))?;
    let mut result = json!({
        "action": action, "port": port, "baud": baud, "data_bits": data_bits, "parity": parity,
        "stop_bits": stop_bits, "timeout_ms": timeout_ms,
    });
    if action == Action::Write {
        result["written"] = write.len().into();
    }
    let ExchangeResult { bytes, unread, lost_bytes } = reply.result;
    result["payload"] = payload(if action == Action::Write { &write } else { &bytes });
    for (name, count) in [("unread", unread), ("lost_bytes", lost_bytes)].into_iter().filter(|(_, count)| *count > 0) {
        result[name] = count.into();
    }
    if !reply.alerts.is_empty() {
        result["alerts"] = json!(reply.alerts);
    }
    Ok(format!("{result:#}"))
}

fn to_write(text: Option<String>, data: Option<Vec<i64>>) -> Result<Vec<u8>, String> {
    let byte = |(index, value)| {
        u8::try_from(value).map_err(|_| format!("data[{index}] = {value} is out of byte range (0-255)"))
    };
    let bytes = match text.filter(|text| !text.is_empty()) {
        Some(text) => text.into_bytes(),
        None => data.into_iter().flatten().enumerate().map(byte).collect::<Result<_, _>>()?,
    };
    match bytes.len() as i64 {
        0 => Err("write requires either text or data".into()),
        1..=MAX_BYTES => Ok(bytes),
        length => Err(format!("the payload of {length} bytes is too large: maximum {MAX_BYTES} bytes")),
    }
}

fn payload(bytes: &[u8]) -> Value {
    let hex: Vec<_> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
    let mut payload = json!({"length": bytes.len(), "bytes": bytes, "hex": hex});
    if let Ok(text) = str::from_utf8(bytes) {
        payload["text"] = text.into();
    }
    payload
}

fn within(name: &str, value: i64, range: RangeInclusive<i64>) -> Result<u32, String> {
    let problem = || format!("{name} must be between {} and {}", range.start(), range.end());
    u32::try_from(value).ok().filter(|_| range.contains(&value)).ok_or_else(problem)
}

fn succeeded<T>(reply: Reply<T>, attempt: &str) -> Result<Reply<T>, String> {
    match &reply.error {
        Some(error) => Err(format!("{attempt}: {}", failure(error))),
        None => Ok(reply),
    }
}
