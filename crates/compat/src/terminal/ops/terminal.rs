//! What a terminal is doing, from its prompt, its foreground process and what was typed at it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use boardhand_api::{Code, Error, Masked};
use boardhand_console::{Cursor, Secrets};
use boardhand_lab::{
    Context, Entry,
    sessions::{self, Need},
};
use boardhand_session::{Job, LinkState, Outcome, Snapshot, Watch, abridge, lock};
use boardhand_triage::Prompt;
use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use super::{
    command_line::ShellKind,
    info::{Activity, Command, TerminalInfo},
};

const COMMAND_CHARS: usize = 500;
/// A prompt that stands this long is not one between two lines that were typed ahead.
pub const PROMPT_QUIET: Duration = Duration::from_millis(70);
/// Some shells' startup files take seconds.
pub const FIRST_PROMPT_WAIT: Duration = Duration::from_secs(10);
/// The time that a program gets to act on a signal or on Ctrl-C.
pub const SIGNAL_GRACE: Duration = Duration::from_secs(2);

/// A session, with what has been typed at it.
pub struct Terminal {
    pub entry: Arc<Entry>,
    typing: Arc<Mutex<Typing>>,
}

#[derive(Default)]
struct Typing {
    input: Option<Input>,
    /// With its job, if it has one.
    pending: Option<(Command, Option<Arc<Job>>)>,
    last: Option<Command>,
}

/// Raw input, and how things stood when it was sent.
#[derive(Clone)]
pub struct Input {
    at: Instant,
    /// Where the log ended, if the input ended in Enter.
    entered_at: Option<Cursor>,
    /// It is one key, for which a command was asking.
    was_asked_for: bool,
    /// It is a line that nothing was asking for, which the shell may run as its next command.
    is_ahead: bool,
    command: Option<Command>,
}

impl Terminal {
    pub fn of(entry: Arc<Entry>) -> Self {
        Self { typing: entry.extensions.get(), entry }
    }

    pub async fn find(cx: &mut Context<'_>, session: &str) -> Result<Self, Error> {
        // The lab would take the name of a closed session for a target to open.
        let closed = || Error::new(Code::UnknownSession, format!("session {session} has been closed"));
        cx.registry().named(session).ok_or_else(closed)?;
        sessions::find(cx, Some(session), Need::Log).await.map(Self::of)
    }

    /// Whether its program is a shell in which a command can be run as a job.
    pub fn is_shell(&self) -> bool {
        self.entry
            .origin
            .request
            .command
            .iter()
            .flatten()
            .next()
            .is_some_and(|program| ShellKind::of(program).is_some())
    }

    pub fn activity(&self) -> Activity {
        let (snapshot, typing) = (self.entry.session().snapshot(), lock(&self.typing));
        let entered_at = typing.input.as_ref().and_then(|input| input.entered_at);
        let asks = snapshot.modes.is_full_screen
            || matches!(
                snapshot.prompt,
                Some(Prompt::Continuation | Prompt::Password | Prompt::Question | Prompt::Pager)
            );
        let has_command = self.entry.running_job().is_some() || is_in_foreground(&snapshot) == Some(false);
        // Only its prompt tells that a command with no job and no process of its own has ended.
        let awaits_prompt = matches!(typing.pending, Some((_, None))) && snapshot.line.is_empty();
        match snapshot.link {
            LinkState::Ended { .. } => Activity::Ended,
            // Whatever prompt shows is the one that has just been answered.
            _ if entered_at.is_some_and(|at| snapshot.line_start < at) && !snapshot.modes.is_full_screen => {
                Activity::Working
            }
            _ if self.ending_job().is_some() => Activity::Working,
            _ if asks || has_command && (snapshot.prompt.is_some() || snapshot.line.ends_with(": ")) => {
                Activity::Asking
            }
            _ if has_command || awaits_prompt => Activity::Working,
            _ => Activity::Idle,
        }
    }

    pub fn shows_line(&self) -> bool {
        !self.entry.session().snapshot().line.is_empty()
    }

    /// The job, if its command has given the terminal back to the shell. After Ctrl-C, such a job still types to
    /// learn the exit code.
    pub fn ending_job(&self) -> Option<Arc<Job>> {
        let (snapshot, job) = (self.entry.session().snapshot(), self.entry.running_job()?);
        let is_at_prompt = snapshot.prompt == Some(Prompt::Shell);
        let is_ending = match is_in_foreground(&snapshot) {
            Some(is_shells) => is_shells && (is_at_prompt || job.is_interrupted() && snapshot.line.is_empty()),
            None => is_at_prompt && job.is_interrupted(),
        };
        is_ending.then_some(job)
    }

    pub fn was_input_taken(&self) -> bool {
        lock(&self.typing).input.as_ref().is_some_and(|input| input.was_asked_for)
    }

