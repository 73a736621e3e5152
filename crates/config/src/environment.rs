use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt, process};

use crate::extension::{Extension, NoExtension};

/// A snapshot of the variables and folders that a config depends on.
#[derive(Clone)]
pub struct Environment {
    pub cwd: PathBuf,
    /// Where trust and host keys are kept.
    pub state_dir: PathBuf,
    /// The user's config folder, which may hold `boardhand/config.yaml`.
    pub config_dir: Option<PathBuf>,
    pub home: Option<PathBuf>,
    pub variables: BTreeMap<String, String>,
    pub extension: Arc<dyn Extension>,
}

impl Environment {
    pub fn of_process() -> Self {
        let cwd = env::current_dir().unwrap_or_default();
        let state_dir = env::var_os("BOARDHAND_STATE_DIR")
            .filter(|dir| !dir.is_empty())
            .map(|dir| cwd.join(dir))
            .or_else(|| Some(dirs::data_local_dir()?.join("boardhand")))
            // Never the working directory, where a cloned repository could bring its own trust.
            .unwrap_or_else(|| env::temp_dir().join(format!("boardhand-{}", process::id())));
        let variables = env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        Self {
            cwd,
            state_dir,
            config_dir: dirs::config_dir(),
            home: dirs::home_dir(),
            variables,
            extension: Arc::new(NoExtension),
        }
    }

    /// An environment that works in `folder`, keeps all else below it, and has no variables.
    pub fn within(folder: &Path) -> Self {
        Self {
            cwd: folder.into(),
            state_dir: folder.join("state"),
            config_dir: Some(folder.join("home").join("config")),
            home: Some(folder.join("home")),
            variables: BTreeMap::new(),
            extension: Arc::new(NoExtension),
        }
    }

    /// The SSH host keys seen so far, in OpenSSH's format.
    pub fn known_hosts(&self) -> PathBuf {
        self.state_dir.join("known_hosts")
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        let same = |key: &str| key == name || cfg!(windows) && key.eq_ignore_ascii_case(name);
        self.variables.iter().find(|(key, _)| same(key)).map(|(_, value)| value.as_str())
    }

    /// Like `variable`, but an empty value counts as unset.
    pub fn nonempty_variable(&self, name: &str) -> Option<&str> {
        self.variable(name).filter(|value| !value.is_empty())
    }
}

/// Leaves out the variables, since they hold secrets.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment")
            .field("cwd", &self.cwd)
            .field("state_dir", &self.state_dir)
            .finish_non_exhaustive()
    }
}
