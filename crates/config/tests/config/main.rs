mod elevation;
mod files;
mod links;
mod policy;
mod profiles;
mod reading;
mod targets;
mod trust;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use boardhand_config::{Config, ConfigError, ConfigSource, Environment};
use tempfile::TempDir;

/// A working directory with a home and a state folder of its own.
struct Project {
    environment: Environment,
    _folder: TempDir,
}

impl Project {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let mut environment = Environment::within(&folder.path().canonicalize().unwrap());
        environment.cwd.push("project");
        fs::create_dir(&environment.cwd).unwrap();
        Self { environment, _folder: folder }
    }

    fn with(mut self, variable: &str, value: &str) -> Self {
        self.environment.variables.insert(variable.into(), value.into());
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.environment.cwd.join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// As a server that is started with no `--config`.
    fn found(&self) -> ConfigSource {
        ConfigSource::find(None, &self.environment)
    }

    /// As a server that is started with `--config named.yaml`.
    fn named(&self, content: impl AsRef<[u8]>) -> ConfigSource {
        ConfigSource::find(Some(self.write("named.yaml", content)), &self.environment)
    }
}

fn load(content: impl AsRef<[u8]>) -> Result<Arc<Config>, ConfigError> {
    Project::new().named(content).current()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}
