//! Each time that a session's link has opened, and what the log and the feed say about it.

use std::{collections::VecDeque, net::SocketAddr};

use boardhand_console::{Log, Note};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::{Client, EventKind, LinkState, QUEUE_LIMIT};

#[derive(Default)]
pub(crate) struct Connections {
    pub(crate) count: u64,
    pub(crate) opened_at: Option<Instant>,
    /// A listener's latest.
    pub(crate) clients: VecDeque<Client>,
}

impl Connections {
    /// Marks a new client, or the gap that `before` has left, at the end of the log. Returns the event for it.
    pub(crate) fn open(
        &mut self,
        client: Option<SocketAddr>,
        before: &LinkState,
        log: &mut Log,
    ) -> Option<(EventKind, String)> {
        (self.count, self.opened_at) = (self.count + 1, Some(Instant::now()));
        let (end, now) = (log.end(), Timestamp::now());
        let (mark, event) = if let Some(address) = client {
            self.clients.push_back(Client { number: self.count, address, start: end });
            self.clients.drain(..self.clients.len().saturating_sub(QUEUE_LIMIT));
            let detail = format!("{address} has connected; its bytes start at cursor {end}");
            (format!("{address} connected at {now:.3}"), (EventKind::Connected, detail))
        } else {
            let why = before.why_down().filter(|_| self.count > 1)?;
            let detail = format!("the link is open again; the log has a gap at cursor {end}");
            (format!("gap until {now:.3}: {why}"), (EventKind::Reconnected, detail))
        };
        log.annotate(Note::new(end..end, Some(format!("[boardhand: {mark}]"))));
        Some(event)
    }
}
