//! Starting, typing at and ending a local terminal.

mod activity;
mod command_line;
mod lines;

use std::{sync::Arc, time::Duration};

use boardhand_triage::Prompt;
use tokio::time::{Instant, sleep_until, timeout};

pub(crate) use self::activity::Typing;
use self::command_line::{ShellKind, whole_command};
use super::open::Need;
use crate::{
    Code, Error, Reply, Status,
    entry::Entry,
    lab::Visit,
    limits,
    registry::Registry,
    request::{self, Control, Open, Run, Send},
    terminal::{Action, Activity, Request, Start},
};

/// Some shells' startup files take seconds.
const FIRST_PROMPT: Duration = Duration::from_secs(10);
/// How long after a command's last output its shell's prompt may come.
const NEXT_PROMPT: Duration = Duration::from_secs(1);
/// A prompt that stands this long is not one between two lines that were typed ahead.
const PROMPT_REST: Duration = Duration::from_millis(70);
/// The time that a program gets to act on a signal or on Ctrl-C.
const GRACE: Duration = Duration::from_secs(2);

impl Visit<'_> {
    pub(crate) async fn terminal(&mut self, request: Request) -> Result<Reply, Error> {
        let (session, action) = match request {
            Request::Start(start) => return self.start_terminal(start).await,
            Request::On { session, action } => (session, action),
        };
        let gone = || Error::new(Code::UnknownSession, format!("session {session} has been closed"));
        self.lab.registry.named(&session).ok_or_else(gone)?;
        let entry = self.session(Some(&session), Need::Log).await?;
        let (mut reply, mut lines) = (Reply::of(Status::Done), None);
        match action {
            Action::Describe => {}
            Action::Type(text) => self.type_at(&entry, text).await?,
            Action::Settle { quiet_ms, timeout_ms } => {
                let (quiet, timeout) = (limits::wait("stableTime", quiet_ms)?, limits::wait("timeout", timeout_ms)?);
                let has_settled =
                    entry.rests(quiet, Instant::now() + timeout, || entry.activity() != Activity::Working).await;
                reply.status = Some(if has_settled { Status::Quiet } else { Status::Timeout });
            }
            Action::Lines(wanted) => {
                // First, so that a command that is said to have ended has all of its output in the reply.
                reply.terminal = Some(entry.describe());
                lines = Some(self.lines(&entry, &wanted, &mut reply));
            }
            Action::Kill(signal) => self.kill(&entry, signal).await?,
        }
        reply.terminal.get_or_insert_with(|| entry.describe()).lines = lines;
        Ok(reply)
    }

    async fn start_terminal(&mut self, Start { program, cwd, env, idle_timeout_ms }: Start) -> Result<Reply, Error> {
        let shell = ShellKind::of(&program);
        let (target, flag) =
            if shell == Some(ShellKind::PowerShell) { ("powershell", Some("-NoLogo")) } else { ("shell", None) };
        let open = Open {
            target: Some(target.into()),
            command: Some([program].into_iter().chain(flag.map(Into::into)).collect()),
            cwd,
            replaces_env: Some(env.is_some()),
            env,
            ..Open::default()
        };
        let (entry, _) = self.connect(&open, false).await?;
        // Asked for now, as the program may be gone after the wait.
        let pid = entry.describe().pid;
        if let Some(idle) = idle_timeout_ms {
            tokio::spawn(close_when_idle(self.lab.registry.clone(), &entry, Duration::from_millis(idle)));
        }
        if shell.is_some() {
            entry.rests(PROMPT_REST, Instant::now() + FIRST_PROMPT, || entry.shows_line()).await;
        }
        let mut info = entry.describe();
        info.pid = pid;
        Ok(Reply { terminal: Some(info), ..Reply::of(Status::Done) })
    }

    /// A whole command at the shell's prompt becomes a job, which learns its exit code. All else goes as it is.
    async fn type_at(&mut self, entry: &Arc<Entry>, text: String) -> Result<(), Error> {
        let name = Some(entry.session().name().to_owned());
        let _turn = self.lab.registry.turn(entry.session().name()).await;
        if let Some(job) = entry.concluding_job() {
            timeout(GRACE, job.ended()).await.ok();
        }
        if let Some(command) = whole_command(&text).filter(|_| shell_of(entry).is_some())
            && awaits_command(entry).await
        {
            let run = Run {
                session: name.clone(),
                command: command.into(),
                timeout_ms: Some(0),
                prompt_timeout_ms: Some(FIRST_PROMPT.as_millis() as u64),
                ..Run::default()
            };
            let began = entry.begin(command);
            let executed = self.run(run).await.ok().and_then(|reply| reply.executed);
            if executed.is_some_and(|executed| executed != crate::Executed::No) {
                entry.follow(began);
                return Ok(());
            }
        }
        let (before, is_ctrl_c) = (entry.before_input(&text), text.ends_with('\x03'));
        let send = Send { session: name, text: Some(text), quiet_ms: Some(0), timeout_ms: Some(0), ..Send::default() };
        self.send(send).await?;
        entry.has_typed(before);
        // So that the next command finds the prompt.
        if let Some(job) = entry.running_job().filter(|_| is_ctrl_c) {
            timeout(NEXT_PROMPT / 2, job.ended()).await.ok();
        }
        Ok(())
    }

    async fn kill(&mut self, entry: &Arc<Entry>, signal: String) -> Result<(), Error> {
        let deadline = Instant::now() + GRACE;
        let session = Some(entry.session().name().to_owned());
        let control = Control { session, action: request::Action::Signal, value: Some(signal), timeout_ms: None };
        match self.control(control).await {
            // An interactive shell passes over most signals, so it is hung up on once its command is gone.
            Ok(_) => {
                let is_done = || shell_of(entry).is_some() && entry.activity() == Activity::Idle;
                entry.rests(Duration::ZERO, deadline, is_done).await;
            }
            Err(error) if error.code == Code::InvalidArgument => return Err(error),
            // It has ended already, or the system has no such signal.
            Err(_) => {}
        }
        self.lab.registry.close(vec![entry.clone()]).await;
        Ok(())
    }
}

fn shell_of(entry: &Entry) -> Option<ShellKind> {
    ShellKind::of(entry.origin.request.command.as_ref()?.first()?)
}

/// Whether the shell itself rests at its prompt, with nothing typed after that.
async fn awaits_command(entry: &Entry) -> bool {
    let deadline = entry.session().snapshot().heard_at + NEXT_PROMPT;
    let is_idle = || entry.activity() == Activity::Idle;
    if !(is_idle() && entry.rests(PROMPT_REST, deadline, || entry.shows_line()).await && is_idle()) {
        return false;
    }
    let snapshot = entry.session().snapshot();
    // Enter, Ctrl-C and Ctrl-D leave no text behind, nor does a key that a command has taken.
    let is_line_empty = snapshot.last_input.is_none_or(|byte| b"\r\x03\x04".contains(&byte)) || entry.was_input_taken();
    snapshot.prompt == Some(Prompt::Shell) && is_line_empty
}

/// The wait does not keep a closed session's log alive.
fn close_when_idle(registry: Registry, entry: &Arc<Entry>, idle: Duration) -> impl Future<Output = ()> + use<> {
    let entry = Arc::downgrade(entry);
    async move {
        while let Some(due) = entry.upgrade().and_then(|entry| entry.active_at().checked_add(idle)) {
            if due <= Instant::now() {
                return registry.close(Vec::from_iter(entry.upgrade())).await;
            }
            sleep_until(due).await;
        }
    }
}
