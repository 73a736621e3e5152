//! Bytes to and from a serial port, for a caller who keeps no session.
//!
//! A device answers before the call that reads its answer is made. So the port stays open for a
//! while, and what follows a write is kept until it has been read, also after the port is free again.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use boardhand_api::{Code, Error, OperationResult, Reply, Status};
use boardhand_console::Cursor;
use boardhand_lab::{
    Caller, Context, Entry, Operation, Registry, links,
    ops::{open::Open, send::wire_time},
    sessions,
};
use boardhand_session::{Watch, lock};
use serde::Serialize;
use tokio::{
    sync::OwnedSemaphorePermit,
    time::{Instant, sleep_until, timeout, timeout_at},
};
use tokio_util::task::TaskTracker;

/// Long enough for most devices to answer, and short enough for a flasher to get the port.
const KEEP_OPEN: Duration = Duration::from_secs(10);

#[derive(Serialize)]
pub struct Exchange {
    /// A serial port, with its settings.
    pub target: String,
    #[serde(skip)]
    pub write: Vec<u8>,
    /// How many bytes to wait for.
    pub read: u32,
    pub timeout: Duration,
}

#[derive(Default)]
pub struct ExchangeResult {
    /// What was read, with secrets masked.
    pub bytes: Vec<u8>,
    /// How many more are waiting.
    pub unread: u64,
    pub lost_bytes: u64,
}

impl OperationResult for ExchangeResult {}

/// Keeps a session open that an exchange has opened.
#[derive(Default)]
struct KeepOpen {
    /// `None` for any other session.
    lease: Mutex<Option<Lease>>,
    /// The exchanges that are using the session now.
    calls: TaskTracker,
}

#[derive(Clone, Copy)]
struct Lease {
    until: Instant,
    has_written: bool,
}

impl KeepOpen {
    fn of(entry: &Entry) -> Arc<Self> {
        entry.extensions.get()
    }

    fn lease(&self) -> Option<Lease> {
        *lock(&self.lease)
    }

    fn extend(&self, writes: bool) {
        if let Some(lease) = &mut *lock(&self.lease) {
            *lease = Lease { until: Instant::now() + KEEP_OPEN, has_written: lease.has_written || writes };
        }
    }
}

#[async_trait]
impl Operation for Exchange {
    const NAME: &'static str = "exchange";
    type Output = ExchangeResult;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<ExchangeResult>, Error> {
        let Self { target, write, read, timeout: wait } = self;
        let open = Open { target: Some(target), ..Open::default() };
        let origin = links::origin(cx, sessions::target(cx, open.target.as_deref())?, &open);
        let port = origin.port.as_deref().filter(|_| origin.serial.is_some());
        let port = port.ok_or_else(|| Error::invalid("the target is no serial port"))?;

        let turn = turn(cx.registry(), port).await;
        for held in
            held_sessions(cx, port).iter().filter(|held| !held.has_ended() && held.origin.identity != origin.identity)
        {
            free(cx.registry(), held, cx.caller).await;
        }
        let (entry, is_new) = sessions::connect(cx, &open, true).await?;
        let _call = KeepOpen::of(&entry).calls.token();
        if is_new {
            *lock(&KeepOpen::of(&entry).lease) = Some(Lease { until: Instant::now() + KEEP_OPEN, has_written: false });
            tokio::spawn(expire(cx.registry().clone(), entry.clone(), cx.caller.clone()));
        } else if entry.last_reported(cx.caller).is_none() {
            // Another caller has opened the session, so what it has received so far is not meant for this one.
            entry.mark_read(cx.caller, entry.session().snapshot().end);
        }
        entry.report_state(cx.caller);
        if !write.is_empty() {
            write_to(&entry, &write, wait).await?;
        }
        drop(turn);
        if read == 0 { Ok(Reply::of(Status::Done)) } else { read_from(cx, &entry, port, read.into(), wait).await }
    }
}

