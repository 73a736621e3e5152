//! A command meant for one shell must not run in another, whose folder and variables differ.

use boardhand_console::MARKER;
use boardhand_session::{Cause, Executed, Failure, PortMemory};
use boardhand_triage::{
    Prompt,
    State::{self, Application, Bootloader, Busy, Crashed, Disconnected, Shell, Unknown},
};

use crate::{
    Dialect, LastTold,
    talk::{Conversation, crashed},
};

/// Where the last command ran.
#[derive(Clone)]
pub(crate) struct Home {
    /// A POSIX shell's id. Nothing else can be asked whether it is still the same.
    shell: Option<String>,
    epoch: u64,
    connection: u64,
    inputs: u64,
    /// Whether that command was one that starts or leaves a shell.
    is_left: bool,
}

impl Conversation {
    /// Refuses for what the console has shown since the caller was `told` where it is.
    pub(super) fn check_unchanged(&mut self, told: Option<LastTold>, state: State) -> Result<(), Failure> {
        if state == Crashed && told.is_none_or(|told| told.state != Crashed) {
            return Err(crashed());
        }
        let Some(told) = told.filter(|told| takes_commands(told.state)) else { return Ok(()) };
        let is_shell_proven = self.memory.proven(self.snapshot()).is_some_and(Dialect::is_shell);
        let news = match (told.state, state) {
            (_, Disconnected) if !self.is_serial_like() => "the link has been lost, and its shell with it",
            _ if told.epoch != self.snapshot().epoch => "the board has reset, or its link or shell is a new one",
            (Busy, Shell | Bootloader | Application) | (_, Unknown | Disconnected) => return Ok(()),
            // A shell's prompt that has lost its blank looks like a router's.
            (Shell | Application, Shell | Application) if is_shell_proven => return Ok(()),
            // What looked like a shell has turned out to be something else.
            _ if self.memory.prompt.is_none() || told.state == state => return Ok(()),
            _ => "the console has changed state",
        };
        Err(self.changed(news))
    }

    /// The prompt of the REPL that the caller believes it is at, if the console has printed more since.
    pub(super) fn doubtful_repl(&self, told: Option<LastTold>) -> Option<String> {
        let is_news = told.is_some_and(|told| told.state == Application && self.snapshot().text_at > told.at);
        self.memory.repl_prompt(self.snapshot()).filter(|_| is_news)
    }

    /// Refuses if the prompt that has been found is not that of the REPL at `prompt`.
    pub(super) fn check_same_repl(&mut self, prompt: &str) -> Result<(), Failure> {
        let found = self.snapshot().line.clone();
        if self.is_foreign(&found, prompt, Some(Prompt::Application)) { Err(self.taken_over(&found)) } else { Ok(()) }
    }

    /// Whether any change of shell was the caller's own work, and has been shown to it.
    pub(super) fn is_own_doing(&self, told: Option<LastTold>) -> bool {
        let (snapshot, home) = (self.snapshot(), self.memory.home.as_ref());
        let has_typed = |home: &Home| home.inputs != snapshot.inputs && !snapshot.has_printed_unasked;
        let has_acted = home.is_some_and(|home| home.is_left || has_typed(home));
        has_acted && told.is_some_and(|told| snapshot.text_at <= told.at)
    }

    /// Refuses for what the console has not shown: a respawn, or a reset while nobody was listening.
    pub(super) fn check_home(
        &mut self,
        dialect: Dialect,
        told: Option<LastTold>,
        is_own_doing: bool,
    ) -> Result<(), Failure> {
        let has_seen_reset = self.memory.home.as_ref().is_some_and(|home| home.epoch != self.snapshot().epoch);
        if has_seen_reset
            || told.is_some_and(|told| is_own_doing || !(takes_commands(told.state) || told.state == Unknown))
        {
            self.forget_home();
        }
        match &self.memory.home {
            None | Some(Home { shell: Some(_), .. }) if dialect == Dialect::Posix => self.check_same_shell(),
            _ if told.is_none() => Ok(()),
            Some(home) if home.connection != self.snapshot().connections => {
                self.session.count_replacement();
                Err(self.changed("the link has had a gap, in which the board may have reset,"))
            }
            Some(_) if dialect.is_shell() && self.has_nested_shell_ended() => {
                self.session.count_replacement();
                Err(self.changed("the shell has ended and left the one that started it"))
            }
            _ => Ok(()),
        }
    }

    /// The outer shell then closes the command that started it.
    fn has_nested_shell_ended(&self) -> bool {
        let since = self.bytes_since(self.memory.ended_at);
        String::from_utf8_lossy(&since)
            .split(MARKER)
            .skip(1)
            .any(|rest| rest.split_once('=').is_some_and(|(id, _)| self.memory.is_outer(id)))
    }

    /// The shell has just said who it is.
    pub(crate) fn check_same_shell(&mut self) -> Result<(), Failure> {
        let id = self.memory.frame.as_ref().map(|frame| &frame.shell);
        let known = match &self.memory.home {
            Some(home) => home.shell.clone(),
            None => self.session.port_memory().set_up_shell(),
        };
        if known.is_none() || known.as_ref() == id {
            return Ok(());
        }
        self.session.count_replacement();
        Err(self.changed("the shell has been replaced by another"))
    }

    /// Records that the caller's command goes to `dialect`. A shell in which it `sets_state` is missed by later processes too.
    pub(crate) fn settle_in(&mut self, dialect: Dialect, sets_state: bool) {
        let shell = self.memory.frame.as_ref().filter(|_| dialect == Dialect::Posix).map(|it| it.shell.clone());
        if let Some(shell) = shell.as_ref().filter(|_| sets_state) {
            self.session.remember(|port| port.note_setup(shell));
        }
        let (epoch, inputs) = (self.snapshot().epoch, self.snapshot().inputs);
        self.memory.home = Some(Home { shell, epoch, connection: self.connection(), inputs, is_left: false });
    }

    /// Records that the command has started or left a shell, as it was meant to.
    pub(crate) fn leave_home(&mut self) {
        self.memory.home.iter_mut().for_each(|home| home.is_left = true);
        self.session.remember(PortMemory::forget_setup);
    }

    /// The caller knows that its folder and variables are gone.
    pub(crate) fn forget_home(&mut self) {
        self.memory.home = None;
        self.session.remember(PortMemory::forget_setup);
    }

    pub(crate) fn changed(&mut self, news: &str) -> Failure {
        self.forget_home();
        let message = match self.job().progress().executed {
            Executed::No => format!("{news} since the last reply, so the command was not run"),
            _ => format!("{news} before the command was seen to end"),
        };
        Failure::new(Cause::Changed, message)
    }
}

fn takes_commands(state: State) -> bool {
    matches!(state, Shell | Bootloader | Application | Busy)
}
