//! One board's debugger: its calls, one at a time, and how its target stands between them.

use std::sync::{Arc, Weak};

use boardhand_session::{Board, FileLock};
use tokio::sync::{Mutex, MutexGuard, watch};

use crate::{
    Cause, CoreFile, Error, Findings, Gdbserver, Motion, OnReset, Order, Query, Result, Server, Setup, View,
    command::{self, Printed},
    gdb::{Execution, Value},
    linux::{open_core, open_program},
    report::{Reason, Stop},
    target::{Found, Subject, Target, answer, describe, go, open_firmware},
};

const RUN_REPLACED: &str = "The step that was under way is over, and the target simply runs on.";
const RUN_LOST: &str = "The server has ignored the interrupt, so gdb has connected anew. No breakpoint is left.";

#[derive(Clone, Default)]
pub enum Standing {
    /// The target runs by itself.
    #[default]
    Idle,
    /// It runs towards a stop.
    Running,
    Stopped(Arc<Stop>),
    /// Debugging has ended unasked.
    Lost(Error),
}

impl Standing {
    pub fn is_halted(&self) -> bool {
        matches!(self, Self::Stopped(stop) if stop.is_live())
    }

    /// Whether a live target is halted, or runs towards a stop.
    pub fn is_engaged(&self) -> bool {
        self.is_halted() || matches!(self, Self::Running)
    }

    pub fn is_core(&self) -> bool {
        matches!(self, Self::Stopped(stop) if stop.reason == Reason::Core)
    }
}

/// A standing, and a number that no earlier one has had.
#[derive(Clone, Default)]
pub struct News {
    pub number: u64,
    pub standing: Standing,
}

#[derive(Default)]
pub struct Debugger {
    pub server: Arc<Server>,
    state: Mutex<State>,
    news: watch::Sender<News>,
}

#[derive(Default)]
struct State {
    target: Option<Target>,
    halt: Option<Halt>,
    /// What gdb has said of the stop. Reading may make a step of its own, after which gdb's last event is another.
    event: Option<Arc<Value>>,
    /// How the step that is under way will end. In code with no lines, gdb does not say.
    step: Option<Reason>,
}

/// For as long as this lives, a board's sessions and other processes know that it is halted.
struct Halt {
    board: Arc<Board>,
    _lock: Option<FileLock>,
}

impl Drop for Halt {
    fn drop(&mut self) {
        self.board.set_halted(false);
    }
}

/// Runs `work` to its end even if the caller leaves, so that no target is forgotten while it is halted.
async fn to_the_end<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work)
        .await
        .unwrap_or_else(|error| Err(Error::new(Cause::Io, format!("the debugger has failed: {error}"))))
}

impl Debugger {
    pub fn news(&self) -> watch::Receiver<News> {
        self.news.subscribe()
    }

    /// Halts the target if it must, reads, and leaves it as it was.
    pub async fn inspect(self: Arc<Self>, setup: Setup, query: Query, view: View) -> Result<Findings> {
        to_the_end(async move {
            let (mut turn, found) = Turn::holding(&self, &setup).await?;
            let before = self.stop();
            let event = turn.state.event.clone().filter(|_| before.is_some());
            let mut findings = answer(turn.target()?, &query, view, event.as_deref()).await;
            if let (Ok(Findings { stop: Some(stop), .. }), Some(before)) = (&mut findings, before) {
                stop.reason = if stop.reason == Reason::Fault { stop.reason } else { before.reason };
            }
            if found == Found::Running && turn.state.step.take().is_some() {
                turn.notes.push(RUN_REPLACED.into());
            }
            findings.iter_mut().for_each(|findings| findings.notes.append(&mut turn.notes));
            turn.end(found).await.and(findings)
        })
        .await
    }

    /// When this returns, the standing is a new stop or `Running`. `false` if the target has come to a stop of its
    /// own first, and so the order was not carried out.
    pub async fn run(self: Arc<Self>, setup: Setup, order: Order, on_reset: OnReset) -> Result<bool> {
        to_the_end(async move {
            let (mut turn, found) = Turn::holding(&self, &setup).await?;
            let is_needless = order.motion == Motion::Halt && found == Found::Halted && self.stop().is_some();
            if found == Found::Arrived || is_needless {
                return turn.end(Found::Halted).await.map(|()| is_needless);
            }
            let result = match go(turn.target()?, &order, on_reset).await {
                Ok(true) => {
                    turn.state.step = match order.motion {
                        Motion::Step | Motion::Next => Some(Reason::Stepped),
                        Motion::Finish => Some(Reason::Finished),
                        _ => None,
                    };
                    turn.publish(Standing::Running);
                    Ok(())
                }
                Ok(false) => {
                    turn.stop(Some(if order.motion == Motion::Reset { Reason::Reset } else { Reason::Halted })).await
                }
                Err(error) => Err(error),
            };
            turn.end(if result.is_ok() { Found::Halted } else { found }).await.and(result).map(|()| true)
        })
        .await
    }

