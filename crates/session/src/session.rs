//! An open link and its log.

use std::{
    ops::Range,
    path::PathBuf,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
};

use boardhand_console::{Cursor, Encoding, Log, ScreenSnapshot, Stamp, Transcript};
use boardhand_link::{Endpoint, LineErrors, LinkError, Size};
use boardhand_triage::{BootLog, Phase, Prompt, Prompts, Rules, State};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use crate::{
    Board, Cause, Client, CrashReport, Failure, Job, JobKind, LinkState, ProfileView, Snapshot, Writer,
    capture::Capture,
    job::INTERRUPTS,
    lease::held_by_person,
    lock,
    pump::{Connection, Pump, PumpRequest, await_client},
    random::Random,
    record::{CallOutcome, timeline},
    share::{Control, Guest, Hosting, Opened, SessionUpdate},
    writer::Write,
};

#[derive(Clone)]
pub struct Options {
    pub log_bytes: usize,
    pub encoding: &'static Encoding,
    pub size: Size,
    /// Whether a kernel prints here, and its lines are to be kept apart from the rest.
    pub lifts_kernel_lines: bool,
    pub prompts: Prompts,
    pub alerts: Rules,
    /// The folder with the sockets and state files through which processes share a port.
    pub share_folder: PathBuf,
    /// While a [`FileLock`](crate::FileLock) on this file is taken, the port is a flasher's.
    pub loan: Option<PathBuf>,
}

pub struct Session {
    name: String,
    endpoint: Box<dyn Endpoint>,
    options: Options,
    board: Arc<Board>,
    pub(crate) random: Random,
    pub(crate) capture: Mutex<Capture>,
    requests: mpsc::UnboundedSender<PumpRequest>,
    pub(crate) lease: Arc<Semaphore>,
    /// `job` is this process's last job, and `holder` is the last of any process or person.
    pub(crate) job: Mutex<Option<Arc<Job>>>,
    pub(crate) holder: Mutex<Option<Arc<Job>>>,
    pub(crate) hosting: Mutex<Option<Hosting>>,
    /// The position of a reader that the link waits for, so that output does not pile up.
    pub(crate) pacer: watch::Sender<Option<Cursor>>,
}

impl Session {
    /// Starts to capture `link`, which `endpoint` has opened. It runs until it is closed.
    /// A listener starts with none.
    pub fn start(
        name: &str,
        endpoint: Box<dyn Endpoint>,
        link: Option<Opened>,
        board: Arc<Board>,
        options: Options,
    ) -> Arc<Self> {
        Self::start_with_seed(name, endpoint, link, board, options, fastrand::u32(..))
    }

