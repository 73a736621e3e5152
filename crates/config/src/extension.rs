//! How another crate adds keys, variables and files to the config, and what it needs to read them.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;

pub use crate::network::adb_serial;
pub use crate::paths::resolve;
pub use crate::policy::{find_program, is_metadata_address};
pub use crate::read::{Field, Reader, Result, Section, base_folder, pattern};
pub use crate::values::{choose, flag, number};
use crate::{Board, Config, Environment};

/// Reads the keys of one device, given its name.
pub type ReadBoard<'a> = dyn Fn(&str, Field) -> Result<Board> + 'a;

/// The methods that read may be called several times for one file, so they must keep no state.
pub trait Extension: Send + Sync {
    fn conventions(&self, _environment: &Environment) -> Conventions {
        Conventions::default()
    }

    /// Sees each key before it is read, and may put a variable or other text in its place.
    fn adjust<'a>(&self, field: Field<'a>) -> Field<'a> {
        field
    }

    /// Reads more keys of a device. The result becomes [`Board::extension`].
    fn read_device(&self, _device: &Section) -> Result<Slot> {
        Ok(Slot::default())
    }

    /// Adds boards that are not under `devices`. Returns the name to prefer if `default` is unset.
    fn add_boards(
        &self,
        _boards: &mut Vec<Board>,
        _devices: &Field,
        _default: &Field,
        _read: &ReadBoard,
    ) -> Result<Option<&'static str>> {
        Ok(None)
    }

    /// Reads more top-level keys, after all of boardhand's own. Whatever needs trust must be claimed,
    /// and stored in `config.allow`.
    fn read(&self, _top: &Section, _config: &mut Config) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct NoExtension;

impl Extension for NoExtension {}

/// Where an extension's files are.
///
/// A config at `named_file` or `searched_file` is *foreign*: its relative paths start at the working
/// directory, and it only gives a warning if it is missing or broken at the start.
#[derive(Default)]
pub struct Conventions {
    /// The config, unless `--config` or `BOARDHAND_CONFIG` names one. It needs no trust.
    pub named_file: Option<PathBuf>,
    /// Looked for after `./boardhand.yaml`.
    pub searched_file: Option<PathBuf>,
    /// A protected folder beside the config. If it holds YAML files, `devices` is not read, and
    /// [`Extension::add_boards`] gets them from [`Field::included_files`].
    pub included_folder: Option<&'static str>,
    /// More files that no agent may write.
    pub protected: Vec<PathBuf>,
    /// What a warning calls the [guarded](Field::guarded) keys besides `allow` and `sandboxDir`.
    pub guarded_keys: Option<&'static str>,
}

/// An extension's own settings.
#[derive(Clone, Debug, Default)]
pub struct Slot(Option<Arc<dyn Any + Send + Sync>>);

impl Slot {
    pub fn new(settings: impl Any + Send + Sync) -> Self {
        Self(Some(Arc::new(settings)))
    }

    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.as_ref()?.downcast_ref()
    }
}
