//! Paths that are opened through a handle on their folder, so that no symbolic link can lead out of
//! it, even one that is swapped in after the checks.

use std::fs;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::Refusal;
use super::file::{is_control_file, is_protected};
use crate::{Config, paths};

pub struct ConfinedPath {
    pub root: Dir,
    /// The path below `root`, with links resolved. `.` for the folder itself.
    pub rest: PathBuf,
    /// The whole path, for display.
    pub path: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileAccess {
    Read,
    Write,
}

impl Config {
    /// Resolves the absolute path `asked`, and refuses it unless it is under `folder` and not protected.
    pub fn confined(&self, folder: &Path, asked: &Path, access: FileAccess) -> Result<ConfinedPath, Refusal> {
        let shown = |path: &Path| format!("{:.500}", dunce::simplified(path).display().to_string());
        let outside =
            || Refusal::new(format!("{} is outside {}", shown(asked), shown(folder)), "Choose a path in that folder.");
        // Even asking about a path opens the port, or logs in to the server, that it names.
        if paths::volume(asked).is_some_and(|volume| paths::volume(folder) != Some(volume)) {
            return Err(outside());
        }
        let (root, real) = paths::resolve(folder).zip(paths::resolve(asked)).ok_or_else(outside)?;
        let rest = real.strip_prefix(&root).map_err(|_| outside())?;
        if self.is_off_limits(&real, &root, access) {
            return Err(Refusal::new(
                format!("{} is a place for settings, scripts or secrets", shown(asked)),
                "Only the user may touch it.",
            ));
        }
        let made = if access == FileAccess::Write { fs::create_dir_all(&root) } else { Ok(()) };
        let root = made.and_then(|()| Dir::open_ambient_dir(&root, ambient_authority())).map_err(|error| {
            Refusal::new(format!("cannot open {}: {error}", shown(folder)), "The user can check that folder.")
        })?;
        let rest = if rest.as_os_str().is_empty() { Path::new(".") } else { rest };
        Ok(ConfinedPath { root, rest: rest.into(), path: dunce::simplified(&real).into() })
    }

    fn is_off_limits(&self, real: &Path, root: &Path, access: FileAccess) -> bool {
        // On Windows this names a stream, and so a protected file by another name.
        let is_stream = cfg!(windows) && real.strip_prefix(root).is_ok_and(|rest| rest.to_string_lossy().contains(':'));
        let dirs = self.dirs();
        let is_readable = |place: &PathBuf| access == FileAccess::Read && dirs.read_only().any(|dir| dir == place);
        let places: Vec<_> = self.protected.iter().filter(|place| !is_readable(place)).cloned().collect();
        is_stream
            || is_protected(real, &places)
            || (access == FileAccess::Write && paths::visible_below(real, root).is_none_or(is_control_file))
    }
}
