//! How fast to type on a line, learned from how its echo comes back.

use std::time::Duration;

use tokio::time::Instant;

use crate::ms;

/// Fits the smallest common UART FIFO.
pub(super) const FIRST_PIECE: usize = 16;
const WIDEST_PIECE: usize = 256;
/// A line that fails this often in a row is not going to work.
const MAX_FAILURES: u32 = 30;
/// This many failures in a row suggest an editor that redraws long lines in a way of its own.
const NARROW_AFTER: u32 = 3;
/// And this many that even the loss of a single byte is a full FIFO's doing.
const SLOW_AFTER: u32 = 6;
/// Clean lines after which long ones get another try, and after which faster typing does.
const WIDEN_LINES_AFTER: u32 = 100;
const HASTEN_AFTER: u32 = 8;
/// The range of the time that a receiver gets for each byte, once it has been overrun.
const MIN_BYTE_TIME: Duration = Duration::from_micros(500);
const MAX_BYTE_TIME: Duration = ms(16);
/// A timer cannot wait for less, so shorter waits are saved up.
const TIMER_TICK: Duration = ms(1);

#[derive(Clone)]
pub(crate) struct Pace {
    /// How many bytes go out before their echo is awaited.
    pub(crate) piece: usize,
    /// If lines have to fit into one row of the terminal, how many of its columns they leave free.
    /// An editor that counts its prompt's colours as text runs out of room early.
    pub(crate) margin: Option<usize>,
    /// Whether this line has ever damaged anything.
    pub(crate) is_wary: bool,
    /// Failures, and clean lines, in a row.
    failures: u32,
    clean: u32,
    /// Those of the failures in which the echo may only have been late.
    timeouts: u32,
    /// `None` until an echo has come back.
    round_trip: Option<Duration>,
    /// How long the receiver gets for each byte. An echo does not show that its FIFO has room again.
    byte_time: Duration,
    /// When it will have had that time for all that was sent.
    ready_at: Instant,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            piece: FIRST_PIECE,
            margin: None,
            is_wary: false,
            failures: 0,
            clean: 0,
            timeouts: 0,
            round_trip: None,
            byte_time: Duration::ZERO,
            ready_at: Instant::now(),
        }
    }
}

impl Pace {
    /// How long a silence means that an echo is not coming.
    pub(crate) fn patience(&self) -> Duration {
        let round_trip = self.round_trip.unwrap_or(ms(250));
        ((ms(40) + 4 * round_trip) * (1 << self.timeouts.min(4))).min(ms(2000) + 2 * round_trip)
    }

    pub(crate) fn echoed_in(&mut self, time: Duration) {
        self.round_trip = Some((3 * self.round_trip.unwrap_or(time.max(ms(40))) + time) / 4);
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
        if !self.is_wary || self.clean.is_multiple_of(HASTEN_AFTER) {
            self.piece = (2 * self.piece).min(WIDEST_PIECE);
            self.byte_time = if self.byte_time > MIN_BYTE_TIME { self.byte_time / 2 } else { Duration::ZERO };
        }
        self.margin.take_if(|_| self.clean >= WIDEN_LINES_AFTER);
    }

    /// The receiver has missed `bytes` of a piece. Noise takes single bytes, and is no better for waiting.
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
        self.is_wary = true;
        self.failures != 0
    }
}
