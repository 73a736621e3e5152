//! What goes into the log. No command does: any line may be a password, or hold one.

use std::sync::Arc;

use boardhand_lab::{EventKind, Journal, Level, Reply};
use rmcp::model::JsonObject;
use serde_json::Value;

use super::{Toolkit, words::word};
use crate::mcp::{Door, Tool};

const VARIABLES: [&str; 5] = ["DEVICE", "BOARD_CONFIG_PATH", "LOG_SAVE", "LOG_DIR", "SAVE2FILE_PATH"];

pub fn start(Door { lab, caller, .. }: &Door) -> Journal {
    let journal = Journal::start(lab.clone(), &format!("MCP server starting... cwd: {}", caller.cwd.display()));
    let variables = VARIABLES.iter().filter_map(|name| Some((name.to_string(), lab.variable(name)?.into())));
    journal.write(Level::Info, &format!("MCP server env: {}", Value::Object(variables.collect())));
    lab.devices(caller).faults.iter().for_each(|fault| journal.write(Level::Warn, fault));
    journal
}

/// `tool`, with a line for each call and for each failure.
pub fn logged(toolkit: &Arc<Toolkit>, tool: Tool) -> Tool {
    let toolkit = toolkit.clone();
    Tool::new(tool.listing.clone(), move |given| {
        let (toolkit, name) = (toolkit.clone(), tool.listing.name.clone());
        toolkit.journal.write(Level::Info, &format!("[{name}]{}", arguments(&tool, &given)));
        let answer = tool.call(given);
        async move {
            let result = answer.await;
            if result.is_error == Some(true) {
                toolkit.journal.write(Level::Error, &format!("[{name}] failed"));
            }
            result
        }
    })
}

fn arguments(tool: &Tool, given: &JsonObject) -> String {
    let is_plain = |text: &str| !text.is_empty() && !text.contains([' ', '=', '"']);
    let argument = |name: &String| {
        let is_key = name == "key" && tool.listing.name.ends_with("_login");
        let value = match given.get(name).filter(|value| !value.is_null()) {
            None if is_key => "(none)".into(),
            None => return None,
            Some(_) if is_key || name == "command" || name.ends_with("_cmd") => "***".into(),
            Some(Value::String(text)) if is_plain(text) => text.clone(),
            Some(value) => value.to_string(),
        };
        Some(format!(" {name}={value}"))
    };
    let known = tool.listing.input_schema.get("properties").and_then(Value::as_object);
    known.into_iter().flat_map(JsonObject::keys).filter_map(argument).collect()
}

pub fn news(journal: &Journal, reply: &Reply) {
    for alert in &reply.alerts {
        journal.write(Level::Warn, &format!("alert {} on {}: {}", alert.pattern, alert.session, alert.detail));
    }
    // The end of a job is told by its command.
    for event in reply.events.iter().filter(|event| event.kind != EventKind::JobEnded) {
        let session = event.session.as_ref().map(|session| format!(" on {session}")).unwrap_or_default();
        journal.write(Level::Warn, &format!("event {}{session}: {}", word(event.kind), event.detail));
    }
}
