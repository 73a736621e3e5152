//! Serving a port's guests. Each follows the log like any reader, so none can hold up capture.

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use boardhand_console::Cursor;
use boardhand_link::OrLog;
use tokio::{
    io::{AsyncBufReadExt, AsyncWrite, BufReader},
    sync::mpsc,
    time::{sleep, timeout},
};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};
use tracing::debug;

use super::{
    SessionUpdate,
    protocol::{Hello, PortState, ToGuest, VERSION, Welcome, send_message},
    requests::GuestRequests,
    transport::{Incoming, Listener},
};
use crate::{LinkState, Session, lock};

/// Enough for a screenful or a panic, from which a guest learns the board's state.
const HISTORY_BYTES: Cursor = 32 * 1024;
const STRIDE: Cursor = 32 * 1024;
/// A guest that lets this many messages pile up is dropped. If it is alive, it joins again.
const MAX_QUEUED: usize = 4096;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(200);

/// A message, which follows the log's bytes up to its cursor.
type Queued = (Cursor, ToGuest);

/// Dropping it sends the guests away.
pub(crate) struct Hosting {
    pub(crate) place: PathBuf,
    _accepting: AbortOnDropHandle<()>,
    _ends: DropGuard,
}

/// A guest, as its host's session knows it.
#[derive(Clone)]
pub(crate) struct GuestHandle {
    pub(super) id: u64,
    queue: mpsc::Sender<Queued>,
    pub(super) dropped: CancellationToken,
}

impl GuestHandle {
    /// `false` if it has gone.
    pub(super) fn send_update(&self, at: Cursor, update: &SessionUpdate) -> bool {
        self.send(at, ToGuest::SessionUpdate(update.clone()))
    }

    pub(super) fn send(&self, at: Cursor, message: ToGuest) -> bool {
        self.queue.try_send((at, message)).inspect_err(|_| self.dropped.cancel()).is_ok()
    }
}

impl Hosting {
    pub(crate) fn start(session: &Arc<Session>, mut listener: Listener, place: PathBuf) -> Self {
        let (session, ended) = (session.clone(), CancellationToken::new());
        let _ends = ended.clone().drop_guard();
        let accepting = tokio::spawn(async move {
            for id in 0.. {
                match listener.accept().await {
                    Ok(checked) => {
                        let (session, ended) = (session.clone(), ended.child_token());
                        let serving = async move { serve(session, id, checked.await?, ended).await };
                        tokio::spawn(async move { serving.await.or_log("serve a process that shares the port") });
                    }
                    // As when there are no descriptors left.
                    Err(error) => {
                        debug!("could not accept a process that wants to share the port: {error}");
                        sleep(FLUSH_TIMEOUT).await;
                    }
                }
            }
        });
        Self { place, _accepting: AbortOnDropHandle::new(accepting), _ends }
    }
}

async fn serve(session: Arc<Session>, id: u64, stream: Incoming, ended: CancellationToken) -> io::Result<()> {
    let (reader, mut writer) = tokio::io::split(stream);
    let mut lines = BufReader::new(reader).lines();
    let hello: Hello = serde_json::from_str(&lines.next_line().await?.unwrap_or_default())?;
    debug!(session = session.name(), "process {} joins the port as a guest", hello.process);
    let (queue, queued) = mpsc::channel(MAX_QUEUED);
    let guest = GuestHandle { id, queue, dropped: ended.clone() };
    let (at, history_bytes) = admit(&session, &guest, hello.wants_history);
    let (port, board) = (port(&session), session.board().name().to_owned());
    let has_person = lock(&session.capture).peers.has_person;
    let welcome = Welcome { version: VERSION, process: std::process::id(), history_bytes, port, board, has_person };
    let mut requests = GuestRequests::new(&session, guest, hello.process);
    send_message(&mut writer, &welcome).await?;
    let mut feeding = std::pin::pin!(feed(&session, at, queued, writer, &ended));
    tokio::select! {
        result = requests.serve(lines) => result,
        result = &mut feeding => result,
        () = ended.cancelled() => timeout(FLUSH_TIMEOUT, feeding).await?,
    }
}

/// Where the guest starts to read, and how much of that is history.
fn admit(session: &Session, guest: &GuestHandle, wants_history: bool) -> (Cursor, u64) {
    let capture = &mut *lock(&session.capture);
    let end = capture.log.end();
    let (mut start, bytes) = capture.log.read(end.saturating_sub(if wants_history { HISTORY_BYTES } else { 0 })..end);
    if start > 0 {
        start += bytes.iter().position(|byte| *byte == b'\n').map_or(0, |at| at as Cursor + 1);
    }
    for update in
        [SessionUpdate::Person(capture.peers.has_person), SessionUpdate::CommandRunning(capture.is_command_running)]
    {
        guest.send_update(end, &update);
    }
    if capture.last_input.is_some() {
        let (enters, is_persons) = (capture.tracker.is_answering(), capture.peers.is_persons_turn);
        guest.send_update(
            end,
            &SessionUpdate::Input { last: capture.last_input, enters, interrupts: false, is_persons },
        );
    }
    capture.peers.guests.push(guest.clone());
    (start, end - start)
}

fn port(session: &Session) -> PortState {
    let link = lock(&session.capture).link.clone();
    PortState {
        baud: link.uart().map(|uart| uart.baud()),
        is_released: matches!(link, LinkState::Released),
        lacks_break: link.uart().is_some_and(|uart| !uart.can_break()),
        sees_framing: link.uart().is_some_and(|uart| uart.sees_framing()),
    }
}

/// Sends the log from `at` on, with each queued message in its place.
async fn feed(
    session: &Session,
    mut at: Cursor,
    mut queued: mpsc::Receiver<Queued>,
    mut writer: impl AsyncWrite + Unpin,
    ended: &CancellationToken,
) -> io::Result<()> {
    let (mut changed, mut told, mut next) = (session.board().changed.subscribe(), None, None);
    // A guest that gets no history has nothing else to match its cursors with ours.
    send_message(&mut writer, &ToGuest::Data(at, String::new())).await?;
    loop {
        changed.mark_unchanged();
        let is_last = ended.is_cancelled();
        // The log's end is read first, so that no message can be queued for a cursor that has already been sent.
        let end = session.with_log(|log| log.end());
        let message: Option<Queued> = next.take().or_else(|| queued.try_recv().ok());
        let upto = message.as_ref().map_or(end, |(upto, _)| *upto);
        while at < upto {
            let (start, bytes) = session.with_log(|log| {
                let start = at.max(log.start());
                log.read(start..upto.min(start + STRIDE))
            });
            if start > at {
                send_message(&mut writer, &ToGuest::Missed(start - at)).await?;
            }
            at = start + bytes.len() as Cursor;
            send_message(&mut writer, &ToGuest::Data(start, hex::encode(bytes))).await?;
        }
        let now = port(session);
        if told.replace(now) != Some(now) {
            send_message(&mut writer, &ToGuest::Port(now)).await?;
        }
        match message {
            Some((_, message)) => send_message(&mut writer, &message).await?,
            None if is_last => break,
            None => tokio::select! {
                message = queued.recv() => next = message,
                _ = changed.changed() => {}
                () = ended.cancelled() => {}
            },
        }
    }
    let lost = {
        let capture = lock(&session.capture);
        capture.link.why_down().filter(|_| !capture.is_closed).map(str::to_owned)
    };
    match lost {
        Some(why) => send_message(&mut writer, &ToGuest::Lost(why)).await,
        None => Ok(()),
    }
}
