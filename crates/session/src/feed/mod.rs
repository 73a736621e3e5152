//! The alerts and events of all sessions, each with the callers who have been told of it.

mod alerts;

use std::{collections::VecDeque, sync::Mutex};

use boardhand_link::{UsbChange, UsbDevice};
use boardhand_triage::Severity;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub use self::alerts::Alert;
use self::alerts::BoardAlert;
use crate::lock;

/// How many alerts are kept, and how many events.
pub const QUEUE_LIMIT: usize = 1000;

/// Something that happened to a session or the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// What kind of thing happened.
    #[serde(rename = "type")]
    pub kind: EventKind,
    /// When it first happened.
    #[schemars(with = "String")]
    pub timestamp: Timestamp,
    /// What happened, in words.
    pub detail: String,
    /// How often it has happened.
    pub count: u64,
    /// The session that it happened to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The device that was plugged or unplugged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usb: Option<UsbDevice>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    /// The link was lost, and is being reopened.
    Disconnected,
    Reconnected,
    /// A client has come to a listener.
    Connected,
    /// A listener's client has sent something, outside a command.
    Data,
    /// The session has ended unasked, and will not reconnect.
    Closed,
    Reset,
    Crashed,
    /// A serial port's driver has reported lost or damaged bytes.
    LineErrors,
    /// A job ended that nobody was waiting for.
    JobEnded,
    OpenFailed,
    RecordingStopped,
    /// A hung board is being reset, as `recover` allows.
    Recovery,
    /// Where such a board was, as its debugger saw it before the reset.
    Backtrace,
    /// A halted target has been let go, since its client has gone silent.
    Detached,
    /// A person at the console has entered a command.
    PersonRan,
    ConsoleTaken,
    ConsoleReturned,
    Config,
    UsbPlugged,
    UsbUnplugged,
    /// A queue was full.
    Overflow,
}

/// What a caller had not been told.
#[derive(Debug, Default)]
pub struct Unread {
    pub alerts: Vec<Alert>,
    pub events: Vec<Event>,
    /// How many more there are.
    pub left: usize,
}

#[derive(Default)]
pub struct Feed {
    queues: Mutex<Queues>,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct Queues {
    alerts: VecDeque<Entry<BoardAlert>>,
    events: VecDeque<Entry<Event>>,
}

struct Entry<T> {
    item: T,
    read_by: Vec<String>,
}

impl<T> Entry<T> {
    fn is_new_to(&self, caller: &str) -> bool {
        !self.read_by.iter().any(|name| name == caller)
    }

    /// The item, if it is new to the first of `callers`.
    fn take(&mut self, callers: &[&str]) -> Option<&T> {
        self.is_new_to(callers.first()?).then(|| {
            self.read_by.extend(callers.iter().map(|caller| caller.to_string()));
            &self.item
        })
    }
}

impl Feed {
    pub fn post(&self, kind: EventKind, session: Option<&str>, detail: impl Into<String>) {
        self.publish(Event::now(kind, session, detail.into()));
    }

    pub fn post_usb(&self, change: UsbChange) {
        let (kind, device) = match change {
            UsbChange::Plugged(device) => (EventKind::UsbPlugged, device),
            UsbChange::Unplugged(device) => (EventKind::UsbUnplugged, device),
        };
        let event = Event::now(kind, None, device.to_string());
        self.publish(Event { usb: Some(device), ..event });
    }

    fn publish(&self, event: Event) {
        let Event { kind, session, detail, .. } = &event;
        let session = session.as_deref();
        match kind {
            // One comes with every read.
            EventKind::Data => {}
            EventKind::OpenFailed | EventKind::RecordingStopped => tracing::warn!(session, "{kind:?}: {detail}"),
            _ => tracing::info!(session, "{kind:?}: {detail}"),
        }
        let mut queues = lock(&self.queues);
        if queues.post(event) {
            queues.post(Event::overflow("an event was dropped unread"));
        }
        self.changed.send_replace(());
    }

    /// Takes for `caller` at most `limit` events, and as many alerts of `board` or of all boards.
    /// The gravest go first, and each list is in order of time.
    pub fn take(&self, caller: &str, board: Option<&str>, limit: usize) -> Unread {
        self.take_some(caller, board, limit, limit)
    }

