//! Time and memory at ten times the size, each in a new server.

use std::time::Duration;

use boardhand_testbed::Usage;
use serde_json::json;

use super::{
    capture::{Flood, log},
    megabytes, timed,
};

/// Twice what is linear, for a busy machine. What is quadratic gives 100.
const MAX_TIME_RATIO: f64 = 20.0;
/// Beyond what the smaller input takes, the larger may fill the log and half as much again.
const MAX_EXTRA_MEGABYTES: f64 = 12.6;
/// Backtracking takes exponential time on its first half, and a DFA exponential memory on its second.
const COSTLY: &str = "(a+b*)+a[ab]{20}[^ab]";

fn search(flood: &mut Flood, text: &[u8], bytes: usize) -> Duration {
    flood.send(text, bytes);
    timed(|| {
        drop(flood.rig.call("console_read", json!({"session": "unix_1", "grep": COSTLY})).has(json!({"output": ""})))
    })
}

pub fn table() {
    let mut random = fastrand::Rng::with_seed(1);
    let letters = Vec::from_iter((0..1_000_000).map(|_| random.u8(b'a'..=b'b')));
    let alerts = String::from_iter((0..5000).map(|sector| format!("mmc0: error at sector {sector}\r\n")));
    let send: fn(&mut Flood, &[u8], usize) -> Duration = Flood::send;
    let cases = [
        ("one line", letters.clone(), 10_000_000, send),
        ("a flood of log lines", log(), 100_000_000, send),
        ("a flood of alerts", alerts.into(), 500_000, send),
        ("a flood of cursor movements", b"\x1b[5;7Hcell \x1b[1A\x1b[K".repeat(10_000), 5_000_000, send),
        ("`grep` with a costly regex", letters, 500_000, search),
    ];
    println!(
        "\n| input | size | time | peak memory | at 10× the size: time | peak memory |\n|---|---|---|---|---|---|"
    );
    let mut is_bounded = true;
    for (input, text, bytes, work) in cases {
        let [(time, peak), (more_time, more_peak)] = [bytes, 10 * bytes].map(|bytes| {
            let mut flood = Flood::start("");
            (work(&mut flood, &text, bytes).as_secs_f64(), megabytes(Usage::of(flood.rig.pid()).peak_kib))
        });
        let (size, time_ratio, peak_ratio) = (bytes as f64 / 1e6, more_time / time, more_peak / peak);
        println!("| {input} | {size} MB | {time:.2} s | {peak:.0} MB | {time_ratio:.1}× | {peak_ratio:.2}× |");
        is_bounded &= time_ratio <= MAX_TIME_RATIO && more_peak - peak <= MAX_EXTRA_MEGABYTES;
    }
    assert!(is_bounded, "time or memory has grown faster than it may");
}
