//! The agent's latest calls, as the web console shows them.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Instant,
};

use boardhand_api::{Error, Status};
use boardhand_lab::Lab;
use boardhand_session::lock;
use boardhand_toolset::CallObserver;
use jiff::Timestamp;
use rmcp::model::JsonObject;
use serde::Serialize;
use serde_json::Value;

use super::clients::Client;

const MAX_CALLS: usize = 200;
const TEXT_CHARS: usize = 300;
/// The arguments whose text is shown. Any other text may be a password that is being typed.
const SHOWN: [&str; 18] = [
    "action",
    "against",
    "board",
    "boot",
    "device",
    "direction",
    "file",
    "grep",
    "kind",
    "local",
    "path",
    "pattern",
    "recipe",
    "remote",
    "state",
    "view",
    "wait_for",
    "value",
];

#[derive(Clone, Serialize)]
pub struct CallSummary {
    id: u64,
    timestamp: Timestamp,
    client: Option<String>,
    tool: String,
    arguments: String,
    session: Option<String>,
    /// Only one that was run as a command, which is never typed at a password prompt.
    command: Option<String>,
    outcome: Outcome,
    status: Option<Status>,
    exit_code: Option<i32>,
    error: Option<String>,
    duration_ms: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pending,
    Answered,
    Failed,
    Cancelled,
}

#[derive(Default)]
pub struct Calls(Mutex<VecDeque<Arc<Record>>>);

/// A call, which is filled in as it goes on.
pub struct Record {
    lab: Arc<Lab>,
    began: Instant,
    call: Mutex<CallSummary>,
}

impl Calls {
    pub fn begin(&self, lab: &Arc<Lab>, client: Option<&Client>, tool: &str, given: &JsonObject) -> Arc<Record> {
        let argument = |(name, value): (&String, &Value)| match value {
            Value::String(text) if SHOWN.contains(&name.as_str()) => Some(format!("{name}={text}")),
            Value::Bool(flag) => Some(format!("{name}={flag}")),
            _ => None,
        };
        let arguments = shown(lab, &given.iter().filter_map(argument).collect::<Vec<_>>().join(" "));
        let mut records = lock(&self.0);
        let call = CallSummary {
            id: records.back().map_or(1, |last| lock(&last.call).id + 1),
            timestamp: Timestamp::now(),
            client: client.map(|client| client.0.to_string()),
            tool: tool.into(),
            arguments,
            session: None,
            command: None,
            outcome: Outcome::Pending,
            status: None,
            exit_code: None,
            error: None,
            duration_ms: None,
        };
        let record = Arc::new(Record { lab: lab.clone(), began: Instant::now(), call: Mutex::new(call) });
        if records.len() == MAX_CALLS {
            records.pop_front();
        }
        records.push_back(record.clone());
        record
    }

    /// Oldest first.
    pub fn latest(&self) -> Vec<CallSummary> {
        lock(&self.0).iter().map(|record| lock(&record.call).clone()).collect()
    }
}

impl CallObserver for Record {
    fn runs(&self, command: &str) {
        lock(&self.call).command.get_or_insert_with(|| shown(&self.lab, command));
    }

    /// Of a tool's several operations, the last that is about a session or fails says how it went.
    fn replied(&self, session: Option<&str>, status: Option<Status>, exit_code: Option<i32>, error: Option<&Error>) {
        if session.is_some() || error.is_some() {
            let mut call = lock(&self.call);
            (call.session, call.status, call.exit_code) = (session.map(Into::into), status, exit_code);
            call.error = error.map(|error| shown(&self.lab, &error.message));
        }
    }
}

impl Record {
    pub fn end(&self, outcome: Outcome) {
        let mut call = lock(&self.call);
        (call.outcome, call.duration_ms) = (outcome, Some(self.began.elapsed().as_millis() as u64));
    }
}

/// Masked before it is cut, since half a secret would not be recognised.
fn shown(lab: &Lab, text: &str) -> String {
    let text = lab.masked(text);
    let rest = text.chars().nth(TEXT_CHARS).map(|_| '…');
    text.chars().take(TEXT_CHARS).chain(rest).collect()
}