    /// The same with a given seed for [`random`](Self::random), as a replay needs.
    pub(crate) fn start_with_seed(
        name: &str,
        endpoint: Box<dyn Endpoint>,
        link: Option<Opened>,
        board: Arc<Board>,
        options: Options,
        seed: u32,
    ) -> Arc<Self> {
        let (requests, received) = mpsc::unbounded_channel();
        let session = Arc::new(Self {
            name: name.to_owned(),
            capture: Mutex::new(Capture::new(name, board.clone(), options.clone(), &*endpoint)),
            endpoint,
            options,
            board,
            random: Random::new(seed),
            requests,
            lease: Arc::new(Semaphore::new(1)),
            job: Mutex::default(),
            holder: Mutex::default(),
            hosting: Mutex::default(),
            pacer: watch::Sender::new(None),
        });
        let connection = link.map(|link| Connection::new(&session, link));
        if connection.is_none() {
            await_client(&session);
        }
        tokio::spawn(Pump { session: session.clone(), requests: received }.run(connection));
        session
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn endpoint(&self) -> &dyn Endpoint {
        &*self.endpoint
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn board(&self) -> &Arc<Board> {
        &self.board
    }

    /// A random number for anything that is typed, such as a marker's id. A recording holds the
    /// seed, so its replay gets the same numbers. They are not fit for secrets.
    pub fn random(&self) -> u32 {
        self.random.next()
    }

    /// Our own job that holds the lease, or the last that did: never a person's or another process's.
    pub fn job(&self) -> Option<Arc<Job>> {
        lock(&self.job).clone()
    }

    pub fn snapshot(&self) -> Snapshot {
        lock(&self.capture).snapshot()
    }

    /// A listener's latest clients, oldest first, and the session at the same moment.
    pub fn clients(&self) -> (Vec<Client>, Snapshot) {
        let capture = lock(&self.capture);
        (capture.connections.clients.iter().copied().collect(), capture.snapshot())
    }

    /// Looks at the log, which holds up capture: copy out, and do the work afterwards.
    pub fn with_log<T>(&self, look: impl FnOnce(&Log) -> T) -> T {
        look(&lock(&self.capture).log)
    }

    /// Keeps the log from `cursor` on, for a reader that must get every byte. If it `sets_pace`, a
    /// link that can wait does so while a job's output piles up.
    pub fn keep_from(&self, cursor: Cursor, sets_pace: bool) {
        // Output that is held back for its checksum has not been shown yet, though the reader's cursor has passed
        // it.
        let held = self.job().and_then(|job| job.progress().output).filter(|output| output.is_held);
        lock(&self.capture).log.keep_from(held.map_or(cursor, |output| cursor.min(output.range.start)));
        // A board's own console goes on printing, whether it is read or not.
        if sets_pace && !self.endpoint.may_lose_bytes() {
            self.pacer.send_replace(Some(cursor));
        }
    }

    /// That reader has had all that it wanted.
    pub fn stop_keeping(&self) {
        lock(&self.capture).log.keep_from(Cursor::MAX);
        self.pacer.send_replace(None);
    }

    /// When the link was last opened.
    pub fn connected_at(&self) -> Option<tokio::time::Instant> {
        lock(&self.capture).connections.opened_at
    }

    /// The latest reports of crashes that have raised an alert, in order.
    pub fn crash_reports(&self) -> Vec<CrashReport> {
        lock(&self.capture).announcer.reports.iter().cloned().collect()
    }

    pub fn size(&self) -> Size {
        lock(&self.capture).size
    }

    pub fn set_size(&self, size: Size) {
        let capture = &mut *lock(&self.capture);
        capture.screen.resize(&capture.log, size.cols, size.rows);
        capture.size = size;
    }

    /// What the terminal shows, and where the log ends.
    pub fn screen(&self) -> (ScreenSnapshot, Cursor) {
        let capture = &mut *lock(&self.capture);
        (capture.screen.snapshot(&capture.log), capture.log.end())
    }

    pub fn set_prompts(&self, prompts: Prompts) {
        let capture = &mut *lock(&self.capture);
        capture.scanner.analysis.recognizer.set_profiles(prompts.profiles.clone());
        capture.tracker.set_prompts(prompts);
        capture.follow_profile();
    }

    pub fn profiles(&self) -> ProfileView<'_> {
        ProfileView(self)
    }

    /// A transcript from `start`, which lifts all the kernel's and the firmware's log lines that it can.
    pub fn transcript(&self, start: Cursor) -> Transcript {
        lock(&self.capture).lines.transcript_from(start)
    }

    pub fn set_alert_rules(&self, rules: Rules) {
        lock(&self.capture).scanner.analysis.set_rules(rules);
    }

    /// Tells when [`take_boots`](Self::take_boots) may have something.
    pub fn boots_changed(&self) -> tokio::sync::watch::Receiver<()> {
        lock(&self.capture).scanner.boots_changed.subscribe()
    }

    pub fn has_changed_boots(&self) -> bool {
        lock(&self.capture).scanner.analysis.boots.is_changed()
    }

    /// The boots that have changed since the last call, without what a running command may only be printing.
    pub fn take_boots(&self) -> Vec<BootLog> {
        let capture = &mut *lock(&self.capture);
        capture.scanner.analysis.boots.take_changed(if capture.is_command_running {
            capture.command_start
        } else {
            Cursor::MAX
        })
    }

    /// Changes the capture, and wakes whoever waits on it.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Capture) -> T) -> T {
        let result = change(&mut lock(&self.capture));
        self.board.changed.send_replace(());
        result
    }

    pub fn writer(&self) -> Result<Writer, Failure> {
        match lock(&self.capture).usable_link() {
            LinkState::Up { writer, .. } => Ok(writer.clone()),
            down => Err(Failure::new(Cause::LinkLost, down.why_down().unwrap_or_default())),
        }
    }

    /// The process that has the port, if that is another.
    pub fn host_process(&self) -> Option<u32> {
        self.guest().map(|guest| guest.host_process)
    }

