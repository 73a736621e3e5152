//! A reply as two blocks: the output, and then whatever went wrong or is worth knowing.

use boardhand_lab::{Code, Error, EventKind, LogLevel, Reply, Status};
use rmcp::model::{CallToolResult, ContentBlock};

use crate::mcp::Door;

pub struct Answer {
    pub first: ContentBlock,
    /// The parts of the second block.
    pub second: Vec<String>,
    pub has_failed: bool,
    /// An argument or the policy was at fault, which is told in one block.
    is_refusal: bool,
    /// For the journal, which gets nothing that was sent or received.
    cause: Option<String>,
}

impl Answer {
    /// With no output yet.
    pub fn of(reply: &Reply) -> Self {
        let is_timeout = reply.status == Some(Status::Timeout);
        let error = reply.error.as_ref();
        let cause =
            if is_timeout { Some("timeout occurred.".into()) } else { error.map(|error| error.message.clone()) };
        let is_refusal = reply.status.is_none() && error.is_some_and(is_refusal);
        let hint = error.filter(|error| is_refusal && error.code != Code::InvalidArgument).map(|error| &error.hint);
        let advice = hint.into_iter().chain(&reply.notes).filter(|advice| !names_native_tool(advice)).cloned();
        let alerts = reply.alerts.iter().map(|alert| format!("alert {}: {}", alert.pattern, alert.detail));
        let events = reply.events.iter().filter(|event| is_news(event.kind));
        let news = alerts.chain(events.map(|event| format!("event: {}", event.detail)));
        Self {
            first: text(""),
            second: cause.clone().into_iter().chain(advice).chain(news).collect(),
            has_failed: cause.is_some(),
            is_refusal,
            cause,
        }
    }

    /// Notes the call in the journal `topic`.
    pub fn finish(self, door: &Door, topic: &str, tool: &str) -> CallToolResult {
        let (level, outcome) = match (&self.cause, self.has_failed) {
            (Some(cause), _) if self.is_refusal => (LogLevel::Warn, format!("was refused: {cause}")),
            (Some(cause), _) => (LogLevel::Error, format!("failed: {cause}")),
            (None, true) => (LogLevel::Error, "failed".into()),
            (None, false) => (LogLevel::Info, "succeeded".into()),
        };
        door.lab.log_call(topic, level, &format!("{tool} {outcome}"));

        let second = self.second.into_iter().filter(|part| !part.is_empty()).reduce(|before, part| {
            let newline = if before.ends_with('\n') { "" } else { "\n" };
            before + newline + &part
        });
        let first = Some(self.first).filter(|_| !self.is_refusal);
        let blocks = first.into_iter().chain([text(second.unwrap_or_default())]).collect();
        if self.has_failed { CallToolResult::error(blocks) } else { CallToolResult::success(blocks) }
    }
}

pub fn text(text: impl Into<String>) -> ContentBlock {
    ContentBlock::text(text)
}

fn is_refusal(error: &Error) -> bool {
    matches!(error.code, Code::InvalidArgument | Code::LimitExceeded | Code::NotAllowed | Code::InvalidConfig)
}

/// The others are told by the tool that meets them, or by the listener's own events.
fn is_news(kind: EventKind) -> bool {
    matches!(kind, EventKind::Crashed | EventKind::Reset | EventKind::Reconnected | EventKind::Config)
}

/// Such advice is of no use to a caller who does not have that tool.
fn names_native_tool(advice: &str) -> bool {
    !advice.contains('\n') && advice.split(' ').any(|word| word.starts_with("console_") || word.starts_with("board_"))
}
