//! Finds everything that a program started, in /proc. Without one, it finds nothing.

use std::{
    fs,
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};

use rustix::process::{Pid, Signal, kill_process};

use crate::OrLog;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Process {
    pid: i32,
    parent: i32,
    session: i32,
    /// In clock ticks since boot. It tells this process from a later one with the same pid.
    started: u64,
}

impl Process {
    fn read(pid: i32) -> Option<Self> {
        Self::parse(pid, &String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?))
    }

    /// Gives nothing for a process that has ended and only waits to be reaped.
    fn parse(pid: i32, stat: &str) -> Option<Self> {
        // The name before these fields is the process's own choice, and may hold anything.
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let (state, threads) = (*fields.first()?, *fields.get(17)?);
        // The state is that of the first thread, which others may outlive.
        if matches!(state, "Z" | "X") && matches!(threads, "0" | "1") {
            return None;
        }
        Some(Self {
            pid,
            parent: fields.get(1)?.parse().ok()?,
            session: fields.get(3)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    }

    fn is(&self, other: &Self) -> bool {
        (self.pid, self.started) == (other.pid, other.started)
    }

    fn is_running(&self) -> bool {
        Self::read(self.pid).is_some_and(|now| now.is(self))
    }
}

/// The processes of one session, and their descendants in other sessions.
pub struct ProcessTree {
    session: i32,
    /// Kept between searches, since a child in another session is untraceable once orphaned.
    members: Vec<Process>,
}

impl ProcessTree {
    /// `leader` must be a child that stays unreaped meanwhile, or its number could pass to a
    /// stranger's session.
    pub fn of(leader: Pid) -> Self {
        Self { session: leader.as_raw_nonzero().get(), members: Vec::new() }
    }

    pub fn search(&mut self) {
        self.update(&all_processes());
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn is_running(&self) -> bool {
        self.members.iter().any(Process::is_running)
    }

    pub fn signal(&self, signal: Signal) {
        let running = self.members.iter().filter(|member| member.is_running());
        for pid in running.filter_map(|member| Pid::from_raw(member.pid)) {
            kill_process(pid, signal).or_log("signal a child process");
        }
    }

    fn update(&mut self, all: &[Process]) {
        let belongs =
            |process: &&Process| process.session == self.session || self.members.iter().any(|known| known.is(process));
        let (mut members, mut others): (Vec<Process>, Vec<_>) = all.iter().partition(belongs);
        let mut next = 0;
        while let Some(&parent) = members.get(next) {
            // A process older than its "parent" had an earlier owner of that pid.
            members
                .extend(others.extract_if(.., |other| other.parent == parent.pid && other.started >= parent.started));
            next += 1;
        }
        self.members = members;
    }
}

/// Hundreds of links close at once on exit. Those that queue up here share the next scan.
fn all_processes() -> Arc<[Process]> {
    static LATEST: Mutex<Option<(Instant, Arc<[Process]>)>> = Mutex::new(None);
    let asked = Instant::now();
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    latest.take_if(|(begun, _)| *begun <= asked);
    latest.get_or_insert_with(|| (Instant::now(), scan())).1.clone()
}

fn scan() -> Arc<[Process]> {
    // A /proc from another pid namespace numbers other processes.
    let ours = std::process::id().to_string();
    if !fs::read_link("/proc/self").is_ok_and(|pid| pid.as_os_str() == ours.as_str()) {
        return Arc::default();
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Process::read(entry.file_name().to_str()?.parse().ok()?)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(pid: i32, parent: i32, session: i32, started: u64) -> Process {
        Process { pid, parent, session, started }
    }

    fn members(tree: &mut ProcessTree, all: &[Process]) -> Vec<i32> {
        tree.update(all);
        tree.members.iter().map(|member| member.pid).collect()
    }

    #[test]
    fn a_name_cannot_forge_the_fields_after_it() {
        let stat = "7 (a) S 9 9 9 ) S 2 3 4 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 555 0";
        assert_eq!(Process::parse(7, stat), Some(process(7, 2, 4, 555)));
        assert_eq!(Process::parse(7, &stat.replace(") S 2", ") Z 2")), None);
        assert_eq!(Process::parse(7, "7 (a) S"), None);
    }

    #[test]
    fn a_family_is_the_session_and_its_descendants() {
        let all = [
            process(5, 1, 5, 0),
            process(9, 12, 12, 4),
            process(10, 5, 10, 1),
            process(11, 1, 10, 2),
            process(12, 11, 12, 3),
            process(20, 5, 20, 1),
            process(21, 12, 21, 0),
        ];
        let mut tree = ProcessTree { session: 10, members: Vec::new() };
        assert_eq!(members(&mut tree, &all), [10, 11, 12, 9]);

        let (orphan, stranger_with_an_old_pid) = (process(12, 1, 12, 3), process(9, 1, 9, 50));
        assert_eq!(members(&mut tree, &[orphan, stranger_with_an_old_pid]), [12]);
    }
}
