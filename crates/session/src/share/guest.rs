//! A link that leads to another process, which has the port.

use std::{
    collections::HashMap,
    io,
    path::Path,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use boardhand_console::Note;
use boardhand_link::{Controls, Ending, Link, LinkError, ModemLines, Uart, wait_at_most};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, BufReader},
    sync::{mpsc, oneshot},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    Control, Opened, Role, SessionUpdate, TapRequest,
    protocol::{Hello, PortState, RemoteError, ToGuest, ToHost, VERSION, Welcome, send_message},
    stream::{Reader, Sender},
    transport,
    update::Origin,
};
use crate::{Failure, Job, JobKind, Session, lease::LeaseWait, lock};

/// A host that takes this much longer than it should is taken for frozen.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const FLUSH_TIMEOUT: Duration = Duration::from_millis(200);

pub(super) type Answer = oneshot::Receiver<Result<(), RemoteError>>;

pub(crate) struct Guest {
    pub(crate) host_process: u32,
    pub(crate) host_board: String,
    pub(crate) history_bytes: u64,
    pub(crate) finds_person: bool,
    /// Set while the release was ours, so that we stay away from the port even if the host leaves.
    pub(crate) has_released: AtomicBool,
    /// Whether the host has lost the port, rather than left.
    pub(crate) is_port_lost: AtomicBool,
    outbox: mpsc::UnboundedSender<ToHost>,
    last_id: AtomicU64,
    /// How much greater our cursors are than the host's.
    offset: AtomicI64,
    closed: CancellationToken,
    state: Mutex<State>,
}

struct State {
    session: Weak<Session>,
    port: PortState,
    /// `None` once nothing more can come.
    asked: Option<HashMap<u64, oneshot::Sender<Result<(), RemoteError>>>>,
    lease: Option<(u64, Arc<Job>)>,
    ending: String,
}

/// The host's lease. Dropping it gives it back, or withdraws the request.
pub(crate) struct Grant {
    guest: Arc<Guest>,
    id: u64,
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.guest.send(ToHost::End(self.id));
    }
}

impl Guest {
    /// `None` if there is no host.
    pub(super) async fn join(place: &Path, wants_history: bool) -> Result<Option<Opened>, LinkError> {
        let greet = async {
            let (reader, mut writer) = tokio::io::split(transport::connect(place).await?);
            send_message(&mut writer, &Hello { process: std::process::id(), wants_history }).await?;
            let mut lines = BufReader::new(Box::new(reader) as Box<dyn AsyncRead + Send + Unpin>).lines();
            let welcome: Welcome = serde_json::from_str(&lines.next_line().await?.unwrap_or_default())?;
            io::Result::Ok((welcome, lines, writer))
        };
        let silent = |_| LinkError::Busy("another boardhand has this port, and does not answer".into());
        let Ok((welcome, lines, mut writer)) = timeout(ANSWER_TIMEOUT, greet).await.map_err(silent)? else {
            return Ok(None);
        };
        let Welcome { version, process, history_bytes, port, board: host_board, has_person: finds_person } = welcome;
        if version != VERSION {
            return Err(LinkError::Busy(format!(
                "process {process} has this port, and is another version of boardhand"
            )));
        }
        tracing::debug!("process {process} has the port, so it is shared through that process");
        let (outbox, mut messages) = mpsc::unbounded_channel();
        let state = State {
            session: Weak::new(),
            port,
            asked: Some(HashMap::new()),
            lease: None,
            ending: format!("process {process}, which had the port, has left it"),
        };
        let (has_released, is_port_lost, last_id, offset, closed) = Default::default();
        let (host_process, state) = (process, Mutex::new(state));
        let guest = Arc::new(Self {
            host_process,
            host_board,
            finds_person,
            history_bytes,
            has_released,
            is_port_lost,
            outbox,
            last_id,
            offset,
            closed,
            state,
        });
        let closed: CancellationToken = guest.closed.clone();
        tokio::spawn(async move {
            // Messages that were queued before the close are still sent.
            while let Some(Some(message)) = tokio::select! {
                biased;
                message = messages.recv() => Some(message),
                () = closed.cancelled() => None,
            } {
                send_message(&mut writer, &message).await?;
            }
            io::Result::Ok(())
        });
        let (reader, writer) = (Reader::new(guest.clone(), lines), Sender::new(guest.clone()));
        let link = Link { reader: Box::new(reader), writer: Box::new(writer), controls: guest.clone() };
        Ok(Some(Opened { link, role: Role::Guest(guest), memory: None }))
    }

    pub(crate) fn serve(&self, session: &Arc<Session>) {
        lock(&self.state).session = Arc::downgrade(session);
    }

    pub(crate) fn is_released(&self) -> bool {
        lock(&self.state).port.is_released
    }

    pub(crate) fn has_left(&self) -> bool {
        self.closed.is_cancelled()
    }

    pub(super) fn send_update(&self, update: SessionUpdate) {
        self.send(ToHost::SessionUpdate(update.shifted(-self.offset.load(Relaxed))));
    }

    pub(crate) fn tap(&self, step: TapRequest) {
        self.send(ToHost::Tap(step));
    }

    pub(crate) async fn control(&self, request: Control) -> Result<(), LinkError> {
        let length = if let Control::Break(length) = request { length } else { Duration::ZERO };
        let (_, answer) = self.ask(|id| ToHost::Control(id, request));
        Ok(self.await_answer(answer, length).await?)
    }

