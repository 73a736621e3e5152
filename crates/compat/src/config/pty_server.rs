//! pty-mcp-server's keys and folders.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use boardhand_config::extension::{Field, Result, Section, base_folder, choose, number, pattern, resolve};
use boardhand_config::{Config, ConfinedPath, Dirs, FileAccess, Refusal};
use ipnet::IpNet;

use super::Lists;

const WEEK_MICROSECONDS: u64 = 7 * 24 * 3600 * 1_000_000;

#[derive(Clone, Debug)]
pub struct PtyServer {
    /// Literal texts. One that starts with `!` is a veto.
    pub prompts: Vec<String>,
    /// How long a prompt is awaited.
    pub timeout: Duration,
    pub log_level: LogLevel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
}

impl Default for PtyServer {
    fn default() -> Self {
        Self {
            prompts: [">>>", "]#", "]$", ")?", "Password:", "password:", "ghci>"].map(String::from).into(),
            timeout: Duration::from_secs(30),
            log_level: LogLevel::Debug,
        }
    }
}

/// Resolves the absolute path `asked`, and refuses it unless it is under `sandboxDir`.
pub fn sandboxed(config: &Config, asked: &Path, access: FileAccess) -> Result<ConfinedPath, Refusal> {
    let hint = "The user can set `sandboxDir` in the config, and restart boardhand.";
    let sandbox = config.allow.sandbox_dir.as_ref();
    let sandbox = sandbox.ok_or_else(|| Refusal::new("file access is refused: `sandboxDir` is not set", hint))?;
    config.confined(sandbox, asked, access)
}

/// Adds the lists and the default folders to `config`, and returns the other settings.
pub(super) fn read(top: &Section, config: &mut Config, is_served: bool) -> Result<PtyServer> {
    use LogLevel::{Debug, Error, Info, Warn};

    let (reader, base) = (top.field.reader, base_folder(top)?);
    let dirs = config.allow.dirs.clone().or(default_dirs(&base));
    // Protected while unused too, or an agent could plant a script for a later start to run.
    dirs.read_only().for_each(|dir| reader.protect(dir));
    if is_served {
        *config.allow.dirs = dirs;
        config.has_list_folders = true;
        if !reader.has_file() {
            config.fallback_dirs = default_dirs_inside(&reader.folder);
        }
    }
    let lists = lists(top, &base)?;
    if lists != Lists::default() {
        config.allow.allowlist = Some(Arc::new(lists));
    }

    let levels = [("Debug", Debug), ("Info", Info), ("Warn", Warn), ("Error", Error)];
    let defaults = PtyServer::default();
    let timeout = top.get("timeoutMicrosec").parse(|text| number(text, 1000..=WEEK_MICROSECONDS))?;
    let timeout = timeout.map_or(defaults.timeout, Duration::from_micros);
    config.script_timeout = config.script_timeout.max(timeout);
    Ok(PtyServer {
        prompts: texts(&top.get("prompts"))?.unwrap_or(defaults.prompts),
        timeout,
        log_level: top.get("logLevel").parse(|text| choose(text, &levels))?.unwrap_or(defaults.log_level),
    })
}

fn default_dirs(base: &Path) -> Dirs {
    let at = |name| Some(dunce::simplified(base).join("pty-mcp-server").join(name));
    Dirs { tools: at("tools"), prompts: at("prompts"), resources: at("resources"), ..Dirs::default() }
}

/// `folder` may be a cloned repository, so a symbolic link must not lead out of it.
fn default_dirs_inside(folder: &Path) -> Dirs {
    let is_inside = |dir: &PathBuf| resolve(dir).is_some_and(|real| real.starts_with(folder));
    let Dirs { tools, prompts, resources, .. } = default_dirs(folder);
    let [tools, prompts, resources] = [tools, prompts, resources].map(|dir| dir.filter(is_inside));
    Dirs { tools, prompts, resources, ..Dirs::default() }
}

fn lists(top: &Section, base: &Path) -> Result<Lists> {
    let reader = top.field.reader;
    let program = |item: &Field| match item.text()? {
        Some(text) if text.contains(['/', '\\']) => {
            Ok(item.path_from(base)?.map(|path| dunce::simplified(&path).display().to_string()))
        }
        _ => item.string(),
    };
    // pty-mcp-server's manual spells this key one way, and its parser the other.
    let programs =
        |field: &Field| Ok([field.each(program)?, top.get("allowedAgentCmds").guarded().each(program)?].concat());
    let valid_pattern = |text: &str| pattern(text).map(|_| text.to_owned());
    let claimed = |key, read: &dyn Fn(&Field) -> Result<Option<Vec<String>>>| -> Result<_> {
        Ok(read(&top.get(key).guarded())?.inspect(|list| _ = reader.claim(&[key], list)))
    };
    // For these an empty list is the default, and so needs no trust.
    let nonempty = |key, read: &dyn Fn(&Field) -> Result<Vec<String>>| {
        claimed(key, &|field| Ok(Some(read(field)?).filter(|list| !list.is_empty()))).map(Option::unwrap_or_default)
    };
    let lists = Lists {
        programs: nonempty("agentAllowedCmds", &programs)?,
        networks: nonempty("sandboxNetworks", &|field| field.each(|item| item.parse(network)))?,
        patterns: nonempty("invalidPatterns", &|field| field.each(|item| item.parse(valid_pattern)))?,
        banned_texts: claimed("invalidChars", &texts)?,
        banned_commands: claimed("invalidCmds", &texts)?,
    };
    // Otherwise an agent could put any program at a listed path.
    lists.programs.iter().map(Path::new).filter(|path| path.is_absolute()).for_each(|path| reader.protect(path));
    Ok(lists)
}

/// `None` if the key is unset, which an empty list is not.
fn texts(field: &Field) -> Result<Option<Vec<String>>> {
    if field.is_null() { Ok(None) } else { field.each(Field::string).map(Some) }
}

fn network(text: &str) -> Result<String, String> {
    let text = text.trim();
    let network = text.parse::<IpNet>().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
    network.map(|network| network.to_string()).ok_or_else(|| "must be a network such as 127.0.0.0/8".into())
}
