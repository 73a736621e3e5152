//! Over a console, with real shells and the host's own tools behind a faulty wire.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use boardhand_sim::{Sim, Wire};
use boardhand_testbed::{debian, program, require};
use serde_json::json;

use super::{binary, leftovers, retries};
use crate::rig::{BINARY, Rig, behind, on_every_shell, shell};

on_every_shell!(both_methods_work_and_leave_the_shell_as_it_was);

/// A shell with lrzsz, and with its temporary files where the test looks for leftovers.
pub(super) fn with_lrzsz(argv: Vec<String>, wire: Wire) -> Option<(Sim, Rig)> {
    let lrzsz = require(debian::unpacked("lrzsz", &["lrzsz"]))?;
    let (sim, mut rig) = behind(wire, argv);
    rig.run(&format!("PATH=$PATH:{}/usr/bin TMPDIR=$HOME", lrzsz.display())).gives("", 0);
    Some((sim, rig))
}

fn paced() -> Wire {
    Wire { pace_baud: Some(115_200), ..Wire::default() }
}

fn both_methods_work_and_leave_the_shell_as_it_was(argv: Vec<String>) {
    let Some((sim, mut rig)) = with_lrzsz(argv, Wire::default()) else { return };
    let state = r#"stty -g; umask; pwd; echo "${t-}${n-}${s-}${w-}${p-}""#;
    let before = rig.run(state).output().to_owned();
    for method in ["zmodem", "console"] {
        for bytes in [binary(30_000), b"text\n".repeat(1000), Vec::new()] {
            rig.round_trip(&json!({"method": method}), method, &bytes, "~/-n `x` \"温度\" \\c");
            assert!(fs::read(sim.home().join("-n `x` \"温度\" \\c")).unwrap() == bytes);
        }
    }
    rig.run(state).gives(&before, 0).has(json!({"skipped_cursor": null}));
    assert_eq!(leftovers(sim.home()), [""; 0]);
}

#[test]
fn damage_and_kernel_lines_cost_retries_and_no_line_is_lost() {
    let Some((sim, mut rig)) = shell("ash").and_then(|argv| with_lrzsz(argv, Wire::default())) else { return };
    let (drop_one_in, flip_one_in, noise_one_in) = (Some(2000), Some(2000), Some(3000));
    sim.set_wire(Wire { seed: 3, drop_one_in, flip_one_in, noise_one_in, ..Wire::default() });
    let mut kernel = String::new();
    for method in ["zmodem", "console"] {
        let [pushed, pulled] = rig.round_trip(&json!({"method": method}), method, &binary(24_000), method);
        assert!(retries(&pushed) > 0 && (retries(&pulled) > 0 || method == "console"), "{pushed}\n{pulled}");
        kernel += &format!("{}{}", pushed["kernel"], pulled["kernel"]);
    }
    sim.set_wire(Wire::default());
    kernel += &rig.run("true")["kernel"].to_string();
    let lost: Vec<_> =
        (1..=sim.record().noise_lines).filter(|line| !kernel.contains(&format!("tick {line}\""))).collect();
    assert_eq!((lost, leftovers(sim.home())), (vec![], vec![]));
}

/// Leaves the shell only these of BusyBox's programs.
pub(super) fn keep_only(rig: &mut Rig, folder: &Path, busybox: &str, tools: &str) {
    fs::create_dir(folder).unwrap();
    for tool in tools.split(' ').chain(["ls", "mv", "rm", "chmod", "cat", "dd"]) {
        match tool {
            // Debian's BusyBox has none.
            "cksum" => symlink("/usr/bin/cksum", folder.join(tool)).unwrap(),
            // BusyBox's own would find all of its programs.
            "sh" => symlink("/bin/sh", folder.join(tool)).unwrap(),
            _ => symlink(busybox, folder.join(tool)).unwrap(),
        }
    }
    rig.run(&format!("PATH={}", folder.display())).gives("", 0);
}

#[test]
fn the_fewest_tools_will_do() {
    let (Some(argv), Some(busybox)) = (shell("dash"), require(program("busybox"))) else { return };
    let (sim, mut rig) = behind(Wire::default(), argv);
    let kits = [
        ("md5sum hexdump", "md5:"),
        ("sha256sum od stty", "sha256:"),
        ("sha1sum base64", "sha1:"),
        ("cksum base64 stty", "cksum:"),
    ];
    for (tools, hash) in kits {
        keep_only(&mut rig, &sim.home().join(hash.trim_end_matches(':')), busybox.last().unwrap(), tools);
        let [pushed, _] = rig.round_trip(&json!({}), "console", &binary(9000), &format!("f-{hash}"));
        pushed.mentions("transfer", hash);
    }
    rig.transfer(&json!({"method": "zmodem"}), "push", "out", "f").fails("unsupported").mentions("error", "rz");
    keep_only(&mut rig, &sim.home().join("none"), busybox.last().unwrap(), "base64");
    rig.transfer(&json!({}), "push", "out", "f").fails("unsupported").mentions("error", "md5sum");
}

