//! The queue of events, and MCP's own notifications.

use boardhand_lab::{Request, Takes, request::Events};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Outcome, Toolkit,
    words::{lines, word},
};
use crate::mcp::Notice;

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

impl Toolkit {
    pub(super) async fn fetch_notifications(&self) -> Outcome {
        let events =
            self.ask(Takes { events: true, ..Takes::NOTHING }, Request::Events(Events::default())).await.events;
        Ok(if events.is_empty() { "No pending notifications.".into() } else { format!("{:#}", json!(events)) })
    }

    pub(super) fn notify_demo(&self, Demo { kind, message, level }: Demo) -> Outcome {
        let mut sent = Vec::new();
        if kind != DemoKind::ToolListChanged {
            let level = word(level.unwrap_or(LogLevel::Notice));
            sent.push(format!("Sent a logging notification at level {level}."));
            self.door.announce(Notice::Log { level, message: message.unwrap_or("A test notification.".into()) });
        }
        if kind != DemoKind::Logging {
            sent.push("Sent a tool_list_changed notification.".into());
            self.door.announce(Notice::ToolsChanged);
        }
        Ok(lines(sent))
    }
}
