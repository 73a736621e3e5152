//! The task behind each session: it drains the link, and reopens it when it is lost.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use boardhand_link::{Controls, Ending, LineErrors, Link, LinkError, Listener, OrLog};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    sync::{mpsc, oneshot},
    task::JoinHandle,
    time::{Instant, sleep, sleep_until},
};
use tracing::{debug, info};

use crate::{
    EventKind, JobKind, LinkState, Session, Writer,
    capture::Capture,
    crowd::{Printing, wait_for_turn},
    lock,
    share::{self, Hosting, Opened, Origin, Role, SessionUpdate},
};

const READ_BYTES: usize = 16 * 1024;
/// A pause this long is not the gap between two bytes, even through a USB adapter's 16 ms timer.
const REST: Duration = Duration::from_millis(60);
/// How long a host that is leaving may take to let go of the port.
const HANDOVER: Duration = Duration::from_millis(500);
/// How much output may wait for a reader that sets the pace.
const MAX_BACKLOG_BYTES: u64 = 1 << 20;
/// Shells give 128 plus the signal's number when they are killed, as they are by a reboot.
const KILLED: i32 = 128;

/// What the session asks of its pump. Each has a sender that signals completion, by sending or by being dropped.
pub(crate) enum PumpRequest {
    Release(oneshot::Sender<()>),
    Reclaim(oneshot::Sender<Result<(), LinkError>>),
    Drop(String, oneshot::Sender<()>),
    Close(oneshot::Sender<()>),
}

pub(crate) struct Pump {
    pub(crate) session: Arc<Session>,
    pub(crate) requests: mpsc::UnboundedReceiver<PumpRequest>,
}

/// A link whose writer is at work.
pub(crate) struct Connection {
    reader: Box<dyn AsyncRead + Send + Unpin>,
    writing: JoinHandle<()>,
    controls: Arc<dyn Controls>,
    /// The driver's counts when it was last asked.
    errors: LineErrors,
}

impl Connection {
    pub(crate) fn new(session: &Arc<Session>, Opened { link, role, memory }: Opened) -> Self {
        let Link { reader, writer, controls } = link;
        let (endpoint, baud) = (session.endpoint(), controls.uart().map(|uart| uart.baud()));
        info!(session = session.name(), baud, "the link to {} is open", endpoint.describe());
        let observed = session.clone();
        let (writer, work) = Writer::new(writer, move |write| observed.record_write(write));
        match role {
            Role::Alone => {}
            Role::Host(listener, place) => *lock(&session.hosting) = Some(Hosting::start(session, listener, place)),
            Role::Guest(guest) => {
                guest.serve(session);
                // A running job got its lease from an earlier host, so it has to end.
                lock(&session.holder).iter().filter(|job| job.is_running()).for_each(|job| job.abandoned.cancel());
                let peers = &mut lock(&session.capture).peers;
                peers.history_end += guest.history_bytes;
                peers.has_person = guest.finds_person;
                peers.guest = Some(guest);
            }
        }
        lock(&session.capture).port_file.move_to(memory);
        let client = session.endpoint().listener().and_then(Listener::client);
        session.change(|capture| capture.connect(writer, controls.clone(), client));
        let has_person = lock(&session.capture).peers.has_person;
        session.return_console_if(|taker| taker != Origin::Own && !has_person);
        Self { reader, writing: tokio::spawn(work), controls, errors: LineErrors::default() }
    }

    /// Reports the driver's new errors. This comes before the bytes go into the log, so that no reader trusts
    /// damaged bytes.
    fn pass_on_errors(&mut self, session: &Session) {
        let errors = self.controls.uart().and_then(|uart| uart.errors());
        if let Some(errors) = errors.filter(|errors| *errors != self.errors) {
            session.publish(SessionUpdate::LineErrors(errors - std::mem::replace(&mut self.errors, errors)));
        }
    }
}

