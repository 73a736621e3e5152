//! Carrying a power job out, and keeping the board's sessions true to what it does.

use std::{
    fs::{self, File},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use boardhand_api::{Code, Error, Hint};
use boardhand_config::{HostCommand, LineSequence};
use boardhand_debug::Setup;
use boardhand_link::{Hold, OrLog, Uart};
use boardhand_session::{FileLock, JobKind, Lease, Outcome, Session, Snapshot, lock, record};
use boardhand_triage::{Phase, State};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{
    claim::CLIENT_VARIABLES,
    files::lock_file,
    finisher::Finisher,
    job::{Effect, Ending, PowerJob, Step},
    program,
    start::Start,
};
use crate::limits::BREAK_MS;

/// A port that belongs to the chip itself is gone for as long as the chip takes to restart.
const PORT_RETURN: Duration = Duration::from_secs(15);
/// A board that shows no known start within this time runs other firmware, or was not reset.
pub(crate) const LISTEN: Duration = Duration::from_secs(5);
const RECLAIM_INTERVAL: Duration = Duration::from_millis(50);

/// What every step of a job needs.
#[derive(Clone, Copy)]
struct StepContext<'a> {
    hold: Option<&'a Hold>,
    output: &'a File,
    turn: &'a FileLock,
    cancelled: &'a CancellationToken,
}

pub(crate) async fn play(
    uart: &dyn Uart,
    LineSequence(steps): &LineSequence,
    hurry: &CancellationToken,
) -> Result<(), Error> {
    for (lines, pause) in steps {
        uart.set_lines(*lines).await?;
        hurry.run_until_cancelled(sleep(*pause)).await;
    }
    Ok(())
}

impl PowerJob {
    pub(super) fn begin(
        self: Arc<Self>,
        lease: Option<Lease>,
        turn: FileLock,
    ) -> Result<impl Future<Output = Ending>, Error> {
        let (output, effect) = (program::output_file(&self.files.output)?, self.plan.effect);
        if let Some(console) = self.console() {
            let text = format!("[boardhand: {} at {:.3}]", self.plan.label, Timestamp::now());
            console.annotate(self.since..self.since, Some(text));
        }
        let before = self.console().filter(|_| effect != Effect::SwitchesOn).map(Session::going_down);
        Ok(async move {
            let mut ending = Ending { at: Instant::now(), exit_code: None, error: None };
            let mut steps_done = 0;
            let steps = self.run_all(&output, &turn, &mut ending.exit_code, &mut steps_done);
            ending.error = self.finding_start(steps).await.err();
            if self.is_cycling.swap(false, Relaxed) || ending.failure().is_none() {
                // It exists only if this job, or an earlier one, was a cycle.
                _ = fs::remove_file(&self.files.cycle);
            }
            turn.end();
            let has_failed = ending.failure().is_some();
            tracing::debug!(
                board = self.plan.board,
                job = self.plan.label,
                failure = ending.failure(),
                "the power job has ended"
            );
            let is_untouched = steps_done == 0 && effect != Effect::Rewrites;
            if let Some(why) = ending.failure().filter(|_| steps_done > 0 && effect == Effect::Restarts) {
                let code = ending.error.as_ref().map_or(Code::Io, |error| error.code);
                ending.error = Some(Error::new(code, format!("the board was switched off, but not on again: {why}")));
            }
            let is_cut_short = |error: &&mut Error| matches!(error.code, Code::Cancelled | Code::LimitExceeded);
            if let Some(error) = ending.error.as_mut().filter(is_cut_short).filter(|_| is_untouched) {
                error.message += ", so the board may be off";
            }
            match (self.console().zip(before), effect) {
                (_, Effect::SwitchesOn) => {}
                (Some((console, before)), _) if has_failed && is_untouched => console.stayed_up(before),
                _ if has_failed => self.console().into_iter().for_each(|console| console.went_down(false)),
                _ => self.mark_board_down(effect != Effect::SwitchesOff).await,
            }
            lease.into_iter().for_each(|lease| lease.end(Outcome::Done { exit_code: ending.exit_code }));
            Ending { at: Instant::now(), ..ending }
        })
    }

