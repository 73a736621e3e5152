//! The next step, which depends on who reads it: a model calls a tool, and a person types a command.

use boardhand_console::{Cursor, Secrets};

use crate::{Mask, Note};

#[derive(Clone, Debug, PartialEq)]
pub enum Hint {
    /// Advice that is the same for every reader.
    Text(String),

    // Finding what exists.
    ListSessions,
    ListPorts,
    ListPlaces,
    ChoosePlace,
    ListBuses,
    ListBoots {
        first: u64,
        last: u64,
    },
    TakeEvents,

    // Sessions.
    /// Another session has the port.
    UseOrCloseSession,
    CloseSomeSessions,
    Reopen,
    Reclaim,
    /// Nothing on the link heeds Ctrl-C.
    WaitOrClose,
    FindBaud,
    /// The same, where nothing else says that the rate is wrong.
    SuspectBaud,

    // A job that is in the way, or has not ended.
    FollowOtherJob,
    /// The same, where this target would give a second shell.
    OpenSecondShell(String),
    /// The same, where the board has this other link.
    UseOtherLink(String),
    /// A command from before a restart is still running.
    FollowEarlierCommand,
    LeaveToPerson,
    KeepWaiting,
    FollowTransfer,
    FollowPowerJob,
    FollowTest,
    /// Another power or flash command is in the way.
    AwaitPowerJob,
    AwaitShell,
    AwaitFirmware,

    // Input.
    AnswerOrInterrupt,
    AnswerOrRun,
    LeavePager,
    SendKeys,
    AwaitPasswordPrompt,

    // Getting to a prompt.
    NoPrompt,
    NoTerminal,
    LogIn,
    SetLogin,
    EnterShell,
    BootToShell,
    GoOnByHand,
    Recover,
    RecoverFromLockup,
    /// The board's own reboot has failed.
    ResetFromOutside {
        has_power: bool,
    },

    // Debugging.
    Inspect,
    Resume,
    FollowTarget,

    // Locked shells.
    GiveKey,
    AwaitKeyFile,
    DrawNewChallenge,

    // Output.
    ReadFrom(Cursor),
    ReadHexFrom(Cursor),
    ReadMeanwhile,
    ReadRecorded,
    ReadInBoot,
    /// Part of an output that could not be understood was quoted.
    ReadWholeOutput,
    AwaitRest,
    ReadLargerScreen,
    CheckBoardPath,
}

/// Who reads a reply. Each front has its own, which names only what that reader can do.
pub trait Reader {
    /// The hint as a sentence. `None` if this reader has no way to take the step.
    fn advice(&self, hint: &Hint) -> Option<String>;

    /// Empty if there is no advice.
    fn hint(&self, hint: &Hint) -> String {
        self.advice(hint).unwrap_or_default()
    }

    /// What happened, and then the next step.
    fn with_advice(&self, note: &Note) -> String {
        match note.hint().and_then(|hint| self.advice(&hint)) {
            Some(advice) => format!("{note} {advice}"),
            None => note.to_string(),
        }
    }

    /// `None` if the note is of no use to this reader.
    fn note(&self, note: &Note) -> Option<String> {
        Some(self.with_advice(note))
    }

    fn notes(&self, notes: &[Note]) -> Vec<String> {
        notes.iter().filter_map(|note| self.note(note)).collect()
    }
}

impl From<&str> for Hint {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Hint {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl Mask for Hint {
    fn mask(&mut self, secrets: &Secrets) {
        if let Self::Text(text) | Self::OpenSecondShell(text) | Self::UseOtherLink(text) = self {
            secrets.mask(text);
        }
    }
}
