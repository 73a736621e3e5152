//! Following a command's output, while keeping an eye on the board under it.
//!
//! A command may print a panic or a whole boot log, so the signs of either count only when the
//! board's behaviour bears them out.

use std::{ops::Range, sync::LazyLock};

use boardhand_console::{Cursor, Line, LineKind, Stamp, is_marker};
use boardhand_session::{Cause, Executed, Failure, Output, abridge};
use boardhand_triage::{Phase, Prompt, State, is_banner, is_panic};
use regex::bytes::Regex;
use tokio::time::Instant;

use crate::{
    RUBOUT, ms,
    talk::{Conversation, FOREVER, Verdict, crashed, sooner},
};

/// A panic's trace is given this long to end, and so are the pauses in it.
const TRACE: std::time::Duration = ms(2000);
const TRACE_PAUSE: std::time::Duration = ms(150);

/// How often a board that has printed a panic is asked for an echo, and how long each may take.
const PULSES: usize = 3;
const PULSE_WAIT: std::time::Duration = ms(300);

/// How a tty, a line editor or a full-screen program shows a rubout. A dying kernel's last lines have none of it.
static ERASING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\x08\x7f]|\^\?|\x1b\[[0-9;]*[DHJK]").expect("valid"));

/// What has been seen of the board since a command was entered.
pub(crate) struct Vigil {
    /// Whether the command is one that takes the board down.
    expects_reset: bool,
    reset_signs: u64,
    crash_restarts: u64,
    panicked_at: Option<Instant>,
    is_going_down: bool,
    /// Whether the board has answered since a panic was printed.
    is_alive: bool,
    has_banner: bool,
    /// Whether the command reads a log, in which even a panic with a fresh stamp may be an old one.
    pub(crate) reads_log: bool,
    /// The time on the kernel's clock, and when that was.
    uptime: Option<(Stamp, Instant)>,
    /// How far the output may be shown, given its unfinished line: what follows may be a prompt.
    pub(crate) shown_limit: Box<dyn Fn(&Line) -> Cursor + Send + Sync>,
}

pub(crate) enum Turn<T> {
    Line(Line),
    Rest(T),
    /// The board is going down or starting a kernel, as it was told to.
    Left,
}

enum Sign<T> {
    Turn(Turn<T>),
    Panic,
    PanicText,
    Reset,
}

impl Vigil {
    pub(crate) fn new(talk: &Conversation, expects_reset: bool) -> Self {
        let (reset_signs, crash_restarts) = (talk.snapshot().reset_signs, talk.snapshot().crash_restarts);
        let shown_limit = Box::new(|rest: &Line| if is_marker(&rest.text) { rest.start } else { rest.end });
        let (panicked_at, is_going_down, is_alive, has_banner, uptime) = Default::default();
        Self {
            expects_reset,
            reset_signs,
            crash_restarts,
            panicked_at,
            is_going_down,
            is_alive,
            has_banner,
            reads_log: false,
            uptime,
            shown_limit,
        }
    }

    pub(crate) fn set_uptime(&mut self, uptime: Option<Stamp>) {
        self.uptime = uptime.map(|uptime| (uptime, Instant::now()));
    }

    /// Whether a boot that is under way was not this command's own doing.
    pub(crate) fn is_surprised(&self, talk: &Conversation) -> bool {
        !self.expects_reset && (self.has_banner || self.has_seen_reset(talk))
    }

    fn has_seen_reset(&self, talk: &Conversation) -> bool {
        talk.snapshot().reset_signs != self.reset_signs
    }

    /// The latest stamp that the kernel can have printed by now, allowing for its clock's drift.
    fn ceiling(&self) -> Stamp {
        let now = self.uptime.map(|(uptime, told_at)| uptime + told_at.elapsed());
        now.map_or(Stamp::MAX, Stamp::with_drift)
    }

    /// The next line that is not the kernel's.
    fn next_line(&mut self, talk: &mut Conversation) -> Option<Line> {
        let ceiling = self.ceiling();
        talk.watch.transcript.lift_up_to(ceiling);
        loop {
            let line = talk.watch.transcript.next()?;
            self.is_alive &= !is_panic(&line.text);
            let LineKind::Kernel(stamp) = line.kind else {
                self.has_banner |= is_banner(&line.text);
                return Some(line);
            };
            talk.job().update(|progress| progress.output.iter_mut().for_each(|it| it.kernel_ceiling = ceiling));
            if stamp > ceiling || self.reads_log {
                continue;
            }
            talk.session.heard_kernel(stamp);
            self.is_going_down |= line.text.contains("] reboot: ");
            self.panicked_at = self.panicked_at.or(is_panic(&line.text).then(Instant::now));
        }
    }

    fn sign<T>(&self, talk: &Conversation) -> Verdict<Sign<T>> {
        use Prompt::{Activate, Bootloader, Countdown, Locked, Login, Shell};
        let snapshot = talk.snapshot();
        if let Some(panicked_at) = self.panicked_at {
            return sooner(talk.after_silence(TRACE_PAUSE, Sign::Panic), Some((Sign::Panic, panicked_at + TRACE)));
        }
        let has_reset = self.has_seen_reset(talk);
        match (snapshot.state, snapshot.phase, snapshot.prompt) {
            _ if snapshot.crash_restarts != self.crash_restarts => talk.now(Sign::Reset),
            _ if self.is_going_down => talk.now(Sign::Turn(Turn::Left)),
            (State::Booting, ..) if self.expects_reset => talk.now(Sign::Turn(Turn::Left)),
            (State::Crashed, Phase::Crashed, _) if self.is_alive => None,
            (State::Crashed, Phase::Crashed, _) => talk.after_silence(2 * TRACE_PAUSE, Sign::PanicText),
            // Another of the board's links has seen it.
            (State::Crashed, ..) => talk.after(TRACE_PAUSE, Sign::Panic),
            // A bootloader's own commands print lines like those of its start.
            (.., Some(Bootloader)) if !self.has_banner => None,
            (.., Some(Countdown | Bootloader | Activate | Login | Locked | Shell)) if has_reset => {
                talk.after(ms(300), if self.expects_reset { Sign::Turn(Turn::Left) } else { Sign::Reset })
            }
            _ => None,
        }
    }
}

impl Conversation {
    /// Records that `command` is running, and has history show it in place of what we `typed`.
    pub(crate) fn begin_command(&mut self, command: &str, typed: Range<Cursor>, kernel_floor: Option<Stamp>) {
        self.job().update(|progress| progress.executed = Executed::Yes);
        self.begin_output(typed.end, kernel_floor);
        let prompt = self.memory.prompt.as_deref().unwrap_or_default();
        self.session.annotate(typed, Some(format!("{prompt}{}", abridge(command, 200))));
    }

    /// Says that the command's output starts at `start`. Until it ends, this job judges the board.
    pub(crate) fn begin_output(&mut self, start: Cursor, kernel_floor: Option<Stamp>) {
        self.watch.transcript.lift_kernel_lines(kernel_floor);
        // The ceiling rises with each line that is lifted, so a reply lifts no more than this job has.
        let (range, trailer) = (start..start, String::new());
        let output =
            Output { range, kernel_floor, kernel_ceiling: Stamp::ZERO, trailer, is_held: false, first_copy: None };
        self.job().update(|progress| progress.output = Some(output));
    }

    /// Says that the output ends at `end` with `trailer`, and the job at `job_end`.
    pub(crate) fn end_output(&mut self, end: Cursor, trailer: &str, job_end: Cursor) {
        self.watch.transcript.lift_kernel_lines(self.session.options().lifts_kernel_lines.then_some(Stamp::ZERO));
        self.watch.transcript.lift_up_to(Stamp::MAX);
        self.job().update(|progress| {
            progress.span.end = job_end;
            if let Some(output) = &mut progress.output {
                output.range.end = end.max(output.range.start);
                output.trailer = trailer.to_owned();
            }
        });
    }

    /// Ends the output before the unfinished line, which is a prompt.
    pub(crate) fn end_output_at_prompt(&mut self) {
        let (start, _) = self.watch.transcript.unfinished_extent();
        self.end_output(start, "", self.watch.transcript.rest().line.end);
    }

    /// Lets those who wait see the output so far, short of what may become a marker.
    fn publish(&self, vigil: &Vigil) {
        let end = (vigil.shown_limit)(&self.watch.transcript.rest().line);
        self.job().update(|progress| {
            progress.span.end = end;
            if let Some(output) = &mut progress.output {
                output.range.end = end.max(output.range.start);
            }
        });
    }

    /// The command's next line, or what `at_rest` concludes when none comes. A crash or reset fails.
    pub(crate) async fn follow<T>(
        &mut self,
        vigil: &mut Vigil,
        at_rest: impl Fn(&Self) -> Verdict<T>,
    ) -> Result<Turn<T>, Failure> {
        loop {
            if let Some(line) = vigil.next_line(self) {
                return Ok(Turn::Line(line));
            }
            let sign = self.wait(FOREVER, |talk| {
                if let Some(line) = vigil.next_line(talk) {
                    return talk.now(Sign::Turn(Turn::Line(line)));
                }
                talk.publish(vigil);
                let rest = || at_rest(talk).map(|(conclusion, due)| (Sign::Turn(Turn::Rest(conclusion)), due));
                talk.watch.is_current().then(|| vigil.sign(talk).or_else(rest)).flatten()
            });
            match sign.await {
                Ok(Some(Sign::Turn(turn))) => return Ok(turn),
                Ok(Some(Sign::PanicText)) if self.has_pulse().await? => vigil.is_alive = true,
                Ok(Some(Sign::Panic | Sign::PanicText)) => return Err(crashed()),
                Ok(Some(Sign::Reset)) => return Err(reset()),
                Ok(None) => {}
                Err(failure) if failure.cause == Cause::LinkLost && vigil.expects_reset => {
                    return Ok(Turn::Left);
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Whether the kernel still echoes. The blank is erased again, so a command that reads lines never sees it.
    pub(crate) async fn has_pulse(&mut self) -> Result<bool, Failure> {
        // With no terminal nothing echoes, and the two bytes would spoil the shell's next line.
        if !self.has_terminal() {
            return Ok(true);
        }
        // A pager has drawn that prompt after the panic, and would take the blank for a key.
        if self.snapshot().prompt == Some(Prompt::Pager) {
            return Ok(true);
        }
        let (before, reset_signs) = (self.snapshot().end, self.snapshot().reset_signs);
        for _ in 0..PULSES {
            self.say(&[b" ", RUBOUT].concat()).await?;
            let is_echoed = |talk: &mut Self| talk.now(()).filter(|_| ERASING.is_match(&talk.bytes_since(before)));
            if self.wait(PULSE_WAIT, is_echoed).await?.is_some() {
                return Ok(self.snapshot().reset_signs == reset_signs);
            }
        }
        Ok(false)
    }
}

pub(crate) fn unmarked() -> Failure {
    Failure::new(Cause::NoPrompt, "the prompt came back, and the command's markers did not")
}

pub(crate) fn reset() -> Failure {
    Failure::new(Cause::Reset, "the board reset while the command ran")
}