    /// The same with separate limits for alerts and events. A kind with a limit of 0 is not counted in `left`.
    pub fn take_some(&self, caller: &str, board: Option<&str>, max_alerts: usize, max_events: usize) -> Unread {
        let mut queues = lock(&self.queues);
        let rank = |it: &BoardAlert| board.is_none_or(|board| board == it.board).then_some(it.alert.finding.severity);
        let (alerts, alerts_left) = take(&mut queues.alerts, caller, max_alerts, rank);
        let alerts = alerts.into_iter().map(|it| it.alert.clone()).collect();
        let (events, events_left) = take(&mut queues.events, caller, max_events, |event| Some(event.severity()));
        Unread { alerts, events: events.into_iter().cloned().collect(), left: alerts_left + events_left }
    }

    /// Takes for the first of `callers` all alerts and events of the sessions that are wanted. They count as told
    /// to the others too.
    pub fn take_of(&self, callers: &[&str], is_wanted: impl Fn(&str) -> bool) -> Unread {
        let Queues { alerts, events } = &mut *lock(&self.queues);
        let alerts = alerts.iter_mut().filter(|it| is_wanted(&it.item.alert.session));
        let events = events.iter_mut().filter(|it| it.item.session.as_deref().is_some_and(&is_wanted));
        Unread {
            alerts: alerts.filter_map(|it| it.take(callers)).map(|it| it.alert.clone()).collect(),
            events: events.filter_map(|it| it.take(callers)).cloned().collect(),
            left: 0,
        }
    }

    /// The `max` most severe and latest alerts in order of time, and how many more there are. None is marked as
    /// read.
    pub fn peek(&self, max: usize) -> (Vec<Alert>, usize) {
        let queues = lock(&self.queues);
        let mut all = Vec::from_iter(queues.alerts.iter().map(|entry| &entry.item.alert).enumerate());
        all.sort_by_key(|(_, alert)| alert.finding.severity);
        let mut chosen = all.split_off(all.len().saturating_sub(max));
        chosen.sort_by_key(|(at, _)| *at);
        (chosen.into_iter().map(|(_, alert)| alert.clone()).collect(), all.len())
    }

    /// Replaces the callers whose names start with `prefix` by one with no name, so that what they have read stays
    /// read.
    pub fn forget_callers(&self, prefix: &str) {
        let Queues { alerts, events } = &mut *lock(&self.queues);
        for read_by in alerts.iter_mut().map(|it| &mut it.read_by).chain(events.iter_mut().map(|it| &mut it.read_by)) {
            if read_by.iter().any(|name| name.starts_with(prefix)) {
                read_by.retain(|name| !name.is_empty() && !name.starts_with(prefix));
                read_by.push(String::new());
            }
        }
    }

    /// Waits until there is something that `caller` has not been told.
    pub async fn wait_for_unread(&self, caller: &str) {
        let has_unread = || {
            let queues = lock(&self.queues);
            queues.alerts.iter().any(|it| it.is_new_to(caller)) || queues.events.iter().any(|it| it.is_new_to(caller))
        };
        let mut changed = self.changed.subscribe();
        while !has_unread() && changed.changed().await.is_ok() {}
    }
}

impl Event {
    fn now(kind: EventKind, session: Option<&str>, detail: String) -> Self {
        Self { kind, timestamp: Timestamp::now(), detail, count: 1, session: session.map(Into::into), usb: None }
    }

    fn overflow(detail: &str) -> Self {
        Self::now(EventKind::Overflow, None, detail.into())
    }