impl Pump {
    pub(crate) async fn run(mut self, mut connection: Option<Connection>) {
        loop {
            let request = match &mut connection {
                Some(open) => self.drain(open).await,
                None => tokio::select! {
                    request = self.requests.recv() => request,
                    reopened = reopen(&self.session) => {
                        connection = Some(reopened);
                        continue;
                    }
                },
            };
            let listener = self.session.endpoint().listener();
            if let (Some(listener), Some(PumpRequest::Release(_) | PumpRequest::Close(_))) = (listener, &request) {
                listener.unbind();
            }
            match request {
                None => {
                    self.lose(close(connection.take()).await).await.into_iter().for_each(|it| connection = Some(it))
                }
                Some(PumpRequest::Reclaim(done)) if connection.is_some() => drop(done.send(Ok(()))),
                Some(PumpRequest::Reclaim(done)) if let Some(listener) = listener => {
                    drop(done.send(listener.bind().await.map(|()| await_client(&self.session))));
                }
                Some(PumpRequest::Reclaim(done)) => {
                    let opened = reclaim(&self.session).await;
                    drop(done.send(opened.map(|link| connection = Some(Connection::new(&self.session, link)))));
                }
                Some(PumpRequest::Release(_done)) => {
                    info!(session = self.session.name(), "releasing the port, until it is reclaimed");
                    self.session.change(|capture| capture.link = LinkState::Released);
                    leave_host(&self.session);
                    close(connection.take()).await;
                }
                Some(PumpRequest::Drop(..)) if connection.is_none() => {}
                Some(PumpRequest::Drop(why, _done)) => {
                    close(connection.take()).await;
                    lose(&self.session, Ending { exit_code: None, detail: why });
                }
                Some(PumpRequest::Close(_done)) => {
                    info!(session = self.session.name(), "closing the session");
                    let why = "the session has been closed".to_owned();
                    self.session.change(|capture| {
                        // A wait may have ended at the login prompt, and the boot must be stored as one that came up.
                        capture.rest();
                        (capture.link, capture.is_closed) = (LinkState::Ended { why, exit_code: None }, true);
                    });
                    close(connection.take()).await;
                    stop_sharing(&self.session);
                    return;
                }
            }
        }
    }

    /// Returns the next connection, if the port was another process's and could be had at once.
    async fn lose(&self, ending: Ending) -> Option<Connection> {
        let session = &self.session;
        let Some(guest) = session.guest().filter(|guest| !guest.is_port_lost.load(Relaxed)) else {
            lose(session, ending);
            stop_sharing(session);
            return None;
        };
        stop_sharing(session);
        // A flasher's loan ends by itself, and then the port is reopened like any that was busy.
        if guest.has_released.load(Relaxed) || guest.is_released() && !session.options().is_lent() {
            session.change(|capture| capture.link = LinkState::Released);
            return None;
        }
        session.change(|capture| {
            capture.post(EventKind::Disconnected, format!("{}; reconnecting", ending.detail));
            capture.link = LinkState::Lost { why: ending.detail };
        });
        // Even a port that is never reopened, as a PTY is not, is still the same one now.
        let deadline = Instant::now() + HANDOVER;
        loop {
            match open(session).await {
                Ok(opened) => return Some(Connection::new(session, opened)),
                Err(LinkError::Busy(_)) if Instant::now() < deadline => sleep(HANDOVER / 50).await,
                Err(error) if session.endpoint().reopen_interval().is_none() => {
                    end(session, format!("reconnecting failed: {error}"), None);
                    return None;
                }
                Err(_) => return None,
            }
        }
    }

    /// Captures until a request comes, or the link ends.
    async fn drain(&mut self, connection: &mut Connection) -> Option<PumpRequest> {
        let mut buffer = vec![0; READ_BYTES];
        let mut rest = std::pin::pin!(sleep(REST));
        let (mut is_resting, mut printing) = (false, None);
        let mut pacer = self.session.pacer.subscribe();
        loop {
            // Only output that the job has made available counts, so the reader can always catch up and end the
            // wait.
            let is_behind = |read: u64| {
                self.session.job().is_some_and(|job| job.progress().span.end.saturating_sub(read) > MAX_BACKLOG_BYTES)
            };
            let read = *pacer.borrow_and_update();
            let waits = read.is_some_and(is_behind);
            let stall_due = is_resting.then(|| lock(&self.session.capture).stall.due).flatten();
            tokio::select! {
                request = self.requests.recv() => return request,
                _ = pacer.changed(), if waits => rest.as_mut().reset(Instant::now() + REST),
                read = connection.reader.read(&mut buffer), if !waits => {
                    connection.pass_on_errors(&self.session);
                    let Some(length @ 1..) = read.or_log("read from the link") else {
                        self.session.change(Capture::lose_link);
                        return None;
                    };
                    let text_at = self.session.change(|capture| capture.arrive(&mut buffer[..length]));
                    announce_data(&self.session);
                    // Kernel lines do not disturb a prompt, so a flood of them does not delay noticing that the
                    // console has paused.
                    if is_resting || text_at + REST > rest.deadline() {
                        rest.as_mut().reset(Instant::now() + REST);
                    }
                    is_resting = false;
                    if printing.is_none() {
                        printing = Some(Printing::new());
                    } else if let Some(wait) = connection.controls.uart().and_then(|uart| wait_for_turn(uart.baud(), length))
                        && !lock(&self.session.holder).as_ref().is_some_and(|job| job.is_running())
                    {
                        sleep(wait).await;
                    }
                }
                () = &mut rest, if !is_resting && !waits => {
                    connection.pass_on_errors(&self.session);
                    self.session.change(|capture| capture.rest());
                    (is_resting, printing) = (true, None);
                }
                Some(()) = async { sleep_until(stall_due?).await; Some(()) } => {
                    if !lock(&self.session.capture).stall.postpone(self.session.board().last_halted()) {
                        self.session.change(Capture::stop);
                    }
                }
            }
        }
    }
}

