//! Alerts in the feed. A crash is queued at its first line, and updated until its last.

use std::{ops::Range, time::Duration};

use boardhand_console::Cursor;
use boardhand_link::wait_at_most;
use boardhand_triage::{BOOT_FAILED, Finding, Report, Severity};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Entry, Event, Feed, enqueue};
use crate::lock;

/// A reply waits for the rest of a crash until that pauses for this long, or has taken this long.
const CRASH_PAUSE: Duration = Duration::from_millis(300);
const CRASH_TIME: Duration = Duration::from_secs(2);

/// Something that a board printed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Alert {
    #[serde(flatten)]
    pub finding: Finding,
    /// When it was first seen.
    #[schemars(with = "String")]
    pub timestamp: Timestamp,
    /// The session that showed it.
    pub session: String,
    /// It is fatal, and has turned out to be text that a command printed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub printed: bool,
}

pub(super) struct BoardAlert {
    pub(super) board: String,
    pub(super) alert: Alert,
    /// It has stopped the board and no job is running to report that, so it ends any wait that began up to here.
    ends_waits: Option<Cursor>,
    raised_at: Instant,
    /// Until when more of its lines are expected.
    grows_until: Option<Instant>,
}

impl Feed {
    /// Queues or updates an alert. It ends the waits that have begun up to `ends_waits`.
    pub(crate) fn raise(&self, board: &str, session: &str, report: Report, ends_waits: Option<Cursor>) {
        let Report { finding, is_update, is_open, .. } = report;
        let now = Instant::now();
        let alert = Alert { finding, timestamp: Timestamp::now(), session: session.to_owned(), printed: false };
        let grows_until = is_open.then_some(now + CRASH_PAUSE);
        let mut queues = lock(&self.queues);

        let is = |it: &Entry<BoardAlert>, relation: fn(&Finding, &Finding) -> bool| {
            it.item.alert.session == session && relation(&it.item.alert.finding, &alert.finding)
        };
        let known = is_update.then(|| queues.alerts.iter().rposition(|it| is(it, Finding::has_place_of))).flatten();
        let repeats = |it: &Entry<BoardAlert>| it.read_by.is_empty() && is(it, Finding::repeats);
        let end = known.unwrap_or(queues.alerts.len());
        let earlier = if is_open { None } else { queues.alerts.range(..end).rposition(repeats) };
        match (known, earlier) {
            // It has been folded into another, or dropped.
            (None, _) if is_update => return,
            (_, Some(earlier)) if known.is_none_or(|at| queues.alerts[at].read_by.is_empty()) => {
                let earlier = &mut queues.alerts[earlier].item;
                earlier.alert.finding.count += 1;
                earlier.alert.printed = false;
                earlier.ends_waits = earlier.ends_waits.max(ends_waits);
                known.and_then(|at| queues.alerts.remove(at));
            }
            (Some(at), _) => {
                let known = &mut queues.alerts[at].item;
                known.alert.finding = Finding { count: known.alert.finding.count, ..alert.finding };
                known.grows_until = grows_until.map(|until| until.min(known.raised_at + CRASH_TIME));
            }
            (None, _) => {
                tracing::debug!(session, "{:?} raises the alert {}", alert.finding.detail, alert.finding.pattern);
                let new = BoardAlert { board: board.into(), alert, ends_waits, raised_at: now, grows_until };
                if enqueue(&mut queues.alerts, new, |it| it.alert.finding.severity) {
                    queues.post(Event::overflow("an alert was dropped unread; its line is in the log"));
                }
            }
        }
        self.changed.send_replace(());
    }

    /// Takes back one occurrence of an alert, which may have been folded into an earlier one.
    pub(crate) fn withdraw(&self, session: &str, wrong: &Finding) {
        let alerts = &mut lock(&self.queues).alerts;
        let is_meant = |Entry { item: BoardAlert { alert: Alert { finding, session: own, .. }, .. }, .. }: &_| {
            own == session && (finding.has_place_of(wrong) || (finding.count > 1 && finding.repeats(wrong)))
        };
        let Some(at) = alerts.iter().rposition(is_meant) else { return };
        let alert = &mut alerts[at].item;
        (alert.alert.finding.count, alert.ends_waits) = (alert.alert.finding.count - 1, None);
        if alert.alert.finding.count == 0 {
            alerts.remove(at);
        }
        self.changed.send_replace(());
    }

    /// Marks the fatal alerts in `range` as printed text, since the session's shell has answered after them.
    /// A bootloader also answers after it has really failed to boot.
    pub(crate) fn mark_printed(&self, session: &str, range: &Range<Cursor>, is_bootloader: bool) {
        for Entry { item: BoardAlert { alert, .. }, .. } in &mut lock(&self.queues).alerts {
            let Finding { severity, pattern, cursor, .. } = &alert.finding;
            let is_fatal = *severity == Severity::Fatal && !(is_bootloader && pattern == BOOT_FAILED);
            alert.printed |= is_fatal && range.contains(cursor) && alert.session == session;
        }
    }

    /// Whether the session has shown a fatal alert from `since` on, of which `caller` has not been told.
    /// With no `caller`, one that has been read counts too.
    pub fn has_fatal(&self, caller: Option<&str>, session: &str, since: Cursor) -> bool {
        lock(&self.queues).alerts.iter().any(|entry @ Entry { item, .. }| {
            let is_meant = item.ends_waits >= Some(since) && !item.alert.printed && item.alert.session == session;
            is_meant && caller.is_none_or(|caller| entry.is_new_to(caller))
        })
    }

    /// Whether `board` has begun to print a crash's report since `time`.
    pub fn has_faulted(&self, board: &str, time: Instant) -> bool {
        let queues = lock(&self.queues);
        let mut recent = queues.alerts.iter().rev().map(|it| &it.item).take_while(|it| it.raised_at >= time);
        recent.any(|BoardAlert { board: own, alert: Alert { finding, printed, .. }, .. }| {
            own == board && !printed && finding.crash.is_some() && finding.severity >= Severity::Error
        })
    }

    /// Waits for the last lines of any crash that `caller` is about to be told of.
    pub async fn settled(&self, caller: &str, board: Option<&str>) {
        let (mut changed, limit) = (self.changed.subscribe(), Instant::now() + CRASH_TIME);
        let due = || {
            let is_wanted =
                |it: &&Entry<BoardAlert>| board.is_none_or(|board| board == it.item.board) && it.is_new_to(caller);
            let queues = lock(&self.queues);
            let growing = queues.alerts.iter().filter(|it| it.item.grows_until.is_some());
            growing.filter(is_wanted).filter_map(|it| it.item.grows_until).max()
        };
        while let Some(due) = due().map(|due| due.min(limit)).filter(|due| *due > Instant::now()) {
            wait_at_most(due - Instant::now(), changed.changed()).await;
        }
    }
}
