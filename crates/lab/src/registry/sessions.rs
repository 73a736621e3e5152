//! The sessions that exist.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use boardhand_api::{Code, Error, Hint};
use boardhand_link::OrLog;
use boardhand_session::{Board, Feed, lock};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinSet,
};

use super::entry::Entry;
use crate::limits;

#[derive(Clone, Default)]
pub struct Registry(Arc<Mutex<Inner>>);

/// A permit for each session that may yet be opened.
struct Vacancies(Arc<Semaphore>);

impl Default for Vacancies {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(limits::SESSIONS)))
    }
}

#[derive(Default)]
struct Inner {
    /// Oldest first.
    entries: Vec<Arc<Entry>>,
    boards: HashMap<String, Arc<Board>>,
    turns: HashMap<String, Weak<Semaphore>>,
    vacancies: Vacancies,
}

impl Registry {
    pub fn entries(&self) -> Vec<Arc<Entry>> {
        lock(&self.0).entries.clone()
    }

    pub fn named(&self, name: &str) -> Option<Arc<Entry>> {
        lock(&self.0).entries.iter().find(|entry| entry.session().name() == name).cloned()
    }

    pub(crate) fn of_board(&self, board: &str) -> Vec<Arc<Entry>> {
        lock(&self.0).entries.iter().filter(|entry| entry.origin.board() == Some(board)).cloned().collect()
    }

    /// Calls that want the same place open it one at a time, so the second finds the first's session.
    pub async fn turn(&self, place: &str) -> Option<OwnedSemaphorePermit> {
        let turn = {
            let turns = &mut lock(&self.0).turns;
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = turns.get(place).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(1)));
            turns.insert(place.to_owned(), Arc::downgrade(&turn));
            turn
        };
        turn.acquire_owned().await.ok()
    }

    /// Keeps a place while a link is opened. At the limit, the oldest session that has ended gives way.
    pub(crate) async fn make_room(&self) -> Result<OwnedSemaphorePermit, Error> {
        loop {
            if let Ok(place) = lock(&self.0).vacancies.0.clone().try_acquire_owned() {
                return Ok(place);
            }
            let full = || {
                Error::new(Code::LimitExceeded, format!("{} sessions are open, which is the limit", limits::SESSIONS))
                    .with_hint(Hint::CloseSomeSessions)
            };
            self.close(vec![self.entries().into_iter().find(|entry| entry.has_ended()).ok_or_else(full)?]).await;
        }
    }

    /// What the sessions of a configured board share.
    pub(crate) fn board(&self, name: &str, feed: &Arc<Feed>) -> Arc<Board> {
        lock(&self.0).boards.entry(name.to_owned()).or_insert_with(|| Board::new(name, feed.clone())).clone()
    }

    /// Adds what `start` makes. No other call finds the session running and not yet listed.
    pub(crate) fn add(&self, place: OwnedSemaphorePermit, start: impl FnOnce() -> Entry) -> Arc<Entry> {
        let mut inner = lock(&self.0);
        let entry = Arc::new(start());
        inner.entries.push(entry.clone());
        place.forget();
        entry
    }

    /// Closes them all at once, and to the end even if the caller leaves.
    pub async fn close(&self, entries: Vec<Arc<Entry>>) {
        {
            let inner = &mut *lock(&self.0);
            let gone = inner.entries.extract_if(.., |open| entries.iter().any(|closed| Arc::ptr_eq(open, closed)));
            inner.vacancies.0.add_permits(gone.count());
        }
        let closing: JoinSet<()> = entries.into_iter().map(|entry| async move { entry.close().await }).collect();
        tokio::spawn(closing.join_all()).await.or_log("close the sessions");
    }
}
