//! The tools of persistent-terminal-mcp.

mod prompts;
mod read;
mod resources;
mod settings;
mod tools;
mod ui;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use async_trait::async_trait;
use boardhand_lab::{
    Alert, Code, Reply, Request,
    terminal::{self, Action, Activity, Info},
};
use jiff::Timestamp;
use rmcp::model::{GetPromptResult, JsonObject, Prompt, ReadResourceResult, Resource, ResourceTemplate};

use self::settings::Settings;
use crate::mcp::{Door, Found, Shelf, Template, Tool, ToolSet};

/// Of the alerts that come while nobody reads, the first so many are kept.
const MAX_ALERTS: usize = 20;

pub struct Terminal {
    door: Door,
    /// For the web console, which shows all sets.
    shelf: Weak<Shelf>,
    settings: Settings,
    /// Oldest first.
    known: Mutex<Vec<Known>>,
}

/// A session, under the id that callers have for it.
#[derive(Clone)]
struct Known {
    id: String,
    session: String,
    pid: Option<u32>,
    shell: String,
    cwd: String,
    created_at: Timestamp,
    /// Those that no reply has shown yet.
    alerts: Vec<Alert>,
}

impl Terminal {
    pub fn new(door: Door, shelf: Weak<Shelf>) -> Self {
        Self { door: door.apart(), shelf, settings: Settings::of_process(), known: Mutex::default() }
    }

    fn known(&self) -> MutexGuard<'_, Vec<Known>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn session(&self, id: &str) -> Result<String, String> {
        let known = self.known().iter().find(|known| known.id == id).map(|known| known.session.clone());
        known.ok_or_else(|| format!("Terminal {id:.80} not found"))
    }

    /// Makes a request about the terminal `id`, and forgets one whose session is gone.
    async fn call(&self, id: &str, request: impl FnOnce(String) -> Request) -> Result<Reply, String> {
        let mut reply = self.door.call(request(self.session(id)?)).await;
        let mut all = self.known();
        if let Some(known) = all.iter_mut().find(|known| known.id == id) {
            known.alerts.append(&mut reply.alerts);
            known.alerts.truncate(MAX_ALERTS);
        }
        let Some(error) = &reply.error else { return Ok(reply) };
        Err(match error.code {
            Code::UnknownSession => {
                all.retain(|known| known.id != id);
                format!("Terminal {id} not found")
            }
            Code::Disconnected => format!("Terminal {id} is not active: {}", error.message),
            _ => error.message.clone(),
        })
    }

    async fn act(&self, id: &str, action: Action) -> Result<(Info, Reply), String> {
        let mut reply = self.call(id, |session| Request::Terminal(terminal::Request::On { session, action })).await?;
        Ok((reply.terminal.take().ok_or("the reply describes no terminal")?, reply))
    }

    /// Every terminal that still exists, with what `action` says of it.
    async fn each(&self, action: Action) -> Vec<(Known, Info)> {
        let (all, mut found) = (self.known().clone(), Vec::new());
        for known in all {
            let described = self.act(&known.id, action.clone()).await;
            found.extend(described.ok().map(|(info, _)| (known, info)));
        }
        found
    }

    fn debug(&self, message: std::fmt::Arguments) {
        if self.settings.is_debug {
            crate::cli::tell(format_args!("[MCP-DEBUG] {message}"));
        }
    }
}

fn status(info: &Info) -> &'static str {
    if info.activity == Activity::Ended { "terminated" } else { "active" }
}

/// As JavaScript writes a time.
fn time(timestamp: Timestamp) -> String {
    format!("{timestamp:.3}")
}

#[async_trait]
impl ToolSet for Terminal {
    fn tools(self: Arc<Self>) -> Vec<Tool> {
        tools::all(&self)
    }

    async fn prompts(&self) -> Vec<Prompt> {
        Template::list(prompts::ALL)
    }

    async fn prompt(&self, name: &str, arguments: &JsonObject) -> Found<GetPromptResult> {
        Template::get(prompts::ALL, name, arguments)
    }

    async fn resources(&self) -> Vec<Resource> {
        resources::listed()
    }

    async fn resource_templates(&self) -> Vec<ResourceTemplate> {
        resources::templates()
    }

    async fn resource(&self, uri: &str) -> Found<ReadResourceResult> {
        self.read_resource(uri).await
    }
}
