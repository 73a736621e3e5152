//! What the `i2c` and `spi` tools share: asking the lab, and the forms of their results.

use boardhand_api::{Masked, Reader};
use boardhand_bus::{Answer, Bytes, Data, Request};
use boardhand_toolset::LabClient;
use serde_json::{Value, json};

use super::wording::{HardwareReader, failure};

pub async fn ask(client: &LabClient, request: Request) -> Result<Answer, String> {
    let reply = client.call(request).await;
    reply.error.as_ref().map_or(Ok(()), |error| Err(failure(error)))?;
    let answer = reply.result.bus.map(Masked::into_inner).unwrap_or_default();
    Ok(Answer { notes: HardwareReader.notes(&reply.notes), ..answer })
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
