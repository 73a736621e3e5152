//! A long command through a small receive FIFO, as the first of its session.

use boardhand_sim::{BurstFifo, Wire};

use super::{median_ms, row, timed};
use crate::rig::{behind, shell};

const COMMAND_BYTES: usize = 205;
const SESSIONS: usize = 9;
const TARGET_MS: f64 = 2000.0;

pub fn rows() {
    let text = &"0123456789".repeat(COMMAND_BYTES)[..COMMAND_BYTES - "echo ".len()];
    for (echo, delivers_at_once) in [("at once", true), ("in bursts", false)] {
        let fifo = BurstFifo { delivers_at_once, ..BurstFifo::SMALL };
        let first_command = |_| {
            let wire = Wire { burst_fifo: Some(fifo), ..Wire::default() };
            let (_sim, mut rig) = behind(wire, shell("dash").expect("dash is here"));
            timed(|| drop(rig.run(&format!("echo {text}")).gives(text, 0)))
        };
        let times = Vec::from_iter((0..SESSIONS).map(first_command));
        let slowest = median_ms(times.iter().copied().max());
        let floor = fifo.period * (COMMAND_BYTES as u32).div_ceil(fifo.size);
        row(
            &format!("a session's first command, of {COMMAND_BYTES} bytes; FIFO of 16 bytes per 5 ms, echo {echo}"),
            format!("median {:.0} ms, slowest {slowest:.0} ms", median_ms(times)),
            format!("the command's own bytes: {} ms", floor.as_millis()),
            "2 s",
            slowest <= TARGET_MS,
        );
    }
}
