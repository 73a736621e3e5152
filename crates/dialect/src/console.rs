//! The jobs that can be started on a session.

use std::sync::{Arc, Mutex};

use boardhand_console::has_stamp;
use boardhand_profile::{CommandSet, Stage};
use boardhand_session::{Activity, Cause, Executed, Failure, Job, JobKind, Lease, Outcome, Session, lock};
use boardhand_triage::State;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    BoxedStep,
    conversation::{Conversation, Memory},
    debug,
    dialects::Dialect,
    line_editor::clearing_keys,
    lock::{Key, has_awaited_key},
    log::{in_job, loggable},
    route::{
        BootPlan, LastShell, Reset, intend, locate_afresh, reach_goal, reach_or_reset, reach_prompt, record_shell,
        remember_end, remember_running,
    },
    settings::Settings,
    verdict::judge,
};

pub struct Console {
    pub session: Arc<Session>,
    /// The job that holds the lease works on a copy, and stores it here when it ends.
    memory: Arc<Mutex<Memory>>,
}

/// What every job needs from its request.
pub struct JobContext {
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
    pub fn run(&self, command: Command, told: Option<LastTold>, context: JobContext) -> BoxedStep<'_, Arc<Job>> {
        Box::pin(async move {
            let c = self.converse(JobKind::Command, &command.text, context).await?;
            Ok(self.spawn(c, |mut c| async move {
                let result = run(&mut c, &command, told).await;
                (c, result)
            }))
        })
    }

    /// Takes the board to `goal`, by way of a reset if `reboot` is set. With `resets`, it resets
    /// a board that hangs. A `plan` that is not empty leads through the bootloader.
    pub fn enter(
        &self,
        goal: Goal,
        reboot: bool,
        resets: Option<Vec<Reset>>,
        plan: BootPlan,
        context: JobContext,
    ) -> BoxedStep<'_, Arc<Job>> {
        Box::pin(async move {
            let label = if goal == Goal::Shell { "enter shell" } else { "enter bootloader" };
            let c = self.converse(JobKind::StateChange, label, context).await?;
            Ok(self.spawn(c, move |mut c| async move {
                let result = enter(&mut c, goal, reboot, resets, &plan).await;
                (c, result.map(|()| None))
            }))
        })
    }

    /// Finds out where the console waits, and leaves it there.
    pub fn locate(&self, context: JobContext) -> BoxedStep<'_, Arc<Job>> {
        Box::pin(async move {
            let c = self.converse(JobKind::StateChange, "find the prompt", context).await?;
            Ok(self.spawn(c, |mut c| async move {
                let result = locate_afresh(&mut c).await.map(|()| None);
                (c, result)
            }))
        })
    }

    /// Goes as far as [`run`](Self::run) would before it types, so that [`dialect`](Self::dialect) is known.
    pub fn approach(&self, told: Option<LastTold>, context: JobContext) -> BoxedStep<'_, Arc<Job>> {
        Box::pin(async move {
            let c = self.converse(JobKind::StateChange, "find the prompt", context).await?;
            Ok(self.spawn(c, move |mut c| async move {
                let result = reach_prompt(&mut c, told).await.map(|_| None);
                (c, result)
            }))
        })
    }

    /// The dialect that was last identified, if nothing has happened since to put that in doubt.
    pub fn dialect(&self) -> Option<&'static dyn Dialect> {
        lock(&self.memory).dialect(&self.session.snapshot())
    }

    /// The standard commands of that dialect and its profile.
    pub fn commands(&self) -> Option<CommandSet> {
        self.dialect()?.commands(self.session.snapshot().profile.as_deref())
    }

    /// Gives up the running job, so that a program that it has started, such as a REPL, can take commands.
    pub async fn take_over(&self) {
        if let Some(job) = self.session.job().filter(|job| job.is_running()) {
            job.abandoned.cancel();
            job.ended().await;
            let mut memory = lock(&self.memory);
            // A firmware starts no program that Ctrl-D would leave.
            let typed_at = job.progress().output.and_then(|output| self.session.profiles().at(&output.prompt));
            if job.progress().executed == Executed::Yes && typed_at.is_none_or(|it| it.stage == Stage::Program) {
                memory.note_nested();
            }
            *memory.state_mut::<Option<LastShell>>() = None;
            self.session.remember(|port| {
                port.activity = Activity::Unknown;
                port.forget_setup();
            });
        }
    }

    /// Waits for the session's lease. The conversation must then be given to [`spawn`](Self::spawn).
    pub async fn converse(&self, kind: JobKind, label: &str, context: JobContext) -> Result<Conversation, Failure> {
        let lease = Lease::take(&self.session, kind, label, context.deadline).await?;
        Ok(Conversation::new(&self.session, lease, lock(&self.memory).clone(), context))
    }

    /// Runs a job in a task of its own, so that a caller who leaves cannot cut it off in mid-line.
    pub fn spawn<F>(&self, c: Conversation, work: impl FnOnce(Conversation) -> F) -> Arc<Job>
    where
        F: Future<Output = (Conversation, Result<Option<i32>, Failure>)> + Send + 'static,
    {
        let (job, memory) = (c.job().clone(), self.memory.clone());
        let work = work(c);
        let task = async move {
            let (mut c, result) = work.await;
            match &result {
                Ok(Some(exit_code)) => debug!("the job is done, with exit code {exit_code}"),
                Ok(None) => debug!("the job is done"),
                Err(failure) => debug!("the job has failed ({:?}): {:?}", failure.cause, loggable(failure)),
            }
            tidy_up(&mut c, result.as_ref().err().map(|failure| failure.cause));
            let (lease, learned) = c.finish(result.is_err());
            *lock(&memory) = learned;
            lease.end(result.map_or_else(Outcome::Failed, |exit_code| Outcome::Done { exit_code }));
        };
        tokio::spawn(in_job(self.session.clone(), job.kind, task));
        job
    }
}