/// The sessions that exchanges have opened on `port`, oldest first.
fn held_sessions(cx: &Context<'_>, port: &str) -> Vec<Arc<Entry>> {
    let is_held =
        |entry: &Arc<Entry>| KeepOpen::of(entry).lease().is_some() && entry.origin.port.as_deref() == Some(port);
    cx.registry().entries().into_iter().filter(is_held).collect()
}

async fn read_from(
    cx: &Context<'_>,
    entry: &Arc<Entry>,
    port: &str,
    length: u64,
    wait: Duration,
) -> Result<Reply<ExchangeResult>, Error> {
    let mut sources = held_sessions(cx, port);
    sources.retain(|held| held.has_ended() && !Arc::ptr_eq(held, entry));
    sources.push(entry.clone());
    let waiting = || sources.iter().map(|source| source.unread_bytes(cx.caller)).sum::<u64>();
    let (mut watch, deadline, is_behind) = (Watch::new(entry.session(), 0), Instant::now() + wait, waiting() >= length);
    while {
        watch.skip();
        waiting() < length && watch.snapshot.link.why_down().is_none()
    } && timeout_at(deadline, watch.changed()).await.is_ok()
    {}
    if let (Some(why), 0) = (watch.snapshot.link.why_down(), waiting()) {
        return Err(Error::new(Code::Disconnected, why).with_hint("Check the cable, and call again."));
    }
    // A reader who falls behind a stream must not keep the port open, or it would get older and older bytes.
    if !is_behind {
        KeepOpen::of(entry).extend(false);
    }

    let _turn = turn(cx.registry(), port).await;
    let (mut bytes, mut lost_bytes) = (Vec::new(), 0);
    for source in &sources {
        let (unread, kept) = (source.unread(cx.caller), source.session().with_log(|log| log.start()..log.end()));
        let from = unread.max(kept.start);
        let end = kept.end.min(from + length - bytes.len() as Cursor);
        cx.reporter(source).reader().bytes(from..end, |_, piece| bytes.extend_from_slice(piece));
        source.mark_read(cx.caller, end);
        lost_bytes += from - unread;
    }
    let result = ExchangeResult { bytes, unread: waiting(), lost_bytes };
    sources.retain(|source| !Arc::ptr_eq(source, entry) && source.unread_bytes(cx.caller) == 0);
    cx.registry().close(sources).await;
    Ok(Reply::done(result))
}

async fn write_to(entry: &Entry, bytes: &[u8], wait: Duration) -> Result<(), Error> {
    KeepOpen::of(entry).extend(true);
    let sent = timeout(wait + wire_time(entry.session(), bytes), entry.session().send(bytes)).await;
    KeepOpen::of(entry).extend(true);
    let stalled =
        |_| Error::new(Code::Stalled, "the port did not take all of the bytes in time; some may have arrived");
    Ok(sent.map_err(stalled)??)
}

/// Exchanges on a port open it, write to it, take from it and free it one at a time.
async fn turn(registry: &Registry, port: &str) -> Option<OwnedSemaphorePermit> {
    registry.turn(&format!("exchange on {port}")).await
}

/// Frees the port once its lease has run out and no exchange is using it.
async fn expire(registry: Registry, entry: Arc<Entry>, caller: Caller) {
    let (keep_open, port) = (KeepOpen::of(&entry), entry.origin.place());
    keep_open.calls.close();
    while let Some(Lease { until, .. }) = keep_open.lease().filter(|_| !entry.has_ended()) {
        sleep_until(until).await;
        keep_open.calls.wait().await;
        let _turn = turn(&registry, port).await;
        if keep_open.calls.is_empty() && keep_open.lease().is_some_and(|lease| lease.until <= Instant::now()) {
            return free(&registry, &entry, &caller).await;
        }
    }
}

async fn free(registry: &Registry, entry: &Arc<Entry>, caller: &Caller) {
    if entry.is_known_to_others(caller) {
        // They have taken the session over, and will close it.
        *lock(&KeepOpen::of(entry).lease) = None;
        return;
    }
    entry.session().close().await;
    if entry.unread_bytes(caller) == 0 || !KeepOpen::of(entry).lease().is_some_and(|lease| lease.has_written) {
        registry.close(vec![entry.clone()]).await;
    }
}
