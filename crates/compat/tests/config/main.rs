#![expect(clippy::disallowed_methods, clippy::disallowed_types, reason = "the tests make their own files and callers")]

mod lists;
mod rights;
mod toolkit;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use boardhand_compat::config::{Compat, SetName};
use boardhand_config::{Allow, Authority, Config, ConfigError, ConfigSource, Environment};
use tempfile::TempDir;

/// A working directory with a home and a state folder of its own.
struct Project {
    environment: Environment,
    _folder: TempDir,
}

impl Project {
    fn new() -> Self {
        Self::serving(SetName::Native, &[])
    }

    fn serving(set: SetName, variables: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut environment = Environment::within(&folder.path().canonicalize().unwrap());
        environment.variables.extend(variables.iter().map(|&(name, value)| (name.into(), value.into())));
        environment.extension = Arc::new(Compat::new(&environment, vec![set], None));
        Self { environment, _folder: folder }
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

/// An agent that calls the tools of the set with these `rights`.
fn authority(config: &Config, rights: fn(&Config, &mut Allow)) -> Authority {
    let mut allow = config.allow.clone();
    rights(config, &mut allow);
    Authority::Agent(allow)
}
