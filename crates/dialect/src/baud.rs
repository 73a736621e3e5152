//! Finding a port's baud rate by listening. Nothing is sent, since at a wrong rate it would arrive
//! as garbage, so the board has to be printing.

use std::{ops::Range, sync::Arc};

use boardhand_console::Cursor;
use boardhand_link::{LinkError, Uart};
use boardhand_session::{Session, Watch};
use boardhand_triage::text_share;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::debug;

use crate::timing::ADAPTER_DRAIN;

/// In the order of how common they are on boards.
const RATES: [u32; 13] = [
    115_200, 9600, 1_500_000, 57_600, 921_600, 38_400, 19_200, 230_400, 460_800, 74_880, 1_000_000, 2_000_000,
    3_000_000,
];
/// This many bytes are very unlikely to be text at a wrong rate.
const SAMPLE_BYTES: u64 = 48;
/// Starting to listen in the middle of a byte can cause this many.
const MAX_FRAMING_ERRORS: u64 = 3;
const MIN_TEXT: f32 = 0.95;

/// Leaves the port at the rate that gives text. If none has by `deadline`, it goes back to its own.
pub async fn find_baud(session: &Arc<Session>, uart: &dyn Uart, deadline: Instant) -> Result<Option<u32>, LinkError> {
    let own = uart.baud();
    for rate in [own].into_iter().chain(RATES.into_iter().filter(|rate| *rate != own)).cycle() {
        debug!(session = session.name(), "listening at {rate} baud");
        // An adapter that cannot do a rate is not attached to a board that uses it.
        if uart.set_baud(rate).await.is_err() && rate != own {
            continue;
        }
        // What is on its way through the adapter was received at the last rate.
        sleep(ADAPTER_DRAIN).await;
        let Ok(sample) = timeout_at(deadline, sample(session)).await else { break };
        let (_, bytes) = session.with_log(|log| log.read(sample.clone()));
        if session.line_errors(sample).framing <= MAX_FRAMING_ERRORS
            && text_share(&bytes, session.options().encoding).is_some_and(|share| share >= MIN_TEXT)
        {
            debug!(session = session.name(), "{rate} baud gives text");
            return Ok(Some(rate));
        }
    }
    uart.set_baud(own).await.map(|()| None)
}

/// The next bytes to arrive. A silent board says nothing about a rate, so this waits for them.
async fn sample(session: &Arc<Session>) -> Range<Cursor> {
    let start = session.snapshot().end;
    let mut watch = Watch::new(session, start);
    while watch.snapshot.end < start + SAMPLE_BYTES {
        watch.changed().await;
        watch.look();
    }
    start..watch.snapshot.end.min(start + 16 * SAMPLE_BYTES)
}
