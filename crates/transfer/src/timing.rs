//! Every delay in this crate, with its reason. A [`Scaled`] one grows with the console's round trip.

use std::time::Duration;

use boardhand_dialect::Scaled;

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

// Waits for the other side.

/// How long an answer may take besides its time on the wire. It doubles while none comes.
pub(crate) const PROTOCOL_ANSWER: Scaled = Scaled(ms(600));
/// A round trip through a USB adapter, with its 16 ms timer.
pub(crate) const ADAPTER_ROUND_TRIP: Scaled = Scaled(ms(25));
/// A sender that has sent nothing valid for this long is taken to be gone.
pub(crate) const SENDER_GONE: Scaled = Scaled(ms(5000));
/// How long the board's side gets to end before it is told again.
pub(crate) const BETWEEN_ABORTS: Scaled = Scaled(ms(1500));
/// Each command of a transfer gets this long to find the prompt, whatever the caller's deadline.
pub(crate) const FIND_PROMPT: Scaled = Scaled(ms(15_000));
/// Bytes that were on their way when the board's side ended are echoed at the prompt.
pub(crate) const LEFTOVER_QUIET: Scaled = Scaled(ms(300));
/// Ends that wait on a console that never stops printing.
pub(crate) const LEFTOVER_LIMIT: Scaled = Scaled(ms(5000));

// Delays of the board or of a protocol, which do not scale.

/// By default, how long a file may get no further. The board's scripts give up after the same time.
pub(crate) const CONSOLE_IDLE_LIMIT: Duration = ms(20_000);
/// The same beside the console. A board that writes to slow flash takes nothing for a long while.
pub(crate) const CHANNEL_IDLE_LIMIT: Duration = ms(60_000);
/// How long a cancelled transfer is given to tidy up.
pub(crate) const CLEANUP_LIMIT: Duration = ms(30_000);
/// How much of that the removal of a partial file may take.
pub(crate) const DISCARD_LIMIT: Duration = ms(20_000);
/// How much of it a script gets to end in, once its input has ended.
pub(crate) const STREAM_END: Duration = ms(10_000);
/// How long one of the kernel's files may take to be read to its end.
pub(crate) const SNAPSHOT_LIMIT: Duration = ms(10_000);
/// TFTP's usual timeout. Its packets do not use the console's link.
pub(crate) const TFTP_RESEND: Duration = ms(1000);
/// U-Boot looks for Ctrl-C only between its network operations.
pub(crate) const TFTP_INTERRUPT: Duration = ms(4000);
/// What a small board takes to start a program, for choosing between a delta and the whole file.
pub(crate) const PROCESS_START: Duration = ms(3);

// A raised baud rate. The board's side changes its rate 200 ms after it has said so, or a second after.

/// The least time at the usual rate for which raising it pays.
pub(crate) const RATE_WORTHWHILE: Duration = ms(1500);
/// Lets the last bytes at one rate pass through the adapter.
pub(crate) const RATE_DRAIN: Duration = ms(80);
/// How often, and for how long, the board is greeted at the new rate.
pub(crate) const RATE_GREETING: Duration = ms(200);
pub(crate) const RATE_AGREEMENT: Duration = ms(2500);
/// By then the board's side has gone back too.
pub(crate) const RATE_RESTORED: Duration = ms(250);
/// A board that gives no answer for this long has crashed, or cannot keep up.
pub(crate) const RATE_SILENCE: Duration = ms(7000);
/// Nothing is typed for this long after such a silence, since a key would stop a booting board's countdown.
pub(crate) const RATE_LISTEN: Duration = ms(3000);
