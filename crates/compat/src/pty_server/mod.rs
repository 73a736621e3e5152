//! The tools of pty-mcp-server.

mod answer;
mod family;
mod files;
mod listener;
mod processes;
mod programs;
mod serial;
mod sockets;

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use boardhand_lab::{Error, folders::Catalog};

use self::answer::Answer;
use crate::mcp::{
    Door, Tool, ToolSet,
    folders::{ListedTool, content, run_script},
};

/// It runs only where a list of tools names it.
const UNLISTED: &str = "proc-winpty";

pub struct PtyServer {
    door: Arc<Door>,
    built_in: OnceLock<Vec<Tool>>,
}

impl PtyServer {
    pub fn new(door: Door) -> Self {
        Self { door: Arc::new(door.apart()), built_in: OnceLock::new() }
    }

    pub fn built_in(&self, name: &str) -> Option<&Tool> {
        self.all_built_in().iter().find(|tool| tool.listing.name == name)
    }

    fn all_built_in(&self) -> &[Tool] {
        let groups = [processes::tools, sockets::tools, serial::tools, listener::tools, files::tools, programs::tools];
        self.built_in.get_or_init(|| groups.iter().flat_map(|tools| tools(&self.door)).collect())
    }

    /// What the user's list has for this entry: a tool of ours in the user's words, or else a script.
    fn listed(&self, ListedTool(listing): ListedTool) -> Tool {
        if let Some(mut tool) = self.built_in(&listing.name).cloned() {
            tool.listing = listing;
            return tool;
        }
        let (door, name) = (self.door.clone(), listing.name.clone());
        Tool::new(listing, move |given| {
            let (door, name) = (door.clone(), name.clone());
            async move {
                let mut reply = run_script(&door, &name, given).await;
                let streams = reply.streams.take().unwrap_or_default();
                let failure = reply.exit_code.filter(|code| *code != 0);
                let silence = failure.filter(|_| streams.stderr.is_empty());
                let mut answer = Answer::of(&reply);
                answer.has_failed |= failure.is_some();
                answer.first = content(&streams.stdout).unwrap_or_else(|| answer::text(streams.stdout));
                answer.second.insert(0, silence.map_or(streams.stderr, |code| format!("exit code {code}")));
                answer.finish(&door, "pms-infra-cmdrun", &name)
            }
        })
    }

    /// A list that cannot be read allows nothing. An empty shelf would not tell why.
    fn refusing(&self, tool: Tool, error: &Error) -> Tool {
        let (door, name, reply) = (self.door.clone(), tool.listing.name.clone(), error.clone().into());
        Tool::new(tool.listing, move |_| std::future::ready(Answer::of(&reply).finish(&door, "pms-infra-watch", &name)))
    }
}

#[async_trait]
impl ToolSet for PtyServer {
    /// Even those of our own come and go with the user's list.
    fn tools(self: Arc<Self>) -> Vec<Tool> {
        Vec::new()
    }

    async fn changing_tools(self: Arc<Self>) -> Vec<Tool> {
        let usual = || self.all_built_in().iter().filter(|tool| tool.listing.name != UNLISTED).cloned();
        match self.door.lab.catalog(Catalog::Tools) {
            Ok(Some(entries)) => entries.into_iter().map(|entry| self.listed(entry)).collect(),
            Ok(None) => usual().collect(),
            Err(error) => usual().map(|tool| self.refusing(tool, &error)).collect(),
        }
    }
}
