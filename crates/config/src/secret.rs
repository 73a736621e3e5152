use std::fmt;
use std::path::{Path, PathBuf};

use crate::{ConfigError, paths};

/// Far more than any password, so that a wrong path is refused rather than typed at a board.
const MAX_FILE_BYTES: u64 = 64 << 10;

/// A password or passphrase, which only [`Secret::reveal`] shows.
#[derive(Clone)]
pub struct Secret(Source);

#[derive(Clone)]
enum Source {
    Text(String),
    File(PathBuf),
    /// An error that is reported only when the secret is needed, so it does not fail the config.
    Unavailable(ConfigError),
}

impl Secret {
    pub fn literal(text: impl Into<String>) -> Self {
        Self(Source::Text(text.into()))
    }

    pub(crate) fn file(path: PathBuf) -> Self {
        Self(Source::File(path))
    }

    pub(crate) fn unavailable(error: ConfigError) -> Self {
        Self(Source::Unavailable(error))
    }

    pub fn reveal(&self) -> Result<String, ConfigError> {
        match &self.0 {
            Source::Text(text) => Ok(text.clone()),
            Source::File(path) => read(path),
            Source::Unavailable(error) => Err(error.clone()),
        }
    }
}

fn read(path: &Path) -> Result<String, ConfigError> {
    let text = paths::read_text(path, MAX_FILE_BYTES).map_err(|error| {
        ConfigError::new(
            format!("cannot read the secret in {}: {error}", path.display()),
            "Put the secret in that file as UTF-8 text, or correct its path in the config.",
        )
    })?;
    Ok(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text).into())
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(***)")
    }
}
