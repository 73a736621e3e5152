//! A break and the modem lines. Neither can fail: a missing wire or a driver that does not tell
//! looks the same as a fault.

use std::time::Duration;

use boardhand_link::{InputLines, ModemLines};
use tokio::time::Instant;

use super::wire::{Halt, SETTLE, Wire};
use crate::person::selftest::report::Check;

/// Longer than a byte at the lowest rate.
const BREAK: Duration = Duration::from_millis(300);
/// A terminal server may look at its lines only once a second.
const NOTICE: Duration = Duration::from_millis(1500);
const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Rts,
    Dtr,
}

type Input = fn(InputLines) -> bool;

/// The wiring of a loopback plug.
const PAIRS: [(Output, &str, Input); 4] = [
    (Output::Rts, "CTS", |lines| lines.cts),
    (Output::Dtr, "DSR", |lines| lines.dsr),
    (Output::Dtr, "DCD", |lines| lines.dcd),
    (Output::Dtr, "RI", |lines| lines.ri),
];

/// Each level that an output had, and the inputs then; or why that is not known.
type Trace = Result<Vec<(bool, InputLines)>, String>;

pub(super) async fn check_break(wire: &mut Wire<'_>) -> Result<Check, Halt> {
    const NAME: &str = "break";
    let before = wire.errors().unwrap_or_default();
    if let Err(why) = wire.ask(async |uart| uart.send_break(BREAK).await).await {
        return Ok(Check::skipped(NAME, format!("none was sent: {why}")));
    }
    let (deadline, mut heard) = (Instant::now() + NOTICE, Vec::new());
    let errors = loop {
        heard.extend(wire.listen(SETTLE).await?);
        let errors = wire.errors().unwrap_or_default() - before;
        if errors.breaks > 0 || Instant::now() >= deadline {
            break errors;
        }
    };
    Ok(if errors.breaks > 0 {
        Check::pass(NAME, "it came back, and the driver reports it")
    } else if errors.framing > 0 || heard.contains(&0) {
        Check::skipped(NAME, "cannot be told: the line went low, but the driver reports no break")
    } else {
        Check::skipped(NAME, "cannot be told: either none left, or the driver does not report one")
    })
}

pub(super) async fn check_modem_lines(wire: &mut Wire<'_>) -> Result<Vec<Check>, Halt> {
    if let Err(why) = wire.ask(async |uart| uart.input_lines().await).await {
        return Ok(vec![Check::skipped("modem lines", format!("cannot be told, so none was changed: {why}"))]);
    }
    let rts =
        if wire.has_handshake() { Err("flow control drives RTS".into()) } else { trace(wire, Output::Rts).await? };
    let dtr = trace(wire, Output::Dtr).await?;
    let judge = |(output, input_name, input): (Output, &str, Input)| {
        let (own, other, other_name) = if output == Output::Rts { (&rts, &dtr, "DTR") } else { (&dtr, &rts, "RTS") };
        let name = format!("{} to {input_name}", if output == Output::Rts { "RTS" } else { "DTR" });
        let follows = |trace: &Trace| trace.as_ref().is_ok_and(|it| it.iter().all(|(level, at)| input(*at) == *level));
        let moves =
            |trace: &Trace| trace.as_ref().is_ok_and(|it| it.windows(2).any(|at| input(at[0].1) != input(at[1].1)));
        match own {
            Err(why) => Check::skipped(name, format!("cannot be told: {why}")),
            _ if follows(own) && !moves(other) => Check::pass(name, format!("{input_name} follows, both ways")),
            _ if !moves(own) && follows(other) => {
                Check::skipped(name, format!("not looped: {input_name} follows {other_name} instead"))
            }
            _ if !moves(own) => Check::skipped(name, format!("not looped: {input_name} did not change")),
            _ => Check::skipped(name, format!("cannot be told: {input_name} changes, but not with this line alone")),
        }
    };
    Ok(PAIRS.into_iter().map(judge).collect())
}

/// Changes `output` alone, there and back, and a second time if any input has moved.
async fn trace(wire: &mut Wire<'_>, output: Output) -> Result<Trace, Halt> {
    let opening = wire.opening_levels();
    let rest = Some(true) == if output == Output::Rts { opening.rts } else { opening.dtr };
    let mut trace = match wire.ask(async |uart| uart.input_lines().await).await {
        Ok(inputs) => vec![(rest, inputs)],
        Err(why) => return Ok(Err(why)),
    };
    for level in [!rest, rest, !rest, rest] {
        let lines = match output {
            Output::Rts => ModemLines { rts: Some(level), dtr: None },
            Output::Dtr => ModemLines { dtr: Some(level), rts: None },
        };
        if let Err(why) = wire.set_lines(lines).await {
            return Ok(Err(why));
        }
        let before = trace[trace.len() - 1].1;
        if trace.len() > 1 && trace.iter().all(|(_, inputs)| *inputs == before) {
            break;
        }
        match next_inputs(wire, before).await? {
            Ok(inputs) => trace.push((level, inputs)),
            Err(why) => return Ok(Err(why)),
        }
    }
    Ok(Ok(trace))
}

/// The inputs once they have changed and settled, or when the time is up.
async fn next_inputs(wire: &mut Wire<'_>, before: InputLines) -> Result<Result<InputLines, String>, Halt> {
    let deadline = Instant::now() + NOTICE;
    while Instant::now() < deadline && wire.ask(async |uart| uart.input_lines().await).await == Ok(before) {
        wire.listen(POLL).await?;
    }
    wire.listen(SETTLE).await?;
    Ok(wire.ask(async |uart| uart.input_lines().await).await)
}
