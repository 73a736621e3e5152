//! A protocol at work on the console, while the command that speaks its other side runs.
//!
//! The command is typed and followed like any other, so a crash or reset under it is judged as
//! usual. It sees only what the protocol has found to be no part of the file.

use std::{sync::Arc, time::Duration};

use boardhand_console::{MARKER, Stamp};
use boardhand_session::{Cause, Executed, Failure, Job, Session, Tap, Writer};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use super::{
    Ran, cancelled,
    protocol::{Outbox, Protocol},
    suspect::Suspect,
};
use crate::{Dialect, follow::reset, ms, talk::Conversation};

/// No protocol has much more than this on its way.
const IN_FLIGHT_BYTES: usize = 8 * 1024;
/// How long an answer may take besides its time on the wire. It doubles while none comes.
const PATIENCE: Duration = ms(600);
/// Through a USB adapter, with its 16 ms timer.
const ROUND_TRIP: Duration = ms(25);
/// A sender that has said nothing of sense for this long is taken to be gone.
const GONE: Duration = ms(5000);
/// How often the board's side is told to end, and then the shell to go on.
const FAREWELLS: u32 = 12;
const BETWEEN_FAREWELLS: Duration = ms(1500);
/// Ctrl-U first, should the file's last bytes have reached a prompt after all.
const KEEP: &[u8] = b"\x15\n#.keep\n";
const DROP: &[u8] = b"\x15\n#.drop\n";

/// What the command prints once the board's side of the protocol has ended.
pub(super) struct EndMark(String);

impl EndMark {
    pub(super) fn new() -> Self {
        Self(format!("{MARKER}{:06x}-", fastrand::u32(..1 << 24)))
    }

    /// Prints it twice, and in two halves, so that neither damage nor its echo can mislead.
    pub(super) fn in_shell(&self) -> String {
        format!(r"printf '\n@%s\n' {0} {0}", &self.0[1..])
    }

    pub(super) fn in_bootloader(&self) -> String {
        format!("echo {}", self.0)
    }
}

pub(super) struct Exchange<'a> {
    pub(super) dialect: Dialect,
    pub(super) command: &'a str,
    pub(super) end: &'a EndMark,
    pub(super) protocol: &'a mut dyn Protocol,
    /// Gives up when the file has got no further for this long.
    pub(super) idle_limit: Duration,
    /// Makes the file's own bytes of the protocol's position.
    pub(super) scale: &'a (dyn Fn(u64) -> u64 + Sync),
}

struct Wire<'a> {
    exchange: Exchange<'a>,
    session: Arc<Session>,
    job: Arc<Job>,
    in_flight: Duration,
    suspect: Suspect,
    /// The last bytes, in which the end mark may have begun.
    tail: Vec<u8>,
    entered_at: Instant,
    answered_at: Option<Instant>,
    moved_at: Instant,
    due: Instant,
    /// When `due` was set, and how long the file has lately taken to get further from then.
    asked_at: Instant,
    stride: Duration,
    time_outs: u32,
    has_spoken: bool,
    verdict: Option<Result<(), Failure>>,
    has_end: bool,
}

impl Conversation {
    pub(super) async fn exchange(&mut self, exchange: Exchange<'_>) -> Result<Ran, Failure> {
        let (dialect, command) = (exchange.dialect, exchange.command);
        self.prepare_for(dialect).await?;
        let (now, writer) = (Instant::now(), self.session.writer()?);
        let mut wire = Wire {
            exchange,
            session: self.session.clone(),
            job: self.job().clone(),
            in_flight: self.wire_time(IN_FLIGHT_BYTES),
            suspect: Suspect::default(),
            tail: Vec::new(),
            entered_at: now,
            answered_at: None,
            moved_at: now,
            due: now + PATIENCE,
            asked_at: now,
            stride: Duration::ZERO,
            time_outs: 0,
            has_spoken: false,
            verdict: None,
            has_end: false,
        };
        let tap = Tap::open(&self.session);
        let ran = tokio::select! {
            ran = self.run_prepared(dialect, command) => ran?,
            failure = wire.work(tap, writer) => return Err(failure),
        };
        if wire.has_spoken && !wire.has_end {
            // What was on its way has landed at the prompt.
            self.until(ms(5000), |talk| talk.after(ms(300), ())).await?;
            self.abandon_line().await?;
        }
        match wire.verdict.unwrap_or_else(|| Err(ended_early())) {
            Ok(()) => Ok(ran),
            Err(failure) if failure.cause == Cause::TransferFailed => Err(ran.explain(failure.cause, &failure.message)),
            Err(failure) => Err(failure),
        }
    }
}