async fn open(session: &Session) -> Result<Opened, LinkError> {
    share::join_or_open(session.endpoint(), session.options(), false).await
}

/// A host keeps its guests while the port is lent out. But if the port comes back under another name, the guests
/// must look it up again, since the old name may now be another board's.
async fn reclaim(session: &Session) -> Result<Opened, LinkError> {
    let (endpoint, options) = (session.endpoint(), session.options());
    let place = lock(&session.hosting).as_ref().map(|hosting| hosting.place.clone());
    if let Some(place) = place {
        if share::is_shared_at(&place, endpoint, options).await? {
            return share::open_unless_lent(endpoint, options).await.map(Opened::from);
        }
        stop_sharing(session);
    }
    open(session).await
}

/// Call this after the port is closed, so that the next process to ask finds it free.
fn stop_sharing(session: &Session) {
    lock(&session.hosting).take();
    leave_host(session);
}

fn leave_host(session: &Session) {
    let has_person = lock(&session.holder).as_ref().is_some_and(|job| job.kind == JobKind::Person && job.is_running());
    session.change(|capture| capture.peers.guest.take().inspect(|_| capture.forget_others(has_person)));
}

async fn close(connection: Option<Connection>) -> Ending {
    let Some(Connection { reader, writing, controls, .. }) = connection else {
        return Ending::default();
    };
    writing.abort();
    drop((writing.await, reader));
    controls.close().await
}

pub(crate) fn await_client(session: &Session) {
    session.change(|capture| capture.link = LinkState::Lost { why: "no client is connected".into() });
}

/// The words are always the same, so that repeats fold into one event.
fn announce_data(session: &Session) {
    if session.endpoint().listener().is_some() && !session.job().is_some_and(|job| job.is_running()) {
        session
            .change(|capture| capture.post(EventKind::Data, "the client has sent bytes; read the session to see them"));
    }
}

fn lose(session: &Session, ending: Ending) {
    let endpoint = session.endpoint();
    let has_left = ending.exit_code.is_some_and(|code| code < KILLED) || !endpoint.reopens_after(&ending);
    let Ending { exit_code, detail: why } = ending;
    if has_left || endpoint.reopen_interval().is_none() {
        let reason = if has_left { "the other side meant to end it" } else { "this kind of link never is" };
        debug!(session = session.name(), "the link is not reopened, because {reason}");
        return end(session, why, exit_code);
    }
    let next = if endpoint.listener().is_some() { "listening for the next client" } else { "reconnecting" };
    session.change(|capture| {
        capture.post(EventKind::Disconnected, format!("{why}; {next}"));
        capture.link = LinkState::Lost { why };
    });
}

fn end(session: &Session, why: String, exit_code: Option<i32>) {
    session.change(|capture| {
        if session.endpoint().announces_end() {
            capture.post(EventKind::Closed, format!("{why}; the log can still be read"));
        }
        capture.link = LinkState::Ended { why, exit_code };
    });
}

/// Tries a lost link until it opens. Never returns for one that was released or has ended.
async fn reopen(session: &Arc<Session>) -> Connection {
    let mut last_error = String::new();
    while let (LinkState::Lost { .. }, Some(interval)) = (session.snapshot().link, session.endpoint().reopen_interval())
    {
        sleep(interval).await;
        match open(session).await {
            Ok(link) => return Connection::new(session, link),
            Err(error) if error.is_transient() => {
                if std::mem::replace(&mut last_error, error.to_string()) != last_error {
                    debug!(
                        session = session.name(),
                        "could not reopen the link, and will try every {interval:?}: {error}"
                    );
                }
            }
            Err(error) => end(session, format!("reconnecting failed: {error}"), None),
        }
    }
    std::future::pending().await
}
