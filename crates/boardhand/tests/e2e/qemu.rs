//! The real board: U-Boot, Linux, BusyBox and dropbear under QEMU.

use std::{
    fs,
    time::{Duration, Instant},
};

use boardhand_sim::{Fault, Wire};
use boardhand_testbed::{Board, require};
use serde_json::json;

use crate::{
    host::is_alive,
    rig::{Rig, booted, wire_to},
    selftest::selftest,
};

const PANIC: &str = "echo c >/proc/sysrq-trigger";

/// A board at its shell, captured from its first byte.
pub fn at_shell() -> Option<(Board, Rig)> {
    let board = require(Board::start())?;
    let mut rig = Rig::new(&(board.config() + "allow: {local: true}"));
    rig.call("console_open", json!({})).has(json!({"session": "serial_1"}));
    board.resume();
    rig.enter("shell").has(json!({"status": "done", "state": "shell", "alerts": []}));
    Some((board, rig))
}

#[test]
fn one_call_logs_in_and_runs_over_serial_and_ssh() {
    let Some(board) = booted() else { return };
    let mut rig = Rig::new(&board.config());
    for (target, session) in [("board", "serial_1"), ("board/ssh", "ssh_1")] {
        rig.run_in(target, "uname -s").gives("Linux", 0).has(json!({"session": session, "state": "shell"}));
        rig.run_in(target, "cd /proc").gives("", 0);
        rig.run_in(target, "pwd; whoami").gives("/proc\nroot", 0);
        rig.run_in(target, "false").gives("", 1);

        let slow = json!({"session": target, "command": "sleep 5; echo x", "timeout_ms": 1000});
        rig.call("console_run", slow).has(json!({"status": "running", "exit_code": null}));
        rig.call("console_wait", json!({"session": target})).gives("x", 0);

        let long = "0123456789".repeat(500);
        rig.run_in(target, &format!("echo {long}")).gives(&long, 0);
        rig.run_in(target, "su").has(json!({"status": "done", "state": "shell"}));
        rig.run_in(target, "exit 5").has(json!({"status": "done", "exit_code": 5}));
    }
    rig.run("dmesg | head -n 1").has(json!({"events": []})).mentions("output", "Booting Linux");

    assert!(rig.leave().success());
    let tested = selftest(&rig.home, &["board"]);
    tested.exits(0).has(&["link: serial", "link: ssh", "Passed: 18. Failed: 0."]).lacks(&["root", "127.0.0.1"]);
}

#[test]
fn u_boot_is_entered_used_and_left() {
    let Some((_board, mut rig)) = at_shell() else { return };
    rig.enter("bootloader").has(json!({"status": "done", "state": "bootloader"}));
    let version = rig.run("version").has(json!({"exit_code": 0, "state": "bootloader"}));
    let lines: Vec<_> = version.output().lines().collect();
    assert!(lines[0].starts_with("U-Boot 20") && lines.last().unwrap().starts_with("GNU ld"), "{version}");
    // The CRC-32 of a mebibyte of zeros.
    rig.run("mw.b 0x41000000 0 0x100000").gives("", 0);
    rig.run("crc32 0x41000000 0x100000").gives("crc32 for 41000000 ... 410fffff ==> a738ea1c", 0);
    rig.run("false").gives("", 1);
    rig.run(&format!("setenv cut {}", "x".repeat(600))).fails("line_too_long").has(json!({"executed": "no"}));
    rig.run("printenv cut").gives("## Error: \"cut\" not defined", 1);
    let tested = selftest(&rig.home, &["board"]);
    tested.exits(0).has(&["pass prompt a bootloader", "pass quotes", "pass long line", "pass exit code 1"]);
    tested.has(&["pass long output", "link: ssh settings: UTF-8 skipped open the board is at its bootloader"]);
    rig.run("echo still").gives("still", 0).has(json!({"state": "bootloader"}));
    rig.enter("shell").has(json!({"status": "done", "state": "shell"}));
    rig.run("uname -s").gives("Linux", 0);
}

#[test]
fn u_boot_is_done_only_at_its_first_prompt() {
    let Some(board) = require(Board::start()) else { return };
    let mut rig = Rig::new(&board.config());
    rig.call("console_open", json!({}));
    board.resume();
    rig.enter("bootloader").has(json!({"status": "done", "state": "bootloader"}));
    for open in ["echo \"open", "echo 'open", "if true; then", "for n in 1 2; do echo $n"] {
        let reply = rig.run(open);
        assert!(reply["error"]["code"] == "invalid_argument" || reply["exit_code"] == 1, "{reply}");
        rig.run("echo next").gives("next", 0);
    }
    rig.run("echo Starting kernel ...; sleep 1; false").gives("Starting kernel ...", 1);
    rig.run("boot").has(json!({"status": "done", "executed": "yes", "exit_code": null}));
}

#[test]
fn u_boot_runs_no_damaged_line() {
    let Some(board) = require(Board::start()) else { return };
    let wire = wire_to(board.serial());
    let mut rig = Rig::watching(&wire, "");
    board.resume();
    rig.enter("bootloader").has(json!({"status": "done", "state": "bootloader"}));

    // The wire makes an Enter of the dash, and spoils the question for the exit code.
    wire.set_wire(Wire { faults: vec![Fault::replace("a-", b'\r'), Fault::drop("$?")], ..Wire::default() });
    rig.run("setenv ran ${ran}a-b; false").gives("", 1);
    assert_eq!(wire.record().damaged, 2);
    // Enter is dropped, and then each of its bits is flipped. As a Tab, it has `ran` completed.
    rig.run("setenv rank 1").gives("", 0);
    for replacement in [None].into_iter().chain((0..8).map(|bit| Some(b'\r' ^ 1 << bit))) {
        wire.set_wire(Wire { faults: vec![Fault { sequence: b"\r".to_vec(), replacement }], ..Wire::default() });
        rig.run("printenv ran").gives("ran=a-b", 0);
    }
    let mut expected = "a-b".to_owned();
    wire.set_wire(Wire { seed: 1, drop_one_in: Some(150), flip_one_in: Some(60), ..Wire::default() });
    for round in 0..30 {
        rig.run(&format!("setenv ran ${{ran}}-M{round}J")).has(json!({"status": "done", "output": ""}));
        expected += &format!("-M{round}J");
    }
    wire.set_wire(Wire::default());
    rig.run("echo $ran").gives(&expected, 0);
    let long = "-0123456789".repeat(30);
    rig.run(&format!("echo x{long}")).gives(&format!("x{long}"), 0);
}

