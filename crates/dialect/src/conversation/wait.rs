//! Sending, and waiting for what comes back.

use std::time::Duration;

use boardhand_console::{Cursor, Line, Stamp};
use boardhand_session::{Cause, Failure, LinkState, Watch};
use boardhand_triage::State;
use tokio::time::{Instant, sleep_until, timeout};

use super::Conversation;
use crate::{
    debug,
    timing::{Delay, FOREVER, STEP, WRITE_STALL},
};

/// How many lines are kept to look back on. A command's output is not among them.
const MAX_LINES: usize = 400;

/// A result, and when it becomes final if nothing else has arrived by then.
pub(crate) type Decision<T> = Option<(T, Instant)>;

pub(super) struct TimedKey {
    byte: u8,
    sent_at: Instant,
    cursor: Cursor,
}

impl Conversation {
    pub(crate) async fn send(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let Some(writer) = &self.writer else { return Err(self.lost()) };
        (self.sent_at, self.sent_cursor) = (Instant::now(), self.watch.snapshot.end);
        if let Some(&byte @ b' '..=b'~') = bytes.first() {
            self.timed_key = Some(TimedKey { byte, sent_at: self.sent_at, cursor: self.sent_cursor });
        }
        timeout(WRITE_STALL, writer.write(bytes)).await.map_err(|_| self.stalled())?
    }

    /// Sends without waiting for the link to take it.
    pub(crate) fn post(&self, bytes: &[u8]) {
        if let Some(writer) = &self.writer {
            writer.post(bytes);
        }
    }

    pub(crate) fn sent_at(&self) -> Instant {
        self.sent_at
    }

    /// Where the log ended when we last sent something.
    pub(crate) fn sent_cursor(&self) -> Cursor {
        self.sent_cursor
    }

    /// Gives the next step at least `time`, whatever the caller's deadline.
    pub fn allow(&mut self, time: impl Delay) {
        self.deadline = self.deadline.max(Instant::now() + self.scale(time));
    }

