//! What a reply says besides its result. A note displays as the fact alone; the next step is its hint.

use std::fmt;

use boardhand_console::{Cursor, Secrets};

use crate::{Hint, Mask, Masked, Reason};

#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// A sentence that needs no next step and that no front treats specially.
    Text(String),

    // How a job stands.
    /// Why a wait ended without what it was waiting for.
    Waiting(Reason),
    TransferRunning,
    PowerJobRunning {
        label: String,
    },
    /// A power job has succeeded, and no pattern has matched.
    FirmwareUnknown {
        label: String,
    },
    StillBooting,
    /// The wait after a power job has ended with no sign of a boot, but too soon to say that none will come.
    BootUnseen,
    NoJob,
    DidNotEnd {
        why: String,
    },
    ShellEnded,
    RebootFailed {
        has_power: bool,
    },

    /// A board has printed nothing since a power job.
    ConsoleSilent,
    /// It has stopped printing before its boot came to anything.
    BootSilent,

    // Tests.
    TestRunning,
    /// A test report's summary has ended the wait.
    TestsEnded,
    TestsRepeated,
    /// A report may be the old firmware's.
    TestsInDoubt,
    TestsPartlyLost,

    // Debugging.
    HasDebugger,
    TargetRunning,
    DebuggingEnded {
        why: String,
    },

    // Locked shells.
    Locked {
        why: String,
    },
    AwaitsKeyFile,
    Unlocked,

    // What is unsure about a command.
    NoEcho,
    EchoRestored,
    EndUnproven,
    MayOwnKernelLines,
    OutputUnchecked,
    OutputFetchedAgain,

    // What a reply leaves out.
    EarlierLines {
        count: usize,
        cursor: Cursor,
    },
    /// Unread bytes on either side of a binary answer.
    EarlierBytes {
        count: u64,
        cursor: Cursor,
    },
    LaterBytes {
        count: u64,
        cursor: Cursor,
    },
    /// Those that `grep` or `tail` has passed over.
    OtherLines {
        count: u64,
        cursor: Cursor,
    },
    ReportLines {
        count: u64,
        cursor: Cursor,
    },
    /// A command has waited for this boot, which took so long.
    Booted {
        boot: u64,
        milliseconds: Option<u64>,
        cursor: Cursor,
    },
    Saved {
        bytes: u64,
        path: String,
        goes_on: bool,
    },
    /// The board has recordings from before this session.
    EarlierSessions,
    /// Some boots that are listed are from before this session.
    EarlierCursors,
    OutputWithheld,
    MayEndInSecret,
    Folded,
    Gap {
        bytes: u64,
    },
    MoreBytes {
        count: u64,
        cursor: Cursor,
    },
    RowsLeftOut {
        first: usize,
    },
    MoreQueued {
        count: usize,
    },
}

impl Note {
    pub fn hint(&self) -> Option<Hint> {
        Some(match self {
            Self::Waiting(reason) => return reason.hint(),
            Self::TransferRunning => Hint::FollowTransfer,
            Self::TestRunning => Hint::FollowTest,
            Self::PowerJobRunning { .. } => Hint::FollowPowerJob,
            Self::FirmwareUnknown { .. } => Hint::AwaitFirmware,
            Self::StillBooting | Self::BootUnseen => Hint::AwaitShell,
            Self::HasDebugger => Hint::Inspect,
            Self::TargetRunning => Hint::FollowTarget,
            Self::Locked { .. } => Hint::GiveKey,
            Self::AwaitsKeyFile => Hint::AwaitKeyFile,
            Self::EarlierLines { cursor, .. }
            | Self::OtherLines { cursor, .. }
            | Self::ReportLines { cursor, .. }
            | Self::Booted { cursor, .. } => Hint::ReadFrom(*cursor),
            Self::EarlierSessions => Hint::ReadRecorded,
            Self::EarlierCursors => Hint::ReadInBoot,
            Self::RebootFailed { has_power } => Hint::ResetFromOutside { has_power: *has_power },
            Self::EarlierBytes { cursor, .. } | Self::LaterBytes { cursor, .. } => Hint::ReadHexFrom(*cursor),
            Self::OutputWithheld => Hint::ReadMeanwhile,
            Self::MayEndInSecret => Hint::AwaitRest,
            Self::RowsLeftOut { .. } => Hint::ReadLargerScreen,
            Self::MoreQueued { .. } => Hint::TakeEvents,
            _ => return None,
        })
    }
}

impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let text = match self {
            Self::Text(text) => text,
            Self::Waiting(reason) => reason.sentence(),
            Self::TransferRunning => "The transfer goes on.",
            Self::PowerJobRunning { label } => &format!("`{label}` is still running."),
            Self::FirmwareUnknown { label } => {
                &format!("`{label}` has succeeded, which says nothing of the firmware's result.")
            }
            Self::StillBooting => "The board is still booting.",
            Self::BootUnseen => "The wait was too short to tell whether the board boots.",
            Self::ConsoleSilent => "The console has printed nothing since, so the board may not have been reset.",
            Self::BootSilent => "The boot has gone silent before any prompt.",
            Self::TestRunning => "The test goes on.",
            Self::TestsRepeated => "The same test report has come more than once, and is counted once.",
            Self::TestsEnded => "The wait has ended with the tests' summary.",
            Self::TestsInDoubt => {
                "A test report came while the command was running, where it may be the old firmware's, so it does not \
                 count. A recipe's `reset: true`, or a cycle made of `power.off` and `power.on`, leaves no doubt."
            }
            Self::TestsPartlyLost => "Part of the output has left the log, so tests may be missing from the counts.",
            Self::HasDebugger => "This board has a debugger.",
            Self::TargetRunning => "The target is running.",
            Self::DebuggingEnded { why } => &format!("Debugging had ended unasked: {}.", why.trim_end_matches('.')),
            Self::NoJob => "No job is running.",
            Self::DidNotEnd { why } => &format!("The command did not end: {why}."),
            Self::ShellEnded => "The command has ended its shell, whose folder and variables are gone.",
            Self::Locked { why } => &format!("Locked: {why}."),
            Self::AwaitsKeyFile => "The shell is locked, and its key file is being watched.",
            Self::Unlocked => "The shell is unlocked now. The command was not run.",
            Self::EchoRestored => {
                "The shell's echo was off, so `stty echo` was run first: commands are checked by their echo."
            }
            Self::NoEcho => "Unverified: this console has no echo to check the command against.",
            Self::EndUnproven => "Unproven: this REPL has no line editor, so its prompt alone shows the command's end.",
            Self::MayOwnKernelLines => {
                "If this script prints the kernel's log, its newest lines are among the kernel's. `exact` tells them apart."
            }
            Self::OutputUnchecked => {
                "Unchecked: this output had no checksum, and may be damaged or mixed with other text."
            }
            Self::OutputFetchedAgain => {
                "The output arrived damaged or mixed with other text, and was fetched again from the board's copy."
            }
            Self::EarlierLines { count, .. } => &format!("Lines from before this command: {count}."),
            Self::EarlierBytes { count, .. } => &format!("Unread bytes from before the send: {count}."),
            Self::LaterBytes { count, .. } => &format!("Bytes that have come after these: {count}."),
            Self::OtherLines { count, .. } => &format!("Lines not asked for: {count}."),
            Self::ReportLines { count, .. } => &format!("More lines of the crash's report: {count}."),
            Self::Booted { boot, milliseconds, .. } => {
                let time = milliseconds.map(|ms| format!(" in {:.1} s", ms as f64 / 1000.0)).unwrap_or_default();
                &format!("Boot {boot} has come up{time}, and its lines are left out.")
            }
            Self::Saved { bytes, path, goes_on: false } => &format!("Saved {bytes} bytes to {path}."),
            Self::Saved { bytes, path, .. } => {
                &format!("Saved {bytes} bytes to {path} so far; the rest goes there as it comes.")
            }
            Self::EarlierSessions => "This log starts with this session, and earlier ones are recorded.",
            Self::EarlierCursors => "The cursors of a boot from an earlier session are not in this session's log.",
            Self::RebootFailed { .. } => "The board has not rebooted.",
            Self::OutputWithheld => "The output comes whole when the command ends and it has been checked.",
            Self::MayEndInSecret => "The output ends in what may be the start of a secret.",
            Self::Folded => "The earlier states of a line that was drawn again are left out; the log has them.",
            Self::Gap { bytes } => {
                &format!("Gap: {bytes} bytes of this have been evicted from the log (see `logBytes`).")
            }
            Self::MoreBytes { count, cursor } => &format!("{count} more bytes follow, from cursor {cursor}."),
            Self::RowsLeftOut { first } => &format!("Rows from {first} on are left out."),
            Self::MoreQueued { count } => &format!("{count} more alerts and events are queued."),
        };
        out.write_str(text)
    }
}

impl From<&str> for Note {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Note {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl Mask for Note {
    /// By its words, so that no kind of note can be forgotten. One that holds a secret becomes plain text.
    fn mask(&mut self, secrets: &Secrets) {
        let text = self.to_string();
        let masked = Masked::new(text.clone(), secrets).into_inner();
        if masked != text {
            *self = Self::Text(masked);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_in_any_note_is_masked() {
        let mut secrets = Secrets::default();
        secrets.add("hunter2-pass");
        let mask = |note: Note| Masked::new(note, &secrets).into_inner();
        let leaky = Note::DidNotEnd { why: "it printed hunter2-pass".into() };
        assert_eq!(mask(leaky).to_string(), "The command did not end: it printed ************.");
        assert_eq!(mask(Note::Gap { bytes: 3 }), Note::Gap { bytes: 3 });
    }
}
