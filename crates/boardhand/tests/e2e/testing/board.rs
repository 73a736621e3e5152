//! Tests of the QEMU board, whose kernel really faults.

use std::{fs, path::Path};

use boardhand_testbed::{Board, BootFault, OOPS_COMMAND, marked_line, oops_module, require};
use serde_json::json;

use super::{assert_ends, assert_holds, command_line, junit_cases, results, run};
use crate::rig::Rig;

fn faulty(reset: impl Fn(&Board) -> Vec<String>) -> Option<(Board, Rig)> {
    let board = require(Board::start_faulty())?;
    let (elf, reset) = (oops_module().unwrap(), reset(&board));
    let rig = Rig::new(&format!("{}    elf: [{elf:?}]\n    power: {{reset: {reset:?}}}\n", board.config()));
    Some((board, rig))
}

#[test]
fn a_draft_replays_and_an_oops_under_a_passing_command_is_a_crash() {
    let Some((_board, mut rig)) = faulty(Board::reset_command) else { return };
    fs::write(rig.home.path().join("probe.sh"), "cat /proc/uptime\n").unwrap();
    rig.call("board_power", json!({"action": "reset", "timeout_ms": 120_000})).has(json!({"state": "login"}));
    rig.run("cat /proc/nothing").has(json!({"exit_code": 1}));
    rig.run(OOPS_COMMAND).has(json!({"exit_code": 0}));
    rig.run_in("board/ssh", "mkdir /tmp/work").gives("", 0);
    rig.call("board_transfer", json!({"direction": "push", "local": "probe.sh", "remote": "/tmp/work"}))
        .has(json!({"status": "done"}));
    rig.run("sh /tmp/work/probe.sh").has(json!({"exit_code": 0}));
    rig.enter("bootloader").has(json!({"state": "bootloader"}));
    rig.run("version").has(json!({"exit_code": 0}));
    rig.enter("shell").has(json!({"state": "shell"}));
    rig.run_in("ssh_1", "date").has(json!({"exit_code": 0}));
    rig.call("console_close", json!({"all": true}));
    let (_, draft, _) = rig.home.run(&["export", "board", "--format", "test"]);
    assert!(draft.contains("{session: board/ssh, command: date}") && !draft.contains("nothing"), "{draft}");
    assert!(!draft.contains("oops"), "{draft}");
    assert_ends(command_line(&rig.home, &draft, &[]), 0, &["pass  step 8", "boot time in ms"]);

    let line = format!("oops.c:{}", marked_line("oops.c", "faults here"));
    for link in ["serial", "ssh"] {
        let test = format!(
            "steps:\n- console_run: {{session: board/{link}, command: '{OOPS_COMMAND}; printf \"\\1<&]]>\"'}}\n- console_run: 'true'"
        );
        assert_ends(
            command_line(&rig.home, test, &["--junit", "j.xml"]),
            1,
            &["crash", "kernel_oops in oops_read_sensor", &line],
        );
        let Some(cases) = junit_cases(&rig.home.path().join("j.xml")) else { return };
        let crash = cases.iter().find(|case| case["result"] == "Failure").unwrap();
        assert_eq!(crash["type"], "crash");
        assert_holds(&crash["text"], &line);
        ["Internal error: Oops", "<&]]>"].iter().for_each(|words| assert_holds(&crash["console"], words));
    }
    let (code, ..) = rig.home.run(&["run", "board", OOPS_COMMAND]);
    let failing =
        ["error", "fatal"].map(|least| rig.home.run(&["run", "board/ssh", "--fail-on", least, OOPS_COMMAND]).0);
    assert_eq!((code, failing), (0, [1, 0]));

    // KUnit's way: through the kernel's log, whatever the command's exit code.
    let kunit = "for l in 'KTAP version 1' 1..2 'ok 1 first' 'not ok 2 second'; do echo \"$l\" >/dev/kmsg; done";
    rig.run(kunit).has(json!({"exit_code": 0, "tests": {"format": "ktap", "passed": 1, "failed": 1}}));
    run(&mut rig, json!({"steps": [{"console_run": kunit}]}))
        .has(json!({"verdict": "fail"}))
        .mentions("failures", "second");

    let hang = json!({"steps": [{"console_run": {"command": "sleep 1000", "timeout_ms": 1000}}], "cleanup": [{"console_run": "true"}]});
    let hung = run(&mut rig, hang).has(json!({"verdict": "fail"})).mentions("failures", "It is silent");
    assert_eq!(hung["steps"][1]["verdict"], "pass");

    let panic = "- console_run: echo c >/proc/sysrq-trigger\n  expect: {alert: kernel_panic}\n- board_power: reset\n- console_run: 'true'";
    run(&mut rig, json!({"steps": panic})).has(json!({"verdict": "pass"}));
}

