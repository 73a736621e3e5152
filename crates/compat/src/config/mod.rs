//! The keys, variables, files and rights that only the older sets have.

mod banned;
mod exec;
mod lists;
mod pty_server;
pub mod rights;
mod sets;
mod toolkit;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use boardhand_config::extension::{Conventions, Extension, Field, ReadBoard, Reader, Result, Section, Slot};
use boardhand_config::{Board, Config, Environment};

pub use self::exec::ExecTimeouts;
pub use self::lists::Lists;
pub use self::pty_server::{LogLevel, PtyServer, sandboxed};
pub use self::sets::SetName;
pub use self::toolkit::log_time;

/// The config's extension. It is used even if no older set is served, since their keys are always
/// known and are part of what the user has trusted.
pub struct Compat {
    /// The sets that are served.
    pub sets: Vec<SetName>,
    /// The folder of the file that `-y` names, in which the `pty-server` set works.
    pub yaml_folder: Option<PathBuf>,
    /// The toolkit's log file for this run, if one is wanted.
    pub toolkit_log: Option<PathBuf>,
}

impl Compat {
    /// Serves the `named` sets. If there are none, `-y` or `BOARD_CONFIG_PATH` chooses its own set.
    pub fn new(environment: &Environment, named: Vec<SetName>, yaml: Option<&Path>) -> Self {
        let mut sets = Vec::new();
        for set in named {
            if !sets.contains(&set) {
                sets.push(set);
            }
        }
        if sets.is_empty() {
            sets.push(match (yaml, toolkit::named_file(environment)) {
                (Some(_), _) => SetName::PtyServer,
                (None, Some(_)) => SetName::Toolkit,
                (None, None) => SetName::Native,
            });
        }
        Self {
            yaml_folder: yaml.and_then(|yaml| dunce::canonicalize(environment.cwd.join(yaml).parent()?).ok()),
            toolkit_log: toolkit::log_file(environment).filter(|_| sets.contains(&SetName::Toolkit)),
            sets,
        }
    }

    /// Names such as `DEVICE` are too common to be used unless boardhand replaces the toolkit.
    fn has_toolkit_variables(&self, environment: &Environment) -> bool {
        self.sets.contains(&SetName::Toolkit) || toolkit::named_file(environment).is_some()
    }

    /// Whether unset keys have the toolkit's defaults.
    fn has_toolkit_defaults(&self, reader: &Reader) -> bool {
        reader.is_foreign() || self.sets == [SetName::Toolkit]
    }
}

impl Extension for Compat {
    fn conventions(&self, environment: &Environment) -> Conventions {
        Conventions {
            named_file: toolkit::named_file(environment),
            searched_file: self.sets.contains(&SetName::Toolkit).then(|| environment.cwd.join("config.yaml")),
            included_folder: self.has_toolkit_variables(environment).then_some("devices"),
            protected: Vec::from_iter(self.toolkit_log.clone()),
            guarded_keys: Some("pty-server's folders and lists"),
        }
    }

    fn adjust<'a>(&self, field: Field<'a>) -> Field<'a> {
        if self.has_toolkit_variables(field.reader.environment) { toolkit::adjust(field) } else { field }
    }

    fn read_device(&self, device: &Section) -> Result<Slot> {
        exec::of_device(device).map(Slot::new)
    }

    fn add_boards(
        &self,
        boards: &mut Vec<Board>,
        devices: &Field,
        default: &Field,
        read: &ReadBoard,
    ) -> Result<Option<&'static str>> {
        toolkit::add_device_files(boards, devices, read);
        let (environment, has_defaults) = (devices.reader.environment, self.has_toolkit_defaults(devices.reader));
        let has_link = self.has_toolkit_variables(environment) && toolkit::has_link_variable(environment);
        if has_link || (boards.is_empty() && has_defaults) {
            toolkit::add_default_device(boards, devices, default, read)?;
        }
        if has_defaults {
            boards.iter_mut().for_each(toolkit::add_ssh_defaults);
        }
        Ok(has_defaults.then_some(toolkit::DEFAULT_DEVICE))
    }

    fn read(&self, top: &Section, config: &mut Config) -> Result<()> {
        config.extension = Slot::new(Settings {
            exec: exec::nested(top)?,
            transcripts: toolkit::transcripts(top.field.reader)?,
            pty_server: pty_server::read(top, config, self.sets.contains(&SetName::PtyServer))?,
            is_local_unset: rights::is_local_unset(top)?,
        });
        Ok(())
    }
}

/// The older sets' settings that need no trust.
#[derive(Debug, Default)]
pub struct Settings {
    pub pty_server: PtyServer,
    /// The folder for the toolkit's transcripts. They are written whichever set is served.
    pub transcripts: Option<PathBuf>,
    exec: exec::Overrides,
    is_local_unset: bool,
}

impl Settings {
    pub fn of(config: &Config) -> &Self {
        static DEFAULTS: LazyLock<Settings> = LazyLock::new(Settings::default);
        config.extension.get().unwrap_or(&DEFAULTS)
    }
}
