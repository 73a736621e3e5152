//! What the `i2c` and `spi` tools share: asking the lab, and the forms of their results.

use boardhand_lab::{
    Request,
    bus::{self, Answer, Bytes, Data},
};
use serde_json::{Value, json};

use super::Hardware;

pub async fn ask(hardware: &Hardware, request: bus::Request) -> Result<Answer, String> {
    let reply = hardware.door.call(Request::Bus(request)).await;
    match reply.error {
        Some(error) => Err(format!("{}. {}", error.message, error.hint)),
        None => Ok(Answer { notes: reply.notes, ..reply.bus.unwrap_or_default() }),
    }
}

/// An empty list is as good as none, since some models fill in every argument.
pub fn bytes(data: Option<Vec<u8>>) -> Option<Bytes> {
    data.filter(|data| !data.is_empty()).map(Bytes)
}

pub fn path(name: &str) -> String {
    format!("/dev/{name}")
}

/// Each bus as its path, and under `key` its name without `prefix`.
pub fn listing(answer: Answer, key: &str, prefix: &str) -> Vec<Value> {
    let buses = answer.buses.into_iter().flatten();
    buses.map(|bus| json!({"path": path(&bus.name), key: bus.name.trim_start_matches(prefix)})).collect()
}

/// As numbers, and as hex.
pub fn received(data: Option<Data>) -> (Vec<u8>, Vec<String>) {
    let Data(bytes) = data.unwrap_or_default();
    let hex = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
    (bytes, hex)
}
