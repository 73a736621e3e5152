//! One job's use of a console: sending bytes, and waiting until what comes back decides something.
//!
//! It knows no dialect's bytes. The modules above it are functions over this API, and keep their own
//! state in it through [`Conversation::state`].

mod memory;
mod output;
mod prompt;
mod state;
mod wait;

use std::{ops::Range, sync::Arc, time::Duration};

use boardhand_console::{Cursor, Line, Row, Transcript};
use boardhand_session::{AccessStep, Job, Lease, LinkState, Session, Snapshot, Watch, Writer};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use self::wait::{crashed, reset};
pub(crate) use self::{
    memory::Memory,
    wait::{Decision, sooner},
};
use self::{
    state::{PartState, States},
    wait::TimedKey,
};
use crate::{
    console::JobContext,
    lock::Key,
    settings::Settings,
    timing::{Delay, RoundTrip, STEP},
};

pub struct Conversation {
    session: Arc<Session>,
    settings: Settings,
    key: Key,
    lease: Lease,
    memory: Memory,
    job_states: States,
    watch: Watch,
    lines: Vec<Line>,
    deadline: Instant,
    /// The number of the connection that `writer` belongs to.
    connection: u64,
    writer: Option<Writer>,
    /// When we last sent something, and where the log ended then.
    sent_at: Instant,
    sent_cursor: Cursor,
    /// The character whose echo will measure the round trip.
    timed_key: Option<TimedKey>,
    cancelled: CancellationToken,
}

impl Conversation {
    pub(crate) fn new(session: &Arc<Session>, lease: Lease, memory: Memory, context: JobContext) -> Self {
        let snapshot = session.snapshot();
        Self {
            session: session.clone(),
            settings: context.settings,
            key: context.key,
            lease,
            job_states: States::default(),
            watch: Watch::new(session, snapshot.line_start),
            lines: Vec::new(),
            deadline: context.deadline.max(Instant::now() + STEP.on(memory.round_trip)),
            memory,
            connection: snapshot.connections,
            writer: session.writer().ok(),
            sent_at: snapshot.text_at,
            sent_cursor: snapshot.end,
            timed_key: None,
            cancelled: context.cancelled,
        }
    }

    pub(crate) fn finish(mut self, has_failed: bool) -> (Lease, Memory) {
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

    pub fn session(&self) -> &Arc<Session> {
        &self.session
    }

    pub fn job(&self) -> &Arc<Job> {
        self.lease.job()
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn key_mut(&mut self) -> &mut Key {
        &mut self.key
    }

    /// A module's own state, which is kept from job to job. It starts as its default.
    pub(crate) fn state<T: PartState>(&self) -> &T {
        self.memory.state()
    }

    pub(crate) fn state_mut<T: PartState>(&mut self) -> &mut T {
        self.memory.state_mut()
    }

    /// The same for state that ends with this job.
    pub(crate) fn job_state<T: PartState>(&mut self) -> &mut T {
        self.job_states.get_mut()
    }

    /// Six hex digits. They come from the session, so that a recording replays.
    pub fn new_id(&self) -> String {
        format!("{:06x}", self.session.random() & 0xff_ffff)
    }

    /// From here on the job goes on without its caller.
    pub fn commit(&self) {
        self.job().commit();
    }

    pub(crate) fn note_passed(&self, gate: AccessStep) {
        self.job().update(|progress| progress.passed.push(gate));
    }

    pub(crate) fn connection(&self) -> u64 {
        self.connection
    }

    pub fn may_lose_bytes(&self) -> bool {
        self.session.endpoint().may_lose_bytes()
    }

    pub(crate) fn has_terminal(&self) -> bool {
        self.session.endpoint().has_terminal()
    }

    pub fn round_trip(&self) -> RoundTrip {
        self.memory.round_trip
    }

    /// How long `delay` is on this link.
    pub(crate) fn scale(&self, delay: impl Delay) -> Duration {
        delay.on(self.round_trip())
    }

    /// How long `bytes` take on the wire.
    pub fn wire_time(&self, bytes: usize) -> Duration {
        let baud = self.snapshot().link.uart().map_or(115_200, |uart| uart.baud());
        Duration::from_secs(10 * bytes as u64) / baud.max(1)
    }

    /// The exit code of the program at the other end, if that has ended the link.
    pub(crate) fn exit_code_of_link(&self) -> Option<i32> {
        match self.snapshot().link {
            LinkState::Ended { exit_code, .. } => exit_code,
            _ => None,
        }
    }

    /// The session as it was at the last wait or [`refresh`](Self::refresh).
    pub fn snapshot(&self) -> &Snapshot {
        &self.watch.snapshot
    }

    pub(crate) fn transcript(&self) -> &Transcript {
        &self.watch.transcript
    }

    /// The lines since [`catch_up`](Self::catch_up), without the kernel's.
    pub(crate) fn lines(&self) -> &[Line] {
        &self.lines
    }

    pub(crate) fn clear_lines(&mut self) {
        self.lines.clear();
    }

    /// Those lines and the unfinished one.
    pub(crate) fn text(&self) -> String {
        Vec::from_iter(self.lines.iter().map(|line| line.text.as_str()).chain([self.snapshot().line.as_str()]))
            .join("\n")
    }

    /// The unfinished line, split at the terminal's cursor.
    pub(crate) fn row(&self) -> Row {
        self.watch.transcript.unfinished(self.session.size().cols.into())
    }

    /// Whether the unfinished line began at or after `cursor`.
    pub(crate) fn has_new_line(&self, cursor: Cursor) -> bool {
        self.snapshot().line_start >= cursor.max(1)
    }

    /// The raw bytes that have arrived from `cursor` on.
    pub(crate) fn bytes_since(&self, cursor: Cursor) -> Vec<u8> {
        self.session.with_log(|log| log.read(cursor..self.snapshot().end)).1
    }

    /// The same without the kernel's and the firmware's log lines.
    pub(crate) fn echo_since(&self, cursor: Cursor) -> Vec<u8> {
        self.bytes_without_kernel(cursor..self.snapshot().end, self.session.transcript(cursor))
    }

    /// The raw bytes in `range`, without what `transcript` takes for kernel lines.
    pub(crate) fn bytes_without_kernel(&self, range: Range<Cursor>, mut transcript: Transcript) -> Vec<u8> {
        let (start, bytes) = self.session.with_log(|log| log.read(range));
        transcript.skip_to(start);
        let mut transcript = transcript
            .behind(self.memory.prompt.as_deref().filter(|_| self.snapshot().profile.is_some()).unwrap_or_default());
        transcript.push(&bytes);
        let (mut own, mut at) = (Vec::new(), 0);
        for line in transcript.filter(Line::is_kernel) {
            own.extend(&bytes[at..at.max(line.start.saturating_sub(start) as usize)]);
            at = (line.end - start) as usize;
        }
        own.extend(&bytes[at..]);
        own
    }
}
