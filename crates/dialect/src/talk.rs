//! One conversation: saying something, and waiting until the answer means something.

use std::{ops::Range, sync::Arc, time::Duration};

use boardhand_console::{Cursor, Line, Transcript};
use boardhand_session::{Cause, Failure, Gate, Job, Lease, LinkState, Session, Snapshot, Watch, Writer};
use boardhand_triage::State;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::{Call, Key, Settings, memory::Memory, ms};

/// How many lines a talk keeps to look back on. A command's output is not among them.
const HEARD_LINES: usize = 400;
/// A link that takes no byte for this long is held up by flow control, or dead.
const STALL: Duration = ms(10_000);
/// However short the caller's wait, each step on the way to a prompt gets this long.
pub(crate) const STEP: Duration = ms(3000);
pub(crate) const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// A conclusion, and when it may be drawn if nothing else has arrived by then.
pub(crate) type Verdict<T> = Option<(T, Instant)>;

pub(crate) struct Conversation {
    pub(crate) session: Arc<Session>,
    pub(crate) settings: Settings,
    pub(crate) key: Key,
    /// Whether the caller has been told that the shell is locked, and that its command was not run.
    pub(crate) has_awaited_key: bool,
    /// Whether the port's memory says that this job's command is running.
    pub(crate) has_marked_port: bool,
    pub(crate) memory: Memory,
    pub(crate) lease: Lease,
    pub(crate) watch: Watch,
    /// The lines since [`forget`](Self::forget), without the kernel's.
    pub(crate) heard: Vec<Line>,
    deadline: Instant,
    /// The connection that this talk is on, by its number.
    connection: u64,
    writer: Option<Writer>,
    /// When we last sent something, and where the log ended then.
    pub(crate) spoke_at: Instant,
    pub(crate) spoke_cursor: Cursor,
    cancelled: CancellationToken,
}

impl Conversation {
    pub(crate) fn new(session: &Arc<Session>, lease: Lease, memory: Memory, call: Call) -> Self {
        let snapshot = session.snapshot();
        Self {
            session: session.clone(),
            settings: call.settings,
            key: call.key,
            has_awaited_key: false,
            has_marked_port: false,
            memory,
            lease,
            watch: Watch::new(session, snapshot.line_start),
            heard: Vec::new(),
            deadline: call.deadline.max(Instant::now() + STEP),
            connection: snapshot.connections,
            writer: session.writer().ok(),
            spoke_at: snapshot.text_at,
            spoke_cursor: snapshot.end,
            cancelled: call.cancelled,
        }
    }

    pub(crate) fn finish(mut self, failure: Option<Cause>) -> (Lease, Memory) {
        let has_failed = failure.is_some();
        if has_failed {
            self.memory.doubt();
        }
        self.remember_end(failure);
        // Whoever presses Enter next must not run half a line of ours.
        if let (Some(_), Some(writer)) = (self.memory.left_typed, &self.writer) {
            writer.post(&self.clearing_keys());
        }
        self.watch.transcript.by_ref().for_each(drop);
        let end = self.watch.transcript.rest().line.end;
        self.memory.ended_at = end;
        self.job().update(|progress| {
            if has_failed || progress.output.is_none() {
                progress.span.end = end;
            }
        });
        (self.lease, self.memory)
    }

