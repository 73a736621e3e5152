//! The sets that are served, seen as one.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use boardhand_api::text::word;
use boardhand_compat::config::{Compat, SetName};
use boardhand_lab::{
    Caller, Lab, MarksRead,
    folders::{self, Catalog},
};
use boardhand_toolset::{LabClient, Notice, Tool, ToolSet, scripts::ListedTool};
use tokio::sync::{OnceCell, broadcast};
use tokio_util::sync::CancellationToken;

use super::{folders::Folders, native::Native};
use crate::web;

pub struct ToolRegistry {
    pub lab: Arc<Lab>,
    agent: Caller,
    sets: Vec<Arc<dyn ToolSet>>,
    names: Vec<SetName>,
    /// Each set's own, made when first needed so that the server starts at once.
    tools: OnceLock<Vec<Vec<Tool>>>,
    pub notices: broadcast::Sender<Notice>,
    off_in_console: Mutex<BTreeSet<String>>,
    /// Nothing of it exists until it is asked for.
    pub site: OnceCell<web::OpenSite>,
    /// Cancelled when the server ends.
    pub closed: CancellationToken,
}

impl ToolRegistry {
    pub fn new(lab: &Arc<Lab>, compat: &Compat, agent: Caller, is_json: bool) -> Arc<Self> {
        Arc::new_cyclic(|registry| {
            let notices = broadcast::Sender::new(64);
            let client = || LabClient::new(lab.clone(), agent.clone(), notices.clone());
            let sets = compat.sets.iter().map(|&name| {
                let older =
                    boardhand_compat::tool_set(name, client(), compat, Arc::new(web::Console(registry.clone())));
                older.unwrap_or_else(|| Arc::new(Native { client: client(), is_json, registry: registry.clone() }))
            });
            // First, so that the user's own prompt wins over one of ours with the same name.
            let serves_scripts = !compat.sets.contains(&SetName::PtyServer);
            let folders: Arc<dyn ToolSet> = Arc::new(Folders { client: client(), is_json, serves_scripts });
            let (sets, names) = ([folders].into_iter().chain(sets).collect(), compat.sets.clone());
            let (tools, off_in_console, site, closed) = Default::default();
            Self { lab: lab.clone(), agent, sets, names, tools, notices, off_in_console, site, closed }
        })
    }

    /// Drops what is kept for the callers whose names start with `prefix`, who will not come back.
    pub fn forget_callers(&self, prefix: &str) {
        self.lab.forget_callers(prefix);
        self.sets.iter().for_each(|set| set.forget_callers(prefix));
    }

    /// A client with the agent's rights and no more, through which nothing is marked as read.
    pub fn observer(&self, name: &str) -> LabClient {
        let caller = Caller { name: name.into(), marks_read: MarksRead::NOTHING, ..self.agent.clone() };
        LabClient::new(self.lab.clone(), caller, self.notices.clone())
    }

    pub fn sets(&self) -> &[Arc<dyn ToolSet>] {
        &self.sets
    }

    /// The tools that their sets offer now. Of two with one name, the first counts.
    pub async fn offered(&self) -> Vec<Tool> {
        let mut tools = Vec::new();
        for (set, own) in self.sets.iter().zip(self.own_tools()) {
            tools.extend(own.iter().filter(|tool| set.offers(&tool.listing.name)).cloned());
        }
        for set in &self.sets {
            let changing = set.clone().changing_tools().await;
            for tool in changing {
                if tools.iter().all(|other: &Tool| other.listing.name != tool.listing.name) {
                    tools.push(tool);
                }
            }
        }
        tools
    }

    /// Every tool, offered or not, with its set and that set's name. Of two with one name, the first counts.
    pub(super) async fn inventory(&self) -> Vec<(String, &dyn ToolSet, Tool)> {
        let names = ["scripts".to_owned()].into_iter().chain(self.names.iter().map(word));
        let (mut fixed, mut changing) = (Vec::new(), Vec::new());
        for ((name, set), own) in names.zip(&self.sets).zip(self.own_tools()) {
            let placed = |tool| (name.clone(), &**set, tool);
            fixed.extend(own.iter().cloned().map(placed));
            changing.extend(set.clone().changing_tools().await.into_iter().map(placed));
        }
        fixed.into_iter().chain(changing).collect()
    }

    /// Those that are offered, and that the user has not switched off.
    pub async fn listed(&self) -> Vec<Tool> {
        let mut switched_off = self.lab.tools_switched_off();
        switched_off.extend(self.off_in_console().iter().cloned());
        let mut tools = self.offered().await;
        tools.retain(|tool| !switched_off.iter().any(|name| *name == tool.listing.name));
        tools
    }

    /// Looks no further than it must, since every call comes this way.
    pub async fn find(&self, name: &str) -> Option<Tool> {
        let is_named = |tool: &&Tool| tool.listing.name == name;
        let mut own = self.sets.iter().zip(self.own_tools());
        match own.find_map(|(set, tools)| tools.iter().find(is_named).filter(|_| set.offers(name))) {
            Some(tool) => Some(tool.clone()),
            None => self.offered().await.iter().find(is_named).cloned(),
        }
    }

    /// What is wrong with the config or the list of scripts, for which a tool may be missing.
    pub fn fault(&self) -> Option<String> {
        let error = self
            .lab
            .config_warnings()
            .err()
            .or_else(|| folders::catalog::<ListedTool>(&self.lab, Catalog::Tools).err());
        error.map(|error| error.message)
    }

    pub fn how_switched_off(&self, name: &str) -> Option<String> {
        match self.lab.tools_switched_off().iter().any(|other| other == name) {
            true => Some(format!("with `tools.{name}.enabled`")),
            false => self.off_in_console().contains(name).then(|| "in the web console".into()),
        }
    }

    pub(super) fn off_in_console(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.off_in_console.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn own_tools(&self) -> &[Vec<Tool>] {
        self.tools.get_or_init(|| self.sets.iter().map(|set| set.clone().tools()).collect())
    }
}
