mod stamps;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use tracing::debug;

use self::stamps::Stamps;
use crate::extension::Conventions;
use crate::read::{self, Document, IncludedFile, Inputs};
use crate::trust::{self, Claims};
use crate::{Allow, Config, ConfigError, Environment, listing, paths};

const MAX_BYTES: u64 = 1 << 20;

/// The places where a config may be, and what was last read there.
pub struct ConfigSource {
    environment: Environment,
    /// The file that the user named, which must exist.
    named: Option<PathBuf>,
    conventions: Conventions,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last: Option<(Option<Document>, Arc<Config>)>,
    /// Of the files that `last` was made from.
    stamps: Stamps,
    /// Every claim that the user has trusted at some time in this run.
    approved: Claims,
    /// The first `allow` that was trusted, which holds for the rest of the run.
    allow: Option<Allow>,
}

impl ConfigSource {
    pub fn find(explicit: Option<PathBuf>, environment: &Environment) -> Self {
        let variable = environment.nonempty_variable("BOARDHAND_CONFIG");
        let named = explicit.or(variable.map(PathBuf::from)).map(|path| environment.cwd.join(path));
        let conventions = environment.extension.conventions(environment);
        let named = named.or(conventions.named_file.clone());
        let source = Self { environment: environment.clone(), named, conventions, state: Mutex::default() };
        // The first read decides `allow`, so it must come before any caller can edit the file.
        if let Err(error) = source.current() {
            debug!("the config cannot be used: {error}");
        }
        source
    }

