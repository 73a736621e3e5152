//! The dialects: how to recognise each kind of console, and how to run a command there.

mod bootloader;
mod cmd;
mod continuation;
mod internal;
mod markers;
mod modem;
mod name;
mod posix;
mod powershell;
mod question;
mod repl;
mod windows;

use std::fmt;

use async_trait::async_trait;
use boardhand_console::{Cursor, Line};
use boardhand_profile::{CommandSet, Profile, ProfileDialect};
use boardhand_session::Failure;
use boardhand_triage::{Prompt, State};

pub(crate) use self::{
    internal::BOARD_SAID,
    markers::is_outer,
    modem::greet_modem,
    question::ask,
    repl::{reboot_at_prompt, recognise_profile},
};
pub use self::{
    internal::{CommandOutput, run_internal},
    name::DialectName,
    repl::python_literal,
};
use crate::{console::Command, conversation::Conversation, line_editor::LineRules};

/// Every dialect, in the order in which an unknown prompt is probed. Each probe must be harmless at
/// every console that the dialects before it have not recognised.
pub(crate) const DIALECTS: &[&dyn Dialect] = &[
    // First, since its question is harmless everywhere, and the others read the answer for clues.
    DEFAULT_SHELL,
    &powershell::PowerShell,
    &cmd::Cmd,
    DEFAULT_BOOTLOADER,
    FALLBACK,
];

/// Assumed for a shell that reports the end of one that it started.
const DEFAULT_SHELL: &dyn Dialect = &posix::Posix;
/// Used at a prompt whose form, or whose countdown, shows a bootloader.
pub(crate) const DEFAULT_BOOTLOADER: &dyn Dialect = &bootloader::Bootloader;
/// Used at a prompt that no dialect has recognised.
pub(crate) const FALLBACK: &dyn Dialect = &repl::Repl;

/// The dialect that runs the commands of `profile`.
pub fn dialect_of(profile: &Profile) -> &'static dyn Dialect {
    match profile.dialect {
        ProfileDialect::Uboot => DEFAULT_BOOTLOADER,
        ProfileDialect::Prompt if profile.is_promptless() => &modem::Modem,
        ProfileDialect::Prompt => FALLBACK,
    }
}

/// The first dialect whose own prompt `line` is.
pub(crate) fn prompt_owner(line: &str) -> Option<&'static dyn Dialect> {
    DIALECTS.iter().copied().find(|dialect| dialect.owns_prompt(line))
}

#[async_trait]
pub trait Dialect: Sync {
    /// Its name in the config and in requests.
    fn name(&self) -> &'static str;

    /// What to call it in a sentence, such as "a POSIX shell".
    fn title(&self) -> &'static str;

    fn line_rules(&self) -> LineRules;

    /// Runs the caller's command at the prompt, and returns its exit code if it has one.
    async fn run(&self, c: &mut Conversation, command: &Command) -> Result<Option<i32>, Failure>;

    /// Runs a command of boardhand's own, whose output the caller checks.
    async fn run_internal(&self, c: &mut Conversation, text: &str) -> Result<Option<i32>, Failure> {
        self.run(c, &Command { text: text.into(), ..Command::default() }).await
    }

    /// Whether `line` has a form that only this dialect's prompt has.
    fn owns_prompt(&self, _line: &str) -> bool {
        false
    }

    /// Called before any other probe, if the prompt's form or the user names this dialect. A dialect
    /// that returns `true` has called `learn_prompt`.
    async fn confirm(&self, _c: &mut Conversation, _clues: &Clues) -> Result<bool, Failure> {
        Ok(false)
    }

    /// Its turn at an unknown prompt. A dialect that returns [`Identity::Yes`] has called `learn_prompt`.
    async fn identify(&self, _c: &mut Conversation, _clues: &mut Clues) -> Result<Identity, Failure> {
        Ok(Identity::No)
    }

    fn when_configured(&self) -> WhenConfigured {
        WhenConfigured::ProbeUnlessNested
    }

    /// Whether it works over a pipe, where it shows no prompt.
    fn works_without_terminal(&self) -> bool {
        false
    }

    /// Whether it can check output against a checksum. It then also decides which output is doubtful.
    fn has_exact_output(&self) -> bool {
        false
    }

    /// The standard commands that boardhand's own scripts can rely on here.
    fn commands(&self, profile: Option<&Profile>) -> Option<CommandSet> {
        profile?.commands
    }

    fn shell_id(&self) -> Option<&dyn ShellId> {
        None
    }

    fn reboot(&self) -> Option<&dyn Reboot> {
        None
    }

    fn boot(&self) -> Option<&dyn Boot> {
        None
    }
}

impl dyn Dialect {
    pub fn prompt(&self) -> Prompt {
        self.line_rules().prompt
    }

    /// The board's state at its prompt.
    pub(crate) fn state(&self) -> State {
        match self.prompt() {
            Prompt::Shell => State::Shell,
            Prompt::Bootloader => State::Bootloader,
            _ => State::Application,
        }
    }

    pub(crate) fn is_shell(&self) -> bool {
        self.state() == State::Shell
    }
}

impl PartialEq for dyn Dialect {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for dyn Dialect {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// What the user's naming of a dialect means for a prompt that could be anything's.
#[derive(Clone, Copy, PartialEq)]
pub enum WhenConfigured {
    /// It is used with no probe.
    Assume,
    /// The same, unless a kernel has started.
    AssumeBeforeBoot,
    /// It is probed for, except at the prompt of a REPL that a shell has started.
    ProbeUnlessNested,
    /// It is probed for, and a shell's prompt that fails the probe is an error.
    Require,
}

/// What is known of a prompt that is being identified.
pub struct Clues {
    /// Where in the log the probing began.
    pub(crate) asked_at: Cursor,
    pub(crate) may_be_bootloader: bool,
    /// What came back for the POSIX shell's question, if that was not a shell's answer.
    pub(crate) shell_answer: Vec<Line>,
}

pub enum Identity {
    Yes,
    No,
    /// No prompt came back, so the line was none.
    NoPrompt,
    /// The answers so far show a locked shell, which must not be probed further.
    Locked,
}

/// Telling one running shell from another that has taken its place.
#[async_trait]
pub trait ShellId: Sync {
    /// The id that the shell last gave, if it has one yet.
    fn current(&self, c: &Conversation) -> Option<String>;

    /// Gives a shell that has no id one.
    async fn assign(&self, c: &mut Conversation) -> Result<(), Failure>;

    /// Enters a line of our own, with no frame, and returns where its answer starts. Unlike a command, it commits no job.
    async fn enter_bare(&self, c: &mut Conversation, text: &str) -> Result<Cursor, Failure>;

    /// Tests again whether the shell would answer a probe, and keeps that under its id.
    async fn retest_editor(&self, c: &mut Conversation) -> Result<(), Failure>;
}

#[async_trait]
pub trait Reboot: Sync {
    /// Fails if what is at the prompt must not be rebooted.
    async fn check_allowed(&self, _c: &mut Conversation) -> Result<(), Failure> {
        Ok(())
    }

    /// Returns as soon as the board is going down, or is sure to.
    async fn start(&self, c: &mut Conversation) -> Result<(), Failure>;
}

#[async_trait]
pub trait Boot: Sync {
    /// Resumes a boot that was stopped.
    async fn resume(&self, c: &mut Conversation) -> Result<(), Failure>;

    /// The same with this command.
    async fn boot_with(&self, c: &mut Conversation, command: &str) -> Result<(), Failure>;
}