fn tidy_up(c: &mut Conversation, failure: Option<Cause>) {
    if failure.is_some() {
        c.forget_dialect();
    }
    remember_end(c, failure);
    // Whoever presses Enter next must not run half a line of ours.
    if c.typed_in().is_some() {
        debug!("erasing a line that was typed and not entered");
        c.post(&clearing_keys(c));
    }
}

async fn enter(
    c: &mut Conversation,
    goal: Goal,
    reboot: bool,
    resets: Option<Vec<Reset>>,
    plan: &BootPlan,
) -> Result<(), Failure> {
    let first = if plan.is_empty() { goal } else { Goal::Bootloader };
    match resets {
        Some(resets) => reach_or_reset(c, first, reboot, resets).await?,
        None => {
            plan.prepare(c).await?;
            reach_goal(c, first, reboot).await?;
        }
    }
    if plan.is_empty() { Ok(()) } else { plan.carry_out(c, goal).await }
}

pub(crate) async fn run(
    c: &mut Conversation,
    command: &Command,
    told: Option<LastTold>,
) -> Result<Option<i32>, Failure> {
    if command.text.contains('\0') {
        return Err(Failure::new(Cause::InvalidCommand, "a command cannot hold a NUL character"));
    }
    intend(c, &command.text);
    let dialect = reach_prompt(c, told).await?;
    if has_awaited_key(c) {
        return Ok(None);
    }
    // Only now, since a "command" that is given at a password prompt is likely the password.
    debug!("running {:?}", command.masked);
    if command.is_exact == Some(true) && !dialect.has_exact_output() {
        return Err(Failure::new(Cause::Unsupported, "only a POSIX shell can give exact output; nothing was run"));
    }
    remember_running(c, &command.masked, dialect);
    // A shell with an id may get it only while the command is delivered, and does this itself.
    if dialect.shell_id().is_none() {
        record_shell(c, None, false);
    }
    let reset_signs = c.snapshot().reset_signs;
    debug!("running it in the `{}` dialect", dialect.name());
    let profile = c.session().snapshot().profile.filter(|_| !dialect.is_shell());
    // A shell's frame hides the stamps of a command from its echo.
    let keeps_stamps = !dialect.is_shell() && has_stamp(&command.text);
    c.keep_log_lines(profile.as_ref().is_some_and(|profile| profile.shows_log(&command.text)), keeps_stamps);
    let result = dialect.run(c, command).await;
    c.session().profiles().keep_log_lines(false, false);
    if !dialect.has_exact_output() {
        let is_doubtful = c.session().is_damaging();
        c.job().update(|progress| progress.is_output_unchecked = is_doubtful);
    }
    // Line errors during a reset mean nothing: the line floats for a moment, and the ROM may use another rate.
    // If there is an exit code, the board has not reset, and the command only printed a banner.
    let mut exit_code = result?;
    // The command's own output may have been the first to show the profile.
    let profile = profile.or_else(|| c.session().snapshot().profile.filter(|_| !dialect.is_shell()));
    // The errors of a boot are not the command's.
    let has_booted = c.snapshot().reset_signs != reset_signs || c.snapshot().state == State::Booting;
    if let Some(profile) = profile.filter(|_| exit_code.is_some() || !has_booted) {
        exit_code = judge(c, &profile, exit_code);
    }
    if exit_code.is_some() || c.snapshot().reset_signs == reset_signs {
        check_line(c, exit_code)?;
    }
    Ok(exit_code)
}

/// Fails if the port has reported errors among the bytes of an output that no checksum covers.
fn check_line(c: &Conversation, exit_code: Option<i32>) -> Result<(), Failure> {
    let progress = c.job().progress();
    let Some(output) = progress.output.filter(|output| !output.is_held || progress.is_output_unchecked) else {
        return Ok(());
    };
    // One byte further, since the loss of the last byte is reported with the byte after it.
    let errors = c.session().line_errors(output.range.start..output.range.end + 1);
    if !errors.is_damage() {
        return Ok(());
    }
    c.job().update(|progress| (progress.is_output_unchecked, progress.exit_code) = (true, exit_code));
    Err(Failure::new(
        Cause::DamagedOutput,
        format!("the command has ended, but the port reported {errors} in its output"),
    ))
}
