//! Every delay in this crate, with its reason.
//!
//! A [`Scaled`] delay waits for the answer to something that we sent, so it grows with the link's round trip.
//! A plain `Duration` is about the board or this machine: a slow link delays a board's bytes, but does not
//! lengthen the pauses between them. Those never scale.

use std::{ops::Mul, time::Duration};

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// A time to wait, which may depend on the link.
pub trait Delay: Copy {
    fn on(self, link: RoundTrip) -> Duration;
}

impl Delay for Duration {
    fn on(self, _: RoundTrip) -> Duration {
        self
    }
}

/// A wait for an answer. It holds its value on a fast link.
#[derive(Clone, Copy)]
pub struct Scaled(pub Duration);

impl Delay for Scaled {
    /// Adds the extra round trip twice: once for the answer, and once for jitter.
    fn on(self, link: RoundTrip) -> Duration {
        self.0 + 2 * link.estimate().saturating_sub(FAST_ROUND_TRIP)
    }
}

impl Mul<Scaled> for u32 {
    type Output = Scaled;

    fn mul(self, delay: Scaled) -> Scaled {
        Scaled(self * delay.0)
    }
}

/// The values below already allow for this much, which covers a USB adapter and a local network.
const FAST_ROUND_TRIP: Duration = ms(50);
/// A later echo is a stall, and counts as this.
const MAX_ROUND_TRIP: Duration = ms(2000);

/// How long a typed character takes to come back.
#[derive(Clone, Copy, Debug, Default)]
pub struct RoundTrip {
    smoothed: Option<Duration>,
    last: Duration,
}

impl RoundTrip {
    pub(crate) fn record(&mut self, sample: Duration) {
        self.last = sample.min(MAX_ROUND_TRIP);
        self.smoothed = Some((3 * self.smoothed.unwrap_or(self.last) + self.last) / 4);
    }

    /// Rises slowly and falls at once, so that a stall is forgotten at the next quick echo.
    pub(crate) fn estimate(self) -> Duration {
        self.smoothed.unwrap_or_default().min(self.last)
    }

    pub(crate) fn is_slow(self) -> bool {
        self.estimate() > FAST_ROUND_TRIP
    }
}

/// No limit. `Duration::MAX` would overflow an `Instant`.
pub const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

// Jobs.

/// A link that takes no byte for this long is held up by flow control, or dead.
pub(crate) const WRITE_STALL: Duration = ms(10_000);
/// However short the caller's wait, each step on the way to a prompt gets this long.
pub(crate) const STEP: Scaled = Scaled(ms(3000));
/// After a change of baud rate, an adapter still delivers bytes that it received at the old one.
pub(crate) const ADAPTER_DRAIN: Duration = ms(20);

// Silence after a line that looks like a prompt.
// The weaker the evidence, the longer more text gets to disprove it.

/// The very prompt that was expected.
pub(crate) const KNOWN_PROMPT_QUIET: Duration = ms(2);
/// A shell's prompt, where one is due. A USB adapter may hold its end back for 16 ms.
pub(crate) const SHELL_PROMPT_QUIET: Duration = ms(20);
/// A prompt of a known form.
pub(crate) const PROMPT_QUIET: Duration = ms(30);
/// A prompt that differs slightly from the last, or that output could imitate.
pub(crate) const LIKELY_PROMPT_QUIET: Duration = ms(50);
/// A prompt that other text often follows, such as one in a boot or after an error.
pub(crate) const UNSURE_PROMPT_QUIET: Duration = ms(100);
/// Any text where a prompt is due, or a prompt among kernel messages.
pub(crate) const ODD_PROMPT_QUIET: Duration = ms(200);
/// Another program's prompt, or one that shares its line with output.
pub(crate) const DOUBTFUL_PROMPT_QUIET: Duration = ms(300);
/// What may be left of a prompt after damage or an interrupt.
pub(crate) const DAMAGED_PROMPT_QUIET: Duration = ms(500);
/// A question or a pager's prompt, which ordinary output often resembles.
pub(crate) const QUESTION_QUIET: Duration = ms(500);
/// A line of no known form, for which silence is the only evidence.
pub(crate) const UNKNOWN_PROMPT_QUIET: Duration = ms(1000);
/// The same for one that shows the time, and so may never rest for a whole second.
pub(crate) const CLOCK_PROMPT_QUIET: Duration = ms(500);
/// A line that starts as a prompt does. If it is mere text, the real prompt follows it.
pub(crate) const BURIED_PROMPT_QUIET: Duration = ms(1000);
/// How long a shell that has just finished a line may take to prompt.
pub(crate) const NEXT_PROMPT: Scaled = Scaled(ms(1000));
/// A prompt without the expected answer. It may be the old prompt, with the answer still to come.
pub(crate) const WRONG_ANSWER_QUIET: Scaled = Scaled(ms(500));
/// A pause this long ends an answer whose last line was damaged.
pub(crate) const ANSWER_END: Duration = ms(300);