#[test]
fn a_fault_in_every_fifth_boot_is_caught_in_one_call() {
    let Some((_board, mut rig)) = faulty(|board| board.faulty_reset_command(5, BootFault::Oops)) else { return };
    let steps =
        json!([{"board_power": {"action": "reset", "timeout_ms": 120_000}}, {"console_run": {"command": "true"}}]);
    let caught =
        rig.call("board_test", json!({"steps": steps, "until_fail": true, "timeout_ms": 230_000})).has(json!({
            "verdict": "crash",
            "rounds": {"run": 5, "passed": 4, "crashed": 1},
            "failure_rate": 0.2,
            "state": "login",
            "alerts": [],
        }));
    let failure = &caught["failures"][0];
    assert_eq!(json!([failure["rounds"], failure["alerts"][0]["symbol"]]), json!([[5], "oops_read_sensor"]));
    assert_eq!(json!([failure["comparison"]["boot"], failure["comparison"]["against"]]), json!([5, 4]));
    assert_eq!(json!([caught["measures"][0]["name"], caught["measures"][0]["count"]]), json!(["boot time in ms", 5]));
    let log = Path::new(failure["log"].as_str().unwrap());
    let [console, boot] = [log.into(), log.with_file_name("boot.txt")].map(|path| fs::read_to_string(path).unwrap());
    assert!(console.matches("Linux version").count() == 1 && console.contains("Internal error: Oops"), "{console}");
    assert!(boot.contains("new: Unable to handle kernel NULL pointer"), "{boot}");

    let (code, boots, _) = rig.home.run(&["boots", "board", "--against", "previous"]);
    assert!(code == 0 && boots.contains("boot 5 against boot 4"), "{boots}");
}

#[test]
fn junit_has_a_case_for_a_boot_that_panics_and_the_rounds_go_on() {
    let Some((_board, rig)) = faulty(|board| board.faulty_reset_command(2, BootFault::Panic)) else { return };
    let test = "steps:\n- board_power: {action: reset, timeout_ms: 120000}\n- console_run: {session: board/ssh, command: 'true'}";
    let flags = ["--repeat", "3", "--junit", "j.xml", "--evidence", "kept"];
    assert_ends(command_line(&rig.home, test, &flags), 1, &["3 rounds, 2 passed, 1 crashed", "kernel_panic", "kept/"]);
    let Some(cases) = junit_cases(&rig.home.path().join("j.xml")) else { return };
    assert_eq!(results(&cases), ["None", "Failure", "None"]);
}

#[test]
fn what_follows_a_step_is_laid_to_that_step() {
    let Some((_board, mut rig)) = faulty(Board::reset_command) else { return };
    let by_ssh = |command: &str| json!({"session": "board/ssh", "command": command});
    let expected = json!([{"console_run": by_ssh(OOPS_COMMAND), "expect": {"alert": "kernel_oops"}}]);
    rig.call("board_power", json!({"action": "reset", "timeout_ms": 120_000})).has(json!({"state": "login"}));
    rig.run("echo 'echo b >/proc/sysrq-trigger' >/tmp/dog").has(json!({"exit_code": 0}));
    run(&mut rig, json!({"steps": expected, "repeat": 2})).has(json!({"verdict": "pass"}));
    run(&mut rig, json!({"steps": [{"console_run": by_ssh("sh /tmp/dog")}]}))
        .has(json!({"verdict": "crash"}))
        .mentions("failures", "no step has asked");
    rig.enter("shell").has(json!({"state": "shell"}));
    run(&mut rig, json!({"steps": [{"console_run": "reboot"}]})).has(json!({"verdict": "pass", "state": "login"}));
}
