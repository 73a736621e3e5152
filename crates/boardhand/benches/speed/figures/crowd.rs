//! Many serial ports, each printing at its full rate.

use std::{
    io::{Read, Write},
    mem::MaybeUninit,
    thread,
    time::{Duration, Instant},
};

use boardhand_testbed::{Usage, cpu_time};
use rustix::{
    event::epoll,
    process::{Resource, Rlimit, getrlimit, setrlimit},
};
use serde_json::json;

use super::{
    capture::log,
    megabytes,
    pty::{Pty, config},
    row,
};
use crate::rig::Rig;

const SESSIONS: usize = 256;
/// As a USB adapter hands over 115200 baud, at each tick of its timer.
const TICK: Duration = Duration::from_millis(16);
const TICK_BYTES: usize = 184;
const TICKS: usize = 500;

/// What one port prints, which no other does.
fn text(log: &[u8], port: usize) -> &[u8] {
    &log[port * 1000..][..TICKS * TICK_BYTES]
}

fn print(ports: &[Pty], log: &[u8]) -> Duration {
    let started_at = Instant::now();
    for tick in 0..TICKS {
        thread::sleep((TICK * tick as u32).saturating_sub(started_at.elapsed()));
        for (at, port) in ports.iter().enumerate() {
            (&port.far).write_all(&text(log, at)[tick * TICK_BYTES..][..TICK_BYTES]).unwrap();
        }
    }
    started_at.elapsed()
}

/// The share of a core that it takes merely to read them all.
fn bare(ports: &[Pty], log: &[u8]) -> f64 {
    let read_all = || {
        let (ready, mut events) =
            (epoll::create(epoll::CreateFlags::CLOEXEC).unwrap(), [MaybeUninit::uninit(); SESSIONS]);
        for (at, pty) in (0..).zip(ports) {
            epoll::add(&ready, &pty.port, epoll::EventData::new_u64(at), epoll::EventFlags::IN).unwrap();
        }
        let (mut left, mut buffer) = (SESSIONS * TICKS * TICK_BYTES, [0; 4096]);
        while left > 0 {
            for event in epoll::wait(&ready, &mut events, None).unwrap().0 {
                left -= (&ports[event.data.u64() as usize].port).read(&mut buffer).unwrap();
            }
        }
        cpu_time("thread-self")
    };
    thread::scope(|scope| {
        let (reader, time) = (scope.spawn(read_all), print(ports, log));
        reader.join().unwrap().div_duration_f64(time)
    })
}

/// The share of a core, and the megabytes that a session takes beyond its log.
fn ours(ports: &[Pty], log: &[u8], is_recorded: bool) -> (f64, f64) {
    let mut rig = Rig::new(&format!("record: {is_recorded}\n{}", config(ports)));
    let empty = Usage::of(rig.pid());
    for at in 0..SESSIONS {
        rig.call("console_open", json!({"target": format!("b{at}")})).has(json!({"status": "done"}));
    }
    let (before, time, after) = (cpu_time(rig.pid()), print(ports, log), Usage::of(rig.pid()));
    for at in 0..SESSIONS {
        let read = json!({"session": format!("b{at}"), "view": "hex", "cursor": 0, "max_chars": 1_000_000});
        let mut tries = (0..100).map(|_| rig.call("console_read", read.clone()));
        assert!(tries.any(|reply| reply.output() == hex::encode(text(log, at))), "port {at} has lost a byte");
    }
    let each = megabytes(after.resident_kib - empty.resident_kib) / SESSIONS as f64;
    ((after.cpu - before).div_duration_f64(time), each - (TICKS * TICK_BYTES) as f64 / 1e6)
}

pub fn rows() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let (ports, log) = (|| Vec::from_iter((0..SESSIONS).map(|_| Pty::raw())), log());
    let floor = bare(&ports(), &log);
    for (figure, is_recorded) in [("256 sessions at 115200 baud", false), ("the same, recorded", true)] {
        let (share, each) = ours(&ports(), &log, is_recorded);
        row(
            figure,
            format!("no byte lost, {:.0}% of a core, {each:.2} MB each beyond its log", 100.0 * share),
            format!("a bare reader {:.0}%", 100.0 * floor),
            "20%, 0.5 MB",
            share <= 0.2 && each < 0.5,
        );
    }
}