    /// Runs any command of gdb's, in `folder`.
    pub async fn command(self: Arc<Self>, setup: Setup, text: String, folder: std::path::PathBuf) -> Result<Printed> {
        to_the_end(async move {
            let (mut turn, mut found) = Turn::holding(&self, &setup).await?;
            let target = turn.target()?;
            let (event, pc) = (target.event(), target.gdb.registers(["pc"]).await?);
            let number = self.news.borrow().number;
            let printed = command::run(&mut target.gdb, &text, &folder).await;
            let is_same_stop = target.event().zip(event).is_some_and(|(now, before)| Arc::ptr_eq(&now, &before));
            match target.gdb.execution() {
                _ if matches!(target.subject, Subject::Core(_)) => {}
                Execution::Stopped(_) if is_same_stop && found == Found::Free && !target.has_breakpoints().await => {}
                Execution::Stopped(_) if is_same_stop && matches!(found, Found::Free | Found::Running) => {
                    found = Found::Running;
                    turn.publish(Standing::Running);
                }
                Execution::Stopped(_) if is_same_stop && target.gdb.registers(["pc"]).await.ok() == Some(pc) => {}
                Execution::Stopped(_) if is_same_stop => turn.stop(Some(Reason::Halted)).await?,
                Execution::Stopped(_) | Execution::Running => {
                    found = Found::Halted;
                    turn.publish(Standing::Running);
                }
                // It has detached by itself.
                Execution::Disconnected | Execution::Gone => {
                    found = Found::Halted;
                    turn.leave(Standing::Idle).await;
                }
            }
            let has_moved = found == Found::Halted && self.news.borrow().number != number;
            turn.end(found).await.and(printed).map(|printed| Printed { has_moved, ..printed })
        })
        .await
    }

    /// Makes a program the target, halted. `board` is that of its output's session.
    pub async fn open_program(self: Arc<Self>, setup: Setup, server: Gdbserver, board: Arc<Board>) -> Result<()> {
        to_the_end(async move { Turn::take(&self).await.open(open_program(&setup, server, board).await?).await }).await
    }

    pub async fn open_core(self: Arc<Self>, setup: Setup, core: CoreFile) -> Result<()> {
        to_the_end(async move { Turn::take(&self).await.open(open_core(&setup, core).await?).await }).await
    }

    /// Ends gdb. Firmware and a process that was attached to run on; a program that was started is ended.
    pub async fn detach(self: Arc<Self>) {
        _ = to_the_end(async move {
            Turn::take(&self).await.leave(Standing::Idle).await;
            Ok(())
        })
        .await;
    }

    fn stop(&self) -> Option<Arc<Stop>> {
        if let Standing::Stopped(stop) = &self.news.borrow().standing { Some(stop.clone()) } else { None }
    }
}

/// One call's sole use of the debugger.
struct Turn<'a> {
    debugger: &'a Arc<Debugger>,
    state: MutexGuard<'a, State>,
    /// What a look has done to a run that was under way.
    notes: Vec<String>,
}

impl<'a> Turn<'a> {
    async fn take(debugger: &'a Arc<Debugger>) -> Self {
        let mut turn = Self { debugger, state: debugger.state.lock().await, notes: Vec::new() };
        turn.catch_up().await;
        turn
    }

    /// A turn with the target halted. That is the firmware, unless there is another.
    async fn holding(debugger: &'a Arc<Debugger>, setup: &Setup) -> Result<(Self, Found)> {
        let mut turn = Self::take(debugger).await;
        if turn.state.target.as_ref().is_some_and(|target| target.is_outdated(setup)) {
            turn.leave(Standing::Idle).await;
        }
        let mut found = turn.hold(setup).await;
        // Every server halts the target for a new connection, and gdb cannot leave one that has its breakpoints.
        let is_deaf = |target: &Target| target.is_firmware() && target.gdb.execution() == Execution::Running;
        if found.is_err() && turn.state.target.as_ref().is_some_and(is_deaf) {
            turn.leave(Standing::Idle).await;
            turn.notes.push(RUN_LOST.into());
            found = turn.hold(setup).await;
        }
        // It may have been halted all the same.
        if found.is_err() && turn.state.target.as_ref().is_some_and(|target| target.event().is_some()) {
            turn.leave(Standing::Idle).await;
        }
        if !matches!(found, Ok(Found::Free | Found::Running | Found::Halted)) {
            turn.catch_up().await;
        }
        found.map(|found| (turn, found))
    }

