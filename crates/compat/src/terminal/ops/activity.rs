//! What a terminal is doing, from its prompt, its foreground process and what was typed at it.

use std::{sync::Arc, time::Duration};

use boardhand_console::Cursor;
use boardhand_session::{Job, LinkState, Outcome, Snapshot, Watch, abridge, lock};
use boardhand_triage::Prompt;
use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use crate::{
    entry::Entry,
    terminal::{Activity, Command, Info},
};

const COMMAND_CHARS: usize = 500;

#[derive(Default)]
pub(crate) struct Typing {
    input: Option<Input>,
    /// With its job, if it has one.
    pending: Option<(Command, Option<Arc<Job>>)>,
    last: Option<Command>,
}

/// Raw input, and how things stood when it was sent.
#[derive(Clone)]
pub(super) struct Input {
    at: Instant,
    /// Where the log ended, if the input ended in Enter.
    entered_at: Option<Cursor>,
    /// It is one key, for which a command was asking.
    was_asked_for: bool,
    /// It is a line that nothing was asking for, which the shell may run as its next command.
    is_ahead: bool,
    command: Option<Command>,
}

impl Entry {
    pub(super) fn activity(&self) -> Activity {
        let (snapshot, typing) = (self.session().snapshot(), lock(&self.typing));
        let entered_at = typing.input.as_ref().and_then(|input| input.entered_at);
        let asks = snapshot.modes.is_full_screen
            || matches!(
                snapshot.prompt,
                Some(Prompt::Continuation | Prompt::Password | Prompt::Question | Prompt::Pager)
            );
        let has_command = self.running_job().is_some() || is_in_foreground(&snapshot) == Some(false);
        // Only its prompt tells that a command with no job and no process of its own has ended.
        let awaits_prompt = matches!(typing.pending, Some((_, None))) && snapshot.line.is_empty();
        match snapshot.link {
            LinkState::Ended { .. } => Activity::Ended,
            // Whatever prompt shows is the one that has just been answered.
            _ if entered_at.is_some_and(|at| snapshot.line_start < at) && !snapshot.modes.is_full_screen => {
                Activity::Working
            }
            _ if self.concluding_job().is_some() => Activity::Working,
            _ if asks || has_command && (snapshot.prompt.is_some() || snapshot.line.ends_with(": ")) => {
                Activity::Asking
            }
            _ if has_command || awaits_prompt => Activity::Working,
            _ => Activity::Idle,
        }
    }

    pub(super) fn shows_line(&self) -> bool {
        !self.session().snapshot().line.is_empty()
    }

    /// The job whose command has given the terminal back to the shell. After Ctrl-C, it types to learn the exit code.
    pub(super) fn concluding_job(&self) -> Option<Arc<Job>> {
        let (snapshot, job) = (self.session().snapshot(), self.running_job()?);
        let is_at_prompt = snapshot.prompt == Some(Prompt::Shell);
        let is_concluding = match is_in_foreground(&snapshot) {
            Some(is_shells) => is_shells && (is_at_prompt || job.is_interrupted() && snapshot.line.is_empty()),
            None => is_at_prompt && job.is_interrupted(),
        };
        is_concluding.then_some(job)
    }

    pub(super) fn was_input_taken(&self) -> bool {
        lock(&self.typing).input.as_ref().is_some_and(|input| input.was_asked_for)
    }

    pub(super) fn active_at(&self) -> Instant {
        let heard_at = self.session().snapshot().heard_at;
        lock(&self.typing).input.as_ref().map_or(heard_at, |input| input.at.max(heard_at))
    }

    /// Waits until the program has ended, or it has been `quiet` and `condition` holds. `false` at the deadline.
    pub(super) async fn rests(&self, quiet: Duration, deadline: Instant, condition: impl Fn() -> bool) -> bool {
        let mut watch = Watch::new(self.session(), 0);
        loop {
            watch.skip();
            let (job, now) = (self.running_job(), Instant::now());
            let due = condition().then(|| self.active_at() + quiet);
            if (self.has_ended() && job.is_none()) || due.is_some_and(|due| due <= now) {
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

    /// A command that is about to be entered, which concludes the one before.
    pub(super) fn begin(&self, text: &str) -> Command {
        self.describe();
        Command {
            text: abridge(text.trim(), COMMAND_CHARS),
            started_at: Timestamp::now(),
            ended_at: None,
            exit_code: None,
        }
    }

    /// Records that `command` has become the session's job.
    pub(super) fn follow(&self, command: Command) {
        lock(&self.typing).pending = Some((command, self.session().job()));
    }

    /// Only what is entered at the program's own prompt is a command. An answer may be a password.
    pub(super) fn before_input(&self, text: &str) -> Input {
        let (activity, is_entered) = (self.activity(), text.ends_with('\r'));
        let line = text.rsplit('\r').find(|line| !line.trim().is_empty());
        Input {
            at: Instant::now(),
            entered_at: is_entered.then(|| self.session().snapshot().end),
            was_asked_for: activity == Activity::Asking && text.chars().count() == 1,
            is_ahead: activity == Activity::Working && line.is_some() && is_entered,
            command: line.filter(|_| is_entered && activity == Activity::Idle).map(|line| self.begin(line)),
        }
    }

    pub(super) fn has_typed(&self, mut input: Input) {
        let mut typing = lock(&self.typing);
        if let Some(command) = input.command.take() {
            typing.pending = Some((command, None));
        }
        // The job's exit code would pass for that of what was typed last.
        if let Some((_, job)) = typing.pending.as_mut().filter(|_| input.is_ahead) {
            *job = None;
        }
        typing.input = Some(input);
    }

    pub(super) fn describe(&self) -> Info {
        let (activity, snapshot, active_at) = (self.activity(), self.session().snapshot(), self.active_at());
        let time = |instant: Instant| Timestamp::now().saturating_sub(instant.elapsed()).unwrap_or_default();
        let mut typing = lock(&self.typing);
        let has_ended = |(_, job): &mut (Command, Option<Arc<Job>>)| match job {
            // A job also ends when its command, such as `su`, turns out to be another shell.
            Some(job) if !job.is_running() && exit_code(job).is_some() => true,
            _ => matches!(activity, Activity::Idle | Activity::Ended),
        };
        if let Some((command, job)) = typing.pending.take_if(has_ended) {
            let ended_at = Some(time(snapshot.heard_at).max(command.started_at));
            typing.last = Some(Command { ended_at, exit_code: job.as_deref().and_then(exit_code), ..command });
        }
        let waits = matches!(activity, Activity::Idle | Activity::Asking) && !snapshot.modes.is_full_screen;
        Info {
            pid: snapshot.link.terminal().and_then(|terminal| terminal.pid()),
            activity,
            active_at: time(active_at),
            prompt: Some(snapshot.line).filter(|line| waits && !line.is_empty()),
            pending: typing.pending.as_ref().map(|(command, _)| command.clone()),
            last: typing.last.clone(),
            exit_code: if let LinkState::Ended { exit_code, .. } = snapshot.link { exit_code } else { None },
            lines: None,
        }
    }
}

/// Whether the terminal is its own program's, and not that of something which the program has started.
fn is_in_foreground(snapshot: &Snapshot) -> Option<bool> {
    snapshot.link.terminal()?.is_in_foreground()
}

fn exit_code(job: &Job) -> Option<i32> {
    if let Some(Outcome::Done { exit_code }) = job.progress().outcome { exit_code } else { None }
}