// Typing.

/// A missing echo of a key decides something, so even a quick line gets this long.
pub(crate) const KEY_ECHO: Scaled = Scaled(ms(400));
/// The same for a test that is repeated if it fails.
pub(crate) const QUICK_KEY_ECHO: Scaled = Scaled(ms(200));
/// A busy board echoes Enter late, since it starts on the line first.
pub(crate) const ENTER_ECHO: Scaled = Scaled(ms(500));
/// An editor may send one redraw in several writes.
pub(crate) const ECHO_SETTLE: Duration = ms(20);
/// An echo that is not as typed may be an editor's own way of drawing, so it is awaited only briefly.
pub(crate) const UNCHECKED_ECHO: Scaled = Scaled(ms(200));
/// An echo that is right so far, and that of cmd.exe, is sure to go on, however busy its machine.
pub(crate) const SURE_ECHO: Scaled = Scaled(ms(2000));
/// With no echo to wait for, a shell gets this long after each piece to show that it has run its line.
pub(crate) const OVERFLOW_PROMPT: Scaled = Scaled(ms(50));
/// Erasing an empty line may echo nothing, so only this silence shows that it is over.
pub(crate) const ERASE_ECHO: Scaled = Scaled(ms(50));
/// The bare prompt is back after Ctrl-U, and the rest of its redraw may follow.
pub(crate) const ERASED_QUIET: Duration = ms(5);
/// Ends the wait after an erase on a console that never stops printing.
pub(crate) const ERASE_LIMIT: Scaled = Scaled(ms(1000));
/// What a shell needs to prompt again after Ctrl-C, on top of the measured echo time.
pub(crate) const INTERRUPT_PROMPT: Duration = ms(100);
/// The command is back in the editor after Enter, and no output follows: Enter was damaged.
pub(crate) const REDRAW_QUIET: Duration = ms(500);
/// Lets a receiver empty a small FIFO, where no echo can show that it has.
pub(crate) const FIFO_DRAIN: Duration = ms(5);
/// The least time that a receiver gets for each byte, once it has been overrun.
pub(crate) const MIN_BYTE_TIME: Duration = Duration::from_micros(500);
/// The most time that a receiver gets for each byte, once it has been overrun.
pub(crate) const MAX_BYTE_TIME: Duration = ms(16);
/// A timer cannot wait for less, so shorter waits are saved up.
pub(crate) const TIMER_TICK: Duration = ms(1);

// The wait for a checked echo, which `Pace` computes from the time that whole pieces have taken.

/// Assumed until a piece has been echoed.
pub(crate) const FIRST_ECHO_TIME: Duration = ms(250);
/// Allows for scheduling on both machines, however quick the link.
pub(crate) const MIN_ECHO_TIME: Duration = ms(40);
/// Bounds the doubling after timeouts.
pub(crate) const MAX_ECHO_BACKOFF: Duration = ms(2000);

// Finding a prompt.

