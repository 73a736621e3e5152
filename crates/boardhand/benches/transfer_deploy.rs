//! What a deployment costs: the bytes of a second push over the QEMU board's serial line, and the time of 10,000
//! small files by OpenSSH on loopback.
//!
//! Bytes are those on the wire in both directions, with every command and echo, against the first push's. A time
//! is that of the whole command line, with its login, against `tar` through `ssh`; each is the median of its rounds.

#[cfg(unix)]
#[expect(dead_code, unused_imports, unused_macros, reason = "the tests use the rest")]
#[path = "../tests/e2e/rig.rs"]
mod rig;

#[cfg(not(unix))]
fn main() {
    panic!("the QEMU board needs a Unix host");
}

#[cfg(unix)]
fn main() -> std::process::ExitCode {
    // `-- deltas` or `-- files` runs one half.
    let is_wanted = |other: &str| !std::env::args().any(|word| word == other);
    let is_met = [!is_wanted("files") || bench::deltas(), !is_wanted("deltas") || bench::small_files()];
    if is_met == [true; 2] { std::process::ExitCode::SUCCESS } else { std::process::ExitCode::FAILURE }
}

#[cfg(unix)]
mod bench {
    use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command, time::Instant};

    use boardhand_testbed::{
        Board, relinked_programs,
        sshd::{Options, Sshd, USER},
    };
    use serde_json::json;

    use crate::rig::{Home, LOGIN, Rig, wire_to};

    const EDIT_SHARE: f64 = 0.05;
    const RELINK_SHARE: f64 = 0.40;
    /// The small files beside the program, when its folder is pushed.
    const NEIGHBOURS: usize = 100;
    const FILES: usize = 10_000;
    const ROUNDS: usize = 5;
    const MAX_RATIO: f64 = 2.0;

    /// Files of up to 1 KiB, a hundred to a folder.
    fn fill(folder: &Path, count: usize) {
        let mut random = fastrand::Rng::with_seed(1);
        for number in 0..count {
            let folder = folder.join(format!("part{}", number / 100));
            let text: String = (0..random.usize(1..1024)).map(|_| random.alphanumeric()).collect();
            fs::create_dir_all(&folder)
                .and_then(|()| fs::write(folder.join(format!("file{number}.txt")), text))
                .unwrap();
        }
    }

    pub fn deltas() -> bool {
        let [old, relinked] = relinked_programs().expect("the compiler is here").map(|path| fs::read(path).unwrap());
        let board = Board::start().expect("the board is here");
        let wire = wire_to(board.serial());
        let mut rig = Rig::watching(&wire, LOGIN);
        board.resume();
        rig.enter("shell").has(json!({"status": "done"}));
        rig.run("true").gives("", 0);
        let home = rig.home.path().to_owned();
        fill(&home.join("app"), NEIGHBOURS);
        fs::File::create(home.join("app/program")).unwrap().set_permissions(fs::Permissions::from_mode(0o755)).unwrap();

        let (before, after) = old.split_at(old.len() / 2);
        let (edited, inserted) =
            ([before, &[0x55; 100], &after[100..]].concat(), [before, &[0x55; 1000], after].concat());
        let changes = [
            ("100 bytes edited", &edited, true, EDIT_SHARE),
            ("1,000 bytes inserted", &inserted, true, EDIT_SHARE),
            ("the same, with no cached copy", &inserted, false, EDIT_SHARE),
            ("relinked", &relinked, true, RELINK_SHARE),
        ];
        println!("A static program of {} bytes.\n", old.len());
        println!("| pushed again | change | bytes | of the first push's | target |\n|---|---|---|---|---|");
        let mut is_met = true;
        for (what, path) in [("the program", "app/program"), ("its folder", "app")] {
            let push = |rig: &mut Rig, bytes: &[u8]| {
                let on_wire = || wire.record().received.len() + board.console_log().len();
                fs::write(home.join("app/program"), bytes).unwrap();
                let before = on_wire();
                let push = json!({"direction": "push", "local": path, "remote": format!("/tmp/{path}"), "timeout_ms": 200_000});
                rig.call("board_transfer", push).has(json!({"status": "done"}));
                on_wire() - before
            };
            rig.run("rm -rf /tmp/app").gives("", 0);
            let first = push(&mut rig, &old);
            println!("| {what} | the first push | {first} | | |");
            rig.run("cp /tmp/app/program /run/old").gives("", 0);
            for (change, bytes, is_cached, target) in changes {
                rig.run("cp /run/old /tmp/app/program").gives("", 0);
                // The board has it already, so this only caches it.
                push(&mut rig, &old);
                if !is_cached {
                    fs::remove_dir_all(home.join("state/pushed")).unwrap();
                }
                let again = push(&mut rig, bytes);
                let share = again as f64 / first as f64;
                println!("| {what} | {change} | {again} | {:.1}% | {:.0}% |", 100.0 * share, 100.0 * target);
                is_met &= share <= target;
            }
            rig.run("/tmp/app/program").gives("version 2", 0);
        }
        is_met
    }

    /// The seconds that `command` takes to make `copy`.
    fn time(command: &mut Command, copy: &Path) -> f64 {
        let started_at = Instant::now();
        let output = command.output().unwrap();
        let seconds = started_at.elapsed().as_secs_f64();
        assert!(output.status.success(), "{output:?}");
        let parts = fs::read_dir(copy).unwrap().map(|part| fs::read_dir(part.unwrap().path()).unwrap().count());
        assert_eq!(parts.sum::<usize>(), FILES);
        // So that no round pays for the last one's writing.
        rustix::fs::sync();
        seconds
    }

    pub fn small_files() -> bool {
        let sshd = Sshd::start(Options::default()).expect("OpenSSH is here");
        let (port, key) = (sshd.port(), sshd.key().display().to_string());
        let home = Home::new(&format!(
            "devices:\n  pc: {{ssh: {{host: 127.0.0.1, port: {port}, username: {USER}, privateKey: '{key}'}}}}"
        ));
        let (folder, client) = (tempfile::tempdir().unwrap(), sshd.tool("ssh"));
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        fill(&home.path().join("tree"), FILES);
        let options = "-F none -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null";
        let ssh = format!("{} {options} -i {key} -p {port} {USER}@127.0.0.1", client.get_program().display());
        let sh = |script: String| {
            let mut command = home.command_of("sh");
            command.envs(client.get_envs().filter_map(|(name, value)| Some((name, value?)))).args(["-c", &script]);
            command
        };

        let round = |round: usize| {
            let [ours, tars] = ["ours", "tars"].map(|name| format!("{}/{name}{round}", folder.path().display()));
            let [back, tars_back] = ["back", "tars"].map(|name| format!("{}/{name}{round}", home.path().display()));
            let tar_push = format!("tar -C tree -cf - . | {ssh} 'mkdir {tars} && tar -C {tars} -xf -'");
            let tar_pull = format!("mkdir {tars_back} && {ssh} 'tar -C {tars} -cf - .' | tar -C {tars_back} -xof -");
            [
                time(home.command().args(["push", "pc", "tree", &ours]), ours.as_ref()),
                time(&mut sh(tar_push), tars.as_ref()),
                time(home.command().args(["pull", "pc", &ours, &back]), back.as_ref()),
                time(&mut sh(tar_pull), tars_back.as_ref()),
            ]
        };
        let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
        let [push, tar_push, pull, tar_pull] = [0, 1, 2, 3].map(|column| {
            let mut times: Vec<_> = rounds.iter().map(|round| round[column]).collect();
            times.sort_by(f64::total_cmp);
            times[ROUNDS / 2]
        });
        println!("\n| {FILES} small files | boardhand | tar over ssh | ratio | target |\n|---|---|---|---|---|");
        for (direction, ours, tars) in [("push", push, tar_push), ("pull", pull, tar_pull)] {
            println!("| {direction} | {ours:.2} s | {tars:.2} s | {:.2} | {MAX_RATIO} |", ours / tars);
        }
        (push / tar_push).max(pull / tar_pull) <= MAX_RATIO
    }
}