    /// Gives the next step exactly `time`, whatever the caller's deadline.
    pub(crate) fn allow_only(&mut self, time: impl Delay) {
        self.deadline = Instant::now() + self.scale(time);
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Decides at once.
    pub fn now<T>(&self, result: T) -> Decision<T> {
        Some((result, self.sent_at))
    }

    /// Decides once neither side has sent anything for `quiet`, kernel lines aside.
    pub fn after<T>(&self, quiet: impl Delay, result: T) -> Decision<T> {
        Some((result, self.snapshot().text_at.max(self.sent_at) + self.scale(quiet)))
    }

    /// Decides once nothing at all has come or gone for `quiet`.
    pub(crate) fn after_silence<T>(&self, quiet: impl Delay, result: T) -> Decision<T> {
        Some((result, self.snapshot().heard_at.max(self.sent_at) + self.scale(quiet)))
    }

    /// Collects [`lines`](Self::lines) until `decide` has a result. `None` if `limit` passes first.
    pub async fn until<T>(
        &mut self,
        limit: impl Delay,
        mut decide: impl FnMut(&Self) -> Decision<T>,
    ) -> Result<Option<T>, Failure> {
        self.wait(limit, |c| {
            c.lines.extend(c.watch.transcript.by_ref().filter(|line| !line.is_kernel()));
            c.lines.drain(..c.lines.len().saturating_sub(MAX_LINES));
            c.is_current().then(|| decide(c)).flatten()
        })
        .await
    }

    pub(crate) async fn pause(&mut self, time: impl Delay) -> Result<(), Failure> {
        self.until(time, |_| None::<((), _)>).await.map(drop)
    }

    /// Reads all that has arrived, and starts [`lines`](Self::lines) afresh.
    pub(crate) async fn catch_up(&mut self) -> Result<(), Failure> {
        self.until(FOREVER, |c| c.now(())).await?;
        self.lines.clear();
        Ok(())
    }

    /// As [`until`](Self::until), for a caller that takes the lines itself, with [`next_line`](Self::next_line).
    pub(crate) async fn wait<T>(
        &mut self,
        limit: impl Delay,
        mut decide: impl FnMut(&mut Self) -> Decision<T>,
    ) -> Result<Option<T>, Failure> {
        let (mut limit, mut halted_at) = (Instant::now() + self.scale(limit), None);
        loop {
            // Time stands still while a debugger holds the board, or its silence would be taken for an answer.
            let was_halted_at = std::mem::replace(&mut halted_at, self.session.board().halted_at());
            if let Some(pause) = was_halted_at.filter(|_| halted_at != was_halted_at).map(|at| at.elapsed()) {
                (limit, self.deadline) = (limit + pause, self.deadline + pause);
                (self.sent_at, self.timed_key) = (Instant::now(), None);
            }
            self.refresh();
            let now = halted_at.unwrap_or_else(Instant::now);
            let wake = match decide(self) {
                Some((result, due)) if due <= now => return Ok(Some(result)),
                decision => decision.map_or(limit, |(_, due)| due.min(limit)),
            };
            if self.is_current()
                && (self.snapshot().link.why_down().is_some() || self.snapshot().connections != self.connection)
            {
                return Err(self.lost());
            }
            if now >= limit {
                return Ok(None);
            }
            self.idle(if halted_at.is_some() { Instant::now() + self.scale(STEP) } else { wake }).await?;
        }
    }

    /// Reads more of the log, without waiting.
    pub(crate) fn refresh(&mut self) {
        self.watch.look();
        let (end, received_at) = (self.snapshot().end, self.snapshot().heard_at);
        // Only the same character, as the very next byte, is surely an echo.
        if let Some(key) = self.timed_key.take_if(|key| end > key.cursor)
            && self.session.with_log(|log| log.read(key.cursor..key.cursor + 1)).1 == [key.byte]
        {
            let round_trip = &mut self.memory.round_trip;
            let was_slow = round_trip.is_slow();
            round_trip.record(received_at.saturating_duration_since(key.sent_at));
            if round_trip.is_slow() != was_slow {
                debug!("echoes now take {:?}; waits for an answer are adjusted to that", round_trip.estimate());
            }
        }
    }

    /// Whether all of the log has been read.
    pub(crate) fn is_current(&self) -> bool {
        self.watch.is_current()
    }

    /// Takes the next line that is not the kernel's.
    pub(crate) fn next_line(&mut self) -> Option<Line> {
        self.watch.transcript.find(|line| !line.is_kernel())
    }

    /// Takes the next line of any kind. One with a stamp above `ceiling` is not the kernel's.
    pub(crate) fn next_any_line(&mut self, ceiling: Stamp) -> Option<Line> {
        self.watch.transcript.lift_up_to(ceiling);
        self.watch.transcript.next()
    }

    /// Goes on reading at `cursor`, and returns the old position for [`resume`](Self::resume).
    pub(crate) fn read_from(&mut self, cursor: Cursor) -> Watch {
        std::mem::replace(&mut self.watch, Watch::new(&self.session, cursor))
    }

    pub(crate) fn resume(&mut self, position: Watch) {
        self.watch = position;
        self.refresh();
    }

    /// Waits for the session to change, until `wake` at most.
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

    fn is_committed(&self) -> bool {
        self.job().progress().committed_at.is_some()
    }

    pub(crate) fn check_cancelled(&self) -> Result<(), Failure> {
        if self.cancelled.is_cancelled() && !self.is_committed() {
            return Err(Failure::new(Cause::Cancelled, "the request was cancelled"));
        }
        Ok(())
    }

    /// Goes on with the link's current connection, waiting until the deadline for a lost one.
    pub async fn rejoin(&mut self) -> Result<(), Failure> {
        use LinkState::{Lost, Up};
        loop {
            let snapshot = self.session.snapshot();
            match snapshot.link {
                Up { .. } if snapshot.connections == self.connection && self.writer.is_some() => return Ok(()),
                Up { writer, .. } => {
                    debug!("the link has been reopened; going on with the new connection");
                    (self.connection, self.writer) = (snapshot.connections, Some(writer));
                    self.read_from(snapshot.line_start);
                    self.allow(STEP);
                    return Ok(());
                }
                Lost { .. } if Instant::now() < self.deadline => {
                    self.idle(self.deadline).await?;
                    self.refresh();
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

    fn stalled(&self) -> Failure {
        let host = self.session.host_process().map(|process| format!("process {process}, which has the port,"));
        let who = host.as_deref().unwrap_or("the link");
        Failure::new(Cause::Stalled, format!("{who} has taken no input for {} s", WRITE_STALL.as_secs()))
    }
}

pub fn crashed() -> Failure {
    Failure::new(Cause::Crashed, "the board has crashed")
}

pub fn reset() -> Failure {
    Failure::new(Cause::Reset, "the board reset while the command ran")
}

/// Of two decisions, the one that is due first.
pub(crate) fn sooner<T>(one: Decision<T>, other: Decision<T>) -> Decision<T> {
    one.into_iter().chain(other).min_by_key(|(_, due)| *due)
}
