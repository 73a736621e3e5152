//! The tools of pty-mcp-server.

mod blocks;
mod journal;
mod sandbox;
mod slots;
mod tools;

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use boardhand_api::{Error, Reply};
use boardhand_lab::{
    Caller, Rules,
    folders::{self, Catalog},
    ops::script::{ScriptResult, Streams},
};
use boardhand_toolset::{
    LabClient, Tool, ToolSet,
    scripts::{self, ListedTool},
};
use rmcp::model::ContentBlock;

use self::{blocks::Blocks, journal::journal, slots::Slots};
use crate::config::rights;

pub const RULES: Rules = Rules {
    adjust_policy: |config, _, allow| rights::pty_server(config, allow),
    heeds_summaries: false,
    abridges: false,
    ..Rules::USUAL
};

/// Whether an entry of `tools-list.json` with this name means one of the set's tools, and not a script.
pub fn is_built_in(name: &str) -> bool {
    tools::all().any(|tool| tool.name == name)
}

pub struct PtyServer {
    client: Arc<LabClient>,
    built_in: OnceLock<Vec<Tool>>,
}

impl PtyServer {
    /// Relative paths start at `yaml_folder`, if there is one and the config has no `workDir`.
    pub fn new(client: LabClient, yaml_folder: Option<PathBuf>) -> Self {
        journal::start(&client.lab);
        let client = client.with_caller(|caller| Caller { cwd: yaml_folder.unwrap_or(caller.cwd), ..caller });
        Self { client: Arc::new(client), built_in: OnceLock::new() }
    }

    fn built_in(&self) -> &[Tool] {
        self.built_in.get_or_init(|| tools::all().map(|tool| (tool.make)(&self.client)).collect())
    }

    /// The tool for an entry of the user's list: a built-in one with the user's description, or else a script.
    fn listed(&self, ListedTool(listing): ListedTool) -> Tool {
        if let Some(mut tool) = self.built_in().iter().find(|tool| tool.listing.name == listing.name).cloned() {
            tool.listing = listing;
            return tool;
        }
        let (client, name) = (self.client.clone(), listing.name.clone());
        Tool::new(listing, move |given| {
            let (client, name) = (client.clone(), name.clone());
            async move {
                script_blocks(scripts::run(&client, &name, given).await).finish(journal!("pms-infra-cmdrun"), &name)
            }
        })
    }
}

fn script_blocks(reply: Reply<ScriptResult>) -> Blocks {
    let mut blocks = Blocks::of(&reply);
    let Some(Streams { stdout, stderr }) = reply.result.streams else { return blocks };
    let failure = reply.result.command.exit_code.filter(|code| *code != 0);
    let unexplained = failure.filter(|_| stderr.is_empty());
    blocks.has_failed |= failure.is_some();
    blocks.first = scripts::content(&stdout).unwrap_or_else(|| ContentBlock::text(stdout.into_inner()));
    blocks.second.insert(0, unexplained.map_or(stderr.into_inner(), |code| format!("exit code {code}")));
    blocks
}

/// While the user's list cannot be read, no tool may run. They are listed all the same, so that a call can tell why.
fn refusing(tool: Tool, error: &Error) -> Tool {
    let (name, reply) = (tool.listing.name.clone(), Reply::<()>::from(error.clone()));
    Tool::new(tool.listing, move |_| std::future::ready(Blocks::of(&reply).finish(journal!("pms-infra-watch"), &name)))
}

#[async_trait]
impl ToolSet for PtyServer {
    /// None, since even the built-in tools come and go with the user's list.
    fn tools(self: Arc<Self>) -> Vec<Tool> {
        Vec::new()
    }

    async fn changing_tools(self: Arc<Self>) -> Vec<Tool> {
        let usual = || self.built_in().iter().filter(|tool| tool.listing.name != tools::UNLISTED).cloned();
        match folders::catalog(&self.client.lab, Catalog::Tools) {
            Ok(Some(entries)) => entries.into_iter().map(|entry| self.listed(entry)).collect(),
            Ok(None) => usual().collect(),
            Err(error) => usual().map(|tool| refusing(tool, &error)).collect(),
        }
    }

    fn forget_callers(&self, prefix: &str) {
        self.client.lab.extensions.get::<Slots>().forget_callers(prefix);
    }
}
