//! A mutation fuzzer that runs as an ordinary test, the same way each time.
//!
//! `BOARDHAND_FUZZ_SECONDS` has it go on for that long, from `BOARDHAND_SEED`.

use std::{
    env,
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

pub use fastrand::Rng;

/// What parsers tend to trip over: the ends of number ranges, wide and broken characters, line ends.
const AWKWARD: [&[u8]; 16] = [
    b"0",
    b"-1",
    b"65535",
    b"4294967296",
    b"9223372036854775807",
    b"18446744073709551615",
    b"ffffffffffffffff",
    "温".as_bytes(),
    "\u{130}".as_bytes(),
    "\u{a0}".as_bytes(),
    b"\xe6\xb8",
    b"\xff",
    b"\0",
    b"\r",
    b"\n",
    b" ",
];
const MAX_INPUT: usize = 40_000;

/// Gives `check` at least `rounds` damaged copies of `samples`, and names the one that makes it panic.
pub fn fuzz(rounds: u64, samples: &[impl AsRef<[u8]>], mut check: impl FnMut(&[u8], &mut Rng)) {
    let number = |name| env::var(name).map_or(0, |text| text.parse().unwrap_or_else(|_| panic!("{name} is a number")));
    let (first, time) = (number("BOARDHAND_SEED"), Duration::from_secs(number("BOARDHAND_FUZZ_SECONDS")));
    let (started_at, mut round) = (Instant::now(), 0);
    while round < rounds || started_at.elapsed() < time {
        let seed = first.wrapping_add(round);
        let mut random = Rng::with_seed(seed);
        let input = mutant(samples, &mut random);
        let outcome = catch_unwind(AssertUnwindSafe(|| check(&input, &mut random)));
        assert!(outcome.is_ok(), "with BOARDHAND_SEED={seed}: b\"{:.3000}\"", input.escape_ascii().to_string());
        round += 1;
    }
    println!("{}: {round} inputs", std::thread::current().name().unwrap_or("fuzz"));
}

/// `bytes` as a link might deliver them.
pub fn reads<'a>(mut bytes: &'a [u8], random: &mut Rng) -> Vec<&'a [u8]> {
    let (most, mut reads) = ((1 << random.u32(..12)).max(bytes.len() / 100), Vec::new());
    while !bytes.is_empty() {
        reads.extend(bytes.split_off(..random.usize(1..=most).min(bytes.len())));
    }
    reads
}

fn mutant(samples: &[impl AsRef<[u8]>], random: &mut Rng) -> Vec<u8> {
    let sample = |random: &mut Rng| samples[random.usize(..samples.len())].as_ref();
    let mut bytes = sample(random).to_vec();
    for _ in 0..1 << random.u32(..5) {
        let at = random.usize(..=bytes.len());
        let run = |is_part: fn(&u8) -> bool| bytes[at..].iter().take_while(|byte| is_part(byte)).count();
        let awkward = AWKWARD[random.usize(..AWKWARD.len())].to_vec();
        let (removed, added) = match random.u32(..100) {
            0..15 => (1, vec![random.u8(..)]),
            15..30 => (random.usize(..20), Vec::new()),
            30..45 => (0, awkward),
            45..60 => (run(u8::is_ascii_hexdigit), awkward),
            60..85 => (0, piece(sample(random), random).to_vec()),
            85..95 => (0, sample(random).to_vec()),
            95..99 => (usize::MAX, Vec::new()),
            _ => (0, piece(&bytes, random).repeat(1 << random.u32(..12))),
        };
        bytes.splice(at..at.saturating_add(removed).min(bytes.len()), added);
        bytes.truncate(MAX_INPUT);
    }
    bytes
}

fn piece<'a>(bytes: &'a [u8], random: &mut Rng) -> &'a [u8] {
    let rest = &bytes[random.usize(..=bytes.len())..];
    &rest[..random.usize(1..=24).min(rest.len())]
}
