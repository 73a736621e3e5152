//! A listener's events. They are worked out from its log and its list of clients, so there is no queue to overflow.

use std::time::Duration;

use boardhand_api::{Masked, Status};
use boardhand_console::Cursor;
use boardhand_lab::Context;
use boardhand_link::Listener;
use boardhand_session::{Client, LinkState, Snapshot, lock};

use super::{
    request::{ListenerEvent, ListenerInfo},
    slot::{ReportedEvents, Slot},
};

/// A client whose `connect` has returned is accepted within this time.
pub const ACCEPT_WAIT: Duration = Duration::from_millis(100);
const HANG_UP_LIMIT: Duration = Duration::from_secs(5);
const CHUNK_BYTES: Cursor = 4096;
const MAX_EVENTS: usize = 100;

pub async fn poll(cx: &Context<'_>, slot: &Slot, max_events: usize) -> ListenerInfo {
    let (connections, cursor, was_connected) = {
        let reported = lock(&slot.reported);
        (reported.client, reported.cursor, reported.is_connected)
    };
    let has_news = |snapshot: &Snapshot| match max_events {
        0 => !matches!(snapshot.link, LinkState::Lost { .. }),
        _ => snapshot.connections > connections || snapshot.end > cursor || is_up(snapshot) != was_connected,
    };
    slot.wait_until(ACCEPT_WAIT, has_news).await;

    let reported = &mut *lock(&slot.reported);
    if reported.refusals.is_empty() {
        reported.refusals.extend(slot.session().endpoint().listener().into_iter().flat_map(Listener::take_refusals));
    }
    let (clients, snapshot) = slot.session().clients();
    let events = std::iter::from_fn(|| next_event(cx, slot, reported, &clients, &snapshot));
    ListenerInfo {
        events: events.take(max_events.min(MAX_EVENTS)).collect(),
        is_listening: !matches!(snapshot.link, LinkState::Ended { .. }),
        is_connected: is_up(&snapshot),
    }
}

fn next_event(
    cx: &Context<'_>,
    slot: &Slot,
    reported: &mut ReportedEvents,
    clients: &[Client],
    snapshot: &Snapshot,
) -> Option<ListenerEvent> {
    let fault = |message| Some(ListenerEvent::Fault { message: Masked::new(message, &cx.secrets()) });
    if let Some(refusal) = reported.refusals.pop_front() {
        return fault(refusal.replace('\n', ". "));
    }
    let next = clients.iter().find(|client| client.number > reported.client);
    let end = next.map_or(snapshot.end, |client| client.start);
    let kept = slot.session().with_log(|log| log.start()).min(end);
    if reported.cursor < kept {
        let lost = kept - std::mem::replace(&mut reported.cursor, kept);
        return fault(format!("{lost} bytes were evicted unread (see `logBytes`)"));
    }
    if reported.cursor < end {
        let range = reported.cursor..end.min(reported.cursor + CHUNK_BYTES);
        reported.cursor = range.end;
        return Some(ListenerEvent::Received { hex: hex::encode(slot.bytes(cx, range).1) });
    }
    if reported.is_connected && (next.is_some() || !is_up(snapshot)) {
        reported.is_connected = false;
        return Some(ListenerEvent::Disconnected);
    }
    if let Some(client) = next {
        (reported.client, reported.is_connected) = (client.number, true);
        return Some(ListenerEvent::Connected { address: client.address.to_string() });
    }
    let has_stopped = matches!(snapshot.link, LinkState::Ended { .. });
    (has_stopped && !std::mem::replace(&mut reported.has_stopped, true)).then_some(ListenerEvent::Stopped)
}

/// Hangs up on the client, or else stops listening. `None` if it has stopped before. The slot is kept, since
/// its last events are still to be reported.
pub async fn close(cx: &Context<'_>, slot: &Slot) -> Option<Status> {
    let Snapshot { link, connections, .. } = slot.session().snapshot();
    match link {
        LinkState::Ended { .. } => None,
        LinkState::Up { controls, .. } => {
            controls.close().await;
            slot.wait_until(HANG_UP_LIMIT, |snapshot| !is_up(snapshot) || snapshot.connections > connections).await;
            Some(Status::Done)
        }
        _ => {
            cx.registry().close(vec![slot.entry.clone()]).await;
            Some(Status::Closed)
        }
    }
}

fn is_up(snapshot: &Snapshot) -> bool {
    snapshot.link.why_down().is_none()
}
