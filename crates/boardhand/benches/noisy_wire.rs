//! Many commands over a wire that damages both directions and injects kernel lines, in front of real
//! shells, with restarts, replugs and replaced shells among them.
//!
//! As a baseline, a tenth as many are typed bare on the same kind of wire, as most console tools do.

#[cfg(unix)]
#[expect(dead_code, unused_imports, unused_macros, reason = "the tests use the rest")]
#[path = "../tests/e2e/rig.rs"]
mod rig;
#[cfg(unix)]
#[path = "../tests/e2e/trial.rs"]
mod trial;

#[cfg(not(unix))]
fn main() {
    panic!("the simulated wire needs a Unix host");
}

#[cfg(unix)]
fn main() -> std::process::ExitCode {
    bench::main()
}

#[cfg(unix)]
mod bench {
    use std::{fs, process::ExitCode, thread, time::Instant};

    use boardhand_sim::Wire;
    use serde_json::json;

    use crate::{
        rig::{behind, shell},
        trial::{TransferProgress, Trial, mishap},
    };

    const SHELLS: [&str; 5] = ["ash", "dash", "bash", "zsh", "mksh"];
    const COMMANDS: usize = 10_000;

    const MISHAP_ONE_IN: u32 = 200;

    fn wire(seed: u64) -> Wire {
        Wire {
            seed,
            drop_one_in: Some(1000),
            flip_one_in: Some(1000),
            output_drop_one_in: Some(2000),
            output_flip_one_in: Some(250),
            noise_one_in: Some(500),
            ..Wire::default()
        }
    }

    fn line(number: usize, random: &mut fastrand::Rng) -> String {
        format!("erase {number} {:#x} {:#x}", random.u32(..), random.u16(..))
    }

    /// A row of the table, and the tally in it.
    fn checked(name: &str, seed: u64, count: usize) -> (String, TransferProgress) {
        let mut trial = Trial::start(shell(name).expect("the shell is here"), wire(seed));
        let (mut random, mut mishaps, started_at) = (fastrand::Rng::with_seed(seed), 0, Instant::now());
        for number in 0..count {
            let mishap = mishap(&mut random, MISHAP_ONE_IN);
            mishaps += usize::from(mishap.is_some());
            trial.run(&line(number, &mut random), random.u8(..4), mishap);
        }
        let (record, time) = (trial.sim.record(), started_at.elapsed().as_millis() / count as u128);
        let tally = trial.end();
        let TransferProgress { right, refused, unsure, wrong } = &tally;
        wrong.iter().for_each(|wrong| eprintln!("WRONG on {name}: {wrong}"));
        let (wrong, there, back) = (wrong.len(), record.damaged, record.damaged_output);
        (
            format!(
                "| {name} | {count} | {right} | {refused} | {unsure} | {wrong} | {there} | {back} | {mishaps} | {time} |"
            ),
            tally,
        )
    }

    /// How many of `count` bare commands did not run as written.
    fn bare(seed: u64, count: usize) -> usize {
        let (sim, mut rig) = behind(wire(seed), shell("dash").expect("dash is here"));
        let mut random = fastrand::Rng::with_seed(seed);
        let mut is_spoilt = |number| {
            let line = line(number, &mut random);
            fs::write(sim.home().join("ran"), "").unwrap();
            let text = format!("echo {line} | tee -a ran");
            rig.call("console_send", json!({"text": text, "enter": true, "wait_for": r"^[#$] $", "timeout_ms": 500}));
            let has_run = fs::read(sim.home().join("ran")).unwrap() == format!("{line}\n").as_bytes();
            if !has_run {
                rig.call("console_control", json!({"action": "interrupt"}));
            }
            !has_run
        };
        (0..count).filter(|number| is_spoilt(*number)).count()
    }

    pub fn main() -> ExitCode {
        let each = COMMANDS / SHELLS.len();
        let (rows, spoilt) = thread::scope(|scope| {
            let runs: Vec<_> =
                (1..).zip(SHELLS).map(|(seed, name)| scope.spawn(move || checked(name, seed, each))).collect();
            let spoilt = bare(0, COMMANDS / 10);
            (runs.into_iter().map(|run| run.join().unwrap()).collect::<Vec<_>>(), spoilt)
        });
        println!(
            "| shell | commands | right | refused | unsure | wrong | faults there | faults back | mishaps | ms a command |"
        );
        println!("|---|---|---|---|---|---|---|---|---|---|");
        rows.iter().for_each(|(row, _)| println!("{row}"));
        println!("\nTyped bare on dash, {spoilt} of {} did not run as written.", COMMANDS / 10);
        let right: usize = rows.iter().map(|(_, tally)| tally.right).sum();
        let is_met = rows.iter().all(|(_, tally)| tally.wrong.is_empty()) && right * 100 >= COMMANDS * 98;
        if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
