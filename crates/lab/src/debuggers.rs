//! Each board's debugger, whose it is, and who has been told of its last stop.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use boardhand_debug::{Debugger, News, Standing};
use boardhand_link::wait_at_most;
use boardhand_session::{EventKind, Feed, lock};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};

use crate::{caller::Caller, registry::Entry};

/// Of the second that our exit may take. Whatever is left then, the keepers finish.
const EXIT_LIMIT: Duration = Duration::from_millis(600);

#[derive(Default)]
pub(crate) struct Debuggers(Mutex<HashMap<String, Arc<BoardDebugger>>>);

#[derive(Default)]
pub(crate) struct BoardDebugger {
    pub(crate) debugger: Arc<Debugger>,
    /// The session of the output of the program that is being debugged.
    program: Mutex<Option<Arc<Entry>>>,
    /// The number of the last news that each caller has had.
    told: Mutex<HashMap<String, u64>>,
    /// The caller who has last halted the target or set it going, and the time of their last call.
    owner: Mutex<Option<(String, Instant)>>,
    guard: Mutex<JoinSet<()>>,
}

impl Debuggers {
    pub(crate) fn of(&self, board: &str) -> Arc<BoardDebugger> {
        lock(&self.0).entry(board.into()).or_default().clone()
    }

    /// `None` if it has never been used.
    pub(crate) fn used(&self, board: &str) -> Option<Arc<BoardDebugger>> {
        lock(&self.0).get(board).cloned()
    }

    pub(crate) fn hear(&self, caller: &Caller) {
        for it in lock(&self.0).values() {
            lock(&it.owner)
                .iter_mut()
                .filter(|(name, _)| *name == caller.name)
                .for_each(|(_, time)| *time = Instant::now());
        }
    }

    /// Lets the targets of those callers run.
    pub(crate) fn forget_callers(&self, prefix: &str) {
        for it in lock(&self.0).values() {
            lock(&it.told).retain(|name, _| !name.starts_with(prefix));
            if lock(&it.owner).take_if(|(name, _)| name.starts_with(prefix)).is_some() {
                tokio::spawn(it.debugger.clone().detach());
            }
        }
    }

    pub(crate) async fn end_all(&self) {
        let end = |debugger: Arc<Debugger>| async move {
            debugger.clone().detach().await;
            debugger.server.stop().await;
        };
        let ending = JoinSet::from_iter(lock(&self.0).values().map(|it| end(it.debugger.clone())));
        wait_at_most(EXIT_LIMIT, ending.join_all()).await;
    }
}

impl BoardDebugger {
    pub(crate) fn news(&self) -> News {
        self.debugger.news().borrow().clone()
    }

    /// A stop or a loss that no reply has told the caller of.
    pub(crate) fn untold(&self, caller: &Caller) -> Option<News> {
        let is_new = |news: &News| lock(&self.told).get(&caller.name).is_none_or(|told| *told < news.number);
        Some(self.news())
            .filter(|news| matches!(news.standing, Standing::Stopped(_) | Standing::Lost(_)) && is_new(news))
    }

    pub(crate) fn mark_told(&self, caller: &Caller, news: &News) {
        if caller.marks_read.job_end {
            lock(&self.told).insert(caller.name.clone(), news.number);
        }
    }

    /// The program's session, from its start until the debugger is detached, even after its exit.
    pub(crate) fn program(&self) -> Option<Arc<Entry>> {
        let mut program = lock(&self.program);
        program.take_if(|_| matches!(self.news().standing, Standing::Idle));
        program.clone()
    }

    /// Call it once the debugger has the new target.
    pub(crate) fn set_program(&self, session: Option<Arc<Entry>>) {
        *lock(&self.program) = session;
    }

    pub(crate) fn is_claimed_by(&self, caller: &Caller) -> bool {
        lock(&self.owner).as_ref().is_some_and(|(name, _)| *name == caller.name)
    }

    /// Makes the target the caller's. If they may leave without a word, it is let go once it has been halted, and
    /// they have been silent, for `limit`.
    pub(crate) fn claim(self: &Arc<Self>, caller: &Caller, board: &str, limit: Duration, feed: &Arc<Feed>) {
        *lock(&self.owner) = Some((caller.name.clone(), Instant::now()));
        let mut guard = JoinSet::new();
        if caller.may_vanish {
            let seconds = limit.as_secs_f64();
            let detail = format!(
                "{board} is no longer halted: its client has made no call for {seconds} s (`debug.haltLimitMs`)"
            );
            let (this, feed) = (self.clone(), feed.clone());
            guard.spawn(async move {
                this.abandoned(limit).await;
                this.debugger.clone().detach().await;
                feed.post(EventKind::Detached, None, detail);
            });
        }
        *lock(&self.guard) = guard;
    }

    async fn abandoned(&self, limit: Duration) {
        let mut news = self.debugger.news();
        while let Ok(number) = news.wait_for(|news| news.standing.is_halted()).await.map(|news| news.number) {
            let halted_at = Instant::now();
            while news.borrow().number == number {
                let due =
                    lock(&self.owner).as_ref().map_or(halted_at, |(_, heard_at)| halted_at.max(*heard_at)) + limit;
                if due <= Instant::now() {
                    return;
                }
                sleep_until(due).await;
            }
        }
    }
}
