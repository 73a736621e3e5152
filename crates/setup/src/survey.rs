//! The `boardhand` entries in the clients' settings, a project's and the user's. Nothing is written or run.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    BOM, Client,
    client::CURSOR_STARTER,
    folder::read_text,
    settings::{NAME, Settings},
};

/// Claude Code keeps its history of projects in the user's file.
const MAX_BYTES: u64 = 64 << 20;

/// A settings file that has our entry, or that its client cannot read.
pub struct FoundEntry {
    pub path: PathBuf,
    pub entry: Result<ServerEntry, String>,
}

pub struct ServerEntry {
    /// The program and its arguments. Empty if the entry has a URL instead, or neither.
    pub command: Vec<String>,
    pub has_url: bool,
    pub is_enabled: bool,
    /// The variables that it sets or passes on.
    pub variables: BTreeSet<String>,
    /// Whether the server gets the client's other variables too.
    pub inherits_variables: bool,
    /// What it sets `BOARDHAND_CONFIG` to.
    pub config: Option<String>,
}

/// The nearest folder, from `start` up, in which `client` has our entry. It is never `home` or above:
/// the settings there are no project's, and an agent may write in the folder that is found.
pub fn project_of<'a>(client: Client, start: &'a Path, home: Option<&Path>) -> Option<&'a Path> {
    let home = home.and_then(|home| home.canonicalize().ok());
    let is_past_home = |folder: &Path| {
        folder.canonicalize().is_ok_and(|real| home.as_ref().is_some_and(|home| home.starts_with(real)))
    };
    let has_entry = |folder: &&Path| {
        client.settings().iter().any(|file| matches!(entry(client, &folder.join(file), folder), Ok(Some(_))))
    };
    start.ancestors().take_while(|folder| !is_past_home(folder)).find(has_entry)
}

/// `config_dir` is the user's folder for all programs' settings, and `moved_to` the folder that a variable names.
pub fn survey(
    project: &Path,
    home: Option<&Path>,
    config_dir: Option<&Path>,
    folder_from_variable: impl Fn(&str) -> Option<PathBuf>,
) -> Vec<FoundEntry> {
    let folder = |variable, usual| folder_from_variable(variable).or_else(|| Some(home?.join(usual)));
    let (claude, codex) = (folder("CLAUDE_CONFIG_DIR", ""), folder("CODEX_HOME", ".codex"));
    let opencode = folder("XDG_CONFIG_HOME", ".config");
    let of_project = Client::ALL
        .into_iter()
        .flat_map(|client| client.settings().iter().map(move |file| (client, Some(project), *file)));
    let of_user = [
        (Client::Claude, claude.as_deref(), ".claude.json"),
        (Client::Claude, config_dir, "Claude/claude_desktop_config.json"),
        (Client::OpenCode, opencode.as_deref(), "opencode/opencode.json"),
        (Client::OpenCode, opencode.as_deref(), "opencode/opencode.jsonc"),
        (Client::Codex, codex.as_deref(), "config.toml"),
        (Client::VsCode, config_dir, "Code/User/mcp.json"),
        (Client::Cursor, home, ".cursor/mcp.json"),
    ];
    let mut seen = BTreeSet::new();
    let look_up = |(client, folder, file): (Client, Option<&Path>, &str)| {
        // The project may be the home folder.
        let path = Some(folder?.join(file)).filter(|path| seen.insert(path.clone()))?;
        let entry = entry(client, &path, project).transpose()?;
        Some(FoundEntry { path, entry: entry.map(|entry| ServerEntry::of(client, &entry)) })
    };
    of_project.chain(of_user).filter_map(look_up).collect()
}

fn entry(client: Client, path: &Path, project: &Path) -> Result<Option<Value>, String> {
    let Some(text) = read_text(path, MAX_BYTES)? else { return Ok(None) };
    if client != Client::Claude {
        return Ok(Settings::parse(&path.to_string_lossy(), &text, client.section())?.entry());
    }
    let top: Value = serde_json::from_str(text.trim_start_matches(BOM))
        .map_err(|error| format!("it is not plain JSON, with no comment or trailing comma: {error}"))?;
    // `claude mcp add` files a server under the project's path, and that one comes first.
    let projects = top["projects"].as_object().into_iter().flatten();
    let mut scopes = projects.filter(|(path, _)| Path::new(path) == project).map(|(_, scope)| scope).chain([&top]);
    Ok(scopes.find_map(|scope| scope[client.section()].get(NAME)).cloned())
}

impl ServerEntry {
    fn of(client: Client, entry: &Value) -> Self {
        let words = |key: &str| {
            let items = entry[key].as_array().map_or(std::slice::from_ref(&entry[key]), Vec::as_slice);
            items.iter().filter_map(Value::as_str).map(String::from)
        };
        let set = &entry[if client == Client::OpenCode { "environment" } else { "env" }];
        let names = set.as_object().into_iter().flatten().map(|(name, _)| name.clone());
        let mut command =
            Vec::from_iter(words("command").chain(words("args").filter(|_| entry["command"].is_string())));
        if let Some((starter, [program, ..])) = command.split_at_checked(CURSOR_STARTER.len())
            && starter == CURSOR_STARTER
            && Path::new(program).is_absolute()
        {
            command.drain(..CURSOR_STARTER.len());
        }
        Self {
            command,
            has_url: entry["url"].is_string(),
            is_enabled: entry["enabled"] != false && entry["disabled"] != true,
            variables: names.chain(words("env_vars")).collect(),
            inherits_variables: client != Client::Codex,
            config: set["BOARDHAND_CONFIG"].as_str().map(String::from),
        }
    }
}
