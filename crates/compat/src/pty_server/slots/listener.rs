//! A listener's story, told from its log and its list of clients. No queue of its own can overflow.

use std::{collections::VecDeque, time::Duration};

use boardhand_console::Cursor;
use boardhand_link::Listener;
use boardhand_session::{Client, LinkState, Snapshot, lock};

use super::{Held, ListenerEvent, ListenerInfo};
use crate::{Reply, Status, lab::Visit};

/// A client whose `connect` has returned is taken within this time.
pub(super) const ARRIVAL: Duration = Duration::from_millis(100);
const HANG_UP_LIMIT: Duration = Duration::from_secs(5);
const CHUNK_BYTES: Cursor = 4096;
const EVENTS_AT_A_TIME: usize = 100;

/// How far the story has been told.
#[derive(Default)]
pub(super) struct Told {
    client: u64,
    is_connected: bool,
    cursor: Cursor,
    has_stopped: bool,
    refusals: VecDeque<String>,
}

impl Visit<'_> {
    pub(super) async fn tell_listener(&self, held: &Held, most_events: usize) -> Reply {
        let (connections, cursor, was_connected) = {
            let told = lock(&held.told);
            (told.client, told.cursor, told.is_connected)
        };
        let has_news = |snapshot: &Snapshot| match most_events {
            0 => !matches!(snapshot.link, LinkState::Lost { .. }),
            _ => snapshot.connections > connections || snapshot.end > cursor || is_up(snapshot) != was_connected,
        };
        held.until(ARRIVAL, has_news).await;

        let told = &mut *lock(&held.told);
        if told.refusals.is_empty() {
            told.refusals.extend(held.session().endpoint().listener().into_iter().flat_map(Listener::take_refusals));
        }
        let (clients, snapshot) = held.session().clients();
        let events = std::iter::from_fn(|| self.next_event(held, told, &clients, &snapshot));
        let listener = ListenerInfo {
            events: events.take(most_events.min(EVENTS_AT_A_TIME)).collect(),
            is_listening: !matches!(snapshot.link, LinkState::Ended { .. }),
            is_connected: is_up(&snapshot),
        };
        Reply { listener: Some(listener), ..Reply::of(Status::Done) }
    }

    fn next_event(
        &self,
        held: &Held,
        told: &mut Told,
        clients: &[Client],
        snapshot: &Snapshot,
    ) -> Option<ListenerEvent> {
        if let Some(refusal) = told.refusals.pop_front() {
            return Some(ListenerEvent::Fault { message: refusal.replace('\n', ". ") });
        }
        let next = clients.iter().find(|client| client.number > told.client);
        let end = next.map_or(snapshot.end, |client| client.start);
        let kept = held.session().with_log(|log| log.start()).min(end);
        if told.cursor < kept {
            let lost = kept - std::mem::replace(&mut told.cursor, kept);
            return Some(ListenerEvent::Fault {
                message: format!("{lost} bytes were evicted unread (see `logBytes`)"),
            });
        }
        if told.cursor < end {
            let range = told.cursor..end.min(told.cursor + CHUNK_BYTES);
            told.cursor = range.end;
            return Some(ListenerEvent::Received { hex: hex::encode(self.slot_bytes(held, range).1) });
        }
        if told.is_connected && (next.is_some() || !is_up(snapshot)) {
            told.is_connected = false;
            return Some(ListenerEvent::Disconnected);
        }
        if let Some(client) = next {
            (told.client, told.is_connected) = (client.number, true);
            return Some(ListenerEvent::Connected { address: client.address.to_string() });
        }
        let has_stopped = matches!(snapshot.link, LinkState::Ended { .. });
        (has_stopped && !std::mem::replace(&mut told.has_stopped, true)).then_some(ListenerEvent::Stopped)
    }

    /// `None` if it has been closed before. The slot keeps it, since its story has yet to be told.
    pub(super) async fn close_listener(&self, held: &Held) -> Option<Reply> {
        let Snapshot { link, connections, .. } = held.session().snapshot();
        match link {
            LinkState::Ended { .. } => None,
            LinkState::Up { controls, .. } => {
                controls.close().await;
                held.until(HANG_UP_LIMIT, |snapshot| !is_up(snapshot) || snapshot.connections > connections).await;
                Some(Reply::of(Status::Done))
            }
            _ => {
                self.lab.registry.close(vec![held.entry.clone()]).await;
                Some(Reply::of(Status::Closed))
            }
        }
    }
}

fn is_up(snapshot: &Snapshot) -> bool {
    snapshot.link.why_down().is_none()
}
