//! Old kernel lines that a command prints again, and lockups under a command, on the QEMU board.

use boardhand_testbed::{Board, require};
use serde_json::{Value, json};

use super::each;
use crate::rig::{Rig, booted};

/// Has the kernel print an oops in `function`. At `level` 7 the console does not show it.
fn oops(level: u8, function: &str) -> String {
    let lines =
        format!("'Unable to handle kernel NULL pointer dereference' 'pc : {function}+0x4/0x10' '---[ end trace ]---'");
    format!("for line in {lines}; do echo \"<{level}>$line\" >/dev/kmsg; done")
}

fn watched() -> Option<(Board, Rig)> {
    let board = require(Board::start())?;
    let mut rig = Rig::new(&board.config());
    rig.call("console_open", json!({}));
    board.resume();
    rig.enter("shell").has(json!({"state": "shell", "alerts": []}));
    Some((board, rig))
}

fn boots(rig: &mut Rig) -> Value {
    rig.call("board_boots", json!({}))["boots"].clone()
}

#[test]
fn an_old_oops_is_no_news_and_a_live_one_beside_it_is() {
    let Some((_board, mut rig)) = watched() else { return };
    assert_eq!(each(&rig.run(&oops(2, "heard"))["alerts"], "symbol"), json!(["heard"]));
    let unheard = format!("{}; echo '<7>mmc0: error -84' >/dev/kmsg; sleep 2", oops(7, "unheard"));
    rig.run(&unheard).has(json!({"exit_code": 0, "alerts": []}));
    let save = r"dmesg >now; sed 's/^\[ */[99/' now >longer; sed 's/^[^]]*] //' now | grep -v mmc0 >bare; \
                 sed 's/^[^]]*]/[Mon Jan  5 09:30:14 2026]/' now >dated; \
                 { echo U-Boot 2023.01; echo Starting kernel ...; tail longer; } >boot";
    rig.run(save).gives("", 0);

    let quiet = json!({"state": "shell", "alerts": [], "events": []});
    for session in ["serial_1", "board/ssh"] {
        for command in ["dmesg | tail", "dmesg", "tail now", "tail longer", "tail bare", "tail dated", "cat boot"] {
            rig.run_in(session, command).has(quiet.clone()).has(json!({"exit_code": 0}));
            let raw = json!({"session": session, "text": command, "enter": true, "wait_for": "^~ # $"});
            rig.call("console_send", raw).has(quiet.clone()).mentions("output", "unheard");
        }
    }
    // Other text on the console has this output fetched a second time.
    let fetched = json!({"command": "echo other >/dev/console; dmesg | tail", "exact": true, "timeout_ms": 120_000});
    rig.call("console_run", fetched).has(quiet.clone()).mentions("notes", "fetched again");
    assert_eq!(each(&boots(&mut rig)[0]["faults"], "symbol"), json!(["heard"]));

    // The live one lands in the middle of an old line, once the console has caught up.
    let cut = format!("printf '[    0.500000] '; sleep 1; {}; echo mmc1: err''or", oops(2, "live"));
    let mixed = rig.run(&format!("dmesg; {cut}; dmesg | tail; echo Bus' 'error"));
    assert_eq!(each(&mixed["alerts"], "symbol"), json!(["live", null]), "{mixed}");
    assert_eq!((each(&mixed["alerts"], "count"), &mixed["alerts"][1]["pattern"]), (json!([1, 1]), &json!("bus_error")));
    let boots = boots(&mut rig);
    assert_eq!(
        (each(&boots, "boot"), each(&boots[0]["faults"], "symbol")),
        (json!([1]), json!(["heard", "live", null]))
    );

    // Only SSH shows this one, and only once as news.
    let only_there = rig.run_in("board/ssh", &format!("{}; dmesg | tail", oops(7, "remote")));
    assert_eq!(each(&only_there["alerts"], "symbol"), json!(["remote"]), "{only_there}");
    rig.run_in("board/ssh", "dmesg | tail").has(quiet).mentions("output", "remote");
}

#[test]
fn an_oops_from_before_the_first_connection_is_no_news() {
    let Some(board) = booted() else { return };
    let mut earlier = Rig::new(&board.config());
    earlier.run(&format!("{}; sleep 1", oops(2, "earlier"))).has(json!({"exit_code": 0}));
    earlier.leave();
    let mut rig = Rig::new(&board.config());
    let raw = json!({"text": "dmesg | tail", "enter": true, "wait_for": "end trace"});
    rig.call("console_send", raw).has(json!({"status": "matched", "alerts": []}));
    for session in ["board", "board/ssh"] {
        rig.run_in(session, "dmesg | tail").has(json!({"alerts": []})).mentions("output", "earlier");
    }
}

#[test]
fn a_lockup_under_a_command_shows_in_the_boot_and_in_the_wait() {
    let Some((_board, mut rig)) = watched() else { return };
    rig.run_in("board/ssh", "mkfifo /tmp/stuck").gives("", 0);
    for (kind, report) in [
        ("soft_lockup", "watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [camd:212]"),
        ("hard_lockup", "watchdog: Watchdog detected hard LOCKUP on cpu 0"),
        ("rcu_stall", "rcu: INFO: rcu_sched self-detected stall on CPU"),
    ] {
        let stuck = json!({"command": format!("echo '<0>{report}' >/dev/kmsg; cat /tmp/stuck"), "timeout_ms": 0});
        let mut reply = rig.call("console_run", stuck).has(json!({"status": "running"}));
        while reply["alerts"] == json!([]) {
            reply = rig.call("board_events", json!({"wait_ms": 120_000})).has(json!({"status": "done"}));
        }
        let boot = boots(&mut rig)[0].clone();
        assert_eq!(boot["outcome"], "locked_up", "{boot}");
        assert_eq!(boot["faults"].as_array().unwrap().last().unwrap()["kind"], kind);
        rig.call("console_wait", json!({"timeout_ms": 500})).has(json!({"status": "running", "reason": "locked_up"}));

        rig.run_in("board/ssh", ": >/tmp/stuck").gives("", 0);
        rig.call("console_wait", json!({})).has(json!({"exit_code": 0}));
        assert_eq!(each(&boots(&mut rig), "outcome"), json!(["up"]));
    }
    rig.call("console_run", json!({"command": "cat /tmp/stuck", "timeout_ms": 0})).has(json!({"status": "running"}));
    let waited = rig.call("console_wait", json!({"timeout_ms": 500}));
    assert_ne!(waited["reason"], "locked_up", "{waited}");
}
