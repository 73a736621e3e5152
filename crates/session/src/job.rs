//! What the holder of a lease is doing, for those who wait on it.
//!
//! A job keeps no output of its own, only where in the log its output is.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use boardhand_console::{Cursor, Stamp};
use boardhand_profile::Profile;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{BootProgress, Failure, TransferProgress};

/// Ctrl-C, Ctrl-Z and Ctrl-\, after which a shell drops the rest of its command line.
pub(crate) const INTERRUPTS: [u8; 3] = [0x03, 0x1a, 0x1c];

pub struct Job {
    pub kind: JobKind,
    /// The start of the command, or what is being entered.
    pub label: String,
    /// Ends the job at whatever point it is. Nothing is sent to the board for that.
    pub abandoned: CancellationToken,
    progress: watch::Sender<Progress>,
    interrupted: CancellationToken,
    has_outlived_wait: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    Command,
    /// Getting the board from one state to another.
    StateChange,
    /// Copying a file.
    Transfer,
    /// A question that another link of the board needs answered. No caller hears of it, so it holds the lease without
    /// being the session's job.
    Inquiry,
    /// Another process's job. It holds the lease, but is never a session's [`job`](crate::Session::job).
    Guest,
    /// A line that a person is typing. It too holds the lease without being the session's job.
    Person,
}

#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// When the job did what cannot be taken back. From then on it goes on without its caller.
    pub committed_at: Option<Instant>,
    pub executed: Executed,
    /// The job's part of the log so far.
    pub span: Range<Cursor>,
    pub output: Option<Output>,
    /// Whether the command was sent where it could be damaged and with no echo to check.
    pub is_unverified: bool,
    /// Whether the shell's echo was found off, and has been switched on.
    pub has_restored_echo: bool,
    /// Whether the output crossed a line that has shown damage, with no checksum.
    pub is_output_unchecked: bool,
    /// The command's, from the moment that it is known. The job may still fail.
    pub exit_code: Option<i32>,
    pub has_ended_shell: bool,
    /// Whether a command that was to reboot the board has left it running.
    pub has_failed_reboot: bool,
    /// Whether the console has said that the command failed, as its profile tells.
    pub has_failed: bool,
    /// Whether the prompt that is showing has ended the command, so that it asks nothing.
    pub is_concluding: bool,
    /// Whether lines that were lifted from its output may have been its own.
    pub may_own_kernel_lines: bool,
    /// Whether its end was taken from a prompt alone, which could not be told from output by pressing a key.
    pub is_end_unproven: bool,
    /// A challenge whose key is awaited.
    pub challenge: Option<Challenge>,
    /// The logins, locks and countdowns that the job has passed.
    pub passed: Vec<AccessStep>,
    pub boot: BootProgress,
    pub transfer: Option<TransferProgress>,
    pub outcome: Option<Outcome>,
}

/// Something that stood between the caller and a prompt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "gate", rename_all = "snake_case")]
pub enum AccessStep {
    Login {
        user: String,
    },
    /// A shell of this user has been started, with sudo or su.
    Become {
        user: String,
    },
    /// `resumed` if the shell was waiting for the key already.
    Lock {
        profile: String,
        challenge: String,
        resumed: bool,
    },
    /// A lock that an earlier job has opened.
    OpenLock,
    /// The shell is a maintenance shell: the boot has not completed.
    Maintenance,
    /// `verified` if the prompt was unfamiliar, and `printenv` has proven it.
    Autoboot {
        key: String,
        verified: bool,
    },
}

/// Whether a command has run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Executed {
    #[default]
    No,
    Yes,
    Unknown,
}

/// Where a command's output is in the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub range: Range<Cursor>,
    /// Lines in it that are stamped from the floor to the ceiling are the kernel's.
    pub kernel_floor: Option<Stamp>,
    pub kernel_ceiling: Stamp,
    /// The profile whose log lines are lifted from it.
    pub profile: Option<Arc<Profile>>,
    /// The prompt at which its command was typed.
    pub prompt: String,
    /// The output has a checksum, so it is held back and reported whole when the job ends.
    pub is_held: bool,
    /// Where it first arrived, if that copy was spoilt. Only that one has the kernel's lines in it.
    pub first_copy: Option<Range<Cursor>>,
    /// Text at its end that is not the command's: a prompt, or the newline before the closing marker.
    pub trailer: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Challenge {
    /// What the key is made from.
    pub code: String,
    /// All that the shell printed with it.
    pub text: String,
    pub attempts_left: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done { exit_code: Option<i32> },
    Failed(Failure),
}

impl Job {
    pub(crate) fn new(kind: JobKind, label: &str, start: Cursor) -> Self {
        Self {
            kind,
            label: abridge(label, 60),
            abandoned: CancellationToken::new(),
            progress: watch::Sender::new(Progress { span: start..start, ..Progress::default() }),
            interrupted: CancellationToken::new(),
            has_outlived_wait: AtomicBool::new(false),
        }
    }

    pub fn progress(&self) -> Progress {
        self.progress.borrow().clone()
    }

    pub fn is_running(&self) -> bool {
        self.progress.borrow().outcome.is_none()
    }

    pub fn update(&self, update: impl FnOnce(&mut Progress)) {
        self.progress.send_modify(update);
    }

    /// Changes the progress of a transfer.
    pub fn update_transfer(&self, change: impl FnOnce(&mut TransferProgress)) {
        self.update(|progress| _ = progress.transfer.as_mut().map(change));
    }

    /// Waits until `condition` holds, or the job has ended.
    pub async fn until(&self, condition: impl Fn(&Progress) -> bool) {
        let mut progress = self.progress.subscribe();
        progress
            .wait_for(|progress| progress.outcome.is_some() || condition(progress))
            .await
            .expect("the job has the sender");
    }

    pub async fn ended(&self) {
        self.until(|_| false).await;
    }

    /// From here on the job goes on without its caller.
    pub fn commit(&self) {
        self.update(|progress| progress.committed_at = progress.committed_at.or(Some(Instant::now())));
    }

    /// Records that the command has been told to stop.
    pub fn interrupt(&self) {
        self.interrupted.cancel();
    }

    /// Ends the job because a person takes the console. A transfer cleans up first, or the board would go on
    /// waiting for its file.
    pub(crate) fn give_way(&self) {
        if self.kind == JobKind::Transfer { self.interrupt() } else { self.abandoned.cancel() }
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.is_cancelled()
    }

    pub async fn interrupted(&self) {
        self.interrupted.cancelled().await;
    }

    /// Records that a caller has been told that the job is still running.
    pub fn outlive_wait(&self) {
        self.has_outlived_wait.store(true, Relaxed);
    }

    pub fn has_outlived_wait(&self) -> bool {
        self.has_outlived_wait.load(Relaxed)
    }
}

/// The first line of a command, cut to `chars` characters.
pub fn abridge(command: &str, chars: usize) -> String {
    let short: String = command.chars().take_while(|char| !char.is_control()).take(chars).collect();
    if short.len() < command.len() { short + "..." } else { short }
}
