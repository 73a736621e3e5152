//! A person at a session, beside the agents.
//!
//! A line that a person is typing holds the lease as a command does, so neither can cut into the
//! other. Keys that come meanwhile wait, except Ctrl-C and the answer to a password prompt.

mod keys;
mod line;
mod view;

use std::{pin::Pin, sync::Arc, time::Duration};

use boardhand_link::wait_at_most;
use boardhand_triage::Prompt;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use self::line::{CommandFinder, OpenLine};
pub use self::view::{View, ViewUpdate};
use crate::{
    EventKind, Failure, JobKind, Lease, Session, Watch, lease::LeaseWait, lock, session::input, share::SessionUpdate,
};

const CTRL_C: u8 = 0x03;
const CTRL_U: u8 = 0x15;
/// A wait that is shorter than this passes unnoticed.
const NOTICE_DELAY: Duration = Duration::from_millis(400);
const MAX_WAITING_BYTES: usize = 1 << 20;
const HELD_BACK: &str = "Someone else is using the console, so your keys wait. Ctrl-C drops them and interrupts.";

/// Dropping it gives the console back.
pub struct Attachment {
    session: Arc<Session>,
    requests: mpsc::UnboundedSender<Request>,
}

enum Request {
    Press(Vec<u8>),
    Take,
    GiveBack,
}

impl Attachment {
    /// `view` gets what the person should be told.
    pub fn new(session: &Arc<Session>, view: &View) -> Self {
        let (requests, received) = mpsc::unbounded_channel();
        tokio::spawn(KeyForwarder::new(session, view.update_sender()).run(received));
        Self { session: session.clone(), requests }
    }

    pub fn session(&self) -> &str {
        self.session.name()
    }

    /// Where the session leads, and through whom.
    pub fn describe(&self) -> String {
        let through = self.session.host_process().map(|process| format!(", through process {process}"));
        format!("Attached to {}{}", self.session.endpoint().describe(), through.unwrap_or_default())
    }

    /// Whether the other side can be told the size of the person's terminal.
    pub fn can_resize(&self) -> bool {
        self.session.endpoint().has_terminal() && !self.session.endpoint().was_running()
    }

    /// `keys` are in UTF-8, as a terminal sends them.
    pub fn press(&self, keys: &[u8]) {
        self.request(Request::Press(keys::for_board(keys, self.session.options().encoding)));
    }

    /// Gives up whatever an agent is doing, and keeps agents out until [`give_back`](Self::give_back).
    pub fn take(&self) {
        self.request(Request::Take);
    }

    pub fn give_back(&self) {
        self.request(Request::GiveBack);
    }

    fn request(&self, request: Request) {
        // The task runs for as long as this sender exists.
        _ = self.requests.send(request);
    }
}

type LeaseRequest = Pin<Box<dyn Future<Output = Result<Lease, Failure>> + Send>>;

/// Handling for a line whose keys must not wait for the lease, since later they would run as a command.
enum Bypass {
    /// What has been typed for another's command that asks for a password.
    Password(Vec<u8>),
    /// The rest of a line whose start was lost. `clears` is true if that start may still stand at the prompt.
    Dropped { clears: bool },
}

struct KeyForwarder {
    session: Arc<Session>,
    update_sender: mpsc::UnboundedSender<ViewUpdate>,
    watch: Watch,
    waiting: Vec<u8>,
    /// Whether they were typed at a password prompt.
    is_password_waiting: bool,
    bypass: Option<Bypass>,
    lease_request: Option<LeaseRequest>,
    /// When to say that the keys wait.
    notice_at: Option<Instant>,
    /// The lease, and the number of the connection on which it was granted.
    lease: Option<(Lease, u64)>,
    is_taken: bool,
    line: Option<OpenLine>,
    commands: CommandFinder,
}

impl KeyForwarder {
    fn new(session: &Arc<Session>, update_sender: mpsc::UnboundedSender<ViewUpdate>) -> Self {
        let (watch, session) = (Watch::new(session, session.snapshot().line_start), session.clone());
        let (waiting, is_password_waiting, bypass, lease_request, notice_at, lease, is_taken, line, commands) =
            Default::default();
        Self {
            session,
            update_sender,
            watch,
            waiting,
            is_password_waiting,
            bypass,
            lease_request,
            notice_at,
            lease,
            is_taken,
            line,
            commands,
        }
    }

