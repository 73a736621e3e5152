//! How fast to type on a line, learned from how its echo comes back.

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    conversation::Conversation,
    timing::{FIRST_ECHO_TIME, MAX_BYTE_TIME, MAX_ECHO_BACKOFF, MIN_BYTE_TIME, MIN_ECHO_TIME, TIMER_TICK},
};

/// Fits the smallest common UART FIFO.
pub(super) const FIRST_PIECE: usize = 16;
const WIDEST_PIECE: usize = 256;
/// A line that fails this often in a row is not going to work.
const MAX_FAILURES: u32 = 30;
/// This many failures in a row suggest an editor that redraws long lines in a way of its own.
const NARROW_AFTER: u32 = 3;
/// After this many, even the loss of a single byte is blamed on a full FIFO.
const SLOW_AFTER: u32 = 6;
/// How many clean lines it takes before long lines are tried again, and before typing speeds up.
const WIDEN_LINES_AFTER: u32 = 100;
const SPEED_UP_AFTER: u32 = 8;

#[derive(Clone)]
pub(super) struct Pace {
    /// How many bytes go out before their echo is awaited.
    pub(super) piece: usize,
    widest_piece: usize,
    /// See [`row_margin`].
    /// An editor that counts its prompt's colours as text runs out of room early.
    margin: Option<usize>,
    /// Whether this line has ever damaged anything.
    pub(super) is_careful: bool,
    /// Failures, and clean lines, in a row.
    failures: u32,
    clean: u32,
    /// Those of the failures in which the echo may only have been late.
    timeouts: u32,
    /// How long a whole piece takes to come back, if one has.
    echo_time: Option<Duration>,
    /// How long the receiver gets for each byte. An echo does not show that its FIFO has room again.
    byte_time: Duration,
    /// When the receiver will have had that time for every byte sent so far.
    ready_at: Instant,
}

/// If lines have to fit into one row of the terminal, how many of its columns they must leave free.
pub(crate) fn row_margin(c: &Conversation) -> Option<usize> {
    c.state::<Pace>().margin
}

/// From here on, no more than `bytes` go out before their echo is awaited.
pub(crate) fn limit_bursts(c: &mut Conversation, bytes: usize) {
    let pace = c.state_mut::<Pace>();
    (pace.piece, pace.widest_piece) = (pace.piece.min(bytes), bytes);
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            piece: FIRST_PIECE,
            widest_piece: WIDEST_PIECE,
            margin: None,
            is_careful: false,
            failures: 0,
            clean: 0,
            timeouts: 0,
            echo_time: None,
            byte_time: Duration::ZERO,
            ready_at: Instant::now(),
        }
    }
}

impl Pace {
    /// How long a silence means that an echo is not coming.
    pub(crate) fn echo_timeout(&self) -> Duration {
        let echo_time = self.echo_time.unwrap_or(FIRST_ECHO_TIME);
        ((MIN_ECHO_TIME + 4 * echo_time) * (1 << self.timeouts.min(4))).min(MAX_ECHO_BACKOFF + 2 * echo_time)
    }

    pub(crate) fn echoed_in(&mut self, time: Duration) {
        self.echo_time = Some((3 * self.echo_time.unwrap_or(time.max(MIN_ECHO_TIME)) + time) / 4);
    }

    /// How long to wait before the next piece.
    pub(super) fn wait(&self) -> Option<Duration> {
        Some(self.ready_at.saturating_duration_since(Instant::now())).filter(|wait| *wait > TIMER_TICK)
    }

    pub(super) fn sent(&mut self, bytes: usize) {
        self.ready_at = self.ready_at.max(Instant::now()) + self.byte_time * bytes as u32;
    }

    pub(crate) fn succeeded(&mut self) {
        (self.failures, self.timeouts) = (0, 0);
        self.clean += 1;
        if !self.is_careful || self.clean.is_multiple_of(SPEED_UP_AFTER) {
            self.piece = (2 * self.piece).min(self.widest_piece);
            self.byte_time = if self.byte_time > MIN_BYTE_TIME { self.byte_time / 2 } else { Duration::ZERO };
        }
        self.margin.take_if(|_| self.clean >= WIDEN_LINES_AFTER);
    }

    /// The receiver has missed `bytes` of a piece. Noise drops single bytes, and slowing down does not help
    /// with that.
    pub(super) fn overran(&mut self, bytes: usize) {
        let factor = if bytes > 1 || self.failures >= SLOW_AFTER { 2 } else { 1 };
        self.byte_time = (factor * self.byte_time).clamp(MIN_BYTE_TIME, MAX_BYTE_TIME);
    }

    /// Slows down. `false` once it is time to give up, which starts the count afresh.
    pub(crate) fn failed(&mut self) -> bool {
        self.timeouts += 1;
        self.garbled()
    }

    /// As [`failed`](Self::failed), for an echo that came in time and was wrong.
    pub(super) fn garbled(&mut self) -> bool {
        self.failures = (self.failures + 1) % MAX_FAILURES;
        self.timeouts = self.timeouts.min(self.failures);
        self.clean = 0;
        self.piece = (self.piece / 2).clamp(1, FIRST_PIECE);
        if self.failures >= NARROW_AFTER {
            self.margin = Some(self.margin.map_or(4, |margin| margin + 12));
        }
        self.is_careful = true;
        self.failures != 0
    }
}
