//! The `terminal://` resources.

use boardhand_lab::{
    limits,
    terminal::{Action, Activity, Lines},
};
use rmcp::{
    ErrorData,
    model::{ReadResourceResult, Resource, ResourceContents, ResourceTemplate},
};
use serde_json::{Value, json};

use super::{Terminal, read::DEFAULT_LINES, status, time};
use crate::mcp::Found;

const LIST: &str = "terminal://list";
const STATS: &str = "terminal://stats";
const OUTPUT: &str = "terminal://output/";
const JSON: &str = "application/json";

pub fn listed() -> Vec<Resource> {
    vec![
        Resource::new(LIST, "terminal-list").with_description("The terminals.").with_mime_type(JSON),
        Resource::new(STATS, "terminal-stats").with_description("Their totals, and the settings.").with_mime_type(JSON),
    ]
}

pub fn templates() -> Vec<ResourceTemplate> {
    let output = ResourceTemplate::new(format!("{OUTPUT}{{terminalId}}"), "terminal-output");
    vec![output.with_description("A terminal's newest 1000 lines.").with_mime_type("text/plain")]
}

impl Terminal {
    pub(super) async fn read_resource(&self, uri: &str) -> Found<ReadResourceResult> {
        let json = |value: Value| Ok(ResourceContents::text(format!("{value:#}"), uri).with_mime_type(JSON));
        let contents = match uri {
            LIST => json(self.list_resource().await),
            STATS => json(self.stats_resource().await),
            _ => self.output(uri.strip_prefix(OUTPUT)?).await.map(|text| ResourceContents::text(text, uri)),
        };
        let missing = |cause: String| ErrorData::resource_not_found(cause, None);
        Some(contents.map(|contents| ReadResourceResult::new(vec![contents])).map_err(missing))
    }

    async fn list_resource(&self) -> Value {
        let terminals = self.each(Action::Describe).await.into_iter().map(|(known, info)| {
            json!({
                "id": known.id, "pid": known.pid, "shell": known.shell, "cwd": known.cwd,
                "created": time(known.created_at), "lastActivity": time(info.active_at), "status": status(&info),
            })
        });
        json!({"terminals": Vec::from_iter(terminals)})
    }

    async fn stats_resource(&self) -> Value {
        let (all, settings) = (self.each(Action::Lines(self.no_lines())).await, &self.settings);
        json!({
            "activeSessions": all.iter().filter(|(_, info)| info.activity != Activity::Ended).count(),
            "totalSessions": all.len(),
            "totalBufferSize": all.iter().filter_map(|(_, info)| info.lines).map(|it| it.lines).sum::<usize>(),
            "config": {
                "maxBufferSize": settings.scrollback, "sessionTimeout": settings.idle_timeout_ms,
                "defaultShell": settings.shell, "defaultCols": 80, "defaultRows": 24,
                "compactAnimations": settings.folds_spinners, "animationThrottleMs": settings.throttle_ms,
            },
        })
    }

    async fn output(&self, id: &str) -> Result<String, String> {
        let lines = Lines { tail: DEFAULT_LINES, max_chars: limits::MAX_REPLY_CHARS, ..self.no_lines() };
        let (_, reply) = self.act(id, Action::Lines(lines)).await?;
        let gap = reply.lost_bytes.map(|bytes| format!("[... {bytes} bytes evicted from the log ...]\n"));
        Ok(gap.unwrap_or_default() + &reply.output.unwrap_or_default())
    }
}