    fn console(&self) -> Option<&Session> {
        self.plan.console.as_ref().map(|console| &**console.session())
    }

    async fn finding_start<T>(&self, steps: impl Future<Output = T>) -> T {
        let Some(console) = self.plan.console_in_doubt() else { return steps.await };
        let (result, start) = Start::during(console.session(), self.plan.effect == Effect::Rewrites, steps).await;
        *lock(&self.start) = start;
        result
    }

    /// Nothing that has arrived so far is from the board's new start.
    fn mark_start(&self) {
        *lock(&self.start) = Start::certain(self.console().map_or(0, |console| console.snapshot().end));
    }

    /// Whatever ran on the board is gone, though no link may ever say so.
    async fn mark_board_down(&self, comes_back: bool) {
        if let Some(console) = self.console() {
            console.went_down(comes_back);
            // The old firmware may have crashed while the command ran.
            if console.snapshot().phase == Phase::Crashed {
                let start = lock(&self.start).at;
                console.expect_reset(start);
            }
            console.job().filter(|job| job.kind == JobKind::Command).inspect(|job| job.abandoned.cancel());
        }
        if let Some(console) = self.plan.console.as_ref().filter(|_| comes_back).map(|it| it.session().clone()) {
            let reset_at = console.board().reset_at();
            tokio::spawn(async move {
                sleep(LISTEN).await;
                // A job that runs now waits for that start itself.
                if console.board().reset_at() == reset_at
                    && !console.job().is_some_and(|it| it.is_running() && it.kind != JobKind::Command)
                {
                    stop_expecting_reset(&console);
                }
            });
        }
        for other in &self.plan.others {
            other.session().drop_link(format!("the link was dropped after `{}`", self.plan.label)).await;
        }
    }

    /// Up to the first that fails.
    async fn run_all(
        &self,
        output: &File,
        turn: &FileLock,
        exit_code: &mut Option<i32>,
        steps_done: &mut usize,
    ) -> Result<(), Error> {
        let hold = match &self.plan.claim {
            Some(claim) => Some(claim.take().await?),
            None => None,
        };
        if let Some(probe) = &self.plan.probe {
            probe.step_aside(self.console()).await?;
        }
        let (steps, cycle) = match &self.plan.steps[..] {
            [steps @ .., off, Step::Pause(time), on] => (steps, Some((off, *time, on))),
            steps => (steps, None),
        };
        let context = StepContext { hold: hold.as_ref(), output, turn, cancelled: &self.cancelled };
        for step in steps {
            self.run(step, context, exit_code).await?;
            if exit_code.is_some_and(|code| code != 0) {
                return Ok(());
            }
            *steps_done += 1;
        }
        match cycle {
            Some(cycle) => self.cycle(cycle, context, exit_code, steps_done).await,
            None => Ok(()),
        }
    }

    /// Once the board may be off, neither an interrupt nor our exit keeps it from being switched on.
    async fn cycle(
        &self,
        (off, time, on): (&Step, Duration, &Step),
        context: StepContext<'_>,
        exit_code: &mut Option<i32>,
        steps_done: &mut usize,
    ) -> Result<(), Error> {
        self.is_cycling.store(true, Relaxed);
        // It tells the next process, should no finisher be of use.
        record::create(&self.files.cycle).or_log("mark the power cycle as begun");
        let finisher = match on {
            Step::Run(on) => {
                Finisher::start(&self.files, time, on).await.or_log("start the process that finishes a power cycle")
            }
            _ => None,
        };
        let switched = self.run(off, context, exit_code).await;
        let may_be_off = match &switched {
            Ok(()) => exit_code.is_none_or(|code| code == 0),
            Err(error) => error.code == Code::Cancelled,
        };
        match on {
            _ if !may_be_off => {}
            Step::Pulse(_) => _ = self.leaving.run_until_cancelled(sleep(time)).await,
            _ => sleep(time).await,
        }
        finisher.into_iter().for_each(Finisher::dismiss);
        if !may_be_off {
            return switched;
        }
        *steps_done += 1;
        self.run(on, StepContext { cancelled: &CancellationToken::new(), ..context }, exit_code).await
    }