    async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        loop {
            self.look();
            let ends_at = self.line.as_ref().and_then(|line| line.ends_at(&self.watch, self.session.size().cols));
            let abandoned = self.lease.as_ref().map(|(lease, _)| lease.job().abandoned.clone());
            let notice_at = self.notice_at;
            tokio::select! {
                request = requests.recv() => match request {
                    Some(Request::Press(keys)) => self.press(keys).await,
                    Some(Request::Take) => self.take(),
                    Some(Request::GiveBack) => self.set_taken(false),
                    None => return self.leave(),
                },
                Some(lease) = async { Some(self.lease_request.as_mut()?.await) } => self.granted(lease),
                Some(()) = async { abandoned?.cancelled().await; Some(()) } => self.lose_lease(),
                Some(()) = async { sleep_until(ends_at?).await; Some(()) } => self.line = None,
                Some(()) = async { sleep_until(notice_at?).await; Some(()) } => {
                    self.notice_at = None;
                    self.notify(HELD_BACK);
                }
                () = self.watch.changed() => {}
            }
            if self.lease.is_some() && !self.waiting.is_empty() {
                let keys = std::mem::take(&mut self.waiting);
                self.send(&keys).await;
            }
            if !self.is_taken && self.line.is_none() && self.waiting.is_empty() {
                (self.lease, self.lease_request, self.notice_at) = (None, None, None);
            }
        }
    }

    fn look(&mut self) {
        self.watch.look();
        for command in self.commands.commands(&mut self.watch, &self.session) {
            self.session.publish(SessionUpdate::Event(EventKind::PersonRan, command));
        }
    }

    /// The person has detached. Anyone may now clear a line that they left unfinished.
    fn leave(&mut self) {
        self.set_taken(false);
        if lock(&self.session.capture).peers.is_persons_turn {
            self.session.publish(input(&[], false));
        }
    }

    async fn press(&mut self, mut keys: Vec<u8>) {
        self.look();
        let is_at_password = self.watch.snapshot.prompt == Some(Prompt::Password);
        if self.waiting.is_empty() {
            self.is_password_waiting = is_at_password;
            if is_at_password && self.lease.is_none() && self.is_command_running() {
                self.bypass.get_or_insert(Bypass::Password(Vec::new()));
            }
        }
        if let Some(bypass) = self.bypass.take().filter(|_| !keys.contains(&CTRL_C)) {
            keys = self.divert(bypass, keys).await;
        }
        match keys.iter().rposition(|key| *key == CTRL_C).filter(|_| self.lease.is_none()) {
            Some(at) => {
                self.waiting = keys[at + 1..].to_vec();
                self.session.publish(SessionUpdate::Event(EventKind::PersonRan, "Ctrl-C".into()));
                self.write(&[CTRL_C]).await;
            }
            None if self.waiting.len() + keys.len() > MAX_WAITING_BYTES => {
                self.notify("Too much is waiting; this was not sent.")
            }
            None => self.waiting.extend(keys),
        }
        if self.lease.is_none() && self.lease_request.is_none() && !self.waiting.is_empty() {
            self.ask(LeaseWait::Forever);
            self.notice_at = Some(Instant::now() + NOTICE_DELAY);
        }
    }

    fn is_command_running(&self) -> bool {
        lock(&self.session.capture).is_command_running
    }

    /// Returns the keys that come after the end of the bypassed line.
    async fn divert(&mut self, bypass: Bypass, mut keys: Vec<u8>) -> Vec<u8> {
        let end = keys.iter().position(|key| line::ENDINGS.contains(key));
        let mut rest = keys.split_off(end.map_or(keys.len(), |at| at + 1));
        let bypass = match bypass {
            Bypass::Password(mut typed) if self.is_command_running() => {
                typed.extend(&keys[..end.unwrap_or(keys.len())]);
                self.session.mask_echo(&typed);
                self.write(&keys).await;
                Bypass::Password(typed)
            }
            Bypass::Password(_) => self.drop_line("Nothing asks for the password any more", false),
            Bypass::Dropped { clears } => {
                rest.splice(..0, (clears && end.is_some()).then_some(CTRL_U));
                bypass
            }
        };
        self.bypass = end.is_none().then_some(bypass);
        self.is_password_waiting = false;
        rest
    }

    fn drop_line(&self, why: &str, clears: bool) -> Bypass {
        self.notify(&format!("{why}, so your keys up to Enter are dropped."));
        Bypass::Dropped { clears }
    }

    fn take(&mut self) {
        // Those keys were meant for after a command that is now given up, and may still be running.
        self.waiting.clear();
        self.set_taken(true);
        match &self.lease {
            Some((lease, _)) => lease.job().commit(),
            None => self.ask(LeaseWait::Preempt),
        }
    }

    fn ask(&mut self, wait: LeaseWait) {
        let session = self.session.clone();
        self.lease_request = Some(Box::pin(async move { Lease::acquire(&session, JobKind::Person, "", wait).await }));
    }

    fn granted(&mut self, lease: Result<Lease, Failure>) {
        (self.lease_request, self.notice_at) = (None, None);
        match lease {
            Ok(lease) => {
                if self.is_taken {
                    lease.job().commit();
                }
                let snapshot = self.session.snapshot();
                self.lease = Some((lease, snapshot.connections));
                if self.is_password_waiting && !self.waiting.is_empty() && snapshot.prompt != Some(Prompt::Password) {
                    let has_ended = std::mem::take(&mut self.waiting).iter().any(|key| line::ENDINGS.contains(key));
                    let dropped = self.drop_line("Nothing asks for the password any more", false);
                    self.bypass = (!has_ended).then_some(dropped);
                }
            }
            Err(failure) => {
                self.waiting.clear();
                self.set_taken(false);
                self.notify(&format!("Not sent: {}.", failure.message));
            }
        }
    }

    /// The lease was lost to another person, or because the port has a new host, which has to be asked again.
    fn lose_lease(&mut self) {
        let has_new_host = self.lease.take().is_some_and(|(_, on)| on != self.session.snapshot().connections);
        if self.line.take().is_some_and(|line| line.prompt.is_some()) {
            self.bypass = Some(self.drop_line("Your line was cut short", true));
        }
        if has_new_host && self.is_taken {
            // A process that reconnected before us does not know that the console is taken.
            self.announce();
            self.ask(LeaseWait::Preempt);
        } else if std::mem::take(&mut self.is_taken) {
            self.show(ViewUpdate::Taken { is_taken: false });
            self.notify("Another person has taken the console.");
        }
    }

    fn set_taken(&mut self, is_taken: bool) {
        if std::mem::replace(&mut self.is_taken, is_taken) != is_taken {
            self.announce();
            self.show(ViewUpdate::Taken { is_taken });
        }
    }

    fn announce(&self) {
        let (kind, detail) = match self.is_taken {
            true => (EventKind::ConsoleTaken, "a person has taken the console; wait until it is returned"),
            false => (EventKind::ConsoleReturned, "the person has returned the console"),
        };
        self.session.publish(SessionUpdate::Event(kind, detail.into()));
    }

    async fn send(&mut self, keys: &[u8]) {
        self.look();
        for piece in keys.split_inclusive(|key| line::ENDINGS.contains(key)) {
            let line = self.line.get_or_insert_with(|| OpenLine::new(&self.watch.snapshot));
            line.press(piece);
            if line.prompt == Some(Prompt::Password) {
                self.session.mask_echo(line.typed());
            }
            if let Some(ended) = self.line.take_if(|line| line.has_ended()) {
                self.commands.expect(&ended, &self.session);
            }
        }
        self.write(keys).await;
    }

    /// A link that takes nothing must not keep the person from leaving, or from taking the console.
    async fn write(&mut self, keys: &[u8]) {
        match self.session.writer() {
            Ok(writer) => {
                self.session.publish(input(keys, true));
                writer.post(keys);
                wait_at_most(NOTICE_DELAY, writer.write(&[])).await;
            }
            Err(failure) => {
                self.line = None;
                self.notify(&format!("Not sent: {}.", failure.message));
            }
        }
    }

    fn notify(&self, text: &str) {
        self.show(ViewUpdate::Notice { text: text.into() });
    }

    fn show(&self, update: ViewUpdate) {
        // A view that has been closed needs no updates.
        _ = self.update_sender.send(update);
    }
}