#[test]
fn u_boot_is_caught_twenty_times_of_twenty() {
    let Some((board, mut rig)) = at_shell() else { return };
    for round in 0..20 {
        if round % 5 == 4 {
            rig.enter("shell").has(json!({"status": "done", "state": "shell"}));
        }
        let caught = rig.call("board_enter", json!({"state": "bootloader", "reboot": true, "timeout_ms": 120_000}));
        caught.has(json!({"status": "done", "state": "bootloader"}));
        rig.run("echo caught").gives("caught", 0);
    }
    let log = board.console_log();
    assert_eq!((log.matches("stop autoboot").count(), log.matches("Starting kernel").count()), (21, 5));
}

#[test]
fn a_panic_is_in_the_next_reply_or_ends_the_wait() {
    let Some((board, mut rig)) = at_shell() else { return };
    rig.run(&format!("(sleep 2; {PANIC}) &")).has(json!({"exit_code": 0}));
    board.wait_for("end Kernel panic");
    let next = rig.run("true").has(json!({"status": "crashed", "state": "crashed", "executed": "no"}));
    assert_eq!(
        (&next["alerts"][0]["pattern"], &next["alerts"][0]["severity"]),
        (&json!("kernel_panic"), &json!("fatal"))
    );

    board.reset();
    board.wait_for("login: ");
    // A wait that the panic did not end would outlast the client's patience.
    let during =
        rig.call("console_run", json!({"command": format!("echo bye; sleep 1; {PANIC}"), "timeout_ms": 3_600_000}));
    let during = during.has(json!({"status": "crashed", "executed": "yes", "output": "bye", "exit_code": null}));
    during.mentions("alerts", "write_sysrq_trigger").mentions("kernel", "Kernel panic").mentions("notes", "report");
}

#[test]
fn ssh_carries_the_panic_seen_on_serial_and_comes_back() {
    let Some((board, mut rig)) = at_shell() else { return };
    let died = rig.run_in("board/ssh", &format!("sleep 1; {PANIC}"));
    let died = died.has(json!({"session": "ssh_1", "status": "crashed", "executed": "yes"}));
    died.mentions("alerts", "sysrq triggered crash");
    board.reset();
    board.wait_for("login: ");
    rig.run_in("board/ssh", "uname -s").gives("Linux", 0).has(json!({"session": "ssh_1"}));

    rig.run_in("board/ssh", "reboot").has(json!({"executed": "yes", "error": null}));
    rig.await_event("reconnected");
    rig.run_in("board/ssh", "uname -s").gives("Linux", 0).has(json!({"session": "ssh_1"}));
}

#[test]
fn output_is_exact_while_the_kernel_talks() {
    let Some((_board, mut rig)) = at_shell() else { return };
    let level = rig.run("cat /proc/sys/kernel/printk");
    rig.run("(while :; do echo \"<2>chatter $((n += 1))\" >/dev/kmsg; usleep 5000; done) &")
        .has(json!({"exit_code": 0}));
    let (numbers, mut lifted) = ((1..=200).map(|number| number.to_string()).collect::<Vec<_>>().join("\n"), 0);
    for _ in 0..30 {
        let reply = rig.run("for n in $(seq 200); do echo $n; done").gives(&numbers, 0);
        lifted += reply["kernel"].as_array().unwrap().len();
    }
    assert!(lifted > 30, "only {lifted} kernel lines came");
    rig.run("cat /proc/sys/kernel/printk").gives(level.output(), 0);
}

#[test]
fn real_faults_raise_their_alerts() {
    let Some((_board, mut rig)) = at_shell() else { return };
    rig.run("(ulimit -s 256; sh -c 'f(){ f; }; f')").has(json!({"exit_code": 139})).mentions("alerts", "segfault");
    let starved = rig.run("dd if=/dev/zero of=/dev/null bs=200M count=1");
    starved.has(json!({"exit_code": 137, "state": "shell"})).mentions("alerts", "oom");
}

#[test]
fn leaving_frees_the_port_and_ends_every_child() {
    let Some((board, mut rig)) = at_shell() else { return };
    rig.run_in("board/ssh", "true").gives("", 0);
    let stubborn = "trap '' HUP TERM; sleep 600 & echo $$ $! >pids; sleep 600";
    let running = rig.call("console_run", json!({"session": "shell", "command": stubborn, "timeout_ms": 1000}));
    running.has(json!({"status": "running"}));
    rig.begin("console_run", json!({"command": "sleep 3"}));
    rig.call("board_list", json!({}));

    let left_at = Instant::now();
    assert!(rig.leave().success());
    assert!(left_at.elapsed() < Duration::from_secs(1), "leaving took {:?}", left_at.elapsed());
    for pid in fs::read_to_string(rig.home.path().join("pids")).unwrap().split_whitespace() {
        assert!(!is_alive(pid), "process {pid} lives on");
    }
    Rig::new(&board.config()).run("echo free").gives("free", 0);
}