    async fn hold(&mut self, setup: &Setup) -> Result<Found> {
        if self.state.target.is_none() {
            let target = open_firmware(setup, self.debugger.server.clone()).await?;
            self.adopt(target);
            self.publish(Standing::Idle);
        }
        self.target()?.hold().await
    }

    fn target(&mut self) -> Result<&mut Target> {
        match (&mut self.state.target, &self.debugger.news.borrow().standing) {
            (Some(target), _) => Ok(target),
            (None, Standing::Lost(error)) => Err(error.clone()),
            (None, _) => Err(Error::new(Cause::Lost, "the program has exited").with_hint("Start it again.")),
        }
    }

    async fn open(mut self, target: Target) -> Result<()> {
        self.leave(Standing::Idle).await;
        self.adopt(target);
        let result = self.stop(Some(Reason::Halted)).await;
        if result.is_err() {
            self.leave(Standing::Idle).await;
        }
        result
    }

    fn adopt(&mut self, target: Target) {
        tokio::spawn(follow(Arc::downgrade(self.debugger), target.gdb.execution.clone()));
        self.state.target = Some(target);
    }

    /// Leaves the target as it was `found`.
    async fn end(mut self, found: Found) -> Result<()> {
        let Some(target) = &mut self.state.target else { return Ok(()) };
        match target.restore(found).await {
            Ok(true) => self.catch_up().await,
            Ok(false) => self.leave(Standing::Idle).await,
            Err(error) => {
                let error = target.loss().await.unwrap_or(error);
                self.leave(Standing::Lost(error.clone())).await;
                return Err(error);
            }
        }
        Ok(())
    }

    /// Takes in what has happened by itself: a stop, an exit, or the loss of gdb or of its server.
    async fn catch_up(&mut self) {
        let standing = self.debugger.news.borrow().standing.clone();
        let Some(target) = &mut self.state.target else { return };
        let failure = match target.loss().await {
            Some(error) => Some(error),
            None if matches!(standing, Standing::Running) && target.event().is_some() => self.stop(None).await.err(),
            None => None,
        };
        if let Some(error) = failure {
            self.leave(if matches!(standing, Standing::Idle) { standing } else { Standing::Lost(error) }).await;
        }
    }

    /// Publishes where the target is. `reason` is ours, or else gdb's last event tells it.
    async fn stop(&mut self, reason: Option<Reason>) -> Result<()> {
        let target = self.target()?;
        let event = target.event().filter(|_| reason.is_none());
        target.clear_traps().await;
        let mut stop = describe(target, event.as_deref(), View::default()).await?;
        self.state.event = event;
        let step = self.state.step.take();
        let reason = reason.or(step);
        stop.reason = reason.filter(|_| stop.reason == Reason::Halted).unwrap_or(stop.reason);
        match stop.reason {
            Reason::Exited => self.leave(Standing::Stopped(Arc::new(stop))).await,
            _ => self.publish(Standing::Stopped(Arc::new(stop))),
        }
        Ok(())
    }

    async fn leave(&mut self, standing: Standing) {
        if let Some(target) = self.state.target.take() {
            target.leave().await;
        }
        self.publish(standing);
    }

    /// Whoever finds the board halted finds its stop too.
    fn publish(&mut self, standing: Standing) {
        let is_halted = standing.is_halted();
        let State { target, halt, .. } = &mut *self.state;
        halt.take_if(|_| !is_halted);
        self.debugger.news.send_modify(|news| *news = News { number: news.number + 1, standing });
        if let (true, None, Some(target)) = (is_halted, &halt, target) {
            let lock = target.halted_lock().and_then(|path| FileLock::take(path).ok().flatten());
            *halt = target
                .board()
                .inspect(|board| board.set_halted(true))
                .map(|it| Halt { board: it.clone(), _lock: lock });
        }
    }
}

/// Takes a turn whenever gdb has news, so that a stop is known with no call under way.
fn follow(
    debugger: Weak<Debugger>,
    mut execution: watch::Receiver<Execution>,
) -> std::pin::Pin<Box<dyn Future<Output = ()> + Send>> {
    Box::pin(async move {
        while let (Ok(()), Some(debugger)) = (execution.changed().await, debugger.upgrade()) {
            Turn::take(&debugger).await;
        }
    })
}