#[test]
fn a_receiver_that_dies_lets_no_byte_reach_the_prompt() {
    let Some((sim, mut rig)) = shell("bash").and_then(|argv| with_lrzsz(argv, Wire::default())) else { return };
    fs::write(sim.home().join("f"), "old").unwrap();
    // The kernel ends a program that writes past this limit.
    rig.run("ulimit -c 0; ulimit -f 8").gives("", 0);
    rig.has_file("out", &binary(60_000));
    for method in ["zmodem", "console"] {
        rig.transfer(&json!({"method": method}), "push", "out", "f").fails("transfer_failed");
        rig.run("cat f").gives("old", 0).has(json!({"alerts": [], "events": []}));
    }
    rig.transfer(&json!({}), "push", "out", "f").mentions("notes", "Not by zmodem");
    let log = rig.call("console_read", json!({"grep": "not found|trapped"}));
    assert_eq!((log.output(), leftovers(sim.home())), ("", vec![]));
}

#[test]
fn a_file_that_changes_is_refused_and_one_that_grows_is_taken() {
    let Some((sim, mut rig)) = shell("dash").and_then(|argv| with_lrzsz(argv, paced())) else { return };
    let (way, bytes) = (json!({"method": "zmodem"}), binary(25_000));
    rig.has_file("back", b"old");
    for (change, code) in
        [(b"x".repeat(25_000), json!("transfer_failed")), ([&bytes[..], b"more"].concat(), json!(null))]
    {
        fs::write(sim.home().join("f"), &bytes).unwrap();
        rig.start_transfer(&way, "pull", "back", "f");
        fs::write(sim.home().join("new"), change).unwrap();
        fs::rename(sim.home().join("new"), sim.home().join("f")).unwrap();
        rig.call("console_wait", json!({"timeout_ms": 120_000})).has(json!({"error": {"code": code}}));
        assert!(fs::read(rig.home.path().join("back")).unwrap() == if code.is_null() { &bytes[..] } else { b"old" });
    }
}

#[test]
fn the_command_line_copies_and_a_signal_cancels() {
    let Some((sim, mut rig)) = shell("dash").and_then(|argv| with_lrzsz(argv, paced())) else { return };
    rig.leave();
    rig.has_file("app", b"#!/bin/sh\necho hello\n");
    let run = |arguments: &[&str]| rig.home.command().args(arguments).output().unwrap();
    let pushed = run(&["push", "sim", "app", "."]);
    let told = String::from_utf8_lossy(&pushed.stderr);
    assert!(pushed.status.success() && told.contains("21 bytes") && told.contains("by zmodem"), "{pushed:?}");
    fs::remove_file(rig.home.path().join("app")).unwrap();
    assert!(run(&["pull", "sim", "app", "--method", "console"]).status.success());
    assert_eq!(Command::new("sh").arg(rig.home.path().join("app")).output().unwrap().stdout, b"hello\n");
    assert_eq!(run(&["pull", "sim", "absent"]).status.code(), Some(255));

    // On a terminal, which here is a session's, there is a bar.
    rig.has_file("app", &binary(2_000_000));
    let mut terminal = Rig::local();
    let command = [BINARY, "--config", &rig.home.config().display().to_string(), "push", "sim", "app", "app"];
    let env = json!({"TERM": "xterm", "BOARDHAND_STATE_DIR": rig.home.path().join("state")});
    terminal.call("console_open", json!({"target": "pty", "command": command, "cwd": rig.home.path(), "env": env}));
    let bar = json!({"session": "pty_1", "pattern": "KiB/1.91 MiB .* by zmodem, about .* left", "timeout_ms": 120_000});
    terminal.call("console_wait", bar).has(json!({"status": "matched"}));
    let interrupt = json!({"session": "pty_1", "keys": ["ctrl-c"], "wait_for": "never", "timeout_ms": 120_000});
    terminal.call("console_send", interrupt).has(json!({"status": "closed", "exit_code": 130}));
    assert_eq!(run(&["run", "sim", "./app"]).stdout, b"hello\n");
    assert_eq!(leftovers(sim.home()), [""; 0]);
}
