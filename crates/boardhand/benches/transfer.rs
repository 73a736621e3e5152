//! File transfer over a wire paced at 115200 baud, in front of BusyBox ash and lrzsz; and the
//! server's memory after a small file and a large one by SFTP.
//!
//! A rate is the file's bytes over the whole call, with its commands and hashes, against the line's.

#[cfg(unix)]
#[expect(dead_code, unused_imports, unused_macros, reason = "the tests use the rest")]
#[path = "../tests/e2e/rig.rs"]
mod rig;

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
    use std::{fs, os::unix::fs::PermissionsExt, process::ExitCode, thread, time::Instant};

    use boardhand_sim::Wire;
    use boardhand_testbed::{
        Usage, debian,
        sshd::{Options, Sshd, USER},
    };
    use serde_json::json;

    use crate::rig::{Rig, behind, shell};

    const BAUD: u32 = 115_200;
    const FILE_BYTES: usize = 256 * 1024;
    /// The method, whether the file is text, and the least share of the line rate.
    const CASES: [(&str, bool, f64); 4] =
        [("zmodem", false, 0.90), ("console", false, 0.65), ("zmodem", true, 1.0), ("console", true, 1.0)];
    const MAX_GROWTH: f64 = 1.5;

    fn file(is_text: bool) -> Vec<u8> {
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(1), Vec::new());
        let words = ["eth0", "mmc1", "queue", "frame", "timeout", "irq", "buffer", "done", "state", "link", "retry"];
        while bytes.len() < FILE_BYTES {
            let [a, b, c] = [(); 3].map(|()| words[random.usize(..words.len())]);
            match is_text {
                true => bytes.extend(format!("{:9} {a}: {b} {c} at {:#x}\n", bytes.len(), random.u32(..)).bytes()),
                false => bytes.push(random.u8(..)),
            }
        }
        bytes.truncate(FILE_BYTES);
        bytes
    }

    fn copy(rig: &mut Rig, method: &str, direction: &str, remote: &str) {
        let request =
            json!({"direction": direction, "local": "f", "remote": remote, "method": method, "timeout_ms": 200_000});
        rig.call("board_transfer", request).has(json!({"status": "done"}));
    }

    fn share_of_line_rate(method: &str, is_text: bool, direction: &str) -> f64 {
        let lrzsz = debian::unpacked("lrzsz", &["lrzsz"]).expect("lrzsz is here");
        let (sim, mut rig) =
            behind(Wire { pace_baud: Some(BAUD), ..Wire::default() }, shell("ash").expect("ash is here"));
        rig.run(&format!("PATH=$PATH:{}/usr/bin", lrzsz.display())).gives("", 0);
        let (local, remote) = (rig.home.path().join("f"), sim.home().join("f"));
        let (from, to) = if direction == "push" { (local, remote) } else { (remote, local) };
        fs::write(from, file(is_text)).unwrap();
        let started_at = Instant::now();
        copy(&mut rig, method, direction, "f");
        let seconds = started_at.elapsed().as_secs_f64();
        assert!(fs::read(to).unwrap() == file(is_text));
        FILE_BYTES as f64 / seconds / f64::from(BAUD / 10)
    }

    /// The server's peak resident memory in KiB, after a file of each size has gone both ways.
    fn peaks(mebibytes: [u64; 2]) -> [f64; 2] {
        let config = vec!["Subsystem sftp internal-sftp".into()];
        let sshd = Sshd::start(Options { config, ..Options::default() }).expect("OpenSSH is here");
        let ssh = format!("host: 127.0.0.1, port: {}, username: {USER}, password: {}", sshd.port(), sshd.password());
        let (mut rig, folder) =
            (Rig::new(&format!("devices:\n  pc: {{ssh: {{{ssh}}}}}")), tempfile::tempdir().unwrap());
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        mebibytes.map(|size| {
            fs::File::create(rig.home.path().join("f")).unwrap().set_len(size << 20).unwrap();
            for direction in ["push", "pull"] {
                copy(&mut rig, "sftp", direction, &format!("{}/f", folder.path().display()));
            }
            Usage::of(rig.pid()).peak_kib as f64
        })
    }

    pub fn main() -> ExitCode {
        // Each has a wire of its own, and mostly waits for it.
        let shares = thread::scope(|scope| {
            let start =
                |method, is_text, direction| scope.spawn(move || share_of_line_rate(method, is_text, direction));
            let runs =
                CASES.map(|(method, is_text, _)| ["push", "pull"].map(|direction| start(method, is_text, direction)));
            runs.map(|pair| pair.map(|run| run.join().unwrap()))
        });
        println!("| method | file | push | pull | target |\n|---|---|---|---|---|");
        let mut is_met = true;
        for ((method, is_text, target), [push, pull]) in CASES.into_iter().zip(shares) {
            let [push_share, pull_share, target_share] =
                [push, pull, target].map(|share| format!("{:.0}%", 100.0 * share));
            let kind = if is_text { "text" } else { "random" };
            println!("| {method} | {kind} | {push_share} | {pull_share} | {target_share} |");
            is_met &= push.min(pull) >= target;
        }
        let [small, large] = peaks([16, 256]);
        println!(
            "\nPeak memory: {small} KiB after 16 MiB by SFTP, {large} KiB after 256 MiB: {:.2} times.",
            large / small
        );
        if is_met && large / small <= MAX_GROWTH { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