    /// Whether that process has the port as the same board, and so keeps its boots.
    pub fn is_hosts_board(&self) -> bool {
        self.guest().is_some_and(|guest| guest.host_board == self.board.name())
    }

    /// The log up to here is from before this process joined the port.
    pub fn history_end(&self) -> Cursor {
        lock(&self.capture).peers.history_end
    }

    pub(crate) fn guest(&self) -> Option<Arc<Guest>> {
        lock(&self.capture).peers.guest.clone()
    }

    /// Sends raw input. It needs no lease, so it reaches a running job, but never a person's line.
    pub async fn send(&self, bytes: &[u8]) -> Result<(), Failure> {
        self.send_as(bytes, false).await
    }

    /// The same. If it `is_binary`, nothing in its answer is taken for a prompt or a terminal query.
    pub async fn send_as(&self, bytes: &[u8], is_binary: bool) -> Result<(), Failure> {
        let writer = self.writer()?;
        self.leave_to_person()?;
        self.publish(input(bytes, false));
        if is_binary {
            self.publish(SessionUpdate::ExpectBinary);
        }
        writer.write(bytes).await
    }

    /// Fails while a person is typing, or has taken the console.
    pub fn leave_to_person(&self) -> Result<(), Failure> {
        if lock(&self.capture).peers.has_person { Err(held_by_person()) } else { Ok(()) }
    }

    /// Fails if the console is asking for a password or a further line because of what a person has typed.
    pub fn leave_turn_to_person(&self) -> Result<(), Failure> {
        let failure = || Failure::new(Cause::HeldByPerson, "the console waits for the rest of what a person has begun");
        if lock(&self.capture).peers.is_persons_turn { Err(failure()) } else { Ok(()) }
    }

    /// Keeps `text` from raising alerts when it is echoed, up to the first line that holds `until`.
    pub fn expect_echo(&self, text: &str, until: &str) {
        self.publish(SessionUpdate::ExpectEcho { text: text.into(), until: until.into() });
    }

    /// Notes a call in the session's recordings, before anything is typed for it. Secrets are
    /// masked, and arguments that hold a secret or raw input are blanked. Returns its id, if there is a recording.
    pub fn record_call(&self, operation: &str, arguments: serde_json::Value) -> Option<u64> {
        let capture = &mut *lock(&self.capture);
        capture.timeline.is_recorded().then(|| {
            let Snapshot { end, prompt, .. } = capture.snapshot();
            capture.timeline.call(end, operation, arguments, prompt)
        })
    }

    pub fn record_reply(&self, outcome: CallOutcome) {
        let capture = &mut *lock(&self.capture);
        capture.timeline.reply(capture.log.end(), outcome);
    }

    /// A file's bytes are only counted. So are another process's, whose secrets are not known here.
    pub(crate) fn record_write(&self, Write { bytes, number, is_guests, .. }: &Write) {
        let is_transfer = self.job().is_some_and(|job| job.kind == JobKind::Transfer && job.is_running());
        let capture = &mut *lock(&self.capture);
        capture.note_write(bytes);
        if bytes.is_empty() || !capture.timeline.is_recorded() {
            return;
        }
        let is_counted = is_transfer || *is_guests;
        let Snapshot { end, prompt, line_start, .. } = capture.snapshot();
        capture.timeline.sent(end, timeline::Write { bytes, number: *number, prompt, line_start, is_counted });
    }

    /// Call this before `secret` is typed. It keeps the secret out of the log, should the console
    /// echo it, and keeps the line that it is typed in out of recordings.
    pub fn mask_echo(&self, secret: &[u8]) {
        self.publish(SessionUpdate::Mask(secret.into()));
    }

    /// Makes history show `text`, or nothing, in place of the lines in `range`.
    pub fn annotate(&self, range: Range<Cursor>, text: Option<String>) {
        self.publish(SessionUpdate::Annotate(range, text));
    }

    /// What the port's driver has reported that may have fallen within `range`.
    pub fn line_errors(&self, range: Range<Cursor>) -> LineErrors {
        lock(&self.capture).health.within(range)
    }

    /// The part of the log that has been received at the port's present rate, if the link has a rate.
    pub fn heard_at_this_rate(&self) -> Option<Range<Cursor>> {
        let capture = lock(&self.capture);
        let (baud, end) = (capture.link.uart()?.baud(), capture.log.end());
        Some(capture.health.start_of_rate(baud).unwrap_or(end)..end)
    }

