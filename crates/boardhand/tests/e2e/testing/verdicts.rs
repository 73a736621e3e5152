//! What a step must do to pass, and whose fault it is if it does not. The shell is real.

use std::fs;

use boardhand_sim::{Stage, Start};
use serde_json::json;

use super::{ash, assert_ends, assert_holds, command_line, junit_cases, results, run, steps};
use crate::{
    binary::Bench,
    host::{eventually, pty},
    rig::{AT_PROMPT, Home, LOGIN, Rig, Wicket, board_at, config, sim},
};

const OOPS: &str = "Internal error: Oops: 0000000096000004 [#1] SMP";

#[test]
fn each_expectation_passes_and_fails() {
    let Some((_sim, mut rig)) = ash() else { return };
    for (command, expect, reason) in [
        ("true", json!({}), None),
        ("false", json!({}), Some("the exit code is 1")),
        (": reboot; false", json!({}), Some("the exit code is 1")),
        ("echo hi; false", json!({"contains": "hi"}), Some("the exit code is 1")),
        ("sh -c 'exit 3'", json!({"exit_code": [2, 3]}), None),
        ("false", json!({"exit_code": "nonzero"}), None),
        ("true", json!({"exit_code": "nonzero"}), Some("it should fail")),
        ("true", json!({"exit_code": 3}), Some("it should be 3")),
        ("false", json!({"exit_code": "any", "state": "shell"}), None),
        ("true", json!({"state": "bootloader"}), Some("the state is shell")),
        ("true", json!({"status": "running"}), Some("the status is done")),
        ("true", json!({"error": "busy"}), Some("has not ended with the error busy")),
        ("echo a.c", json!({"contains": ["a", ".c"], "not_contains": "abc", "not_match": "^c"}), None),
        (": typed", json!({"contains": "typed"}), Some("lacks `typed`")),
        ("seq 30000", json!({"not_match": "^15000$"}), Some("which it must not: 15000")),
        ("echo ERR x", json!({"not_contains": "ERR"}), Some("ERR x")),
        ("echo t=20", json!({"match": r"t=(\d+)", "between": [20, 30]}), None),
        (
            "echo t=-0.5 v=0x1f",
            json!({"match": r"t=(?<t>\S+) v=(?<v>\w+)", "between": {"t": [null, 0], "v": [31, 31]}}),
            None,
        ),
        ("echo t=25; echo t=31", json!({"match": r"t=(\d+)", "between": [20, 30]}), Some("31, which is more than 30")),
        ("echo t=nan", json!({"match": r"t=(\w+)", "between": [20, 30]}), Some("which is no number")),
        ("echo x", json!({"match": r"t=(\d+)", "between": [20, 30]}), Some("does not match")),
        ("sleep 1", json!({"min_ms": 900, "max_ms": 600_000}), None),
        ("sleep 1", json!({"max_ms": 900}), Some("may take at most 900")),
        ("true", json!({"min_ms": 600_000}), Some("at least 600000")),
        ("true", json!({"alert": "kernel_oops"}), Some("has not been raised")),
        ("true", json!({"tests": 1}), Some("no test report has come")),
        (r"printf '1..2\nok 1 - a\nok 2 - b\n'", json!({"tests": 2}), None),
        (r"printf '1..2\nok 1 - a\nok 2 - b\n'", json!({"tests": 3}), Some("at least 3 should")),
        (r"printf '1..2\nok 1 - a\nnot ok 2 - b\n'", json!({}), Some("1 of 2 tests failed: b")),
        (r"printf '1..2\nok 1 - a\nnot ok 2 - b\n'", json!({"tests": "ignore"}), None),
        (r"printf '1..3\nok 1 - a\nok 2 - b\n'", json!({}), Some("2 of 3")),
        (r"printf '1..2\nok 1 - a\nok 2 - b'", json!({"tests": 2}), None),
        (
            r"printf 'Running TESTSUITE a\nSTART - b\n PASS - b in 0.001 seconds\nTESTSUITE a succeeded\n'",
            json!({"tests": 1}),
            None,
        ),
        (r"printf 'TAP version 13\n1..0 # SKIP no device\n'", json!({}), Some("no test has run")),
    ] {
        let reply = run(&mut rig, json!({"steps": [{"console_run": {"command": command}, "expect": expect}]}));
        match reason {
            None => drop(reply.has(json!({"verdict": "pass", "failures": []}))),
            Some(reason) => assert_holds(&reply.has(json!({"verdict": "fail"}))["failures"][0]["reason"], reason),
        }
    }
}

