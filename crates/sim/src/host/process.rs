//! A real program on a PTY of its own, which takes all that it started with it when dropped.

use std::process::Child;
use std::{fs, io};

use pty_process::Size;
use pty_process::blocking::Command;
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use tokio::signal::unix::{SignalKind, signal};

use super::fd::Fd;

pub struct Process {
    /// Dropped before the child is reaped: on BSD a dying process waits for its tty to drain.
    pub tty: Fd,
    pub session: Session,
}

/// The leader is reaped last of all, so that its id cannot pass to a stranger while we use it.
pub struct Session(Child);

impl Process {
    pub fn spawn(command: Command) -> io::Result<Process> {
        let (pty, pts) = pty_process::blocking::open().map_err(io::Error::other)?;
        pty.resize(Size::new(24, 80)).map_err(io::Error::other)?;
        let session = Session(interruptible(command).spawn(pts).map_err(io::Error::other)?);
        Ok(Process { tty: Fd::new(pty)?, session })
    }
}

/// A script's `&` has SIGINT ignored, which a board's shell would inherit.
#[allow(unsafe_code)]
fn interruptible(command: Command) -> Command {
    let reset = || {
        // SAFETY: the default action needs no handler.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: `signal` is async-signal-safe.
    unsafe { command.pre_exec(reset) }
}

impl Drop for Process {
    /// Kills before the tty closes. A hang-up would end the leader, and orphan its descendants.
    fn drop(&mut self) {
        self.session.kill();
    }
}

impl Session {
    /// Waits for the leader to exit. The tty cannot tell, as a background job may hold it open.
    pub async fn ended(&self) -> io::Result<()> {
        let mut children = signal(SignalKind::child())?;
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        while process::waitid(WaitId::Pid(Pid::from_child(&self.0)), peek)?.is_none() {
            children.recv().await;
        }
        Ok(())
    }

    pub fn kill(&self) {
        let leader = Pid::from_child(&self.0);
        let mut killed = Vec::new();
        // A member may fork between the look and the kill, so look until nobody is new.
        loop {
            let mut members = members(leader);
            members.retain(|pid| !killed.contains(pid));
            if members.is_empty() {
                break;
            }
            for &pid in &members {
                let _ = process::kill_process(pid, Signal::KILL);
            }
            killed.extend(members);
        }
        // Without /proc, this and the hang-up are all that can be done.
        let _ = process::kill_process_group(leader, Signal::KILL);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The processes in the leader's session, and their descendants in other sessions.
fn members(leader: Pid) -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all: Vec<_> = entries.filter_map(|entry| process_ids(entry.file_name().to_str()?)).collect();
    let mut members: Vec<_> = all.iter().filter(|it| it.session == leader).map(|it| it.pid).collect();
    while let Some(child) = all.iter().find(|it| members.contains(&it.parent) && !members.contains(&it.pid)) {
        members.push(child.pid);
    }
    members
}

struct ProcessIds {
    pid: Pid,
    parent: Pid,
    session: Pid,
}

fn process_ids(name: &str) -> Option<ProcessIds> {
    let parse = |text: &str| Pid::from_raw(text.parse().ok().filter(|&id| id > 0)?);
    let pid = parse(name)?;
    let stat = fs::read(format!("/proc/{name}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The command's name may hold anything, so count from its closing parenthesis.
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    Some(ProcessIds { pid, parent: parse(fields.nth(1)?)?, session: parse(fields.nth(1)?)? })
}

/// Denies the reboot system call to whatever this thread starts, in case we are root.
pub fn forbid_reboot() {
    // Failure means that we are unprivileged already.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::remove_capability_from_bounding_set(rustix::thread::CapabilitySet::SYS_BOOT);
}
