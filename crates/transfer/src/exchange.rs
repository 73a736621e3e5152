//! Running our side of a protocol on the console, while a command runs the board's side.
//!
//! The command is typed and followed like any other, so a crash or reset is detected as usual. It sees only the
//! bytes that the protocol has found to be no part of the file.

use std::{sync::Arc, time::Duration};

use boardhand_console::{MARKER, Stamp};
use boardhand_dialect::{
    CommandOutput, CommandSet, Conversation, Delay, RoundTrip, abandon_line, debug, reset, run_internal,
};
use boardhand_link::OrLog;
use boardhand_session::{Cause, Executed, Failure, Job, Session, Tap, Writer};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use crate::{
    cancelled,
    command::prepare_for,
    protocol::{Protocol, StepOutput},
    rate::{RaisedRate, RateStep},
    suspect::SuspectText,
    timing::{
        ADAPTER_ROUND_TRIP, BETWEEN_ABORTS, LEFTOVER_LIMIT, LEFTOVER_QUIET, PROTOCOL_ANSWER, RATE_DRAIN, SENDER_GONE,
    },
};

/// No protocol has much more than this on its way.
const IN_FLIGHT_BYTES: usize = 8 * 1024;
/// How often the board's side is told to end, and then the shell to go on.
const MAX_ABORTS: u32 = 12;
/// Ctrl-U first, should the file's last bytes have reached a prompt after all.
const KEEP: &[u8] = b"\x15\n#.keep\n";
const DROP: &[u8] = b"\x15\n#.drop\n";

/// What the command prints once the board's side of the protocol has ended.
pub(crate) struct EndMark(String);

impl EndMark {
    pub(super) fn new(c: &Conversation) -> Self {
        Self(format!("{MARKER}{}-", c.new_id()))
    }

    /// Prints it twice, in case one is damaged, and from two halves, so that the command's echo does not
    /// contain it.
    pub(super) fn in_shell(&self) -> String {
        format!(r"printf '\n@%s\n' {0} {0}", &self.0[1..])
    }

    pub(super) fn in_python(&self) -> String {
        format!(r"print(('\n@'+'{}')*2)", &self.0[1..])
    }

    pub(super) fn in_bootloader(&self) -> String {
        format!("echo {}", self.0)
    }
}

pub(crate) struct Exchange<'a> {
    pub(super) commands: CommandSet,
    pub(super) command: &'a str,
    pub(super) end: &'a EndMark,
    pub(super) protocol: &'a mut dyn Protocol,
    /// Gives up when the file has got no further for this long.
    pub(super) idle_limit: Duration,
    /// Converts the protocol's position into bytes of the original file.
    pub(super) scale: &'a (dyn Fn(u64) -> u64 + Sync),
    /// The command raises the line's rate, and we follow it.
    pub(super) rate: Option<&'a mut RaisedRate>,
}

struct Driver<'a> {
    exchange: Exchange<'a>,
    session: Arc<Session>,
    job: Arc<Job>,
    in_flight: Duration,
    round_trip: RoundTrip,
    suspect: SuspectText,
    /// The last bytes, in which the end mark may have begun.
    tail: Vec<u8>,
    entered_at: Instant,
    answered_at: Option<Instant>,
    moved_at: Instant,
    due: Instant,
    /// When `due` was set, and how long it has lately taken from then until the next progress.
    asked_at: Instant,
    step_time: Duration,
    time_outs: u32,
    has_sent: bool,
    result: Option<Result<(), Failure>>,
    has_end: bool,
}

pub(crate) async fn run_exchange(c: &mut Conversation, exchange: Exchange<'_>) -> Result<CommandOutput, Failure> {
    let command = exchange.command;
    let dialect = prepare_for(c, exchange.commands).await?;
    let (now, writer) = (Instant::now(), c.session().writer()?);
    let mut driver = Driver {
        exchange,
        session: c.session().clone(),
        job: c.job().clone(),
        in_flight: c.wire_time(IN_FLIGHT_BYTES),
        round_trip: c.round_trip(),
        suspect: SuspectText::default(),
        tail: Vec::new(),
        entered_at: now,
        answered_at: None,
        moved_at: now,
        due: now + PROTOCOL_ANSWER.on(c.round_trip()),
        asked_at: now,
        step_time: Duration::ZERO,
        time_outs: 0,
        has_sent: false,
        result: None,
        has_end: false,
    };
    let tap = Tap::open(c.session());
    let output = tokio::select! {
        output = run_internal(c, dialect, command) => output,
        failure = driver.run(tap, writer) => Err(failure),
    };
    if let Some(rate) = &mut driver.exchange.rate {
        rate.lower().await;
    }
    let output = output?;
    if driver.has_sent && !driver.has_end {
        debug!("the board's side ended early; clearing what has reached the prompt");
        // What was on its way has landed at the prompt.
        c.until(LEFTOVER_LIMIT, |c| c.after(LEFTOVER_QUIET, ())).await?;
        abandon_line(c).await?;
    }
    match driver.result.unwrap_or_else(|| Err(ended_early())) {
        Ok(()) => Ok(output),
        Err(failure) if failure.cause == Cause::TransferFailed => Err(output.explain(failure.cause, &failure.message)),
        Err(failure) => Err(failure),
    }
}

