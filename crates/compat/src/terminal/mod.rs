//! The tools of persistent-terminal-mcp.

mod manage;
mod ops;
mod prompts;
mod read;
mod resources;
mod settings;
mod terminals;
mod tools;
mod ui;

use std::sync::Arc;

use async_trait::async_trait;
use boardhand_lab::Rules;
use boardhand_toolset::{Found, Template, Tool, ToolSet};
use rmcp::model::{GetPromptResult, JsonObject, Prompt, ReadResourceResult, Resource, ResourceTemplate};

pub use self::terminals::Terminals;
use crate::config::rights;

pub const RULES: Rules = Rules {
    adjust_policy: |config, _, allow| rights::terminal(config, allow),
    heeds_summaries: false,
    abridges: false,
    ..Rules::USUAL
};

#[async_trait]
impl ToolSet for Terminals {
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
        resources::read(self, uri).await
    }
}