    fn severity(&self) -> Severity {
        if self.kind == EventKind::Crashed { Severity::Fatal } else { Severity::Warning }
    }
}

impl Queues {
    /// Returns whether an unread event was dropped to make room.
    fn post(&mut self, new: Event) -> bool {
        // A repeat is folded only into the session's latest event, so that the last event about a link is always
        // the true one.
        let latest = unread(&mut self.events).find(|event| event.session == new.session);
        if let Some(event) = latest.filter(|event| event.kind == new.kind && event.detail == new.detail) {
            event.count += 1;
            return false;
        }
        enqueue(&mut self.events, new, Event::severity)
    }
}

/// The items that nobody has been told of, newest first.
fn unread<T>(queue: &mut VecDeque<Entry<T>>) -> impl Iterator<Item = &mut T> {
    queue.iter_mut().rev().filter(|entry| entry.read_by.is_empty()).map(|entry| &mut entry.item)
}

/// Makes room by dropping what was read, and then the least grave. `true` if that was unread.
fn enqueue<T>(queue: &mut VecDeque<Entry<T>>, item: T, severity: impl Fn(&T) -> Severity) -> bool {
    queue.push_back(Entry { item, read_by: Vec::new() });
    if queue.len() <= QUEUE_LIMIT {
        return false;
    }
    let least = (0..queue.len()).min_by_key(|&at| (queue[at].read_by.is_empty(), severity(&queue[at].item)));
    least.and_then(|at| queue.remove(at)).is_some_and(|dropped| dropped.read_by.is_empty())
}

/// The items to tell, and how many are left. Those that `rank` gives `None` are not wanted.
fn take<'a, T>(
    queue: &'a mut VecDeque<Entry<T>>,
    caller: &str,
    limit: usize,
    rank: impl Fn(&T) -> Option<Severity>,
) -> (Vec<&'a T>, usize) {
    let is_wanted = |entry: &Entry<T>| rank(&entry.item).is_some() && entry.is_new_to(caller);
    let mut wanted: Vec<_> = queue.iter_mut().enumerate().filter(|(_, entry)| is_wanted(entry)).collect();
    wanted.sort_by_key(|(_, entry)| std::cmp::Reverse(rank(&entry.item)));
    let left = if limit > 0 { wanted.len().saturating_sub(limit) } else { 0 };
    wanted.truncate(limit);
    wanted.sort_by_key(|(at, _)| *at);
    let mark_read = |(_, entry): (usize, &'a mut Entry<T>)| {
        entry.read_by.push(caller.to_owned());
        &entry.item
    };
    (wanted.into_iter().map(mark_read).collect(), left)
}

#[cfg(test)]
mod tests {
    use boardhand_triage::{Finding, Report};

    use super::*;

    fn raise(feed: &Feed, board: &str, severity: Severity, detail: &str) {
        feed.raise(board, &format!("{board}_1"), Report::of(Finding::new("test", severity, detail.into(), 0)), None);
    }

    #[test]
    fn repeats_fold_until_someone_is_told() {
        let feed = Feed::default();
        raise(&feed, "cam", Severity::Error, "[    1.000000] i2c error");
        raise(&feed, "cam", Severity::Error, "[    2.000000] i2c error");
        let counts =
            |caller| feed.take(caller, None, 9).alerts.iter().map(|alert| alert.finding.count).collect::<Vec<_>>();
        assert_eq!(counts("a"), [2]);
        raise(&feed, "cam", Severity::Error, "[    3.000000] i2c error");
        assert_eq!((counts("a"), counts("b")), (vec![1], vec![2, 1]));
    }

    #[test]
    fn another_boards_alerts_stay_queued() {
        let feed = Feed::default();
        raise(&feed, "cam", Severity::Error, "trouble");
        assert_eq!(feed.take("a", Some("hub"), 9).alerts.len(), 0);
        assert_eq!(feed.take("a", None, 9).alerts.len(), 1);
    }

    #[test]
    fn a_fatal_alert_outlasts_a_flood_and_is_told_first() {
        let feed = Feed::default();
        raise(&feed, "cam", Severity::Warning, "first");
        raise(&feed, "cam", Severity::Fatal, "panic");
        (0..2 * QUEUE_LIMIT).for_each(|number| raise(&feed, "cam", Severity::Error, &format!("error {number}")));
        let unread = feed.take("a", None, 1);
        assert_eq!((unread.alerts[0].finding.detail.as_str(), unread.left), ("panic", QUEUE_LIMIT - 1));
        assert_eq!((unread.events[0].kind, unread.events[0].count), (EventKind::Overflow, QUEUE_LIMIT as u64 + 2));
    }
}
