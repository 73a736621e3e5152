//! Telling a board's shell from this machine's, which must never be rebooted.
//!
//! The kind of link cannot tell: a local terminal may run picocom, and a loopback port may lead to
//! an emulator or to our own sshd. So the shell is asked which kernel it runs on.

use std::{fs, process::Command};

use boardhand_session::{Cause, Failure};

use super::Posix;
use crate::{conversation::Conversation, debug, dialects::internal::run_internal};

const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
const ANSWER: &str = "kernel=";

/// A running kernel. What could not be read is empty.
#[derive(Default)]
struct Kernel {
    boot_id: String,
    release: String,
}

#[derive(Debug, PartialEq)]
enum Machine {
    Ours,
    /// It has our release and no boot id to tell it by, as in a chroot; or it is WSL.
    PerhapsOurs,
    Another,
    Unknown,
}

impl Kernel {
    fn local() -> Self {
        let read = |path| fs::read_to_string(path).ok();
        let uname = || String::from_utf8(Command::new("uname").arg("-r").output().ok()?.stdout).ok();
        let release = read("/proc/sys/kernel/osrelease").or_else(uname).unwrap_or_default();
        Self { boot_id: read(BOOT_ID).unwrap_or_default().trim().into(), release: release.trim().into() }
    }

    fn parse(line: &str) -> Option<Self> {
        let (boot_id, release) = line.strip_prefix(ANSWER)?.split_once(',')?;
        Some(Self { boot_id: boot_id.trim().into(), release: release.trim().into() })
    }

    fn machine(&self, own: &Self) -> Machine {
        let is_same = |theirs: &str, ours: &str| (!theirs.is_empty() && !ours.is_empty()).then(|| theirs == ours);
        match (is_same(&self.boot_id, &own.boot_id), is_same(&self.release, &own.release)) {
            (Some(true), _) => Machine::Ours,
            // WSL is part of a Windows machine, though it has a kernel of its own.
            _ if own.boot_id.is_empty() && self.release.to_lowercase().contains("-microsoft") => Machine::PerhapsOurs,
            (Some(false), _) | (None, Some(false)) => Machine::Another,
            (None, Some(true)) => Machine::PerhapsOurs,
            // Only Linux has a boot id, and Linux would have told us our own release.
            (None, None) if !self.boot_id.is_empty() && own.release.is_empty() => Machine::Another,
            (None, None) => Machine::Unknown,
        }
    }
}

/// Fails unless the POSIX shell that is at its prompt may be rebooted.
pub(super) async fn check_is_board(c: &mut Conversation) -> Result<(), Failure> {
    let kind = c.session().endpoint().kind();
    // What is behind a serial port is a board, even if an emulator lends it this machine's shell.
    if matches!(kind, "serial" | "rfc2217" | "labgrid") {
        return Ok(());
    }
    let question = format!(r#"echo "{ANSWER}$(cat {BOOT_ID} 2>/dev/null),$(uname -r 2>/dev/null)""#);
    let answer = run_internal(c, &Posix, &question).await?;
    c.job().update(|progress| progress.output = None);
    let theirs = answer.lines.iter().find_map(|line| Kernel::parse(line)).unwrap_or_default();
    let machine = theirs.machine(&Kernel::local());
    debug!("the shell's kernel shows which machine it is on: {machine:?}");
    let why = match machine {
        Machine::Another => return Ok(()),
        Machine::Unknown if !matches!(kind, "pty" | "pipe") => return Ok(()),
        Machine::Ours => "this shell is on the machine that runs boardhand",
        Machine::PerhapsOurs | Machine::Unknown => "this shell may be on the machine that runs boardhand",
    };
    Err(Failure::new(Cause::OwnMachine, format!("{why}, so it was not rebooted")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_boot_id_decides_and_else_the_release() {
        let kernel = |text: &str| Kernel::parse(&format!("{ANSWER}{text}")).unwrap();
        for (theirs, own, expected) in [
            ("a1,6.1", "a1,6.1", Machine::Ours),
            ("a1,2.6", "a1,6.1", Machine::Ours),
            ("b2,6.1", "a1,6.1", Machine::Another),
            (",5.4", "a1,6.1", Machine::Another),
            (",6.1", "a1,6.1", Machine::PerhapsOurs),
            (",23.5", ",23.5", Machine::PerhapsOurs),
            ("b2,6.1", ",", Machine::Another),
            ("b2,6.6.87.2-microsoft-standard-WSL2", ",", Machine::PerhapsOurs),
            ("b2,6.6.87.2-microsoft-standard-WSL2", "a1,6.1", Machine::Another),
            (",3.4", ",", Machine::Unknown),
            (",", "a1,6.1", Machine::Unknown),
        ] {
            assert_eq!(kernel(theirs).machine(&kernel(own)), expected, "{theirs} from {own}");
        }
    }
}
