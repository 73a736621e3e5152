//! Where a pull's files wait on this machine until all have arrived.
//!
//! Every name is made anew, in folders that were made anew, and links come last. So nothing is written through a
//! link, or over a name that this machine's file system takes for the same.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::{self, BufReader, Read, Write},
};

use boardhand_link::OrLog;
use cap_std::fs::{DirBuilder, OpenOptions};

use super::{
    disk::{Disk, reason},
    listing::Listing,
    name::Name,
    plan::{Item, Kind, Plan},
};
use crate::{hash::Hash, local};

/// Dropping it removes what has not been put in its place.
pub(super) struct Staging {
    disk: Disk,
    pub(super) plan: Plan,
    stage: String,
    made: Vec<Name>,
}

impl Staging {
    /// Makes the staging folders, and the new folders in them.
    pub(super) fn new(disk: Disk, plan: Plan, stage: String) -> io::Result<Self> {
        let mut staging = Self { disk, plan, stage, made: Vec::new() };
        #[cfg_attr(not(unix), expect(unused_mut))]
        let mut private = DirBuilder::new();
        #[cfg(unix)]
        cap_std::fs::DirBuilderExt::mode(&mut private, 0o700);
        let mut locked = HashMap::new();
        for anchor in staging.plan.anchors() {
            let stage = anchor.join(staging.stage.as_bytes());
            match staging.disk.root.create_dir_with(stage.path(), &private) {
                Ok(()) => staging.made.push(stage),
                Err(error) if is_full(&error) => return Err(error),
                Err(error) => drop(locked.insert(anchor, reason(&error))),
            }
        }
        for index in 0..staging.plan.items.len() {
            let item = &staging.plan.items[index];
            if let Some(why) = locked.get(&item.anchor).filter(|_| item.is_renamed()) {
                staging.plan.failures.insert(item.name.clone(), why.clone());
            } else if item.new.is_folder() {
                staging.attempt(index, |it, item| it.disk.root.create_dir(item.staged(&it.stage).path()))?;
            }
        }
        Ok(staging)
    }

    /// Does `work` for an item that has not failed. Only a full disk ends the transfer.
    fn attempt<T>(&mut self, index: usize, work: impl FnOnce(&Self, &Item) -> io::Result<T>) -> io::Result<Option<T>> {
        let item = &self.plan.items[index];
        match (!self.plan.has_failed(item)).then(|| work(self, item)).transpose() {
            Err(error) if !is_full(&error) => {
                self.plan.failures.insert(item.name.clone(), reason(&error));
                Ok(None)
            }
            result => result,
        }
    }

    /// The empty file for an item, with its mode and the owner of the file that it replaces.
    pub(super) fn create(&mut self, index: usize) -> io::Result<Option<File>> {
        self.attempt(index, |it, item| {
            let mut options = OpenOptions::new();
            options.read(true).write(true).create_new(true);
            let file = it.disk.root.open_with(item.staged(&it.stage).path(), &options)?.into_std();
            #[cfg(unix)]
            if let Some((user, group)) = item.old.as_ref().and_then(|old| old.owner) {
                std::os::unix::fs::fchown(&file, Some(user), Some(group)).or_log("keep a local file's owner");
            }
            local::set_mode(&file, item.new.mode.unwrap_or(0o644));
            Ok(file)
        })
    }

    pub(super) fn discard(&self, index: usize) -> io::Result<()> {
        self.disk.root.remove_file(self.plan.items[index].staged(&self.stage).path())
    }

    /// Takes the `wanted` items out of the board's `answer`, which is their hashes and then tar archives. Returns
    /// those that have not arrived with their hash.
    pub(super) fn unpack(&mut self, answer: File, wanted: &[usize], hash: Hash) -> io::Result<Vec<usize>> {
        let mut answer = BufReader::with_capacity(256 * 1024, answer);
        let sums = Listing::read(&mut answer)?.sums;
        let indices: HashMap<_, _> =
            wanted.iter().map(|index| (self.plan.items[*index].name.clone(), *index)).collect();
        let mut missing: HashSet<_> = wanted.iter().copied().collect();
        let mut archive = tar::Archive::new(answer);
        archive.set_ignore_zeros(true);
        // The board's `tar` gives up at a file that shrinks, and what follows is then asked for again.
        for mut entry in archive.entries()?.map_while(Result::ok) {
            self.disk.check_interrupted()?;
            let index_of = |path: &[u8]| indices.get(&Name::parse(path)?).copied();
            let Some(index) = index_of(&entry.path_bytes()).filter(|index| missing.contains(index)) else { continue };
            let Some(sum) = sums.get(&self.plan.items[index].name) else { continue };
            let first = entry.link_name_bytes().and_then(|path| index_of(&path));
            let Some(file) = self.create(index)? else { continue };
            let arrived = match first.filter(|_| entry.header().entry_type().is_hard_link()) {
                Some(first) => match self.disk.read(&self.plan.items[first].staged(&self.stage)) {
                    Ok(first) => hash.of(Tee(first, file))?,
                    Err(_) => String::new(),
                },
                None => hash.of(Tee(&mut entry, file))?,
            };
            if arrived == *sum { _ = missing.remove(&index) } else { self.discard(index)? }
        }
        for (name, index) in indices {
            if !sums.contains_key(&name) && missing.remove(&index) {
                self.plan.failures.insert(name, "the board cannot read it".into());
            }
        }
        Ok(wanted.iter().copied().filter(|index| missing.contains(index)).collect())
    }

