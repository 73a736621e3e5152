use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::read::{self, Document};
use crate::trust::{self, Claims};
use crate::{Allow, Config, ConfigError, Environment, SetName, listing, paths};

const MAX_BYTES: u64 = 1 << 20;
/// Where embedded-mcp-toolkit looks, in the working directory.
const TOOLKIT_FILE: &str = "config.yaml";

/// The places where a config may be, and what was last read there.
pub struct ConfigSource {
    environment: Environment,
    /// The file that the user named, which must exist.
    named: Option<PathBuf>,
    toolkit_log: Option<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last: Option<(Option<Document>, Arc<Config>)>,
    /// Whatever the user stood behind at some time in this run.
    approved: Claims,
    /// The first `allow` that counted, which holds for the rest of the run.
    allow: Option<Allow>,
    /// Whether `allow.local` has been set, which no edit takes back.
    has_set_local: bool,
}

impl ConfigSource {
    pub fn find(explicit: Option<PathBuf>, environment: &Environment) -> Self {
        let variable = environment.nonempty_variable("BOARDHAND_CONFIG");
        let named = explicit.or(variable.map(PathBuf::from)).map(|path| environment.cwd.join(path));
        let (named, toolkit_log) = (named.or(environment.toolkit_config()), environment.toolkit_log());
        let source = Self { environment: environment.clone(), named, toolkit_log, state: Mutex::default() };
        // Fixes what counts as the start before any caller can act. The next call repeats an error.
        let _ = source.current();
        source
    }

