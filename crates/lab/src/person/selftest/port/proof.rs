//! Tells a wire from a console, which echoes too. Each step would do a console a little more harm than
//! the one before, and is taken only if all before it came back as through a wire.

use std::time::Duration;

use boardhand_link::BAUD_RATES;

use super::wire::{Halt, SETTLE, Wire};
use crate::person::selftest::report::{Check, count};

/// A countdown ticks once a second, and any key would stop it.
const LISTEN: Duration = Duration::from_millis(1500);
/// How long firmware gets to answer a line.
const ANSWER: Duration = Duration::from_millis(500);
/// Opening a port can put a pulse or two on its line.
const MAX_GLITCHES: usize = 2;
/// At this multiple of a UART's rate, the last low bit of 0xf5 is over before that UART samples its
/// first data bit. It takes the byte for 0xff or for noise, never for Enter or a break, and cannot echo it.
const FASTER: u32 = 4;
/// Many USB boards take this rate for an order to enter their bootloader.
const RESET_RATE: u32 = 1200;

pub(super) struct Step {
    pub(super) name: &'static str,
    bytes: &'static [u8],
    is_faster: bool,
    /// How long nothing else may come.
    quiet: Duration,
}

/// `#` starts a comment where there are any, and is no menu's key. With no blank before it, it also
/// spoils a word that someone has left half typed.
pub(super) const STEPS: [Step; 6] = [
    Step { name: "the character #", bytes: b"#", is_faster: false, quiet: SETTLE },
    Step { name: "the byte 0xf5 at four times the rate", bytes: b"\xf5", is_faster: true, quiet: SETTLE },
    // A console on USB has no rate, and a tty echoes every byte that is no control key. Only erasing shows it.
    Step { name: "Delete twice, to erase those two", bytes: b"\x7f\x7f", is_faster: false, quiet: SETTLE },
    Step { name: "# and Backspace", bytes: b"#\x08", is_faster: false, quiet: SETTLE },
    // What is left is firmware on USB that echoes every byte blindly, and shows itself only by its answer.
    Step { name: "# and CR", bytes: b"#\r", is_faster: false, quiet: ANSWER },
    Step { name: "# and LF", bytes: b"#\n", is_faster: false, quiet: ANSWER },
];

pub(super) async fn listen(wire: &mut Wire<'_>) -> Result<Check, Halt> {
    const NAME: &str = "listen";
    let mut heard = wire.listen(LISTEN).await?;
    let mut detail = "the line is silent".to_owned();
    // One low pulse is read as zeros and then ones.
    let is_pulse = |byte: &u8| byte.leading_ones() + byte.trailing_zeros() == u8::BITS;
    if (1..=MAX_GLITCHES).contains(&heard.len()) && heard.iter().all(is_pulse) {
        detail += &format!(", after {} on opening", count(heard.len(), "stray byte"));
        heard = wire.listen(LISTEN).await?;
    }
    if heard.is_empty() {
        return Ok(Check::pass(NAME, detail));
    }
    let heard = count(heard.len(), "byte");
    Ok(Check::fail(NAME, format!("{heard} came before any was sent: a device is talking here, or RX picks up noise")))
}

pub(super) async fn prove(wire: &mut Wire<'_>) -> Result<Check, Halt> {
    const NAME: &str = "loop";
    let own = wire.rate();
    let faster = own.map(|rate| rate * FASTER).filter(|rate| BAUD_RATES.contains(rate) && *rate != RESET_RATE);
    let mut detail = "text, erase keys and Enter came back as through a wire".to_owned();
    for (index, step) in STEPS.iter().enumerate() {
        let is_faster = step.is_faster && faster.is_some() && wire.set_rate(faster).await?.is_ok();
        let mut answer = wire.exchange(step.bytes).await?.bytes;
        answer.extend(wire.listen(step.quiet).await?);
        if is_faster {
            wire.set_rate(own).await?.map_err(Halt::Broken)?;
        } else if step.is_faster {
            detail += "; a faster rate could not be tried";
        }
        if answer != step.bytes {
            return Ok(Check::fail(NAME, explain(index, step, answer.len(), is_faster)));
        }
    }
    Ok(Check::pass(NAME, detail))
}

/// The answer itself is left out, since it may be a board's text.
fn explain(index: usize, step: &Step, answered: usize, was_faster: bool) -> String {
    let outcome = match answered {
        0 => "nothing came back".to_owned(),
        answered => format!("something else came back ({})", count(answered, "byte")),
    };
    let cause = match (index, answered) {
        (0, 0) => "TX does not reach RX",
        (0, _) => "a device is answering, or the loop damages bytes",
        _ if was_faster => "this is a console's echo, or a loop that needs a lower `baud` in the target",
        _ => "this is a console's echo, or a loop that damages bytes",
    };
    format!("sent {}, and {outcome}: {cause}. If a board is there, clear its line before you type", step.name)
}
