//! A set of tools, with the prompts and resources that go with it.

use std::{io, ops::RangeInclusive, sync::Arc};

use async_trait::async_trait;
use boardhand_api::Error;
use rmcp::{
    ErrorData,
    model::{GetPromptResult, JsonObject, Prompt, ReadResourceResult, Resource, ResourceTemplate},
};

use crate::tool::Tool;

/// `None` leaves the name to another set.
pub type Found<T> = Option<Result<T, ErrorData>>;

#[async_trait]
pub trait ToolSet: Send + Sync {
    /// Asked for once.
    fn tools(self: Arc<Self>) -> Vec<Tool>;

    /// What the model should know before it calls any of them.
    fn instructions(&self) -> Option<String> {
        None
    }

    /// Tools that come and go with files, asked for each time.
    async fn changing_tools(self: Arc<Self>) -> Vec<Tool> {
        Vec::new()
    }

    /// One of [`tools`](Self::tools) that is not offered now is neither listed nor run.
    fn offers(&self, _tool: &str) -> bool {
        true
    }

    /// Why a tool is not offered, or cannot work on this machine: a sentence for the user.
    fn obstacle(&self, _tool: &str) -> Option<String> {
        None
    }

    async fn prompts(&self) -> Vec<Prompt> {
        Vec::new()
    }

    async fn prompt(&self, _name: &str, _arguments: &JsonObject) -> Found<GetPromptResult> {
        None
    }

    async fn resources(&self) -> Vec<Resource> {
        Vec::new()
    }

    async fn resource_templates(&self) -> Vec<ResourceTemplate> {
        Vec::new()
    }

    async fn resource(&self, _uri: &str) -> Found<ReadResourceResult> {
        None
    }

    /// Whether it sends MCP's log messages, which later revisions have deprecated.
    fn sends_log_messages(&self) -> bool {
        false
    }

    /// Runs beside the server, and is dropped when the client leaves.
    async fn attend(self: Arc<Self>) {}

    /// The client has left. The sessions are closed right after.
    fn client_left(&self) {}

    /// Drops what it keeps for the callers whose names start with `prefix`, who will not come back.
    fn forget_callers(&self, _prefix: &str) {}
}

/// The server's web console, for a tool that opens it.
#[async_trait]
pub trait WebConsole: Send + Sync {
    /// Its URL, which holds the token, and its port. It takes the first free one of `ports`, unless it is open already.
    async fn open(&self, ports: RangeInclusive<u16>) -> Result<(String, u16), Error>;

    fn show_in_browser(&self, url: &str) -> io::Result<()>;
}
