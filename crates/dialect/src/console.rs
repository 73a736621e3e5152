//! A session that can be spoken to, and the jobs that do so.

use std::sync::{Arc, Mutex};

use boardhand_session::{
    Activity, Cause, Executed, Failure, Job, JobKind, Lease, Outcome, Session, TransferProgress, lock,
};
use boardhand_triage::State;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{Dialect, Key, Order, Reset, Settings, memory::Memory, talk::Conversation};

pub struct Console {
    pub session: Arc<Session>,
    /// Only the holder of the lease learns into it, on a copy that it hands back when it ends.
    memory: Arc<Mutex<Memory>>,
}

/// The circumstances of one request.
pub struct Call {
    pub settings: Settings,
    pub key: Key,
    /// When to stop looking for a prompt. It does not end a command.
    pub deadline: Instant,
    /// Ends the job, unless it has done what cannot be taken back.
    pub cancelled: CancellationToken,
}

#[derive(Clone, Default)]
pub struct Command {
    pub text: String,
    /// The text with its secrets masked, for what outlasts this process.
    pub masked: String,
    /// Whether its output comes with a checksum. `None` decides by what the line has shown.
    pub is_exact: Option<bool>,
}

/// What a caller believes to be on the console.
#[derive(Clone, Copy, Debug)]
pub struct LastTold {
    pub state: State,
    pub epoch: u64,
    pub at: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Shell,
    Bootloader,
}

impl Console {
    pub fn new(session: Arc<Session>) -> Self {
        Self { session, memory: Arc::default() }
    }

    /// Runs `command` in whatever dialect is there, after logging in if need be. It is refused if
    /// the board is no longer where the caller was `told` it is.
    pub async fn run(&self, command: Command, told: Option<LastTold>, call: Call) -> Result<Arc<Job>, Failure> {
        let talk = self.talk(JobKind::Command, &command.text, call).await?;
        Ok(self.spawn(talk, |mut talk| async move {
            let result = run(&mut talk, &command, told).await;
            (talk, result)
        }))
    }

    /// Takes the board to `goal`, by way of a reset if `reboot` is set. With `resets`, it resets
    /// a board that hangs.
    pub async fn enter(
        &self,
        goal: Goal,
        reboot: bool,
        resets: Option<Vec<Reset>>,
        call: Call,
    ) -> Result<Arc<Job>, Failure> {
        let label = if goal == Goal::Shell { "enter shell" } else { "enter bootloader" };
        let talk = self.talk(JobKind::Passage, label, call).await?;
        Ok(self.spawn(talk, move |mut talk| async move {
            let result = match resets {
                Some(resets) => talk.reach_or_reset(goal, reboot, resets).await,
                None => talk.reach(goal, reboot).await,
            };
            (talk, result.map(|()| None))
        }))
    }

    /// Finds out where the console waits, and leaves it there.
    pub async fn locate(&self, call: Call) -> Result<Arc<Job>, Failure> {
        let talk = self.talk(JobKind::Passage, "find the prompt", call).await?;
        Ok(self.spawn(talk, |mut talk| async move {
            let result = talk.locate_afresh().await.map(|()| None);
            (talk, result)
        }))
    }

    /// Copies a file, of which `tally` names the two ends.
    pub async fn transfer(
        &self,
        order: Order,
        tally: TransferProgress,
        told: Option<LastTold>,
        call: Call,
    ) -> Result<Arc<Job>, Failure> {
        let talk = self.talk(JobKind::Transfer, &format!("transfer {}", order.remote), call).await?;
        talk.job().update(|progress| progress.transfer = Some(tally));
        Ok(self.spawn(talk, move |mut talk| async move {
            let result = talk.transfer(order, told).await.map(|()| None);
            (talk, result)
        }))
    }

    /// Goes as far as [`run`](Self::run) would before it types, so that [`dialect`](Self::dialect) is known.
    pub async fn approach(&self, told: Option<LastTold>, call: Call) -> Result<Arc<Job>, Failure> {
        let talk = self.talk(JobKind::Passage, "find the prompt", call).await?;
        Ok(self.spawn(talk, move |mut talk| async move {
            let result = talk.reach_any(told).await.map(|_| None);
            (talk, result)
        }))
    }