    pub(crate) fn job(&self) -> &Arc<Job> {
        self.lease.job()
    }

    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.watch.snapshot
    }

    pub(crate) fn connection(&self) -> u64 {
        self.connection
    }

    pub(crate) fn is_serial_like(&self) -> bool {
        self.session.endpoint().was_running()
    }

    fn is_committed(&self) -> bool {
        self.job().progress().committed_at.is_some()
    }

    /// From here on the job goes on without its caller.
    pub(crate) fn commit(&self) {
        self.job().commit();
    }

    pub(crate) fn note_passed(&self, gate: Gate) {
        self.job().update(|progress| progress.passed.push(gate));
    }

    /// Gives the next step at least `time`, whatever the caller's deadline.
    pub(crate) fn allow(&mut self, time: Duration) {
        self.deadline = self.deadline.max(Instant::now() + time);
    }

    /// Gives the next step just `time`, whatever the caller's deadline.
    pub(crate) fn allow_only(&mut self, time: Duration) {
        self.deadline = Instant::now() + time;
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// The exit code of the program at the other end, if that has ended the link.
    pub(crate) fn exit_code_of_link(&self) -> Option<i32> {
        match self.snapshot().link {
            LinkState::Ended { exit_code, .. } => exit_code,
            _ => None,
        }
    }

    pub(crate) async fn say(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let Some(writer) = &self.writer else { return Err(self.lost()) };
        (self.spoke_at, self.spoke_cursor) = (Instant::now(), self.snapshot().end);
        timeout(STALL, writer.write(bytes)).await.map_err(|_| self.stalled())?
    }

    fn stalled(&self) -> Failure {
        let host = self.session.host_process().map(|process| format!("process {process}, which has the port,"));
        Failure::new(Cause::Stalled, format!("{} has taken no input for 10 s", host.as_deref().unwrap_or("the link")))
    }

    /// Takes in all that has arrived, and starts [`heard`](Self::heard) afresh.
    pub(crate) async fn forget(&mut self) -> Result<(), Failure> {
        self.until(FOREVER, |talk| talk.now(())).await?;
        self.heard.clear();
        Ok(())
    }

    /// What has been heard, with the unfinished line.
    pub(crate) fn heard_text(&self) -> String {
        self.heard
            .iter()
            .map(|line| line.text.as_str())
            .chain([self.snapshot().line.as_str()])
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// What has arrived from `cursor` on, as it came.
    pub(crate) fn bytes_since(&self, cursor: Cursor) -> Vec<u8> {
        self.session.with_log(|log| log.read(cursor..self.snapshot().end)).1
    }

    /// The same without the lines that `transcript` lifts.
    pub(crate) fn own_bytes(&self, range: Range<Cursor>, mut transcript: Transcript) -> Vec<u8> {
        let (start, bytes) = self.session.with_log(|log| log.read(range));
        transcript.skip_to(start);
        transcript.push(&bytes);
        let (mut own, mut at) = (Vec::new(), 0);
        for line in transcript.filter(Line::is_kernel) {
            own.extend(&bytes[at..at.max((line.start - start) as usize)]);
            at = (line.end - start) as usize;
        }
        own.extend(&bytes[at..]);
        own
    }

    /// Whether the unfinished line began at or after `cursor`.
    pub(crate) fn has_new_line(&self, cursor: Cursor) -> bool {
        self.snapshot().line_start >= cursor.max(1)
    }

    pub(crate) fn now<T>(&self, conclusion: T) -> Verdict<T> {
        Some((conclusion, self.spoke_at))
    }

    /// Concludes once neither side has said anything for `rest`, kernel lines aside.
    pub(crate) fn after<T>(&self, rest: Duration, conclusion: T) -> Verdict<T> {
        Some((conclusion, self.snapshot().text_at.max(self.spoke_at) + rest))
    }

    /// Concludes once nothing at all has come or gone for `rest`.
    pub(crate) fn after_silence<T>(&self, rest: Duration, conclusion: T) -> Verdict<T> {
        Some((conclusion, self.snapshot().heard_at.max(self.spoke_at) + rest))
    }

    /// Listens until `judge` concludes something from what has been heard, for at most `limit`.
    pub(crate) async fn until<T>(
        &mut self,
        limit: Duration,
        mut judge: impl FnMut(&Self) -> Verdict<T>,
    ) -> Result<Option<T>, Failure> {
        self.wait(limit, |talk| {
            talk.heard.extend(talk.watch.transcript.by_ref().filter(|line| !line.is_kernel()));
            talk.heard.drain(..talk.heard.len().saturating_sub(HEARD_LINES));
            talk.watch.is_current().then(|| judge(talk)).flatten()
        })
        .await
    }

    pub(crate) async fn pause(&mut self, time: Duration) -> Result<(), Failure> {
        self.until(time, |_| None::<((), _)>).await.map(drop)
    }

    /// As [`until`](Self::until), for a judge that takes the lines from the transcript itself.
    pub(crate) async fn wait<T>(
        &mut self,
        limit: Duration,
        mut judge: impl FnMut(&mut Self) -> Verdict<T>,
    ) -> Result<Option<T>, Failure> {
        let limit = Instant::now() + limit;
        loop {
            self.watch.look();
            let now = Instant::now();
            let wake = match judge(self) {
                Some((conclusion, due)) if due <= now => return Ok(Some(conclusion)),
                verdict => verdict.map_or(limit, |(_, due)| due.min(limit)),
            };
            if self.watch.is_current()
                && (self.snapshot().link.why_down().is_some() || self.snapshot().connections != self.connection)
            {
                return Err(self.lost());
            }
            if now >= limit {
                return Ok(None);
            }
            self.idle(wake).await?;
        }
    }

    /// Waits for news of the session, until `wake` at most.
    async fn idle(&mut self, wake: Instant) -> Result<(), Failure> {
        let (job, may_cancel) = (self.job().clone(), !self.is_committed());
        tokio::select! {
            biased;
            () = job.abandoned.cancelled() => Err(Failure::new(Cause::Cancelled, "the job was given up")),
            // The caller may have left just after it made the job go on without it.
            () = self.cancelled.cancelled(), if may_cancel => self.check_cancelled(),
            () = self.watch.changed() => Ok(()),
            () = sleep_until(wake) => Ok(()),
        }
    }

    pub(crate) fn check_cancelled(&self) -> Result<(), Failure> {
        if self.cancelled.is_cancelled() && !self.is_committed() { Err(cancelled()) } else { Ok(()) }
    }

    /// Goes on with the link's current connection, waiting until the deadline for a lost one.
    pub(crate) async fn rejoin(&mut self) -> Result<(), Failure> {
        use LinkState::{Lost, Up};
        loop {
            let snapshot = self.session.snapshot();
            match snapshot.link {
                Up { .. } if snapshot.connections == self.connection && self.writer.is_some() => {
                    return Ok(());
                }
                Up { writer, .. } => {
                    (self.connection, self.writer) = (snapshot.connections, Some(writer));
                    self.watch = Watch::new(&self.session, snapshot.line_start);
                    self.allow(STEP);
                    return Ok(());
                }
                Lost { .. } if Instant::now() < self.deadline => {
                    self.idle(self.deadline).await?;
                    self.watch.look();
                }
                _ => return Err(self.lost()),
            }
        }
    }

    fn lost(&self) -> Failure {
        let snapshot = self.session.snapshot();
        let cause = if snapshot.state == State::Crashed { Cause::Crashed } else { Cause::LinkLost };
        Failure::new(cause, snapshot.link.why_down().unwrap_or("the link was lost, and has been reopened"))
    }
}

fn cancelled() -> Failure {
    Failure::new(Cause::Cancelled, "the request was cancelled")
}

pub(crate) fn crashed() -> Failure {
    Failure::new(Cause::Crashed, "the board has crashed")
}

/// Of two verdicts, the one that is due first.
pub(crate) fn sooner<T>(one: Verdict<T>, other: Verdict<T>) -> Verdict<T> {
    one.into_iter().chain(other).min_by_key(|(_, due)| *due)
}