#[test]
fn a_hang_is_a_failure_and_every_cleanup_step_runs() {
    let Some((sim, rig)) = ash() else { return };
    let test = "
steps:
  - console_run: {command: echo working; sleep 1000, timeout_ms: 500}
  - console_run: touch skipped
cleanup:
  - console_run: 'false'
  - console_run: touch cleaned";
    let words = ["fail at step 1 (line 3)", "it has not ended", "| working", "fail at cleanup step 1"];
    assert_ends(command_line(&rig.home, test, &["--junit", "out/junit.xml"]), 1, &words);
    assert!(sim.home().join("cleaned").exists() && !sim.home().join("skipped").exists());
    let Some(cases) = junit_cases(&rig.home.path().join("out/junit.xml")) else { return };
    assert_eq!(results(&cases), ["Failure", "Failure", "None", "Skipped"]);
    assert_holds(&cases[0]["console"], "working");
}

#[test]
fn a_question_is_answered_and_a_stream_is_interrupted() {
    let Some((_sim, mut rig)) = ash() else { return };
    let test = r#"
- console_run: 'printf "Continue? [y/N] "; read a; echo "got $a"'
  expect: {status: needs_input}
- console_send: {text: maybe, enter: yes, wait_for: 'got \w+\n'}
  expect: {match: '\Agot maybe'}
- console_run: {command: 'sleep 1; while :; do echo tick; sleep 1; done', timeout_ms: 0}
  expect: {status: running}
- console_wait: {pattern: tick}
- console_control: interrupt
  expect: {exit_code: any}
- console_run: 'printf "Checking? [y/N] "; sleep 4; echo fine'
  expect: {contains: [Checking, fine]}
"#;
    steps(&mut rig, test).has(json!({"verdict": "pass"}));
    let quick =
        "- console_send: {text: 'echo R$((1+1))', enter: true}\n- console_wait: {pattern: R2, timeout_ms: 2000}";
    steps(&mut rig, quick).has(json!({"verdict": "pass"}));
    steps(&mut rig, &quick.replace("R2", "echo")).has(json!({"verdict": "fail"}));
    steps(&mut rig, "- console_wait: {pattern: never, quiet_ms: 100}").has(json!({"verdict": "fail"}));
    steps(&mut rig, "- console_send: {text: ': typed', enter: true}\n  expect: {contains: typed}")
        .has(json!({"verdict": "fail"}));
}

#[test]
fn an_alert_is_a_crash_unless_it_is_expected_or_old() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, AT_PROMPT);
    rig.run("true").gives("", 0);
    sim.kernel_line(OOPS);
    rig.wait_for("Oops");
    steps(&mut rig, "- console_run: 'true'").has(json!({"verdict": "pass"}));

    // The test's own commands cannot print a kernel's line, so the kernel waits for one of them.
    let mut with_oops = |top: &str, expect: &str| {
        let gate = format!("gate{}", fastrand::u32(..));
        let yaml = format!(
            "{top}\nsteps:\n- console_run: 'touch {gate}; while [ -e {gate} ]; do sleep 0.1; done'\n  expect: {{{expect}}}"
        );
        let call = rig.begin("board_test", json!({"steps": yaml, "timeout_ms": 120_000}));
        eventually("the step", || sim.home().join(&gate).exists());
        sim.kernel_line(OOPS);
        fs::remove_file(sim.home().join(&gate)).unwrap();
        rig.finish(call).has(json!({"alerts": []}))
    };
    with_oops("", "").has(json!({"verdict": "crash"})).mentions("failures", "kernel_oops");
    with_oops("", "alert: kernel_oops").has(json!({"verdict": "pass"}));
    with_oops("", "alert: oom").has(json!({"verdict": "crash"}));
    with_oops("", "ignore_alerts: 'Internal error'").has(json!({"verdict": "pass"}));
    with_oops("ignore_alerts: [oops]", "").has(json!({"verdict": "pass"}));
}

#[test]
fn a_reset_is_a_crash_unless_a_step_has_asked_for_it() {
    let sim = sim(board_at(Start::Login));
    sim.wait_for(Stage::Login);
    let mut rig = Rig::on(&sim, LOGIN);
    steps(&mut rig, "- console_run: reboot\n- console_run: 'true'\n- board_enter: {reboot: yes}")
        .has(json!({"verdict": "pass"}));

    let test = "- console_run: touch waiting\n- console_wait: {pattern: 'login: '}";
    let call = rig.begin("board_test", json!({"steps": test, "timeout_ms": 120_000}));
    eventually("the step", || sim.home().join("waiting").exists());
    sim.reset();
    rig.finish(call).has(json!({"verdict": "crash"})).mentions("failures", "reset");
}

