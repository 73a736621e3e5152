//! Keeps other programs off a port, since two readers each get half of the bytes.
//!
//! Both conventions are needed: `flock` binds only programs that ask for it, and `TIOCEXCL` does
//! not bind root. A PTY gets only `flock`. Its `TIOCEXCL` would outlast a holder that is killed, and
//! only root could open it to undo that.

use std::{
    fs,
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
};

use rustix::{
    fs::{FlockOperation, flock},
    io::Errno,
    termios::{ioctl_tiocexcl, ioctl_tiocnxcl},
};

use crate::{Holder, LinkError, OrLog, serial::is_pseudo_terminal};

pub fn acquire(port: OwnedFd, path: &Path) -> Result<OwnedFd, LinkError> {
    match try_lock(&port, path) {
        Ok(()) => Ok(port),
        Err(Errno::WOULDBLOCK) => {
            // Otherwise this process would be listed among the holders.
            drop(port);
            Err(busy(path))
        }
        Err(error) => Err(LinkError::os(format_args!("cannot lock {}", path.display()), error)),
    }
}

/// Closing is not enough. A PTY stays exclusive while its master is open, and a child that is
/// between fork and exec shares the `flock`.
pub fn release(port: impl AsFd) {
    ioctl_tiocnxcl(&port).or_log("end the port's exclusive mode");
    flock(&port, FlockOperation::Unlock).or_log("unlock the port");
}

pub fn busy(path: &Path) -> LinkError {
    let names: Vec<_> = holders(path).map(|pid| named(pid).to_string()).collect();
    let holder = if names.is_empty() { "another program".into() } else { names.join(", ") };
    LinkError::Busy(format!("{} is in use by {holder}", path.display()))
}

fn try_lock(port: &OwnedFd, path: &Path) -> Result<(), Errno> {
    // `TIOCEXCL` does not stop root from opening the port. It is respected here, unless it is a leftover on a PTY.
    #[cfg(target_os = "linux")]
    if super::ioctl::is_exclusive(port) && readers(path).iter().any(|reader| reader.pid != std::process::id()) {
        return Err(Errno::WOULDBLOCK);
    }
    flock(port, FlockOperation::NonBlockingLockExclusive)?;
    if is_pseudo_terminal(path) { Ok(()) } else { ioctl_tiocexcl(port) }
}

/// The holders that would compete for a port's bytes. An emulator holds both ends of its PTY, and is none.
pub fn readers(path: &Path) -> Vec<Holder> {
    holders(path).filter(|&pid| !(is_pseudo_terminal(path) && has_master(pid, path))).map(named).collect()
}

/// A terminal program has masters too, but of other PTYs. Before Linux 4.14 they cannot be told apart.
fn has_master(pid: u32, pty: &Path) -> bool {
    let is_master = |fd: &fs::DirEntry| fs::read_link(fd.path()).is_ok_and(|file| file.ends_with("ptmx"));
    entries(format!("/proc/{pid}/fd")).filter(is_master).any(|fd| {
        let info = fs::read_to_string(format!("/proc/{pid}/fdinfo/{}", fd.file_name().display())).unwrap_or_default();
        info.lines().find_map(|line| line.strip_prefix("tty-index:")).is_none_or(|index| pty.ends_with(index.trim()))
    })
}

/// The processes that have `path` open, as far as /proc shows them to this user.
fn holders(path: &Path) -> impl Iterator<Item = u32> {
    let pids = entries("/proc".into()).filter_map(|process| process.file_name().to_str()?.parse().ok());
    pids.filter(move |&pid| open_files(pid).any(|file| file == path))
}

fn open_files(pid: u32) -> impl Iterator<Item = PathBuf> {
    entries(format!("/proc/{pid}/fd")).filter_map(|fd| fs::read_link(fd.path()).ok())
}

fn entries(folder: String) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn named(pid: u32) -> Holder {
    Holder { pid, name: fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default().trim_end().into() }
}
