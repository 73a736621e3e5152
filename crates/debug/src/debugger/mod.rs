//! One board's debugger: its calls, one at a time, and how its target stands between them.

mod standing;
mod turn;

use std::{path::PathBuf, sync::Arc};

use boardhand_session::Board;
use tokio::sync::{Mutex, watch};

pub use self::standing::{News, Standing};
use self::turn::{State, Turn};
use crate::{
    Cause, CoreFile, Error, Findings, Gdbserver, Motion, OnReset, Order, Query, Result, Server, Setup, View,
    command::{self, Printed},
    gdb::Execution,
    linux::{open_core, open_program},
    report::{Reason, Stop},
    target::{Found, Subject, answer, go},
};

const RUN_REPLACED: &str = "The step that was under way is over, and the target simply runs on.";

#[derive(Default)]
pub struct Debugger {
    pub server: Arc<Server>,
    state: Mutex<State>,
    news: watch::Sender<News>,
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
            turn.end(found, findings).await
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
                return turn.end(Found::Halted, Ok(is_needless)).await;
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
            turn.end(if result.is_ok() { Found::Halted } else { found }, result).await.map(|()| true)
        })
        .await
    }

    /// Resets the firmware and lets it run, with no stop between that would end a wait for its boot.
    pub async fn restart(self: Arc<Self>, setup: Setup) -> Result<()> {
        to_the_end(async move {
            let (mut turn, _) = Turn::holding(&self, &setup).await?;
            let order = Order { motion: Motion::Reset, until: None, watch: None };
            let result = go(turn.target()?, &order, Box::new(|| {})).await;
            turn.leave(Standing::Idle).await;
            result.map(drop)
        })
        .await
    }

    /// Runs any command of gdb's, in `folder`.
    pub async fn command(self: Arc<Self>, setup: Setup, text: String, folder: PathBuf) -> Result<Printed> {
        to_the_end(async move {
            let (mut turn, mut found) = Turn::holding(&self, &setup).await?;
            let target = turn.target()?;
            let (event, pc) = (target.event(), target.gdb.pc().await?);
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
                Execution::Stopped(_) if is_same_stop && target.gdb.pc().await.ok() == Some(pc) => {}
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
            turn.end(found, printed).await.map(|printed| Printed { has_moved, ..printed })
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