#[test]
fn a_broken_bench_is_an_error() {
    let (_device, silent) = pty();
    let boards = format!(
        "devices:
  gone: {{serial: {{port: ./no-such-port}}}}
  silent: {{serial: {{port: '{}'}}, flash: {{app: {{command: [sh, -c, 'echo No probe; exit 2']}}}}, power: {{on: [no-such-relay]}}}}",
        silent.display()
    );
    let home = Home::new(&boards);
    for (board, step, words) in [
        ("gone", "console_run: 'true'", "no-such-port"),
        ("silent", "console_run: {command: 'true', timeout_ms: 1000}", "Nothing at all has come"),
        ("silent", "console_wait: {pattern: ready, timeout_ms: 100}", "Nothing at all has come"),
        ("silent", "board_flash: {wait_for: ready}", "| No probe"),
        ("silent", "board_power: on", "no-such-relay"),
    ] {
        let test = format!("board: {board}\nsteps:\n- {step}");
        let told = assert_ends(command_line(&home, test, &["--repeat", "50", "--junit", "j.xml"]), 255, &[words]);
        assert!(told.contains("1 of 50 rounds, 1 with an error"), "{told}");
    }
    let Some(cases) = junit_cases(&home.path().join("j.xml")) else { return };
    assert_eq!(results(&cases), ["Error"]);
}

#[test]
fn a_cable_that_is_pulled_is_an_error() {
    let Some((sim, mut rig)) = ash() else { return };
    let call =
        rig.begin("board_test", json!({"steps": [{"console_run": "touch begun; sleep 1000"}], "timeout_ms": 120_000}));
    eventually("the step", || sim.home().join("begun").exists());
    sim.unplug();
    rig.finish(call).has(json!({"verdict": "error"}));
}

#[test]
fn a_step_may_check_the_bench() {
    let Some((_sim, rig)) = ash() else { return };
    let test = "steps:\n- console_run: echo build 1a2b\n  expect: {contains: 'build ${{commit}}', otherwise: error}";
    assert_ends(command_line(&rig.home, test, &["--set", "commit=1a2b"]), 0, &["pass"]);
    assert_ends(command_line(&rig.home, test, &["--set", "commit=9f9f"]), 255, &["lacks `build 9f9f`"]);
}

#[test]
fn steps_are_under_the_callers_policy() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::new(&(config(&sim, AT_PROMPT, "") + "tools: {console_send: {enabled: false}}"));
    let outside = Home::new("");
    fs::write(outside.path().join("t.yaml"), "steps: [{console_run: 'true'}]").unwrap();
    for (step, words) in [
        ("console_run: {session: shell, command: 'true'}", "step 2"),
        ("console_open: {target: pty, command: [sh]}", "step 2"),
        ("bus_i2c: {action: list}", "step 2"),
        ("console_send: {text: x}", "switched it off"),
        (
            &format!("board_transfer: {{direction: push, local: '{}', remote: x}}", outside.config().display()),
            "outside",
        ),
    ] {
        let refused = steps(&mut rig, &format!("- console_run: touch ran\n- {step}"));
        refused.fails("not_allowed").has(json!({"verdict": "error"})).mentions("error", words);
    }
    run(&mut rig, json!({"file": outside.path().join("t.yaml")})).fails("not_allowed");
    assert!(!sim.home().join("ran").exists());
}

#[test]
fn a_test_has_its_board_to_itself_until_it_is_interrupted() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::new(&config(
        &sim,
        LOGIN,
        "flash: {app: {command: [sh, -c, 'echo >started; read a <finish'], reset: true}}, power: {on: ['true'], reset: [sh, -c, 'echo >relay']}",
    ));
    let [started, finish, relay] = ["started", "finish", "relay"].map(|name| Wicket::new(&rig.home, name));
    let test = json!({"steps": [{"board_flash": {}}], "cleanup": [{"console_run": "touch cleaned"}], "timeout_ms": 0});
    rig.call("board_test", test.clone()).has(json!({"status": "running", "verdict": null}));
    started.hear();
    rig.call("console_wait", json!({"timeout_ms": 0}))
        .has(json!({"status": "running", "running": "step 1: board_flash"}));
    for (tool, arguments) in [
        ("console_run", json!({"command": "true"})),
        ("board_power", json!({"action": "on"})),
        ("console_close", json!({})),
        ("board_test", test),
    ] {
        rig.call(tool, arguments).fails("busy").mentions("error", "a test is running");
    }
    assert_ends(command_line(&rig.home, "steps: [console_run: 'true']", &[]), 255, &["another boardhand process"]);
    rig.call("console_read", json!({})).has(json!({"status": "done"}));

    // The flasher is not cut off for that.
    rig.call("console_control", json!({"action": "interrupt", "timeout_ms": 0})).has(json!({"status": "running"}));
    finish.say("go");
    relay.hear();
    sim.reset();
    rig.call("console_wait", json!({"timeout_ms": 120_000}))
        .has(json!({"verdict": "error"}))
        .mentions("notes", "interrupted");
    assert!(sim.home().join("cleaned").exists());
    rig.run("echo free").gives("free", 0);
    rig.call("console_wait", json!({})).has(json!({"verdict": null}));
}