    /// What was last spoken here, if nothing has happened since to put that in doubt.
    pub fn dialect(&self) -> Option<Dialect> {
        lock(&self.memory).proven(&self.session.snapshot())
    }

    /// Gives up the running job, so that what it has started, such as a REPL, can be spoken to.
    pub async fn take_over(&self) {
        if let Some(job) = self.session.job().filter(|job| job.is_running()) {
            job.abandoned.cancel();
            job.ended().await;
            let mut memory = lock(&self.memory);
            memory.is_nested |= job.progress().executed == Executed::Yes;
            memory.home = None;
            self.session.remember(|port| {
                port.activity = Activity::Unknown;
                port.forget_setup();
            });
        }
    }

    async fn talk(&self, kind: JobKind, label: &str, call: Call) -> Result<Conversation, Failure> {
        let lease = Lease::take(&self.session, kind, label, call.deadline).await?;
        Ok(Conversation::new(&self.session, lease, lock(&self.memory).clone(), call))
    }

    /// The conversation gets a task of its own: a caller who leaves must not cut it off mid-line.
    fn spawn<F>(&self, talk: Conversation, converse: impl FnOnce(Conversation) -> F) -> Arc<Job>
    where
        F: Future<Output = (Conversation, Result<Option<i32>, Failure>)> + Send + 'static,
    {
        let (job, memory) = (talk.job().clone(), self.memory.clone());
        let conversation = converse(talk);
        tokio::spawn(async move {
            let (talk, result) = conversation.await;
            let (lease, learned) = talk.finish(result.as_ref().err().map(|failure| failure.cause));
            *lock(&memory) = learned;
            lease.end(result.map_or_else(Outcome::Failed, |exit_code| Outcome::Done { exit_code }));
        });
        job
    }
}

async fn run(talk: &mut Conversation, command: &Command, told: Option<LastTold>) -> Result<Option<i32>, Failure> {
    let Command { text, masked, is_exact } = command;
    if text.contains('\0') {
        return Err(Failure::new(Cause::InvalidCommand, "a command cannot hold a NUL character"));
    }
    let dialect = talk.reach_any(told).await?;
    if talk.has_awaited_key {
        return Ok(None);
    }
    if *is_exact == Some(true) && dialect != Dialect::Posix {
        return Err(Failure::new(Cause::Unsupported, "only a POSIX shell can give exact output; nothing was run"));
    }
    talk.remember_running(masked, dialect);
    if dialect != Dialect::Posix {
        talk.settle_in(dialect, false);
    }
    let reset_signs = talk.snapshot().reset_signs;
    let result = match dialect {
        Dialect::Posix => talk.run_command_in_shell(text, *is_exact).await,
        Dialect::PowerShell => talk.run_in_powershell(text).await,
        Dialect::Cmd => talk.run_in_cmd(text).await,
        Dialect::Bootloader => talk.run_in_bootloader(text).await,
        Dialect::Prompt => talk.run_at_prompt(text).await,
    };
    if dialect != Dialect::Posix {
        let is_doubtful = talk.session.is_damaging();
        talk.job().update(|progress| progress.is_output_unchecked = is_doubtful);
    }
    // A board that restarts leaves its line to itself for a moment, and its ROM may have another rate.
    // With an exit code, a banner was only printed.
    let exit_code = result?;
    if exit_code.is_some() || talk.snapshot().reset_signs == reset_signs {
        check_line(talk, exit_code)?;
    }
    Ok(exit_code)
}

/// Fails if the port has reported errors among the bytes of an output that no checksum covers.
fn check_line(talk: &Conversation, exit_code: Option<i32>) -> Result<(), Failure> {
    let progress = talk.job().progress();
    let Some(output) = progress.output.filter(|output| !output.is_held || progress.is_output_unchecked) else {
        return Ok(());
    };
    // If its end was lost, the report has come with what follows it.
    let errors = talk.session.line_errors(output.range.start..output.range.end + 1);
    if !errors.is_damage() {
        return Ok(());
    }
    talk.job().update(|progress| (progress.is_output_unchecked, progress.exit_code) = (true, exit_code));
    Err(Failure::new(
        Cause::DamagedOutput,
        format!("the command has ended, but the port reported {errors} in its output"),
    ))
}