    /// The settings in force now. An error in a [foreign](Conventions) file is only a warning, unless
    /// that would leave its boards on ports that the edit may have changed.
    pub fn current(&self) -> Result<Arc<Config>, ConfigError> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let error = match self.read(&mut state) {
            Err(error) if self.location().is_some_and(|(path, _)| self.is_foreign(&path)) => error,
            read => return read,
        };
        let mut config = match &state.last {
            Some((Some(document), _)) if !document.text.is_empty() => return Err(error),
            Some((_, last)) => Config::clone(last),
            None => {
                self.finish(read::config(Inputs { is_fallback: true, ..self.inputs(None, &state) })?.config, &state)
            }
        };
        config.warnings.push(error.to_string());
        Ok(Arc::new(config))
    }

    fn read(&self, state: &mut State) -> Result<Arc<Config>, ConfigError> {
        let mut stamps = std::mem::take(&mut state.stamps);
        let config = match &state.last {
            Some((_, config)) if stamps.prove_unchanged() => config.clone(),
            _ => {
                let document = self.document()?;
                stamps.watch(self.files_of(document.as_ref()));
                self.config_of(document, state)?
            }
        };
        state.stamps = stamps;
        Ok(config)
    }

    /// Every file and folder whose change, or creation, could give another document.
    fn files_of(&self, document: Option<&Document>) -> Vec<PathBuf> {
        let mut files = match &self.named {
            Some(path) => vec![path.clone()],
            None => self.search_places().map(|(path, _)| path).collect(),
        };
        if let Some(Document { path, included, .. }) = document {
            let record = path.canonicalize().ok().map(|path| trust::record_path(&self.environment.state_dir, &path));
            // The record has another name once a link leads to the config by another way.
            files.extend(record.iter().flat_map(|record| record.ancestors().take(2)).map(PathBuf::from));
            files.extend(self.included_folder(path));
            files.extend(included.iter().map(|file| file.path.clone()));
        }
        files
    }

    fn config_of(&self, document: Option<Document>, state: &mut State) -> Result<Arc<Config>, ConfigError> {
        if let Some((_, config)) = state.last.as_ref().filter(|(last, _)| *last == document) {
            return Ok(config.clone());
        }
        match &document {
            Some(document) => debug!(path = %document.path.display(), "reading the config, {}", self.why(document)),
            None => {
                debug!(searched = ?Vec::from_iter(self.search_places().map(|(path, _)| path)), "there is no config")
            }
        }
        let config = match &document {
            Some(document) => self.load(document, state)?,
            None => read::config(self.inputs(None, state))?.config,
        };
        let config = Arc::new(self.finish(config, state));
        state.last = Some((document, config.clone()));
        Ok(config)
    }

    fn why(&self, document: &Document) -> &'static str {
        match (&self.named, document.users_own) {
            (Some(_), _) => "which an option or a variable names",
            (None, true) => "which is in the user's config folder",
            (None, false) => "which is the first one found in the working directory",
        }
    }

    fn inputs<'a>(&'a self, document: Option<&'a Document>, state: &'a State) -> Inputs<'a> {
        let previous = state.last.as_ref().map(|(_, config)| &**config);
        Inputs { document, environment: &self.environment, approved: &state.approved, previous, is_fallback: false }
    }

    /// Adds what does not come from the file as it is now.
    fn finish(&self, mut config: Config, state: &State) -> Config {
        config.allow = state.allow.clone().unwrap_or_default();
        config.protected.extend_from_slice(&self.conventions.protected);
        config.protected.extend(self.location().and_then(|(path, _)| self.included_folder(&path)));
        config.protected.extend(config.allow.dirs.read_only().cloned());
        config.protected.extend(self.named.clone());
        config.protected.extend(self.search_places().map(|(path, _)| path));
        config.protected.push(self.environment.state_dir.clone());
        config
    }

    /// Records that the user trusts the config as it is now, and returns its path.
    pub fn trust(&self) -> Result<PathBuf, ConfigError> {
        let document = self.document()?.ok_or_else(|| {
            ConfigError::new(
                format!("there is no config to trust in {}", self.environment.cwd.display()),
                "Run this in the folder that holds boardhand.yaml, or name a file with --config.",
            )
        })?;
        let claims = read::config(self.inputs(Some(&document), &State::default()))?.claims;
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
        let read::Output { mut config, claims, guarded } = read::config(self.inputs(Some(document), state))?;
        let recorded = document.trusted_digest == Some(claims.digest());
        // The user's own file needs no trust at the start. Later edits may be the agent's.
        let is_trusted = recorded || document.users_own && state.last.is_none();
        debug!(
            is_trusted,
            has_record = document.trusted_digest.is_some(),
            record_matches = recorded,
            "checked the config's trust"
        );
        if is_trusted {
            state.approved.adopt(claims);
            config = read::config(self.inputs(Some(document), state))?.config;
            state.allow.get_or_insert_with(|| config.allow.clone());
        }
        for board in &mut config.boards {
            board.trusted |= recorded || document.users_own;
        }
        if state.allow.clone().unwrap_or_default() != config.allow {
            guarded.iter().for_each(|key| listing::withhold(&mut config.settings, key));
        }
        if document.is_foreign && !document.path.exists() {
            config.warnings.push(format!("there is no config {}", document.path.display()));
        }
        let others = self.conventions.guarded_keys.unwrap_or("the folders");
        let keys = format!("{}: allow, sandboxDir, and {others}", document.path.display());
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
        self.location().map(|(path, _)| path)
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
    fn location(&self) -> Option<(PathBuf, bool)> {
        self.named.clone().map(|path| (path, true)).or_else(|| self.search_places().find(|(path, _)| path.exists()))
    }

    fn is_foreign(&self, path: &Path) -> bool {
        let Conventions { named_file, searched_file, .. } = &self.conventions;
        let foreign = if self.named.is_some() { named_file } else { searched_file };
        foreign.as_deref() == Some(path)
    }

    fn included_folder(&self, config: &Path) -> Option<PathBuf> {
        self.conventions.included_folder.map(|name| config.with_file_name(name))
    }

    fn document(&self) -> Result<Option<Document>, ConfigError> {
        let Some((path, users_own)) = self.location() else { return Ok(None) };
        let is_foreign = self.is_foreign(&path);
        let text = if is_foreign && !path.exists() { Ok(String::new()) } else { paths::read_text(&path, MAX_BYTES) };
        let text = text.map_err(|error| {
            ConfigError::new(
                format!("cannot read the config {}: {error}", path.display()),
                "A config is a YAML file in UTF-8, of 1 MiB at most. Correct this one, or name \
                 another with --config or BOARDHAND_CONFIG.",
            )
        })?;
        let trusted_digest = trust::recorded_digest(&self.environment.state_dir, &path);
        let included = self.included_folder(&path).map(|it| yaml_files(&it)).unwrap_or_default();
        Ok(Some(Document { path, text, users_own, trusted_digest, is_foreign, included }))
    }

    /// Each place in order, and whether a file there is the user's own.
    fn search_places(&self) -> impl Iterator<Item = (PathBuf, bool)> {
        let Environment { cwd, config_dir, .. } = &self.environment;
        let foreign = self.conventions.searched_file.clone();
        let found = [Some(cwd.join("boardhand.yaml")), foreign, Some(cwd.join("configs").join("config.yaml"))];
        let own = config_dir.iter().map(|dir| (dir.join("boardhand").join("config.yaml"), true));
        found.into_iter().flatten().map(|path| (path, false)).chain(own)
    }
}

/// The YAML files in `folder`, sorted by name.
fn yaml_files(folder: &Path) -> Vec<IncludedFile> {
    let file = |path: PathBuf| {
        let is_yaml = ["yaml", "yml"].contains(&path.extension()?.to_ascii_lowercase().to_str()?);
        // Editors and macOS leave dot-files beside the real ones.
        let name = path.file_stem()?.to_str().filter(|name| is_yaml && !name.starts_with('.'))?.to_owned();
        let text = paths::read_text(&path, MAX_BYTES);
        let text = text.map_err(|error| format!("cannot read {}: {error}", path.display()));
        Some(IncludedFile { name, path, text })
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.filter_map(|entry| file(entry.path())).collect();
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files
}