    async fn run(&self, step: &Step, context: StepContext<'_>, exit_code: &mut Option<i32>) -> Result<(), Error> {
        let StepContext { hold, output, turn, cancelled } = context;
        let link = self.console().map(|console| console.snapshot().link);
        let uart = || {
            let why = link.as_ref().map_or(Some("it is not open"), |link| link.why_down());
            let message = format!("this needs the board's serial port, but {}", why.unwrap_or("its link has no lines"));
            link.as_ref().and_then(|link| link.uart()).ok_or(Error::new(Code::Unsupported, message))
        };
        self.mark_start();
        match (step, self.console()) {
            (Step::Lend(command), console) => {
                // Others hold it only for as long as they look.
                let loan = loop {
                    match lock_file(&self.files.loan)? {
                        Some(loan) => break loan,
                        None => sleep(RECLAIM_INTERVAL).await,
                    }
                };
                if let Some(console) = console {
                    console.release().await;
                    self.mark_start();
                }
                let ran = self.run_program(command, StepContext { turn: &loan, ..context }).await;
                loan.end();
                *exit_code = ran.as_ref().ok().copied();
                let reclaimed = match console {
                    Some(console) => reclaim(console).await,
                    None => Ok(()),
                };
                ran.and(reclaimed)?;
            }
            (Step::Run(command), _) => {
                *exit_code = None;
                *exit_code = Some(self.run_program(command, context).await?);
            }
            (Step::Farm(action), _) => {
                let (claim, hold) =
                    self.plan.claim.as_ref().zip(hold).ok_or(Error::invalid("the board is no place"))?;
                let command = claim.power_command(hold, action)?;
                *exit_code = None;
                *exit_code = Some(program::run(&command, CLIENT_VARIABLES, output, turn, cancelled).await?);
            }
            (Step::Pulse(LineSequence(states)), _) => {
                // The first state holds the board in reset, while the old firmware's last bytes arrive.
                let (hold, rest) = states.split_at(usize::from(states.len() > 1));
                play(uart()?, &LineSequence(hold.into()), &self.leaving).await?;
                self.mark_start();
                play(uart()?, &LineSequence(rest.into()), &self.leaving).await?;
            }
            (Step::DebuggerReset(setup), _) => {
                self.plan
                    .probe
                    .as_ref()
                    .ok_or(Error::invalid("the board has no debugger"))?
                    .reset(Setup::clone(setup))
                    .await?;
            }
            (Step::Pause(time), _) => sleep(*time).await,
            (Step::SysRqReboot, console) => {
                uart()?.send_break(Duration::from_millis(BREAK_MS)).await?;
                if let Some(console) = console {
                    console.writer()?.write(b"b").await?;
                }
            }
        }
        Ok(())
    }

    async fn run_program(&self, command: &HostCommand, context: StepContext<'_>) -> Result<i32, Error> {
        let running = program::run(command, &[], context.output, context.turn, context.cancelled);
        match &self.plan.probe {
            Some(probe) => probe.around(command, running).await,
            None => running.await,
        }
    }
}

pub(crate) fn stop_expecting_reset(console: &Session) {
    let Snapshot { phase, end, .. } = console.snapshot();
    if phase == Phase::Stopping {
        console.confirm(State::Unknown, end..end);
    }
}

async fn reclaim(console: &Session) -> Result<(), Error> {
    let deadline = Instant::now() + PORT_RETURN;
    loop {
        match console.reclaim().await {
            Ok(()) => return Ok(()),
            Err(error) if error.is_transient() && Instant::now() < deadline => sleep(RECLAIM_INTERVAL).await,
            Err(error) => {
                let Error { code, message, .. } = error.into();
                return Err(Error::new(code, format!("the flasher has ended, but the port is not back: {message}"))
                    .with_hint(Hint::Reclaim));
            }
        }
    }
}
