//! A tool's definition, whose name is known even if the set is not served.

use std::sync::Arc;

use boardhand_toolset::{Effect, LabClient, Tool};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{
    config::LogLevel,
    pty_server::{blocks::Blocks, journal::Journal},
};

type MakeTool = Box<dyn FnOnce(&Arc<LabClient>) -> Tool>;

pub struct BuiltIn {
    pub name: &'static str,
    pub make: MakeTool,
}

impl BuiltIn {
    /// Each call is logged in `journal` when it begins and when it ends.
    pub fn new<A: DeserializeOwned + JsonSchema, F: Future<Output = Blocks> + Send + 'static>(
        journal: Journal,
        name: &'static str,
        effect: Effect,
        description: &str,
        handler: impl Fn(Arc<LabClient>, A) -> F + Send + Sync + 'static,
    ) -> Self {
        let logged = move |client, arguments| {
            (journal.log)(LogLevel::Debug, &format!("{name} was called"));
            let blocks = handler(client, arguments);
            async move { blocks.await.finish(journal, name) }
        };
        let description = description.to_owned();
        Self { name, make: Box::new(move |client| Tool::adapter(client, name, effect, description, logged)) }
    }
}