    /// Records that an answer, which takes up `range`, has proven the console to be in `state`.
    pub fn confirm(&self, state: State, range: Range<Cursor>) {
        self.publish(SessionUpdate::Confirm(state, range));
    }

    /// What `line` would be asking for, if the console showed it now.
    pub fn classify(&self, line: &str) -> Option<Prompt> {
        lock(&self.capture).tracker.prompt(line)
    }

    pub fn classify_by_itself(&self, line: &str) -> Option<Prompt> {
        lock(&self.capture).tracker.prompt_by_itself(line)
    }

    pub fn learn(&self, line: &str, prompt: Prompt) {
        lock(&self.capture).tracker.learn(line, prompt);
    }

    /// Records that a login is awaited, so that a boot which shows none has failed.
    pub fn expect_login(&self) {
        self.change(Capture::expect_login);
    }

    /// Records what a test has shown of a console whose last lines look like a crash report.
    pub fn settle_stall(&self, is_alive: bool) {
        self.change(if is_alive { Capture::dismiss_stall } else { Capture::stop });
    }

    /// Records that the board was told to reset at `cursor`.
    pub fn expect_reset(&self, cursor: Cursor) {
        self.publish(SessionUpdate::ExpectReset(cursor));
    }

    /// Records that the board is about to be reset or switched off from outside, so that its last
    /// prompt counts no more. One of the next two follows.
    pub fn going_down(&self) -> Phase {
        self.change(Capture::going_down)
    }

    /// `before` is what [`going_down`](Self::going_down) returned.
    pub fn stayed_up(&self, before: Phase) {
        self.change(|capture| capture.tracker.stop_expecting_reset(before));
    }

    pub fn went_down(&self, comes_back: bool) {
        self.publish(SessionUpdate::WentDown { comes_back });
    }

    /// Records that the shell, or whatever else took commands here, is not the one that it was.
    pub fn count_replacement(&self) {
        self.change(|capture| capture.replacements += 1);
    }

    /// The latest time that the kernel's clock can show now, when the board has been up for `uptime`.
    pub fn kernel_time(&self, uptime: Stamp) -> Stamp {
        lock(&self.capture).clock.now().unwrap_or_default().max(uptime)
    }

    /// The earliest stamp of a kernel line that is live, when the board has been up for `uptime`.
    pub fn kernel_floor(&self, uptime: Option<Stamp>) -> Option<Stamp> {
        let capture = lock(&self.capture);
        capture.clock.floor(uptime).filter(|_| capture.lines.lifts_kernel_lines())
    }

    /// Records the stamp of a line that a job has found to be live.
    pub fn heard_kernel(&self, stamp: Stamp) {
        lock(&self.capture).clock.heard(stamp);
    }

    /// Frees the port, and suspends reconnecting until [`reclaim`](Self::reclaim).
    pub async fn release(&self) {
        if let Some(guest) = self.guest() {
            guest.has_released.store(true, Relaxed);
            if guest.control(Control::Release).await.is_ok() {
                return;
            }
        }
        self.request(PumpRequest::Release).await;
    }

    pub async fn reclaim(&self) -> Result<(), LinkError> {
        if let Some(guest) = self.guest() {
            let result = guest.control(Control::Reclaim).await.inspect(|()| guest.has_released.store(false, Relaxed));
            // A host whose port has a new name sends its guests away.
            if !guest.has_left() {
                return result;
            }
        }
        self.request(PumpRequest::Reclaim)
            .await
            .unwrap_or_else(|| Err(LinkError::Io("the session has been closed".into())))
    }

    /// Treats the link as lost, when the other side is known to have gone without a word.
    pub async fn drop_link(&self, why: String) {
        self.request(|done| PumpRequest::Drop(why, done)).await;
    }

    pub async fn close(&self) {
        self.request(PumpRequest::Close).await;
        self.endpoint.leave();
    }

    async fn request<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> PumpRequest) -> Option<T> {
        let (done, result) = oneshot::channel();
        self.requests.send(request(done)).ok()?;
        result.await.ok()
    }
}

pub(crate) fn input(bytes: &[u8], is_persons: bool) -> SessionUpdate {
    let holds = |keys: &[u8]| bytes.iter().any(|byte| keys.contains(byte));
    SessionUpdate::Input {
        last: bytes.last().copied(),
        enters: holds(b"\r\n"),
        interrupts: holds(&INTERRUPTS),
        is_persons,
    }
}
