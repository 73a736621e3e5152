//! The table. A missed target is printed as such; only a wrong answer or unbounded growth fails the run.

mod autoboot;
mod capture;
mod command;
mod crowd;
mod fifo;
mod growth;
mod halt;
mod idle;
mod pty;
mod start;

use std::time::{Duration, Instant};

pub fn print() {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|word| word == name);
    // It does nothing while the others run, which is long enough to count hundredths of a second.
    let idle = is_chosen("idle").then(idle::Idle::start);
    println!("| figure | boardhand | baseline | target |\n|---|---|---|---|");
    let figures: [(&str, fn()); 7] = [
        ("command", command::rows),
        ("fifo", fifo::rows),
        ("start", start::rows),
        ("autoboot", autoboot::rows),
        ("capture", capture::rows),
        ("crowd", crowd::rows),
        ("halt", halt::rows),
    ];
    figures.into_iter().filter(|(name, _)| is_chosen(name)).for_each(|(_, rows)| rows());
    idle.into_iter().for_each(idle::Idle::rows);
    if is_chosen("growth") {
        growth::table();
    }
}

fn row(figure: &str, ours: String, baseline: String, target: &str, is_met: bool) {
    println!("| {figure} | {ours} | {baseline} | {target}{} |", if is_met { "" } else { ": missed" });
}

fn timed(work: impl FnOnce()) -> Duration {
    let started_at = Instant::now();
    work();
    started_at.elapsed()
}

fn median_ms(times: impl IntoIterator<Item = Duration>) -> f64 {
    let mut times = Vec::from_iter(times);
    times.sort();
    1000.0 * times[times.len() / 2].as_secs_f64()
}

fn megabytes(kib: u64) -> f64 {
    kib as f64 * 1024.0 / 1e6
}
