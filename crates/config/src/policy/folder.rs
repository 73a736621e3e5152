//! A folder that is sent or received whole, with the policy for each name in it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::file::{is_control_file, is_credential, locate, lowercase, protected_places};
use super::{FileAccess, FilePolicy, Refusal};
use crate::paths;

pub struct PermittedFolder {
    /// The allowed folder that holds it, and its path below that.
    root: PathBuf,
    rest: PathBuf,
    access: FileAccess,
    /// `None` for a person, who has no limits.
    protected: Option<Vec<PathBuf>>,
}

impl PermittedFolder {
    pub fn new(policy: &FilePolicy, path: &Path, access: FileAccess) -> Result<Self, Refusal> {
        let asked = policy.cwd.join(path);
        paths::check_name(asked.file_name().unwrap_or_default()).map_err(|error| {
            Refusal::new(format!("cannot use {}: {error}", asked.display()), "Give it another name on this machine.")
        })?;
        let Some(allow) = policy.allow else {
            return Ok(Self {
                root: paths::resolve(&asked).unwrap_or(asked),
                rest: PathBuf::new(),
                access,
                protected: None,
            });
        };
        let (root, real) = locate(&asked, policy.cwd, allow)?;
        let rest = real.strip_prefix(&root).unwrap_or(&real).into();
        let folder = Self { root, rest, access, protected: Some(protected_places(policy.protected).collect()) };
        if !folder.permits(Path::new("")) {
            let message = format!("{} is a place for settings or secrets", asked.display());
            return Err(Refusal::new(message, "The user can copy it with `boardhand push` or `pull`."));
        }
        Ok(folder)
    }

    /// Its absolute path, with links resolved.
    pub fn path(&self) -> PathBuf {
        dunce::simplified(&self.root.join(&self.rest)).components().collect()
    }

    /// Opens it, after making it if it is to be written. Also tells whether it was made.
    ///
    /// Goes through a handle on the allowed folder, so that a link swapped in after the checks cannot lead out.
    pub fn open(&self) -> io::Result<(Dir, bool)> {
        let (rest, is_new) =
            (Path::new(".").join(&self.rest), self.access == FileAccess::Write && !self.path().exists());
        if is_new {
            fs::create_dir_all(&self.root)?;
        }
        let root = Dir::open_ambient_dir(&self.root, ambient_authority())?;
        if is_new {
            root.create_dir_all(&rest)?;
        }
        Ok((root.open_dir(rest)?, is_new))
    }

    /// Whether the path `below` it, which leads through no link, may be sent; or else be written and deleted.
    pub fn permits(&self, below: &Path) -> bool {
        let Some(protected) = &self.protected else { return true };
        let rest = self.rest.join(below);
        let real = self.root.join(&rest);
        let is_refused = match self.access {
            FileAccess::Read => is_credential(&rest),
            FileAccess::Write => paths::visible_below(&real, &self.root).is_none_or(is_control_file),
        };
        let real = lowercase(&real);
        !is_refused && !protected.iter().any(|place| real.starts_with(place))
    }
}
