//! The user's scripts as tools.

use boardhand_api::{Error, Reply};
use boardhand_lab::{
    Operation,
    ops::script::{Script, ScriptResult},
};
use rmcp::model::{ContentBlock, JsonObject};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::client::LabClient;

/// An entry of `tools-list.json`.
#[derive(Deserialize)]
#[serde(try_from = "JsonObject")]
pub struct ListedTool(pub rmcp::model::Tool);

impl TryFrom<JsonObject> for ListedTool {
    type Error = serde_json::Error;

    fn try_from(mut entry: JsonObject) -> Result<Self, Self::Error> {
        let schema = || json!({"type": "object", "properties": {"arguments": {"type": "string"}}});
        entry.entry("inputSchema").or_insert_with(schema);
        serde_json::from_value(entry.into()).map(Self)
    }
}

/// Only the argument named `arguments` reaches a script.
pub async fn run(client: &LabClient, name: &str, mut given: JsonObject) -> Reply<ScriptResult> {
    let arguments = match given.remove("arguments") {
        None | Some(Value::Null) => String::new(),
        Some(Value::Array(_) | Value::Object(_)) => {
            let error = Error::invalid("`arguments` must be one string, of all the words");
            return Reply { result: Script::refused(), ..error.into() };
        }
        Some(value) => plain(&value),
    };
    client.call(Script { name: name.into(), arguments }).await
}

/// The block that a script has printed, if its output is one in JSON.
pub fn content(stdout: &str) -> Option<ContentBlock> {
    serde_json::from_str(stdout.trim_start_matches('\u{feff}')).ok()
}

/// A string without its quotes, and any other value as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
