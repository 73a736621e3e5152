//! The folder that is being set up. Nothing outside it is written, wherever its links lead.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::record::{self, Record};

/// Far more than any client's settings.
const MAX_BYTES: u64 = 4 << 20;

pub struct Folder {
    root: PathBuf,
    pub record: Record,
    /// The record as it is on disk.
    stored: Record,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self, String> {
        let root = dunce::canonicalize(path).map_err(|error| format!("cannot use {}: {error}", path.display()))?;
        let folder = Self { root, record: Record::default(), stored: Record::default() };
        let record = folder.read(record::PATH).and_then(|text| text.as_deref().map(Record::parse).transpose());
        let record = record.map_err(|cause| format!("cannot use {}: {cause}", path.join(record::PATH).display()))?;
        let record = record.unwrap_or_default();
        Ok(Self { stored: record.clone(), record, ..folder })
    }

    pub fn close(mut self) -> Result<(), String> {
        let stored = if self.record == self.stored {
            Ok(())
        } else if self.record.is_empty() {
            self.remove(record::PATH)
        } else {
            self.write(record::PATH, &self.record.text())
        };
        stored.map_err(|cause| format!("cannot update {}: {cause}", self.root.join(record::PATH).display()))
    }

    pub fn has(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    /// Where `path` really is, which need not exist yet.
    fn real_path(&self, path: &str) -> Result<PathBuf, String> {
        let mut real_path = self.root.clone();
        for name in path.split('/') {
            real_path.push(name);
            if real_path.is_symlink() {
                let inside = dunce::canonicalize(&real_path).ok().filter(|real| real.starts_with(&self.root));
                real_path =
                    inside.ok_or_else(|| format!("{name} is a link that leads out of the folder, or nowhere"))?;
            }
        }
        Ok(real_path)
    }

    pub fn read(&self, path: &str) -> Result<Option<String>, String> {
        read_text(&self.real_path(path)?, MAX_BYTES)
    }

    pub fn write(&mut self, path: &str, text: &str) -> Result<(), String> {
        for parent in parents(path) {
            if !self.has(parent) {
                fs::create_dir(self.real_path(parent)?).map_err(|error| format!("cannot create {parent}: {error}"))?;
                self.record.folders.insert(parent.into());
            }
        }
        replace(&self.real_path(path)?, text).map_err(|error| error.to_string())
    }

    /// Removes a file, and the folders that were made for it if they are empty then.
    pub fn remove(&mut self, path: &str) -> Result<(), String> {
        fs::remove_file(self.real_path(path)?).map_err(|error| error.to_string())?;
        self.prune(path);
        Ok(())
    }

    pub fn prune(&mut self, path: &str) {
        for parent in parents(path).rev() {
            if self.record.folders.contains(parent) && self.real_path(parent).is_ok_and(|it| fs::remove_dir(it).is_ok())
            {
                self.record.folders.remove(parent);
            }
        }
    }
}

/// `None` if there is no such file.
pub fn read_text(real_path: &Path, max_bytes: u64) -> Result<Option<String>, String> {
    match fs::metadata(real_path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(error.to_string()),
        Ok(file) if !file.is_file() => return Err("it is not a regular file".into()),
        Ok(file) if file.len() > max_bytes => return Err(format!("it is over {} MiB", max_bytes >> 20)),
        Ok(_) => {}
    }
    let text = String::from_utf8(fs::read(real_path).map_err(|error| error.to_string())?).ok();
    let text = text.filter(|text| !text.contains('\0'));
    Ok(Some(text.ok_or("it is not UTF-8 text; save it as that")?))
}

/// The folders on the way to `path`, the outermost first.
fn parents(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// A file that exists is replaced in one step, so that a full disk cannot cost the user its content.
fn replace(real_path: &Path, text: &str) -> io::Result<()> {
    let (Ok(old), Some(folder)) = (fs::metadata(real_path), real_path.parent()) else {
        return File::create_new(real_path)?.write_all(text.as_bytes());
    };
    if old.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mut new = NamedTempFile::new_in(folder)?;
    new.write_all(text.as_bytes())?;
    new.as_file().set_permissions(old.permissions())?;
    new.persist(real_path)?;
    Ok(())
}