    /// Gets the host's lease for `job`, which has ours, and keeps it until the job has ended.
    pub(crate) async fn lease(
        self: Arc<Self>,
        job: Arc<Job>,
        session: Arc<Session>,
        wait: LeaseWait,
    ) -> Result<(), Failure> {
        let label = (job.kind != JobKind::Person).then(|| job.label.clone());
        let (id, answer) = self.ask(|id| ToHost::Take(id, label, wait));
        let grant = Grant { guest: self.clone(), id };
        lock(&self.state).lease = Some((id, job.clone()));
        self.await_answer(answer, if let LeaseWait::AtMost(time) = wait { time } else { Duration::MAX }).await?;
        tokio::spawn(async move {
            job.until(|progress| progress.committed_at.is_some()).await;
            self.send(ToHost::Committed(id));
            job.ended().await;
            // The job's last bytes, such as the key that clears its line, must not follow another's first.
            if let Ok(writer) = session.writer() {
                wait_at_most(FLUSH_TIMEOUT, writer.write(&[])).await;
            }
            drop(grant);
        });
        Ok(())
    }

    pub(super) fn ask(&self, request: impl FnOnce(u64) -> ToHost) -> (u64, Answer) {
        let (id, (done, answer)) = (self.last_id.fetch_add(1, Relaxed), oneshot::channel());
        if let Some(asked) = &mut lock(&self.state).asked {
            asked.retain(|_, done| !done.is_closed());
            asked.insert(id, done);
        }
        self.send(request(id));
        (id, answer)
    }

    async fn await_answer(&self, answer: Answer, due_in: Duration) -> Result<(), RemoteError> {
        let frozen = |_| RemoteError::busy(format!("process {} has the port, and does not answer", self.host_process));
        let answer = timeout(due_in.saturating_add(ANSWER_TIMEOUT), answer).await.map_err(frozen)?;
        answer.unwrap_or_else(|_| Err(RemoteError::other(&lock(&self.state).ending)))
    }

    fn send(&self, message: ToHost) {
        // If the host has gone, the reader finds that out.
        _ = self.outbox.send(message);
    }

    /// Handles a message from the host, and returns its bytes for the log. The pump calls it when the log has all
    /// earlier bytes.
    pub(super) fn handle_message(&self, message: ToGuest) -> Vec<u8> {
        let Some(session) = lock(&self.state).session.upgrade() else { return Vec::new() };
        let end = session.with_log(|log| log.end());
        match message {
            ToGuest::Data(cursor, bytes) => {
                self.offset.store(end as i64 - cursor as i64, Relaxed);
                return hex::decode(bytes).unwrap_or_default();
            }
            ToGuest::Tapped(digits) => session.change(|capture| match &mut capture.tapped {
                Some(tapped) => tapped.extend(hex::decode(digits).unwrap_or_default()),
                None => self.tap(TapRequest::PassOn(digits)),
            }),
            ToGuest::Paused => self.tap(TapRequest::Close),
            ToGuest::Missed(bytes) => session.change(|capture| {
                let text = format!("[boardhand: {bytes} bytes were missed here, as this process fell behind]");
                capture.log.annotate(Note::new(end..end, Some(text)));
                capture.log.note_gap(bytes);
            }),
            ToGuest::SessionUpdate(update) => session.apply(update.shifted(self.offset.load(Relaxed)), Origin::Host),
            ToGuest::Done(id, result) => {
                let done = lock(&self.state).asked.as_mut().and_then(|asked| asked.remove(&id));
                drop(done.map(|done| done.send(result)));
            }
            ToGuest::Abandon(id) => {
                lock(&self.state).lease.iter().filter(|(held, _)| *held == id).for_each(|(_, job)| job.give_way());
            }
            ToGuest::Port(port) => session.change(|_| {
                let state = &mut *lock(&self.state);
                state.port = PortState { baud: port.baud.or(state.port.baud), ..port };
            }),
            ToGuest::Lost(why) => {
                self.is_port_lost.store(true, Relaxed);
                lock(&self.state).ending = why;
            }
        }
        Vec::new()
    }
}

#[async_trait]
impl Controls for Guest {
    fn uart(&self) -> Option<&dyn Uart> {
        lock(&self.state).port.baud.map(|_| self as &dyn Uart)
    }

    async fn close(&self) -> Ending {
        self.closed.cancel();
        let state = &mut *lock(&self.state);
        state.asked = None;
        Ending { exit_code: None, detail: state.ending.clone() }
    }
}

#[async_trait]
impl Uart for Guest {
    fn baud(&self) -> u32 {
        lock(&self.state).port.baud.unwrap_or_default()
    }

    async fn set_baud(&self, baud: u32) -> Result<(), LinkError> {
        self.control(Control::Baud(baud)).await
    }

    async fn set_lines(&self, ModemLines { dtr, rts }: ModemLines) -> Result<(), LinkError> {
        self.control(Control::Lines { dtr, rts }).await
    }

    fn can_break(&self) -> bool {
        !lock(&self.state).port.lacks_break
    }

    fn sees_framing(&self) -> bool {
        lock(&self.state).port.sees_framing
    }

    async fn send_break(&self, length: Duration) -> Result<(), LinkError> {
        self.control(Control::Break(length)).await
    }
}