    pub fn active_at(&self) -> Instant {
        let heard_at = self.entry.session().snapshot().heard_at;
        lock(&self.typing).input.as_ref().map_or(heard_at, |input| input.at.max(heard_at))
    }

    /// Waits until the program has ended, or it has been `quiet` and `condition` holds. `false` at the deadline.
    pub async fn wait_for_quiet(&self, quiet: Duration, deadline: Instant, condition: impl Fn() -> bool) -> bool {
        let mut watch = Watch::new(self.entry.session(), 0);
        loop {
            watch.skip();
            let (job, now) = (self.entry.running_job(), Instant::now());
            let due = condition().then(|| self.active_at() + quiet);
            if (self.entry.has_ended() && job.is_none()) || due.is_some_and(|due| due <= now) {
                return true;
            } else if deadline <= now {
                return false;
            }
            tokio::select! {
                () = watch.changed() => {}
                () = sleep_until(due.unwrap_or(deadline).min(deadline)) => {}
                Some(()) = async { job?.ended().await; Some(()) } => {}
            }
        }
    }

    /// Records the end of the last command, and returns the one that is about to be entered.
    pub fn new_command(&self, text: &str) -> Command {
        self.update_commands(self.activity());
        Command {
            text: abridge(text.trim(), COMMAND_CHARS),
            started_at: Timestamp::now(),
            ended_at: None,
            exit_code: None,
        }
    }

    /// Records that `command` has become the session's job.
    pub fn record_job(&self, command: Command) {
        lock(&self.typing).pending = Some((command, self.entry.session().job()));
    }

    /// Only what is entered at the program's own prompt is a command. An answer may be a password.
    pub fn before_input(&self, text: &str) -> Input {
        let (activity, is_entered) = (self.activity(), text.ends_with('\r'));
        let line = text.rsplit('\r').find(|line| !line.trim().is_empty());
        Input {
            at: Instant::now(),
            entered_at: is_entered.then(|| self.entry.session().snapshot().end),
            was_asked_for: activity == Activity::Asking && text.chars().count() == 1,
            is_ahead: activity == Activity::Working && line.is_some() && is_entered,
            command: line.filter(|_| is_entered && activity == Activity::Idle).map(|line| self.new_command(line)),
        }
    }

    pub fn after_input(&self, mut input: Input) {
        let mut typing = lock(&self.typing);
        if let Some(command) = input.command.take() {
            typing.pending = Some((command, None));
        }
        // Otherwise the job's exit code would be taken for that of the line that was typed last.
        if let Some((_, job)) = typing.pending.as_mut().filter(|_| input.is_ahead) {
            *job = None;
        }
        typing.input = Some(input);
    }

    /// Makes the pending command the last one, if it has ended.
    fn update_commands(&self, activity: Activity) {
        let (heard_at, mut typing) = (self.entry.session().snapshot().heard_at, lock(&self.typing));
        let has_ended = |(_, job): &mut (Command, Option<Arc<Job>>)| match job {
            // A job also ends when its command, such as `su`, turns out to be another shell.
            Some(job) if !job.is_running() && exit_code(job).is_some() => true,
            _ => matches!(activity, Activity::Idle | Activity::Ended),
        };
        if let Some((command, job)) = typing.pending.take_if(has_ended) {
            let ended_at = Some(timestamp(heard_at).max(command.started_at));
            typing.last = Some(Command { ended_at, exit_code: job.as_deref().and_then(exit_code), ..command });
        }
    }

    pub fn describe(&self, secrets: &Secrets) -> TerminalInfo {
        let (activity, snapshot, active_at) = (self.activity(), self.entry.session().snapshot(), self.active_at());
        self.update_commands(activity);
        let (typing, masked) = (lock(&self.typing), |command: &Command| Masked::new(command.clone(), secrets));
        let waits = matches!(activity, Activity::Idle | Activity::Asking) && !snapshot.modes.is_full_screen;
        TerminalInfo {
            pid: snapshot.link.terminal().and_then(|terminal| terminal.pid()),
            activity,
            active_at: timestamp(active_at),
            prompt: Some(snapshot.line)
                .filter(|line| waits && !line.is_empty())
                .map(|line| Masked::excerpt(line, secrets)),
            pending: typing.pending.as_ref().map(|(command, _)| masked(command)),
            last: typing.last.as_ref().map(masked),
            exit_code: if let LinkState::Ended { exit_code, .. } = snapshot.link { exit_code } else { None },
        }
    }
}

/// Whether the terminal's own program is in the foreground, and not something that it has started.
fn is_in_foreground(snapshot: &Snapshot) -> Option<bool> {
    snapshot.link.terminal()?.is_in_foreground()
}

fn timestamp(instant: Instant) -> Timestamp {
    Timestamp::now().saturating_sub(instant.elapsed()).unwrap_or_default()
}

fn exit_code(job: &Job) -> Option<i32> {
    if let Some(Outcome::Done { exit_code }) = job.progress().outcome { exit_code } else { None }
}
