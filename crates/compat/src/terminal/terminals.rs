//! The terminals that the set has started, under the ids that callers have for them.

use std::sync::{Arc, Mutex};

use boardhand_api::{Code, Masked, Reply};
use boardhand_lab::Operation;
use boardhand_session::{Alert, lock};
use boardhand_toolset::{LabClient, WebConsole};
use jiff::Timestamp;

use super::settings::Settings;

/// Of the alerts that come while nobody reads, the first so many are kept.
const MAX_ALERTS: usize = 20;

pub struct Terminals {
    pub client: LabClient,
    pub web: Arc<dyn WebConsole>,
    pub settings: Settings,
    /// Oldest first.
    records: Mutex<Vec<TerminalRecord>>,
}

#[derive(Clone)]
pub struct TerminalRecord {
    pub id: String,
    pub session: String,
    pub pid: Option<u32>,
    pub shell: String,
    pub cwd: String,
    pub created_at: Timestamp,
    /// Those that no result has shown yet.
    pub alerts: Vec<Masked<Alert>>,
}

impl Terminals {
    pub fn new(client: LabClient, web: Arc<dyn WebConsole>) -> Self {
        Self { client, web, settings: Settings::of_process(), records: Mutex::default() }
    }

    pub fn add(&self, record: TerminalRecord) {
        lock(&self.records).push(record);
    }

    pub fn remove(&self, id: &str) {
        lock(&self.records).retain(|record| record.id != id);
    }

    pub fn take_alerts(&self, id: &str) -> Vec<Masked<Alert>> {
        self.with_record(id, |record| std::mem::take(&mut record.alerts)).unwrap_or_default()
    }

    /// Calls the operation that `make` makes for the terminal's session. A terminal whose session is gone is removed.
    pub async fn call<O: Operation>(
        &self,
        id: &str,
        make: impl FnOnce(String) -> O,
    ) -> Result<Reply<O::Output>, String> {
        let not_found = || format!("Terminal {id:.80} not found");
        let session = self.with_record(id, |record| record.session.clone()).ok_or_else(not_found)?;
        let mut reply = self.client.call(make(session)).await;
        self.with_record(id, |record| {
            record.alerts.append(&mut reply.alerts);
            record.alerts.truncate(MAX_ALERTS);
        });
        let Some(error) = reply.error else { return Ok(reply) };
        Err(match error.code {
            Code::UnknownSession => {
                self.remove(id);
                not_found()
            }
            Code::Disconnected => format!("Terminal {id} is not active: {}", error.message),
            _ => error.message,
        })
    }

    /// Every terminal that still exists, with the result of an operation on it.
    pub async fn call_each<O: Operation>(&self, make: impl Fn(String) -> O) -> Vec<(TerminalRecord, O::Output)> {
        let (records, mut results) = (lock(&self.records).clone(), Vec::new());
        for record in records {
            if let Ok(reply) = self.call(&record.id, &make).await {
                results.push((record, reply.result));
            }
        }
        results
    }

    fn with_record<T>(&self, id: &str, change: impl FnOnce(&mut TerminalRecord) -> T) -> Option<T> {
        lock(&self.records).iter_mut().find(|record| record.id == id).map(change)
    }
}

/// As JavaScript writes a time.
pub fn time(timestamp: Timestamp) -> String {
    format!("{timestamp:.3}")
}
