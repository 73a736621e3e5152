//! Receivers that take only so many bytes at a time, however soon they echo them.

use boardhand_sim::{BurstFifo, Wire};
use boardhand_testbed::{program, require};
use serde_json::json;

use crate::rig::{behind, on_every_shell};

on_every_shell!(a_fifo_that_echoes_at_once_is_waited_for, a_fifo_that_is_emptied_in_bursts_is_waited_for);

/// Each retry ends with at least one of these.
const CLEARING_KEYS: [u8; 2] = [0x15, 0x03];

fn a_fifo_that_echoes_at_once_is_waited_for(shell: Vec<String>) {
    long_commands_run(shell, BurstFifo::SMALL);
}

fn a_fifo_that_is_emptied_in_bursts_is_waited_for(shell: Vec<String>) {
    long_commands_run(shell, BurstFifo { delivers_at_once: false, ..BurstFifo::SMALL });
}

fn long_commands_run(shell: Vec<String>, fifo: BurstFifo) {
    let (sim, mut rig) = behind(Wire { burst_fifo: Some(fifo), ..Wire::default() }, shell);
    let text = "0123456789".repeat(20);
    for _ in 0..5 {
        rig.run(&format!("echo {text}")).gives(&text, 0);
    }
    let retries = sim.record().received.iter().filter(|byte| CLEARING_KEYS.contains(byte)).count();
    assert!(retries < 25, "{retries} retries");
}

#[test]
fn a_repl_behind_a_slow_fifo_gets_its_whole_line() {
    let Some(python) = require(program("python3")) else { return };
    let fifo = BurstFifo { period: 10 * BurstFifo::SMALL.period, ..BurstFifo::SMALL };
    let (sim, mut rig) = behind(Wire { burst_fifo: Some(fifo), ..Wire::default() }, python);
    rig.run(&format!("len('{}')", "x".repeat(198))).has(json!({"status": "done", "output": "198"}));
    assert!(sim.record().damaged > 0);
}
