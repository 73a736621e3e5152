//! Sessions that a caller holds under names of its own, and reads by the byte or up to a prompt.
//! Nothing is ever typed on them but what the caller sends.

mod exchange;
mod expect;
mod listener;
mod open;
mod request;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, atomic::AtomicBool},
    time::Duration,
};

use boardhand_session::{Session, Snapshot, Watch, lock};

pub use self::request::*;
use crate::{Code, Error, Reply, Status, entry::Entry, lab::Visit, limits};

const NAME_BYTES: u64 = 100;

/// By the caller's name and the slot's.
#[derive(Default)]
pub(crate) struct Slots(Mutex<HashMap<(String, String), Arc<Held>>>);

impl Slots {
    /// Their sessions stay open, under the names that everyone can use.
    pub(crate) fn forget_callers(&self, prefix: &str) {
        lock(&self.0).retain(|(caller, _), _| !caller.starts_with(prefix));
    }
}

/// What a slot holds.
struct Held {
    entry: Arc<Entry>,
    manner: Manner,
    /// What has been sent of a line that has not ended, so that nothing banned passes in pieces.
    unfinished: Mutex<Vec<u8>>,
    /// Whether the other side has been seen to wait after a prompt, on the prompt's own line.
    has_open_prompts: AtomicBool,
    told: Mutex<listener::Told>,
}

impl Held {
    fn session(&self) -> &Arc<Session> {
        self.entry.session()
    }

    fn is_listener(&self) -> bool {
        self.session().endpoint().listener().is_some()
    }

    /// Waits until the session `is_ready`, or `limit` has passed.
    async fn until(&self, limit: Duration, is_ready: impl Fn(&Snapshot) -> bool) {
        let mut watch = Watch::new(self.session(), 0);
        let waiting = async {
            watch.skip();
            while !is_ready(&watch.snapshot) {
                watch.changed().await;
                watch.skip();
            }
        };
        tokio::time::timeout(limit, waiting).await.ok();
    }
}

impl Visit<'_> {
    pub(crate) async fn slot(&mut self, Slot { name, action }: Slot) -> Result<Reply, Error> {
        limits::check("the length of the session's name", name.len() as u64, NAME_BYTES)?;
        let key = (self.caller.name.clone(), name);
        // One conversation at a time. Reads, raw writes and a close get past it.
        let _turn = match action {
            Action::Open(_) | Action::Write { awaits_prompt: true, .. } => {
                self.lab.registry.turn(&format!("slot {key:?}")).await
            }
            _ => None,
        };
        let held = lock(&self.lab.slots.0).get(&key).cloned();
        self.entry = held.as_ref().map(|held| held.entry.clone());
        let empty = || Error::new(Code::UnknownSession, "nothing is open");
        match (action, held) {
            (Action::Open(_), Some(held)) if !held.entry.has_ended() => Err(Error::new(Code::Busy, "it is open")),
            (Action::Open(opening), ended) => self.open_slot(key, opening, ended).await,
            (Action::Listener { .. }, None) => {
                Ok(Reply { listener: Some(ListenerInfo::default()), ..Reply::default() })
            }
            (_, None) => Err(empty()),
            (Action::Write { input, awaits_prompt }, Some(held)) => self.write_slot(&held, input, awaits_prompt).await,
            (Action::Read { most_bytes, form, blocks }, Some(held)) => {
                self.read_slot(&held, most_bytes as usize, form, blocks).await
            }
            (Action::Listener { most_events }, Some(held)) => Ok(self.tell_listener(&held, most_events as usize).await),
            (Action::Close, Some(held)) if held.is_listener() => self.close_listener(&held).await.ok_or_else(empty),
            (Action::Close, Some(held)) => {
                lock(&self.lab.slots.0).remove(&key);
                self.lab.registry.close(vec![held.entry.clone()]).await;
                Ok(Reply::of(Status::Closed))
            }
        }
    }
}
