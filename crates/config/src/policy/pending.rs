//! A file that is being received, and that replaces its destination only when it is complete.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};

use super::file::require_regular;

/// A file under a temporary name, beside the one that it is to become. Dropping it removes it.
pub struct PendingFile {
    folder: Dir,
    temporary: String,
    name: OsString,
    #[cfg(unix)]
    file: File,
}

impl PendingFile {
    /// Goes through a handle on `root`, so that a link swapped in after the checks cannot lead out.
    pub(super) fn start(root: &Path, rest: &Path, temporary: &str) -> io::Result<(File, Self)> {
        let name = rest.file_name().ok_or_else(|| io::Error::other("it names no file"))?;
        let parent = Path::new(".").join(rest.parent().unwrap_or(rest));
        fs::create_dir_all(root)?;
        let root = Dir::open_ambient_dir(root, ambient_authority())?;
        root.create_dir_all(&parent)?;
        let folder = root.open_dir(parent)?;
        require_regular(Ok(!folder.symlink_metadata(name).is_ok_and(|old| !old.is_file() && !old.is_symlink())))?;
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = folder.open_with(temporary, options.read(true).write(true).create_new(true))?.into_std();
        let pending = Self {
            folder,
            temporary: temporary.into(),
            name: name.into(),
            #[cfg(unix)]
            file: file.try_clone()?,
        };
        Ok((file, pending))
    }

    /// Renames it to its destination. It takes the mode and owner of a file that it replaces.
    pub fn complete(self) -> io::Result<()> {
        #[cfg(unix)]
        if let Some(old) = self.folder.symlink_metadata(&self.name).ok().filter(|old| old.is_file())
            && !self.inherit(&old)?
        {
            return self.write_in_place();
        }
        self.folder.rename(&self.temporary, &self.folder, &self.name)
    }

    /// `false` if it cannot be given to the `old` file's owner, as only root can.
    #[cfg(unix)]
    fn inherit(&self, old: &cap_std::fs::Metadata) -> io::Result<bool> {
        use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

        use cap_std::fs::MetadataExt as _;

        let new = self.file.metadata()?;
        let has_owner = (new.uid(), new.gid()) == (old.uid(), old.gid())
            || fchown(&self.file, Some(old.uid()), Some(old.gid())).is_ok();
        // A board's bytes get no set-ID bits. Some file systems have no modes, and the file is good without.
        if let Err(error) = self.file.set_permissions(fs::Permissions::from_mode(old.mode() & 0o777)) {
            tracing::debug!("could not keep the mode of {}: {error}", self.name.display());
        }
        Ok(has_owner)
    }

    #[cfg(unix)]
    fn write_in_place(&self) -> io::Result<()> {
        io::Seek::rewind(&mut &self.file)?;
        let mut old = self.folder.open_with(&self.name, OpenOptions::new().write(true).truncate(true))?;
        io::copy(&mut &self.file, &mut old)?;
        old.sync_all()
    }
}

impl Drop for PendingFile {
    fn drop(&mut self) {
        // It is already gone after a rename.
        if let Err(error) = self.folder.remove_file(&self.temporary)
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::debug!("could not remove {}: {error}", self.temporary);
        }
    }
}