impl Driver<'_> {
    /// Returns only if the command does not end.
    async fn run(&mut self, tap: Tap, writer: Writer) -> Failure {
        // Writes are queued, so that a stalled one cannot keep a crash report from the log.
        let (queue, mut queued) = mpsc::unbounded_channel::<Vec<u8>>();
        let write = async {
            while let Some(bytes) = queued.recv().await {
                if let Err(failure) = writer.write(&bytes).await {
                    debug!("could not send {} bytes: {:?}", bytes.len(), failure.message);
                }
            }
            std::future::pending().await
        };
        let has_reset = tokio::select! {
            has_reset = self.drive(tap, queue) => has_reset,
            never = write => never,
        };
        if let Some(rate) = &mut self.exchange.rate {
            rate.leave(self.has_end).await;
        }
        for _ in 0..MAX_ABORTS {
            if !has_reset && self.exchange.commands == CommandSet::Posix {
                writer.post(if self.result == Some(Ok(())) { KEEP } else { DROP });
            }
            sleep(BETWEEN_ABORTS.on(self.round_trip)).await;
        }
        if has_reset {
            reset()
        } else {
            Failure::new(Cause::NoPrompt, "the board stopped answering during the transfer")
        }
    }

    /// Holds the tap until the board's side has ended, or seems to have. `true` if the board has reset.
    async fn drive(&mut self, mut tap: Tap, queue: mpsc::UnboundedSender<Vec<u8>>) -> bool {
        let (reset_signs, mut aborts) = (self.session.snapshot().reset_signs, 0);
        while !self.has_end && aborts < MAX_ABORTS / 2 {
            let bytes = tokio::select! {
                biased;
                () = self.job.interrupted(), if self.result.is_none() && self.may_send() => {
                    self.finish(Err(cancelled()), Duration::ZERO);
                    continue;
                }
                () = sleep_until(self.due) => None,
                bytes = tap.read() => Some(bytes),
            };
            let mut out = StepOutput::default();
            let is_overdue = bytes.is_none();
            match bytes {
                // The command is still being typed.
                bytes if self.job.progress().executed == Executed::No => {
                    (self.entered_at, self.moved_at) = (Instant::now(), Instant::now());
                    (self.due, out.text) =
                        (Instant::now() + PROTOCOL_ANSWER.on(self.round_trip), bytes.unwrap_or_default());
                }
                Some(bytes) => self.receive(&bytes, &mut out),
                None if self.result.is_some() => {
                    self.step(&mut out, |protocol, out| protocol.time_out(out));
                    (out.send, self.due) = (self.abort_keys(), Instant::now() + BETWEEN_ABORTS.on(self.round_trip));
                    aborts += 1;
                }
                None => self.time_out(&mut out),
            }
            let rate = self.exchange.rate.as_mut().filter(|_| !self.has_end);
            let rate_step = rate.map_or(RateStep::Stay, |rate| rate.observe(&out, is_overdue));
            if rate_step == RateStep::GiveUp {
                out.text.extend(self.suspect.release());
                out.send.clear();
            }
            let has_text = !out.text.is_empty();
            tap.pass_on(out.text);
            if has_text && self.session.snapshot().reset_signs != reset_signs {
                return true;
            }
            if !out.send.is_empty() && !self.has_end {
                self.has_sent = true;
                queue.send(out.send).or_log("queue bytes for the board");
            }
            if let Err(failure) = self.follow_rate(rate_step, &mut tap, &queue).await {
                self.finish(Err(failure), Duration::ZERO);
                break;
            }
        }
        false
    }

    async fn follow_rate(
        &mut self,
        step: RateStep,
        tap: &mut Tap,
        queue: &mpsc::UnboundedSender<Vec<u8>>,
    ) -> Result<(), Failure> {
        let abort = self.exchange.protocol.abort();
        let Some(rate) = self.exchange.rate.as_mut().filter(|_| step != RateStep::Stay) else { return Ok(()) };
        let send = |bytes: &[u8]| _ = queue.send(bytes.into()).or_log("queue bytes for the board");
        let agreed = if step == RateStep::Raise { rate.raise(tap, &send).await } else { Err(rate.went_silent()) };
        if agreed.is_err() && rate.is_raised() {
            send(abort);
            sleep(RATE_DRAIN).await;
        }
        let (first_bytes, mut out) = (agreed?, StepOutput::default());
        self.in_flight = rate.wire_time(IN_FLIGHT_BYTES);
        self.restart_timer();
        self.receive(&first_bytes, &mut out);
        tap.pass_on(out.text);
        self.has_sent = true;
        send(&out.send);
        Ok(())
    }

    /// A program that has never answered may not know the protocol's abort either, so it gets Ctrl-C too.
    fn abort_keys(&self) -> Vec<u8> {
        let has_never_answered = self.exchange.commands == CommandSet::Posix && self.answered_at.is_none();
        [self.exchange.protocol.abort(), if has_never_answered { b"\x03" } else { b"" }].concat()
    }

    /// Until the command is known to run, whatever we send may land in its line.
    fn may_send(&self) -> bool {
        self.answered_at.is_some()
            || self.job.progress().executed == Executed::Yes
            || self.entered_at.elapsed() > SENDER_GONE.on(self.round_trip)
    }

    fn receive(&mut self, bytes: &[u8], out: &mut StepOutput) {
        let (mark, earlier) = (self.exchange.end.0.as_bytes(), self.tail.len());
        self.tail.extend(bytes);
        let end = memchr::memmem::find(&self.tail, mark).map(|at| at + mark.len() - earlier);
        self.tail.drain(..self.tail.len().saturating_sub(mark.len() - 1));
        let (before, after) = bytes.split_at(end.unwrap_or(bytes.len()));
        self.step(out, |protocol, out| protocol.receive(before, out));
        out.text.extend(after);
        self.has_end = end.is_some();
        if self.has_end {
            self.finish(
                if self.exchange.protocol.is_complete() { Ok(()) } else { Err(ended_early()) },
                PROTOCOL_ANSWER,
            );
        }
    }

    fn time_out(&mut self, out: &mut StepOutput) {
        self.time_outs += 1;
        debug!("no answer in time at byte {}; timeout {} in a row", self.exchange.protocol.position(), self.time_outs);
        self.restart_timer();
        if self.moved_at.elapsed() > self.exchange.idle_limit + self.in_flight {
            let message = format!("the file got no further for {} s", self.exchange.idle_limit.as_secs());
            self.finish(Err(Failure::new(Cause::TransferFailed, message)), Duration::ZERO);
        } else if self.may_send() {
            self.step(out, |protocol, out| protocol.time_out(out));
        }
    }

    /// Once there is a result, the protocol only separates the file's bytes from other text, and sends nothing.
    fn step(
        &mut self,
        out: &mut StepOutput,
        step: impl FnOnce(&mut dyn Protocol, &mut StepOutput) -> std::io::Result<()>,
    ) {
        let position = self.exchange.protocol.position();
        let result = step(self.exchange.protocol, out);
        out.text.extend(self.suspect.filter(&out.suspect, self.live_stamps()));
        if out.is_answered {
            (self.answered_at, self.time_outs) = (Some(Instant::now()), 0);
            self.suspect.dismiss();
        } else if self.result.is_none()
            && self.answered_at.is_some_and(|at| at.elapsed() > SENDER_GONE.on(self.round_trip) + self.in_flight)
        {
            out.text.extend(self.suspect.release());
        }
        if self.result.is_some() {
            return out.send.clear();
        }
        let has_moved = self.exchange.protocol.position() > position;
        if has_moved {
            (self.moved_at, self.step_time) = (Instant::now(), self.asked_at.elapsed().max(self.step_time * 3 / 4));
        }
        if out.retries > 0 {
            debug!("a piece was lost or damaged; repeating from byte {}", self.exchange.protocol.position());
        }
        if has_moved || !out.send.is_empty() {
            self.restart_timer();
            let bytes = (self.exchange.scale)(self.exchange.protocol.position());
            self.job.update_transfer(|progress| {
                (progress.bytes, progress.retries) = (bytes, progress.retries + out.retries)
            });
        }
        if let Some(bytes) = out.pause {
            self.due = Instant::now()
                + ADAPTER_ROUND_TRIP.on(self.round_trip)
                + self.in_flight.mul_f64((bytes as f64 / IN_FLIGHT_BYTES as f64).min(1.0));
        }
        match result {
            Err(error) => self.finish(Err(Failure::new(Cause::TransferFailed, error.to_string())), Duration::ZERO),
            Ok(()) if self.exchange.protocol.is_over() => self.finish(Ok(()), BETWEEN_ABORTS),
            Ok(()) => {}
        }
    }

    fn restart_timer(&mut self) {
        // The board may be slower than the link, and the link slower than its known baud rate.
        let answer_time = self.in_flight.max((3 * self.step_time).min(self.exchange.idle_limit / 4));
        self.asked_at = Instant::now();
        self.due = self.asked_at + PROTOCOL_ANSWER.on(self.round_trip) * (1 << self.time_outs.min(2)) + answer_time;
    }

    /// The board's side has `grace` to end by itself.
    fn finish(&mut self, result: Result<(), Failure>, grace: impl Delay) {
        self.result.get_or_insert(result);
        self.due = Instant::now() + grace.on(self.round_trip);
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
