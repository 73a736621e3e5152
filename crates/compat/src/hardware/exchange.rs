//! Bytes to and from a serial port, for a caller who keeps no session.
//!
//! A device answers before the call that reads its answer is made. So the port stays open for a
//! while, and what follows a write is kept until it has been read, also after the port is free again.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use boardhand_console::Cursor;
use boardhand_session::{Watch, lock};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::OwnedSemaphorePermit,
    time::{Instant, sleep_until, timeout, timeout_at},
};
use tokio_util::task::TaskTracker;

use super::send::wire_time;
use crate::{Caller, Code, Error, Reply, Status, entry::Entry, lab::Visit, limits, registry::Registry, request::Open};

/// Long enough for most devices to answer, and short enough for a flasher to get the port.
const HOLD: Duration = Duration::from_secs(10);

/// The reply's `output` is what was read, in hex, and `omitted` counts the bytes that are still waiting.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Exchange {
    /// A serial port, with its settings.
    pub target: String,
    pub write: Vec<u8>,
    /// How many bytes to wait for.
    pub read: u32,
    pub timeout_ms: u64,
}

/// What keeps open a session that an exchange has opened.
#[derive(Default)]
pub(crate) struct Hold {
    /// `None` for any other session.
    terms: Mutex<Option<Terms>>,
    calls: TaskTracker,
}

#[derive(Clone, Copy)]
struct Terms {
    until: Instant,
    has_written: bool,
}

impl Hold {
    fn terms(&self) -> Option<Terms> {
        *lock(&self.terms)
    }

    fn extend(&self, writes: bool) {
        if let Some(terms) = &mut *lock(&self.terms) {
            *terms = Terms { until: Instant::now() + HOLD, has_written: terms.has_written || writes };
        }
    }
}

impl Visit<'_> {
    pub(crate) async fn exchange(
        &mut self,
        Exchange { target, write, read, timeout_ms }: Exchange,
    ) -> Result<Reply, Error> {
        limits::check("the input's length in bytes", write.len() as u64, limits::SEND_BYTES as u64)?;
        limits::check("the number of bytes to read", read.into(), limits::MAX_REPLY_CHARS as u64 / 2)?;
        let wait = limits::wait("timeout_ms", timeout_ms)?;
        let open = Open { target: Some(target), ..Open::default() };
        let origin = self.origin(self.target(open.target.as_deref())?, &open);
        let port = origin.port.as_deref().filter(|_| origin.unresolved.is_some());
        let port = port.ok_or_else(|| Error::invalid("the target is no serial port"))?;

        let turn = turn(&self.lab.registry, port).await;
        for held in self.held(port).iter().filter(|held| !held.has_ended() && held.origin.identity != origin.identity) {
            free(&self.lab.registry, held, self.caller).await;
        }
        let (entry, is_new) = self.connect(&open, true).await?;
        let _call = entry.hold.calls.token();
        if is_new {
            *lock(&entry.hold.terms) = Some(Terms { until: Instant::now() + HOLD, has_written: false });
            tokio::spawn(expire(self.lab.registry.clone(), entry.clone(), self.caller.clone()));
        } else if entry.last_told(self.caller).is_none() {
            // The session is someone else's, and so is its past.
            entry.has_read(self.caller, entry.session().snapshot().end);
        }
        entry.tell_state(self.caller);
        if !write.is_empty() {
            write_to(&entry, &write, wait).await?;
        }
        drop(turn);
        if read == 0 { Ok(Reply::of(Status::Done)) } else { self.read_from(&entry, port, read.into(), wait).await }
    }

    /// The sessions that exchanges have opened on `port`, oldest first.
    fn held(&self, port: &str) -> Vec<Arc<Entry>> {
        let is_held = |entry: &Arc<Entry>| entry.hold.terms().is_some() && entry.origin.port.as_deref() == Some(port);
        self.lab.registry.entries().into_iter().filter(is_held).collect()
    }

    async fn read_from(&self, entry: &Arc<Entry>, port: &str, length: u64, wait: Duration) -> Result<Reply, Error> {
        let mut sources = self.held(port);
        sources.retain(|held| held.has_ended() && !Arc::ptr_eq(held, entry));
        sources.push(entry.clone());
        let waiting = || sources.iter().map(|source| source.unread_bytes(self.caller)).sum::<u64>();
        let (mut watch, deadline, is_behind) =
            (Watch::new(entry.session(), 0), Instant::now() + wait, waiting() >= length);
        while {
            watch.skip();
            waiting() < length && watch.snapshot.link.why_down().is_none()
        } && timeout_at(deadline, watch.changed()).await.is_ok()
        {}
        if let (Some(why), 0) = (watch.snapshot.link.why_down(), waiting()) {
            return Err(Error::new(Code::Disconnected, why).with_hint("Check the cable, and call again."));
        }
        // A reader who falls behind a stream does not hold the port, or would get ever older bytes.
        if !is_behind {
            entry.hold.extend(false);
        }

        let _turn = turn(&self.lab.registry, port).await;
        let (mut reply, mut bytes, mut lost) = (Reply::of(Status::Done), Vec::new(), 0);
        for source in &sources {
            let (unread, kept) = (source.unread(self.caller), source.session().with_log(|log| log.start()..log.end()));
            let from = unread.max(kept.start);
            let end = kept.end.min(from + length - bytes.len() as Cursor);
            self.reading(source).bytes(from..end, |_, piece| bytes.extend_from_slice(piece));
            source.has_read(self.caller, end);
            lost += from - unread;
        }
        reply.set_lost(lost);
        (reply.output, reply.omitted) = (Some(hex::encode(bytes)), Some(waiting()).filter(|count| *count > 0));
        sources.retain(|source| !Arc::ptr_eq(source, entry) && source.unread_bytes(self.caller) == 0);
        self.lab.registry.close(sources).await;
        Ok(reply)
    }
}

async fn write_to(entry: &Entry, bytes: &[u8], wait: Duration) -> Result<(), Error> {
    entry.hold.extend(true);
    let sent = timeout(wait + wire_time(entry.session(), bytes), entry.session().send(bytes)).await;
    entry.hold.extend(true);
    let stalled =
        |_| Error::new(Code::Stalled, "the port did not take all of the bytes in time; some may have arrived");
    Ok(sent.map_err(stalled)??)
}

/// Exchanges on a port open it, write to it, take from it and free it one at a time.
async fn turn(registry: &Registry, port: &str) -> Option<OwnedSemaphorePermit> {
    registry.turn(&format!("exchange on {port}")).await
}

async fn expire(registry: Registry, entry: Arc<Entry>, caller: Caller) {
    let (hold, port) = (&entry.hold, entry.origin.place());
    hold.calls.close();
    while let Some(Terms { until, .. }) = hold.terms().filter(|_| !entry.has_ended()) {
        sleep_until(until).await;
        hold.calls.wait().await;
        let _turn = turn(&registry, port).await;
        if hold.calls.is_empty() && hold.terms().is_some_and(|terms| terms.until <= Instant::now()) {
            return free(&registry, &entry, &caller).await;
        }
    }
}

async fn free(registry: &Registry, entry: &Arc<Entry>, caller: &Caller) {
    if entry.is_known_to_others(caller) {
        // They have taken the session over, and will close it.
        *lock(&entry.hold.terms) = None;
        return;
    }
    entry.session().close().await;
    if entry.unread_bytes(caller) == 0 || !entry.hold.terms().is_some_and(|terms| terms.has_written) {
        registry.close(vec![entry.clone()]).await;
    }
}
