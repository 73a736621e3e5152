//! The queue of events, and MCP's own notifications.

use std::sync::Arc;

use boardhand_api::text::word;
use boardhand_lab::{MarksRead, ops::events::Events};
use boardhand_toolset::{LabClient, Notice};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    client::Toolkit,
    text::{Outcome, lines},
};

#[derive(Deserialize, JsonSchema)]
pub struct Demo {
    /// Which notifications to send.
    #[serde(rename = "type")]
    kind: DemoKind,
    /// The log message's text.
    message: Option<String>,
    /// The log message's level. Default notice.
    level: Option<LogLevel>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum DemoKind {
    Logging,
    ToolListChanged,
    Both,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

pub async fn fetch_notifications(toolkit: Arc<Toolkit>) -> Outcome {
    let events = toolkit.call(MarksRead { events: true, ..MarksRead::NOTHING }, Events::default()).await.events;
    Ok(if events.is_empty() { "No pending notifications.".into() } else { format!("{:#}", json!(events)) })
}

pub fn notify_demo(client: &LabClient, Demo { kind, message, level }: Demo) -> Outcome {
    let mut sent = Vec::new();
    if kind != DemoKind::ToolListChanged {
        let level = word(level.unwrap_or(LogLevel::Notice));
        sent.push(format!("Sent a logging notification at level {level}."));
        client.announce(Notice::Log { level, message: message.unwrap_or("A test notification.".into()) });
    }
    if kind != DemoKind::Logging {
        sent.push("Sent a tool_list_changed notification.".into());
        client.announce(Notice::ToolsChanged);
    }
    Ok(lines(sent))
}
