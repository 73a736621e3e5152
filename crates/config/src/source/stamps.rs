//! Proving that files are unchanged, without reading them.
//!
//! Two edits within one tick of a file system's clock leave the same stamp. So a stamp counts only once the file
//! has been read a whole tick after that stamp was first seen. This needs no agreement between its clock and ours.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

/// Well over a tick of the kernel's clock, and of FAT's two seconds.
const FINE_TICK: Duration = Duration::from_millis(50);
const COARSE_TICK: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Stamps {
    paths: Vec<PathBuf>,
    /// A stamp for each path, and since when they have all been so.
    seen: Option<(Vec<Stamp>, Instant)>,
    is_settled: bool,
}

#[derive(PartialEq)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
enum Stamp {
    Missing,
    /// No program can set the second of the `times`, which is that of the last change of any kind.
    File {
        device: (u32, u32),
        inode: u64,
        size: u64,
        times: [(i64, u32); 2],
    },
}

impl Stamps {
    /// After `false` the caller must read the files, or else drop this.
    pub(super) fn prove_unchanged(&mut self) -> bool {
        let stamps = Option::<Vec<_>>::from_iter(self.paths.iter().map(|path| Stamp::of(path)));
        match &self.seen {
            Some((seen, since)) if Some(seen) == stamps.as_ref() => {
                let tick = if seen.iter().any(Stamp::is_coarse) { COARSE_TICK } else { FINE_TICK };
                std::mem::replace(&mut self.is_settled, since.elapsed() >= tick)
            }
            _ => {
                (self.seen, self.is_settled) = (stamps.map(|stamps| (stamps, Instant::now())), false);
                false
            }
        }
    }

    /// These are the files that have just been read.
    pub(super) fn watch(&mut self, paths: Vec<PathBuf>) {
        if paths != self.paths {
            *self = Self { paths, ..Self::default() };
        }
    }
}

impl Stamp {
    /// `None` if it cannot be had.
    #[cfg(target_os = "linux")]
    fn of(path: &Path) -> Option<Self> {
        use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
        let wanted = StatxFlags::INO | StatxFlags::SIZE | StatxFlags::MTIME | StatxFlags::CTIME;
        // A network's file system would otherwise answer from its cache.
        match statx(CWD, path, AtFlags::STATX_FORCE_SYNC, wanted) {
            Ok(file) => StatxFlags::from_bits_retain(file.stx_mask).contains(wanted).then(|| Self::File {
                device: (file.stx_dev_major, file.stx_dev_minor),
                inode: file.stx_ino,
                size: file.stx_size,
                times: [file.stx_mtime, file.stx_ctime].map(|time| (time.tv_sec, time.tv_nsec)),
            }),
            Err(error) => (error == rustix::io::Errno::NOENT).then_some(Self::Missing),
        }
    }

    /// Other systems give no stamp that is sure to be fresh, so there the files are read each time.
    #[cfg(not(target_os = "linux"))]
    fn of(_: &Path) -> Option<Self> {
        None
    }

    fn is_coarse(&self) -> bool {
        matches!(self, Self::File { times, .. } if times.iter().any(|(_, nanoseconds)| *nanoseconds == 0))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs::{self, File};

    use super::*;

    fn age(stamps: &mut Stamps) {
        stamps.seen.iter_mut().for_each(|(_, since)| *since -= COARSE_TICK);
    }

    #[test]
    fn a_stamp_counts_only_after_a_read_in_a_later_tick() {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut stamps) = (folder.path().join("file"), Stamps::default());
        stamps.watch(vec![path.clone()]);
        let rename = || {
            fs::write(path.with_extension("new"), "two").and_then(|()| fs::rename(path.with_extension("new"), &path))
        };
        let backdate = || File::open(&path)?.set_modified(std::time::UNIX_EPOCH);
        let edits: [&dyn Fn() -> std::io::Result<()>; 4] =
            [&|| fs::write(&path, "one"), &rename, &backdate, &|| fs::remove_file(&path)];
        for edit in edits {
            edit().unwrap();
            assert!(!stamps.prove_unchanged());
            age(&mut stamps);
            assert_eq!([(); 3].map(|()| stamps.prove_unchanged()), [false, true, true]);
        }
    }
}