    /// Deletes, renames and sets modes. Returns the plan with its failures, and how many modes were not taken.
    pub(super) fn commit(mut self) -> io::Result<(Plan, usize)> {
        for index in 0..self.plan.items.len() {
            if let Kind::Link(target) = self.plan.items[index].new.kind.clone() {
                self.attempt(index, |it, item| it.make_link(&target, &item.staged(&it.stage)))?;
            }
        }
        if self.plan.replaces() {
            self.flush()?;
        }
        self.disk.check_interrupted()?;
        let root = self.disk.root.clone();
        for (name, is_folder) in &self.plan.removals {
            if let Err(error) = if *is_folder { root.remove_dir(name.path()) } else { root.remove_file(name.path()) } {
                self.plan.failures.insert(name.clone(), reason(&error));
            }
        }
        for item in self.plan.items.iter().filter(|item| item.is_renamed()) {
            let renamed = match item.name.path() {
                _ if self.plan.failures.contains_key(&item.name) => Ok(()),
                path if item.old.is_none() && root.symlink_metadata(&path).is_ok() => {
                    Err(io::ErrorKind::AlreadyExists.into())
                }
                path => root.rename(item.staged(&self.stage).path(), &root, path),
            };
            self.plan.failures.extend(renamed.err().map(|error| (item.name.clone(), reason(&error))));
        }
        self.remove_stages();
        let mut plan = std::mem::take(&mut self.plan);
        let before = plan.modes.len();
        plan.modes.retain(|(name, mode)| self.set_mode(name, *mode));
        let folders = plan.items.iter().rev().filter(|item| item.new.is_folder() && !plan.has_failed(item));
        let refused = folders.filter(|item| !self.set_mode(&item.name, item.new.mode.unwrap_or(0o755))).count();
        let without_mode = refused + before - plan.modes.len();
        Ok((plan, without_mode))
    }

    #[cfg(unix)]
    fn make_link(&self, target: &[u8], name: &Name) -> io::Result<()> {
        self.disk.root.symlink_contents(super::name::os_path(target), name.path())
    }

    #[cfg(not(unix))]
    fn make_link(&self, _: &[u8], _: &Name) -> io::Result<()> {
        Err(io::Error::other("a symbolic link is not made on Windows"))
    }

    #[cfg(unix)]
    fn set_mode(&self, name: &Name, mode: u32) -> bool {
        self.disk.root.set_permissions(name.path(), cap_std::fs::PermissionsExt::from_mode(mode)).is_ok()
    }

    #[cfg(not(unix))]
    fn set_mode(&self, _: &Name, _: u32) -> bool {
        true
    }

    /// Has the new files written to the disk, before the old ones go.
    #[cfg(target_os = "linux")]
    fn flush(&self) -> io::Result<()> {
        Ok(rustix::fs::syncfs(self.disk.read(&Name::default())?)?)
    }

    #[cfg(not(target_os = "linux"))]
    fn flush(&self) -> io::Result<()> {
        for item in self.plan.items.iter().filter(|item| item.old.is_some() && item.new.kind == Kind::File) {
            let file = self.disk.root.open_with(item.staged(&self.stage).path(), OpenOptions::new().write(true));
            file.and_then(|file| file.sync_all()).or_log("write a pulled file to the disk");
        }
        Ok(())
    }

    fn remove_stages(&mut self) {
        for stage in self.made.drain(..) {
            self.disk.root.remove_dir_all(stage.path()).or_log("remove a staging folder");
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.remove_stages();
    }
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// Writes all that is read to the file.
struct Tee<R>(R, File);

impl<R: Read> Read for Tee<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.write_all(&buffer[..count]).map(|()| count)
    }
}