#[test]
fn a_console_that_was_gone_for_a_while_cannot_vouch_for_a_pass() {
    let Some((sim, mut rig)) = ash() else { return };
    let test = "- console_run: touch begun\n- console_wait: {pattern: back, timeout_ms: 120000}";
    rig.call("board_test", json!({"steps": test, "timeout_ms": 0}));
    while !rig.call("console_wait", json!({"timeout_ms": 20}))["running"].to_string().contains("step 2") {}
    let is_gone = |rig: &mut Rig| rig.call("console_read", json!({}))["state"] == "disconnected";
    sim.unplug();
    eventually("the loss", || is_gone(&mut rig));
    sim.replug();
    eventually("the port", || !is_gone(&mut rig));
    sim.print("back\r\n");
    rig.call("console_wait", json!({"timeout_ms": 120_000}))
        .has(json!({"verdict": "error"}))
        .mentions("failures", "could go unseen");
}

#[test]
fn a_test_leaves_its_callers_command_alone_and_its_verdict_is_never_lost() {
    let Some((sim, mut rig)) = ash() else { return };
    let slow = "until [ -e open ]; do sleep 0.1; done; rm open";
    rig.call("console_run", json!({"command": slow, "timeout_ms": 0})).has(json!({"status": "running"}));
    steps(&mut rig, "- console_run: 'true'").has(json!({"verdict": "error"})).mentions("failures", "busy");
    fs::write(sim.home().join("open"), "").unwrap();
    rig.call("console_wait", json!({})).has(json!({"exit_code": 0}));

    let test = json!({"steps": [{"console_run": format!("{slow}; false")}], "timeout_ms": 0});
    rig.call("board_test", test).has(json!({"status": "running"}));
    fs::write(sim.home().join("open"), "").unwrap();
    eventually("the event", || rig.run("true")["events"].to_string().contains("has ended with fail at step 1"));
}

#[test]
fn what_proves_nothing_about_the_board_is_an_error() {
    let (_device, port) = pty();
    let home = Home::new(&format!("devices: {{mcu: {{serial: {{port: {port:?}}}}}}}"));
    assert_ends(command_line(&home, "steps: [console_wait]", &[]), 255, &["nothing at all has come"]);
    let proof = "values: {commit: x}\nsteps:\n- console_wait:\n  expect: {contains: 'v ${{commit}}'}";
    assert_ends(command_line(&home, proof, &["--set", "commit="]), 255, &["`commit` is empty"]);
    assert_ends(command_line(&home, "steps:\n- console_run: a\n  timeout_ms: 5", &[]), 255, &["is an argument"]);
    assert_ends(command_line(&home, "steps:\n- console_run: a\n  contains: b", &[]), 255, &["under `expect`"]);
    assert_ends(command_line(&home, "steps:\n- board_enter: shell", &[]), 255, &["{state: shell}"]);

    let mut stuck = Bench::new("", "");
    stuck.prints("working\r\n");
    let typing = "- console_run: {command: 'true', timeout_ms: 500}\n";
    steps(&mut stuck.rig, typing).has(json!({"verdict": "error"})).mentions("failures", "stuck before this test");
    let saving = format!("{typing}- console_read: {{save_to: ../elsewhere.log}}");
    stuck.rig.call("board_test", json!({"steps": saving})).fails("not_allowed").mentions("error", "step 2");
}

#[test]
fn a_hang_is_not_taken_for_a_test_that_has_passed_before_it() {
    let Some((_sim, rig)) = ash() else { return };
    let test = r"steps: [{console_run: {timeout_ms: 1000, command: 'printf ''1..2\nok 1 - f%s\n'' irst; sleep 1000'}}]";
    assert_ends(command_line(&rig.home, test, &["--bad-only", "first"]), 125, &["only 1 of 2 planned"]);
}
