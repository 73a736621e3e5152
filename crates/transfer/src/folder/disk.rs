//! The folder on this machine. Every path is opened through a handle on it, so none can lead outside.

use std::{
    fs::File,
    io::{self, Read},
    sync::Arc,
};

use boardhand_session::{Failure, Job};
use cap_std::fs::{Dir, DirEntry, Metadata};

use super::{
    name::Name,
    plan::{Entry, Kind, MAX_ENTRIES, Tree},
    too_many,
};
use crate::{LocalFolder, hash::Hash, local};

pub(super) const NOT_PERMITTED: &str = "the policy keeps it, as a place for settings or secrets";

/// The type in a whole mode.
const REGULAR_FILE: u32 = 0o100_000;

#[derive(Clone)]
pub(super) struct Disk {
    pub(super) root: Arc<Dir>,
    pub(super) folder: LocalFolder,
    /// It did not exist before this transfer.
    pub(super) is_new: bool,
    job: Arc<Job>,
}

impl Disk {
    pub(super) fn open(folder: &LocalFolder, job: &Arc<Job>) -> Result<Self, Failure> {
        let (root, is_new) = (folder.open)().map_err(local::failed)?;
        Ok(Self { root: Arc::new(root), folder: folder.clone(), is_new, job: job.clone() })
    }

    /// Does long work off the runtime's threads.
    pub(super) async fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let disk = self.clone();
        let result = local::blocking(move || work(&disk)).await;
        result.map_err(|failure| if self.job.is_interrupted() { crate::cancelled() } else { failure })
    }

    pub(super) fn check_interrupted(&self) -> io::Result<()> {
        if self.job.is_interrupted() { Err(io::Error::other("the transfer was cancelled")) } else { Ok(()) }
    }

    /// Lists the folder, and those in it that are `wanted`. No link is followed.
    pub(super) fn walk(&self, wanted: impl Fn(&Name) -> bool) -> io::Result<Tree> {
        let mut tree = Tree::from([(Name::default(), describe(&self.root.dir_metadata()?))]);
        let mut folders = vec![Name::default()];
        while let Some(folder) = folders.pop() {
            self.check_interrupted()?;
            let listed = self.root.read_dir(folder.path()).and_then(|all| all.take(MAX_ENTRIES).collect());
            let listed: Vec<DirEntry> = match listed {
                Err(error) if folder.is_root() => return Err(error),
                Err(error) => {
                    tree.entry(folder).and_modify(|entry| entry.problem = Some(reason(&error)));
                    continue;
                }
                Ok(listed) => listed,
            };
            for found in listed {
                let name = folder.join(found.file_name().as_encoded_bytes());
                let entry = self.entry(&name, &found);
                let entry = entry.unwrap_or_else(|error| Entry { problem: Some(reason(&error)), ..Entry::default() });
                if entry.is_folder()
                    && entry.problem.is_none()
                    && !self.folder.excludes.has(&name, true)
                    && wanted(&name)
                {
                    folders.push(name.clone());
                }
                tree.insert(name, entry);
            }
            if tree.len() > MAX_ENTRIES {
                return Err(too_many());
            }
        }
        Ok(tree)
    }

    fn entry(&self, name: &Name, found: &DirEntry) -> io::Result<Entry> {
        let metadata = found.metadata()?;
        let mut entry = describe(&metadata);
        #[cfg(unix)]
        if entry.is_folder() {
            use cap_std::fs::MetadataExt;
            entry.is_mount = metadata.dev() != self.root.dir_metadata()?.dev();
            // A bind mount may be of the same device.
            #[cfg(target_os = "linux")]
            {
                use rustix::fs::{AtFlags, StatxAttributes, StatxFlags, statx};
                let status = statx(&self.root, name.path(), AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty());
                entry.is_mount |= status.is_ok_and(|it| it.stx_attributes.contains(StatxAttributes::MOUNT_ROOT));
            }
        }
        if metadata.is_symlink() {
            let target = self.root.read_link_contents(name.path())?.into_os_string().into_encoded_bytes();
            let slashed = |byte| if cfg!(windows) && byte == b'\\' { b'/' } else { byte };
            entry.kind = Kind::Link(target.into_iter().map(slashed).collect());
        }
        let refusal = (!(self.folder.permits)(&name.path())).then_some(NOT_PERMITTED);
        Ok(Entry { problem: refusal.or(name.unfit_here()).map(Into::into), ..entry })
    }

    pub(super) fn read(&self, name: &Name) -> io::Result<File> {
        self.root.open(name.path()).map(cap_std::fs::File::into_std)
    }

    /// One hash over the types, modes, lengths and bytes of some files. It is the board's for the same files.
    pub(super) fn group_sum(&self, tree: &Tree, names: &[Name], hash: Hash) -> io::Result<String> {
        let line = |name| format!("{:x} {}\n", REGULAR_FILE | tree[name].mode.unwrap_or(0), tree[name].length);
        let mut all: Box<dyn Read> = Box::new(io::Cursor::new(names.iter().map(line).collect::<String>()));
        for name in names {
            all = Box::new(all.chain(self.read(name)?));
        }
        hash.of(all)
    }

    /// Hashes the files of `ours` that `theirs` may have too, unless that is known.
    pub(super) fn add_sums(&self, ours: &mut Tree, theirs: &Tree, hash: Hash) -> io::Result<()> {
        for (name, entry) in ours {
            if entry.sum.is_none() && theirs.get(name).is_some_and(|other| other.may_equal(entry)) {
                self.check_interrupted()?;
                // One that cannot be read counts as different.
                entry.sum = self.read(name).and_then(|file| hash.of(file)).ok();
            }
        }
        Ok(())
    }
}

fn describe(metadata: &Metadata) -> Entry {
    #[cfg(unix)]
    let (mode, owner) = {
        use cap_std::fs::MetadataExt;
        (Some(metadata.mode() & 0o7777), Some((metadata.uid(), metadata.gid())))
    };
    #[cfg(not(unix))]
    let (mode, owner) = (None, None);
    let (kind, length) = match metadata {
        _ if metadata.is_file() => (Kind::File, metadata.len()),
        _ if metadata.is_dir() => (Kind::Folder, 0),
        _ => (Kind::Special, 0),
    };
    Entry { kind, mode, owner, length, ..Entry::default() }
}

/// Why one name has failed, without the system's number for that.
pub(super) fn reason(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::AlreadyExists => {
            "this machine takes it for another name, as when they differ only by case".into()
        }
        _ => error.to_string().split(" (os error").next().unwrap_or_default().into(),
    }
}