    /// The settings in force now. A fault in a file of the toolkit's is only a warning, as it is there,
    /// unless that would leave its boards on ports that the edit may have changed.
    pub fn current(&self) -> Result<Arc<Config>, ConfigError> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let error = match self.read(&mut state) {
            Err(error) if self.place().is_some_and(|(path, _)| self.is_toolkits(&path)) => error,
            read => return read,
        };
        let mut config = match &state.last {
            Some((Some(document), _)) if !document.text.is_empty() => return Err(error),
            Some((_, last)) => Config::clone(last),
            // The file may be one that forbids it.
            None => Config { is_local_unset: false, ..self.settle(read::without_file(&self.environment)?, &mut state) },
        };
        config.warnings.push(error.to_string());
        Ok(Arc::new(config))
    }

    /// The toolkit's log of this run, if one is wanted.
    pub fn toolkit_log(&self) -> Option<&Path> {
        self.toolkit_log.as_deref()
    }

    fn read(&self, state: &mut State) -> Result<Arc<Config>, ConfigError> {
        // Comparing the text costs little, and sees the quick edits that a timestamp misses.
        let document = self.document()?;
        if let Some((_, config)) = state.last.as_ref().filter(|(last, _)| *last == document) {
            return Ok(config.clone());
        }
        let config = match &document {
            Some(document) => self.load(document, state)?,
            None => read::without_file(&self.environment)?,
        };
        let config = Arc::new(self.settle(config, state));
        state.last = Some((document, config.clone()));
        Ok(config)
    }

    /// Adds what does not come from the file as it is now.
    fn settle(&self, mut config: Config, state: &mut State) -> Config {
        config.allow = state.allow.clone().unwrap_or_default();
        state.has_set_local |= !config.is_local_unset;
        config.is_local_unset = !state.has_set_local;
        config.protected.extend(self.toolkit_log.clone());
        config.protected.extend(self.place().and_then(|(path, _)| self.device_folder(&path)));
        config.protected.extend(config.allow.dirs.obeyed().cloned());
        config.protected.extend(self.named.clone());
        config.protected.extend(self.search_places().map(|(path, _)| path));
        config.protected.push(self.environment.state_dir.clone());
        config
    }

    /// Records that the user stands behind the config as it is now, and returns its path.
    pub fn trust(&self) -> Result<PathBuf, ConfigError> {
        let document = self.document()?.ok_or_else(|| {
            ConfigError::new(
                format!("there is no config to trust in {}", self.environment.cwd.display()),
                "Run this in the folder that holds boardhand.yaml, or name a file with --config.",
            )
        })?;
        let (_, claims) = read::file(&document, &self.environment, &Claims::default())?;
        let state_dir = &self.environment.state_dir;
        trust::record(state_dir, &document.path, &claims).map_err(|error| {
            ConfigError::new(
                format!("cannot record trust in {}: {error}", state_dir.display()),
                "Make that folder writable, or name another in BOARDHAND_STATE_DIR.",
            )
        })?;
        Ok(document.path)
    }

    fn load(&self, document: &Document, state: &mut State) -> Result<Config, ConfigError> {
        let (mut config, claims) = read::file(document, &self.environment, &state.approved)?;
        let recorded = document.trusted_digest == Some(claims.digest());
        // The user's own file needs no trust at the start. Later edits may be the agent's.
        if recorded || document.users_own && state.last.is_none() {
            state.approved.adopt(claims);
            (config, _) = read::file(document, &self.environment, &state.approved)?;
            state.allow.get_or_insert_with(|| config.allow.clone());
        }
        for board in &mut config.boards {
            board.trusted |= recorded || document.users_own;
        }
        if state.allow.clone().unwrap_or_default() != config.allow {
            let keys = ["allow", "sandboxDir"].iter().chain(read::GUARDED_KEYS);
            keys.for_each(|key| listing::withhold(&mut config.settings, key));
        }
        if document.is_toolkits && !document.path.exists() {
            config.warnings.push(format!("there is no config {}", document.path.display()));
        }
        let keys = format!("{}: allow, sandboxDir, and pty-server's folders and lists", document.path.display());
        match &state.allow {
            Some(first) if *first != config.allow => {
                config.warnings.push(format!("{keys} stay as first loaded until a restart"));
            }
            None if config.allow != Allow::default() => {
                config.warnings.push(format!("{keys} count only after {}", document.remedy()));
            }
            _ => {}
        }
        Ok(config)
    }

    /// The file that is used if none is named.
    pub fn found(&self) -> Option<PathBuf> {
        self.search_places().map(|(path, _)| path).find(|path| path.exists())
    }

    /// The config's file, even if it cannot be read.
    pub fn path(&self) -> Option<PathBuf> {
        self.place().map(|(path, _)| path)
    }

    /// The files that exist where a config is looked for, and are not read since another comes first.
    pub fn passed_over(&self) -> Vec<PathBuf> {
        let chosen = self.path().and_then(|path| paths::resolve(&path));
        self.search_places()
            .map(|(path, _)| path)
            .filter(|path| path.exists() && paths::resolve(path) != chosen)
            .collect()
    }

    /// The config's path, and whether a file there is the user's own.
    fn place(&self) -> Option<(PathBuf, bool)> {
        self.named.clone().map(|path| (path, true)).or_else(|| self.search_places().find(|(path, _)| path.exists()))
    }

    fn is_toolkits(&self, path: &Path) -> bool {
        match &self.named {
            Some(_) => self.environment.toolkit_config().is_some_and(|named| named == path),
            None => path == self.environment.cwd.join(TOOLKIT_FILE),
        }
    }

    fn device_folder(&self, config: &Path) -> Option<PathBuf> {
        self.environment.has_toolkit_variables().then(|| config.with_file_name("devices"))
    }

    fn document(&self) -> Result<Option<Document>, ConfigError> {
        let Some((path, users_own)) = self.place() else { return Ok(None) };
        let is_toolkits = self.is_toolkits(&path);
        let text = if is_toolkits && !path.exists() { Ok(String::new()) } else { paths::read_text(&path, MAX_BYTES) };
        let text = text.map_err(|error| {
            ConfigError::new(
                format!("cannot read the config {}: {error}", path.display()),
                "A config is a YAML file in UTF-8, of 1 MiB at most. Correct this one, or name \
                 another with --config or BOARDHAND_CONFIG.",
            )
        })?;
        let trusted_digest = trust::recall(&self.environment.state_dir, &path);
        let device_files = self.device_folder(&path).map(|it| read::device_files(&it, MAX_BYTES)).unwrap_or_default();
        Ok(Some(Document { path, text, users_own, trusted_digest, is_toolkits, device_files }))
    }

    /// Each place in order, and whether a file there is the user's own.
    fn search_places(&self) -> impl Iterator<Item = (PathBuf, bool)> {
        let Environment { cwd, config_dir, .. } = &self.environment;
        let toolkits = self.environment.sets.contains(&SetName::Toolkit).then(|| cwd.join(TOOLKIT_FILE));
        let found = [Some(cwd.join("boardhand.yaml")), toolkits, Some(cwd.join("configs").join("config.yaml"))];
        let own = config_dir.iter().map(|dir| (dir.join("boardhand").join("config.yaml"), true));
        found.into_iter().flatten().map(|path| (path, false)).chain(own)
    }
}
