//! Doing what a guest asks of the port.

use std::{collections::HashMap, io, sync::Arc, time::Duration};

use boardhand_link::{LinkError, ModemLines};
use tokio::{
    io::{AsyncBufRead, Lines},
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep},
};

use super::{
    Control, GuestHandle, SessionUpdate, TapRequest,
    protocol::{RemoteError, ToGuest, ToHost},
    update::Origin,
};
use crate::{EventKind, JobKind, Lease, Session, Tap, lease::LeaseWait, lock};

/// A guest that keeps the lease for longer after it was told to give up is taken for frozen.
const GIVE_UP_TIMEOUT: Duration = Duration::from_secs(10);
const LOAN_CHECK: Duration = Duration::from_millis(50);
/// For a port that belongs to the chip itself, and is gone while that restarts.
const PORT_RETURN: Duration = Duration::from_secs(15);

/// One guest's requests. Dropping it gives up whatever the guest held.
pub(super) struct GuestRequests {
    session: Arc<Session>,
    guest: GuestHandle,
    process: u32,
    /// For each of its leases, a sender that signals the job's commit. Dropping the sender ends the lease.
    leases: HashMap<u64, mpsc::UnboundedSender<()>>,
    tap: Option<Tap>,
    is_tap_paused: bool,
}

impl GuestRequests {
    pub(super) fn new(session: &Arc<Session>, guest: GuestHandle, process: u32) -> Self {
        Self { session: session.clone(), guest, process, leases: HashMap::new(), tap: None, is_tap_paused: false }
    }

    pub(super) async fn serve(&mut self, mut lines: Lines<impl AsyncBufRead + Unpin>) -> io::Result<()> {
        let mut requests = JoinSet::new();
        loop {
            let (session, answer) = (self.session.clone(), self.answerer());
            let line = tokio::select! {
                line = lines.next_line() => line?,
                Some(bytes) = async { Some(self.tap.as_mut()?.read().await) }, if !self.is_tap_paused => {
                    answer(ToGuest::Tapped(hex::encode(bytes)));
                    continue;
                }
            };
            let Some(line) = line else { return Ok(()) };
            while requests.try_join_next().is_some() {}
            match serde_json::from_str(&line)? {
                ToHost::SessionUpdate(update) => session.apply(update, Origin::Guest(self.guest.id)),
                ToHost::Write(id, digits) => {
                    let bytes = hex::decode(digits).map_err(io::Error::other)?;
                    let write = async move { session.writer()?.for_guest().write(&bytes).await };
                    requests.spawn(async move { answer(ToGuest::Done(id, write.await.map_err(RemoteError::from))) });
                }
                // Not cut short by the guest's leaving: a break has to end.
                ToHost::Control(id, request) => {
                    let process = self.process;
                    tokio::spawn(async move {
                        answer(ToGuest::Done(id, control(&session, request, process).await.map_err(RemoteError::from)));
                    });
                }
                ToHost::Take(id, label, wait) => {
                    let (commit, commits) = mpsc::unbounded_channel();
                    self.leases.insert(id, commit);
                    let dropped = self.guest.dropped.clone();
                    tokio::spawn(async move {
                        if hold(session, id, label, wait, commits, answer).await.is_err() {
                            dropped.cancel();
                        }
                    });
                }
                ToHost::Committed(id) => drop(self.leases.get(&id).map(|commit| commit.send(()))),
                ToHost::End(id) => drop(self.leases.remove(&id)),
                ToHost::Tap(step) => self.tap(step),
            }
        }
    }

    fn tap(&mut self, step: TapRequest) {
        match step {
            TapRequest::Open => {
                self.tap.get_or_insert_with(|| Tap::open(&self.session));
                self.is_tap_paused = false;
            }
            TapRequest::PassOn(digits) => {
                self.tap.iter().for_each(|tap| tap.pass_on(hex::decode(&digits).unwrap_or_default()));
            }
            TapRequest::Pause => {
                self.is_tap_paused = true;
                self.answerer()(ToGuest::Paused);
            }
            // Unless the next has been opened meanwhile.
            TapRequest::Close => drop(self.tap.take_if(|_| self.is_tap_paused)),
        }
    }

