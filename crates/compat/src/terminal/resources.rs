//! The `terminal://` resources.

use boardhand_lab::limits;
use boardhand_toolset::Found;
use rmcp::{
    ErrorData,
    model::{ReadResourceResult, Resource, ResourceContents, ResourceTemplate},
};
use serde_json::{Value, json};

use super::{
    ops::{Activity, Describe, ReadLines},
    read::{DEFAULT_LINES, count_lines},
    terminals::{Terminals, time},
};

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

pub async fn read(set: &Terminals, uri: &str) -> Found<ReadResourceResult> {
    let json = |value: Value| Ok(ResourceContents::text(format!("{value:#}"), uri).with_mime_type(JSON));
    let contents = match uri {
        LIST => json(list_resource(set).await),
        STATS => json(stats_resource(set).await),
        _ => output(set, uri.strip_prefix(OUTPUT)?).await.map(|text| ResourceContents::text(text, uri)),
    };
    let missing = |cause: String| ErrorData::resource_not_found(cause, None);
    Some(contents.map(|contents| ReadResourceResult::new(vec![contents])).map_err(missing))
}

async fn list_resource(set: &Terminals) -> Value {
    let terminals = set.call_each(|session| Describe { session }).await.into_iter().map(|(record, info)| {
        json!({
            "id": record.id, "pid": record.pid, "shell": record.shell, "cwd": record.cwd,
            "created": time(record.created_at), "lastActivity": time(info.active_at), "status": info.status(),
        })
    });
    json!({"terminals": Vec::from_iter(terminals)})
}

async fn stats_resource(set: &Terminals) -> Value {
    let (all, settings) = (set.call_each(|session| count_lines(&set.settings, session)).await, &set.settings);
    json!({
        "activeSessions": all.iter().filter(|(_, it)| it.info.activity != Activity::Ended).count(),
        "totalSessions": all.len(),
        "totalBufferSize": all.iter().map(|(_, it)| it.counts.lines).sum::<usize>(),
        "config": {
            "maxBufferSize": settings.scrollback, "sessionTimeout": settings.idle_timeout_ms,
            "defaultShell": settings.shell, "defaultCols": 80, "defaultRows": 24,
            "compactAnimations": settings.folds_spinners, "animationThrottleMs": settings.throttle_ms,
        },
    })
}

async fn output(set: &Terminals, id: &str) -> Result<String, String> {
    let request = |session| ReadLines {
        tail: DEFAULT_LINES,
        max_chars: limits::MAX_REPLY_CHARS,
        ..count_lines(&set.settings, session)
    };
    let output = set.call(id, request).await?.result.output;
    let gap = output.lost_bytes.map(|bytes| format!("[... {bytes} bytes evicted from the log ...]\n"));
    Ok(gap.unwrap_or_default() + output.as_str())
}
