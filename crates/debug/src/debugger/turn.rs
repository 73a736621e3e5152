//! One call's sole use of a debugger, after which its target stands as the news says.

use std::{
    pin::Pin,
    sync::{Arc, Weak},
};

use boardhand_session::{Board, FileLock};
use tokio::sync::{MutexGuard, watch};

use super::{Debugger, News, Standing};
use crate::{
    Cause, Error, Result, Setup, View,
    gdb::{Execution, Value},
    report::Reason,
    target::{Found, Target, describe, open_firmware},
};

const RUN_LOST: &str = "The server has ignored the interrupt, so gdb has connected anew. No breakpoint is left.";

#[derive(Default)]
pub(super) struct State {
    target: Option<Target>,
    halt: Option<Halt>,
    /// What gdb has said of the stop. Reading may make a step of its own, after which gdb's last event is another.
    pub(super) event: Option<Arc<Value>>,
    /// How the step that is under way will end. In code with no lines, gdb does not say.
    pub(super) step: Option<Reason>,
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

pub(super) struct Turn<'a> {
    debugger: &'a Arc<Debugger>,
    pub(super) state: MutexGuard<'a, State>,
    /// What a look has done to a run that was under way.
    pub(super) notes: Vec<String>,
}

impl<'a> Turn<'a> {
    pub(super) async fn take(debugger: &'a Arc<Debugger>) -> Self {
        let mut turn = Self { debugger, state: debugger.state.lock().await, notes: Vec::new() };
        turn.catch_up().await;
        turn
    }

    /// A turn with the target halted. That is the firmware, unless there is another.
    pub(super) async fn holding(debugger: &'a Arc<Debugger>, setup: &Setup) -> Result<(Self, Found)> {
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

    pub(super) fn target(&mut self) -> Result<&mut Target> {
        match (&mut self.state.target, &self.debugger.news.borrow().standing) {
            (Some(target), _) => Ok(target),
            (None, Standing::Lost(error)) => Err(error.clone()),
            (None, _) => Err(Error::new(Cause::Lost, "the program has exited").with_hint("Start it again.")),
        }
    }

    pub(super) async fn open(mut self, target: Target) -> Result<()> {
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

    /// Leaves the target as it was `found`, and gives the call's `result`. A loss of the target explains its failure.
    pub(super) async fn end<T>(mut self, found: Found, result: Result<T>) -> Result<T> {
        let Some(target) = &mut self.state.target else { return result };
        let loss = if result.is_err() { target.loss().await } else { None };
        let restored = match loss {
            Some(error) => Err(error),
            None => target.restore(found).await,
        };
        match restored {
            Ok(true) => self.catch_up().await,
            Ok(false) => self.leave(Standing::Idle).await,
            Err(error) => {
                let error = target.loss().await.unwrap_or(error);
                self.leave(Standing::Lost(error.clone())).await;
                return Err(error);
            }
        }
        result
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
    pub(super) async fn stop(&mut self, reason: Option<Reason>) -> Result<()> {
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

    pub(super) async fn leave(&mut self, standing: Standing) {
        if let Some(target) = self.state.target.take() {
            target.leave().await;
        }
        self.publish(standing);
    }

    /// Whoever finds the board halted finds its stop too.
    pub(super) fn publish(&mut self, standing: Standing) {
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

/// Takes a turn whenever gdb has news, so that a stop is known with no call under way. It is boxed, since a turn
/// spawns it.
fn follow(
    debugger: Weak<Debugger>,
    mut execution: watch::Receiver<Execution>,
) -> Pin<Box<dyn Future<Output = ()> + Send>> {
    Box::pin(async move {
        while let (Ok(()), Some(debugger)) = (execution.changed().await, debugger.upgrade()) {
            Turn::take(&debugger).await;
        }
    })
}