    fn answerer(&self) -> impl Fn(ToGuest) + use<> {
        let (session, guest) = (self.session.clone(), self.guest.clone());
        move |message| _ = guest.send(session.with_log(|log| log.end()), message)
    }
}

impl Drop for GuestRequests {
    fn drop(&mut self) {
        tracing::debug!(session = self.session.name(), "process {} no longer shares the port", self.process);
        lock(&self.session.capture).peers.guests.retain(|other| other.id != self.guest.id);
        // If this process is the one that leaves the port, the guest's person keeps the console.
        if lock(&self.session.hosting).is_some() {
            self.session.return_console_if(|taker| taker == Origin::Guest(self.guest.id));
        }
        // It may have died in the middle of a line, which the next to speak then clears.
        if !self.leases.is_empty() {
            self.session.publish(SessionUpdate::Input {
                last: Some(b' '),
                enters: false,
                interrupts: false,
                is_persons: false,
            });
        }
        if !self.leases.is_empty() && self.session.options().is_lent() {
            tokio::spawn(reclaim_after_loan(self.session.clone()));
        }
    }
}

/// Reclaims the port on behalf of a guest that has exited while its flasher was still running.
async fn reclaim_after_loan(session: Arc<Session>) {
    while session.options().is_lent() {
        sleep(LOAN_CHECK).await;
    }
    let deadline = Instant::now() + PORT_RETURN;
    while session.reclaim().await.is_err_and(|error| error.is_transient()) && Instant::now() < deadline {
        sleep(LOAN_CHECK).await;
    }
}

struct Frozen;

/// Holds the lease for a guest, until `commits` closes.
async fn hold(
    session: Arc<Session>,
    id: u64,
    label: Option<String>,
    wait: LeaseWait,
    mut commits: mpsc::UnboundedReceiver<()>,
    answer: impl Fn(ToGuest),
) -> Result<(), Frozen> {
    let kind = if label.is_some() { JobKind::Guest } else { JobKind::Person };
    let label = label.unwrap_or_default();
    let lease = tokio::select! {
        lease = Lease::acquire(&session, kind, &label, wait) => lease,
        None = commits.recv() => return Ok(()),
    };
    let lease = match lease {
        Ok(lease) => lease,
        Err(failure) => {
            answer(ToGuest::Done(id, Err(failure.into())));
            return Ok(());
        }
    };
    answer(ToGuest::Done(id, Ok(())));
    let follow = async {
        while commits.recv().await.is_some() {
            lease.job().commit();
        }
    };
    let run_out = async {
        lease.job().abandoned.cancelled().await;
        answer(ToGuest::Abandon(id));
        sleep(GIVE_UP_TIMEOUT).await;
    };
    tokio::select! {
        () = follow => Ok(()),
        () = run_out => Err(Frozen),
    }
}

async fn control(session: &Session, request: Control, process: u32) -> Result<(), LinkError> {
    let link = session.snapshot().link;
    let uart =
        || link.uart().ok_or_else(|| LinkError::Unsupported(link.why_down().unwrap_or("it has no lines").into()));
    match request {
        Control::Baud(baud) => uart()?.set_baud(baud).await,
        Control::Lines { dtr, rts } => uart()?.set_lines(ModemLines { dtr, rts }).await,
        Control::Break(length) => uart()?.send_break(length).await,
        Control::Release => {
            session.release().await;
            let detail = format!("process {process}, which shares the port, has lent it to another program");
            session.change(|capture| capture.post(EventKind::Disconnected, detail));
            Ok(())
        }
        Control::Reclaim => session.reclaim().await,
    }
}