/// A countdown ticks once a second, so a longer silence is no countdown.
pub(crate) const COUNTDOWN_SILENCE: Duration = ms(1300);
/// Firmware that is silent this long has stopped at a prompt that we missed or do not know.
pub(crate) const FIRMWARE_SILENCE: Duration = ms(12_000);
/// The same for a kernel, whose pauses are shorter.
pub(crate) const KERNEL_SILENCE: Duration = ms(5000);
/// A shell that is going down prompts once more. Only after this is it taken to have stayed up.
pub(crate) const SHUTDOWN_SILENCE: Duration = ms(30_000);
/// A console in a known state gets this long to prompt by itself.
pub(crate) const BEFORE_PROBE: Duration = ms(500);
/// A console that never stops printing is probed after this long all the same.
pub(crate) const BUSY_CONSOLE_LIMIT: Duration = ms(5000);
/// Lets a probe take effect, and a command that was left running end.
pub(crate) const BETWEEN_PROBES: Scaled = Scaled(ms(2500));
/// A full-screen program that was just told to quit needs time to leave.
pub(crate) const FULL_SCREEN_GRACE: Duration = ms(1000);
/// The pause that ends a probe's echo.
pub(crate) const PROBE_ECHO_END: Duration = ms(80);
/// For a key that tidies up after a probe, and often has no echo.
pub(crate) const BRIEF_ECHO: Scaled = Scaled(ms(80));
/// init may wait a second before it starts another getty.
pub(crate) const GETTY_RESPAWN: Scaled = Scaled(ms(1500));
/// With no terminal, a program that should be a shell gets this long to show a prompt.
pub(crate) const PIPED_SHELL_SILENCE: Duration = ms(300);
/// Any other gets longer, since it is refused if it shows none.
pub(crate) const PIPED_PROGRAM_SILENCE: Duration = ms(5000);

// Logins and locks.

/// A getty may flush its input just after it prompts.
pub(crate) const GETTY_QUIET: Duration = ms(200);
/// Added for each user name that it has thrown away.
pub(crate) const GETTY_BACKOFF: Duration = ms(1000);
/// Ends that wait on a console that never stops printing.
pub(crate) const GETTY_LIMIT: Duration = ms(5000);
/// `login` prints its prompt before it turns the echo off, and may then flush what was typed.
pub(crate) const PASSWORD_PAUSE: Duration = ms(150);
/// `login` hashes slowly on a small CPU, and pauses after a wrong password.
pub(crate) const LOGIN_ANSWER: Scaled = Scaled(ms(20_000));
/// A script that is run for another link may wait for a small CPU to make an RSA key.
pub(crate) const INQUIRY_LIMIT: Duration = ms(60_000);
/// How long a locked shell may take over a step, and over a key.
pub(crate) const LOCK_ANSWER: Scaled = Scaled(ms(15_000));
/// The count of attempts left may follow a refusal.
pub(crate) const LOCK_ERROR_QUIET: Duration = ms(200);

// Boots and crashes.

/// A countdown of zero looks for a key only once, so one must always be waiting.
pub(crate) const STOP_KEY_INTERVAL: Duration = ms(20);
/// Stop keys that were on their way are echoed after the bootloader's prompt.
pub(crate) const STOP_KEY_ECHO: Scaled = Scaled(ms(150));
/// At a low baud rate, the bootloader may take this long to answer all of them.
pub(crate) const STOP_KEY_BACKLOG: Scaled = Scaled(ms(5000));
/// A line that stands this long after the countdown may be a prompt of no known form.
pub(crate) const AFTER_COUNTDOWN: Duration = ms(4000);
/// How long a board is given to go down and come up.
pub(crate) const BOOT_LIMIT: Duration = ms(180_000);
/// A boot is not called hung before it has been this quiet.
pub(crate) const BOOT_SILENCE: Duration = ms(15_000);
/// Only kernel lines for this long prove that a kernel runs.
pub(crate) const KERNEL_LEAD: Duration = ms(100);
/// Weaker signs of a boot count if the bootloader's prompt does not follow within this.
pub(crate) const BOOTED_QUIET: Duration = ms(500);
/// Long enough for a probe and its repeat.
pub(crate) const HANG_LIMIT: Scaled = Scaled(ms(6000));
/// A board that prints nothing for this long after a reset has not been reset.
pub(crate) const AFTER_RESET: Duration = ms(20_000);
/// A panic's trace is given this long to end.
pub(crate) const PANIC_TRACE: Duration = ms(2000);
/// A longer pause ends it sooner.
pub(crate) const TRACE_PAUSE: Duration = ms(150);
/// A crash report gets this long to end before the board is tested.
pub(crate) const CRASH_QUIET: Duration = ms(200);
/// A command that has printed registers is given this long to go on before the board is tested.
pub(crate) const SUSPECT_SILENCE: Duration = ms(3000);
/// How long a board that has printed a panic may take to echo a key.
pub(crate) const LIVENESS_ECHO: Scaled = Scaled(ms(300));