impl Wire<'_> {
    /// Returns only if the command does not end.
    async fn work(&mut self, tap: Tap, writer: Writer) -> Failure {
        // A write that stalls must not keep the board's last words from the log.
        let (queue, mut queued) = mpsc::unbounded_channel::<Vec<u8>>();
        let write = async {
            while let Some(bytes) = queued.recv().await {
                writer.write(&bytes).await.ok();
            }
            std::future::pending().await
        };
        let has_reset = tokio::select! {
            has_reset = self.carry(tap, queue) => has_reset,
            never = write => never,
        };
        for _ in 0..FAREWELLS {
            if !has_reset && self.exchange.dialect == Dialect::Posix {
                writer.post(if self.verdict == Some(Ok(())) { KEEP } else { DROP });
            }
            sleep(BETWEEN_FAREWELLS).await;
        }
        if has_reset {
            reset()
        } else {
            Failure::new(Cause::NoPrompt, "the board stopped answering during the transfer")
        }
    }

    /// Holds the tap until the board's side has ended, or seems to have. `true` if the board has reset.
    async fn carry(&mut self, mut tap: Tap, queue: mpsc::UnboundedSender<Vec<u8>>) -> bool {
        let (reset_signs, mut farewells) = (self.session.snapshot().reset_signs, 0);
        while !self.has_end && farewells < FAREWELLS / 2 {
            let bytes = tokio::select! {
                biased;
                () = self.job.interrupted(), if self.verdict.is_none() && self.may_speak() => {
                    self.conclude(Err(cancelled()), Duration::ZERO);
                    continue;
                }
                () = sleep_until(self.due) => None,
                bytes = tap.read() => Some(bytes),
            };
            let mut out = Outbox::default();
            match bytes {
                // The command is still being typed.
                bytes if self.job.progress().executed == Executed::No => {
                    (self.entered_at, self.moved_at) = (Instant::now(), Instant::now());
                    (self.due, out.text) = (Instant::now() + PATIENCE, bytes.unwrap_or_default());
                }
                Some(bytes) => self.hear(&bytes, &mut out),
                None if self.verdict.is_some() => {
                    self.step(&mut out, |protocol, out| protocol.time_out(out));
                    (out.send, self.due) = (self.farewell(), Instant::now() + BETWEEN_FAREWELLS);
                    farewells += 1;
                }
                None => self.time_out(&mut out),
            }
            let has_text = !out.text.is_empty();
            tap.pass_on(out.text);
            if has_text && self.session.snapshot().reset_signs != reset_signs {
                return true;
            }
            if !out.send.is_empty() && !self.has_end {
                self.has_spoken = true;
                queue.send(out.send).ok();
            }
        }
        false
    }

    /// A program that has never spoken the protocol may not know its abort either, and gets Ctrl-C too.
    fn farewell(&self) -> Vec<u8> {
        let is_stranger = self.exchange.dialect == Dialect::Posix && self.answered_at.is_none();
        [self.exchange.protocol.abort(), if is_stranger { b"\x03" } else { b"" }].concat()
    }

    /// Until the command is known to run, whatever we send may land in its line.
    fn may_speak(&self) -> bool {
        self.answered_at.is_some() || self.job.progress().executed == Executed::Yes || self.entered_at.elapsed() > GONE
    }

    fn hear(&mut self, bytes: &[u8], out: &mut Outbox) {
        let (mark, earlier) = (self.exchange.end.0.as_bytes(), self.tail.len());
        self.tail.extend(bytes);
        let end = memchr::memmem::find(&self.tail, mark).map(|at| at + mark.len() - earlier);
        self.tail.drain(..self.tail.len().saturating_sub(mark.len() - 1));
        let (before, after) = bytes.split_at(end.unwrap_or(bytes.len()));
        self.step(out, |protocol, out| protocol.hear(before, out));
        out.text.extend(after);
        self.has_end = end.is_some();
        if self.has_end {
            self.conclude(if self.exchange.protocol.is_complete() { Ok(()) } else { Err(ended_early()) }, PATIENCE);
        }
    }

    fn time_out(&mut self, out: &mut Outbox) {
        self.time_outs += 1;
        self.put_off();
        if self.moved_at.elapsed() > self.exchange.idle_limit + self.in_flight {
            let message = format!("the file got no further for {} s", self.exchange.idle_limit.as_secs());
            self.conclude(Err(Failure::new(Cause::TransferFailed, message)), Duration::ZERO);
        } else if self.may_speak() {
            self.step(out, |protocol, out| protocol.time_out(out));
        }
    }

    /// After the verdict the protocol only sorts what arrives.
    fn step(&mut self, out: &mut Outbox, step: impl FnOnce(&mut dyn Protocol, &mut Outbox) -> std::io::Result<()>) {
        let position = self.exchange.protocol.position();
        let result = step(self.exchange.protocol, out);
        out.text.extend(self.suspect.sift(&out.suspect, self.live_stamps()));
        if out.is_answered {
            (self.answered_at, self.time_outs) = (Some(Instant::now()), 0);
            self.suspect.dismiss();
        } else if self.verdict.is_none() && self.answered_at.is_some_and(|at| at.elapsed() > GONE + self.in_flight) {
            out.text.extend(self.suspect.release());
        }
        if self.verdict.is_some() {
            return out.send.clear();
        }
        let has_moved = self.exchange.protocol.position() > position;
        if has_moved {
            (self.moved_at, self.stride) = (Instant::now(), self.asked_at.elapsed().max(self.stride * 3 / 4));
        }
        if has_moved || !out.send.is_empty() {
            self.put_off();
            let bytes = (self.exchange.scale)(self.exchange.protocol.position());
            self.job.tally(|tally| (tally.bytes, tally.retries) = (bytes, tally.retries + out.retries));
        }
        if let Some(bytes) = out.pause {
            self.due =
                Instant::now() + ROUND_TRIP + self.in_flight.mul_f64((bytes as f64 / IN_FLIGHT_BYTES as f64).min(1.0));
        }
        match result {
            Err(error) => self.conclude(Err(Failure::new(Cause::TransferFailed, error.to_string())), Duration::ZERO),
            Ok(()) if self.exchange.protocol.is_over() => self.conclude(Ok(()), BETWEEN_FAREWELLS),
            Ok(()) => {}
        }
    }

    fn put_off(&mut self) {
        // The board may be slower than its wire, or the wire than we know.
        let answer_time = self.in_flight.max((3 * self.stride).min(self.exchange.idle_limit / 4));
        self.asked_at = Instant::now();
        self.due = self.asked_at + PATIENCE * (1 << self.time_outs.min(2)) + answer_time;
    }

    /// The board's side has `grace` to end by itself.
    fn conclude(&mut self, verdict: Result<(), Failure>, grace: Duration) {
        self.verdict.get_or_insert(verdict);
        self.due = Instant::now() + grace;
    }

    /// The stamps that the kernel may have given since the command started.
    fn live_stamps(&self) -> Option<std::ops::RangeInclusive<Stamp>> {
        let floor = self.job.progress().output?.kernel_floor?;
        let now = floor + self.entered_at.elapsed();
        Some(floor..=now.with_drift())
    }
}

fn ended_early() -> Failure {
    Failure::new(Cause::TransferFailed, "the board's side ended before the file was whole")
}