// POSIX shells.

/// With no opening marker after this silence, the command has not started.
pub(crate) const START_MARKER: Scaled = Scaled(ms(2000));
/// A continuation prompt that stays this long means that the line was cut.
pub(crate) const OPEN_QUOTE_QUIET: Duration = ms(1000);
/// How long a shell may take to repeat its closing marker.
pub(crate) const MARKER_ANSWER: Scaled = Scaled(ms(5000));
/// After this silence at a possible prompt, a damaged closing marker is looked for.
pub(crate) const MARKER_SEARCH_QUIET: Duration = ms(300);
/// The same at an empty line, which a getty may yet follow.
pub(crate) const MARKER_SEARCH_LONG_QUIET: Duration = ms(3000);
/// A prompt after a shell's own error: the closing marker may still come.
pub(crate) const SHELL_ERROR_QUIET: Duration = ms(500);
/// A login prompt during a command may be only its output.
pub(crate) const LOGOUT_QUIET: Duration = ms(1000);
/// How long whatever follows a shell that has exited may take to prompt.
pub(crate) const NEXT_SHELL_PROMPT: Duration = ms(5000);
/// How long a board may take to encode one block of kept output.
pub(crate) const OUTPUT_BLOCK: Scaled = Scaled(ms(3000));
/// How long it may take to print the test pattern, besides the time on the wire.
pub(crate) const LINE_SAMPLE: Scaled = Scaled(ms(2000));
/// How long the process that has the port may take to add fetched output to the log.
pub(crate) const HOST_APPEND: Duration = ms(10_000);

// Other dialects.

/// PowerShell loads its modules on first use, which takes a cold or busy machine a while.
pub(crate) const WINDOWS_ANSWER: Scaled = Scaled(ms(30_000));
/// A prompt with no opening marker for this long means that the command has not started.
pub(crate) const POWERSHELL_START: Scaled = Scaled(ms(5000));
/// A prompt with no exit code for this long means that a program has read the question.
pub(crate) const ERRORLEVEL_ANSWER: Scaled = Scaled(ms(2000));
/// Before a prompt that did not echo is tested again. It grows with each test.
pub(crate) const BOOTLOADER_RETEST: Duration = ms(500);
/// The same at a REPL, where it grows faster.
pub(crate) const REPL_RETEST: Duration = ms(100);
/// Zephyr prints its log at least once a second, and its banner with it.
pub(crate) const LATE_BANNER: Duration = ms(1500);
/// A firmware may prompt once more before it resets.
pub(crate) const REBOOT_DELAY: Scaled = Scaled(ms(3000));
/// 3GPP allows a modem 300 ms for a command that needs no network.
pub(crate) const MODEM_ANSWER: Scaled = Scaled(ms(600));
/// A pager's prompt is unmistakable, and there may be many pages.
pub(crate) const PAGER_QUIET: Duration = ms(20);
/// A pager that has not moved for this long has not got its key.
pub(crate) const PAGER_RETRY: Scaled = Scaled(ms(1000));

#[cfg(test)]
mod tests {
    use super::*;

    fn after(samples: &[u64]) -> RoundTrip {
        let mut link = RoundTrip::default();
        samples.iter().for_each(|sample| link.record(ms(*sample)));
        link
    }

    #[test]
    fn a_fast_or_unmeasured_link_changes_nothing() {
        for samples in [&[][..], &[1], &[16, 50, 30]] {
            assert_eq!(KEY_ECHO.on(after(samples)), KEY_ECHO.0);
        }
    }

    #[test]
    fn only_waits_for_an_answer_grow_with_the_round_trip() {
        let link = after(&[650, 650]);
        assert_eq!((KEY_ECHO.on(link), PASSWORD_PAUSE.on(link)), (KEY_ECHO.0 + ms(1200), PASSWORD_PAUSE));
    }

    #[test]
    fn a_stall_is_capped_and_forgotten_at_the_next_echo() {
        assert_eq!(after(&[60_000]).estimate(), MAX_ROUND_TRIP);
        assert_eq!(after(&[0, 60_000]).estimate(), MAX_ROUND_TRIP / 4);
        assert_eq!(KEY_ECHO.on(after(&[5, 60_000, 5])), KEY_ECHO.0);
    }
}
