//! Many rounds, and several boards.

use std::{fs, path::Path, process::Stdio};

use boardhand_sim::{Device, Sim, Stage, Start, Wire};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{ash, assert_ends, command_line, junit_cases, results, run};
use crate::{
    host::eventually,
    rig::{AT_PROMPT, Home, LOGIN, Rig, Wicket, board_at, config, shell, sim},
};

const SOMETIMES: &str = r#"
steps:
  - console_run: echo load=${{round}}; [ $((${{round}} % 5)) != 0 ]
    expect: {match: 'load=(?<load>\d+)', not_contains: load=7}
cleanup:
  - console_run: echo >>cleanups
"#;

#[test]
fn failures_are_counted_and_grouped_and_numbers_have_their_spread() {
    let Some((sim, mut rig)) = ash() else { return };
    let reply = run(&mut rig, json!({"steps": SOMETIMES, "repeat": 10})).has(json!({
        "verdict": "fail",
        "rounds": {"planned": 10, "run": 10, "passed": 7, "failed": 3},
        "failure_rate": 0.3,
    }));
    let failures = reply["failures"].as_array().unwrap();
    assert_eq!(Vec::from_iter(failures.iter().map(|it| it["rounds"].clone())), [json!([5, 10]), json!([7])]);
    let load = &reply["measures"][0];
    assert_eq!(
        json!([load["name"], load["count"], load["min"], load["mean"], load["max_round"]]),
        json!(["load", 8, 1.0, 5.0, 9])
    );
    assert!((load["deviation"].as_f64().unwrap() - (60.0_f64 / 7.0).sqrt()).abs() < 1e-9, "{load}");
    assert_eq!(fs::read_to_string(sim.home().join("cleanups")).unwrap().len(), 10);

    let evidence = Path::new(reply["evidence"].as_str().unwrap());
    assert_eq!(fs::read_dir(evidence).unwrap().count(), 3);
    let log = fs::read_to_string(evidence.join("round-10/console.log")).unwrap();
    assert!(log.contains("\nload=10\n") && !log.contains("load=9"), "{log}");
    let there = rig.call("console_read", json!({"cursor": failures[0]["cursor"], "max_chars": 200}));
    assert!(there.output().contains("load=5") && !there.output().contains("load=4"), "{there}");
}

#[test]
fn until_fail_leaves_the_board_as_it_failed() {
    let Some((sim, mut rig)) = ash() else { return };
    let words = ["5 rounds, 4 passed, 1 failed, failure rate 20%", "left as it failed"];
    assert_ends(command_line(&rig.home, SOMETIMES, &["--until-fail", "--junit", "j.xml"]), 1, &words);
    assert_eq!(fs::read_to_string(sim.home().join("cleanups")).unwrap().len(), 4);
    assert_ends(command_line(&rig.home, SOMETIMES, &["--until-fail", "--repeat", "4"]), 0, &["4 rounds, 4 passed"]);
    assert_ends(command_line(&rig.home, SOMETIMES, &["--until-fail", "--bad-only", "must not"]), 1, &["7 rounds"]);
    assert_ends(command_line(&rig.home, SOMETIMES, &["--repeat", "6", "--bad-only", "must not"]), 125, &["1 failed"]);

    let hang = json!({"steps": [{"console_run": {"command": "sleep 1000", "timeout_ms": 0}}], "until_fail": true});
    run(&mut rig, hang).has(json!({"verdict": "fail", "state": "busy"}));
    rig.call("console_control", json!({"action": "interrupt", "timeout_ms": 60_000})).has(json!({"exit_code": 130}));
    let Some(cases) = junit_cases(&rig.home.path().join("j.xml")) else { return };
    assert_eq!(results(&cases), ["None", "None", "None", "None", "Failure"]);
}

#[test]
fn the_reply_does_not_grow_with_the_rounds_and_progress_names_them() {
    let Some((_sim, mut rig)) = ash() else { return };
    let test = "- console_run: sh -c 'echo ${{round}}; exit ${{round}}'";
    let [few, many] = [15, 30].map(|repeat| run(&mut rig, json!({"steps": test, "repeat": repeat})));
    assert!(many["rounds"]["failed"] == 30 && many.to_string().len() < few.to_string().len() + 100, "{few}\n{many}");

    let arguments = json!({"steps": [{"console_run": "true"}], "until_fail": true, "timeout_ms": 200_000});
    rig.ask("tools/call", json!({"name": "board_test", "arguments": arguments, "_meta": {"progressToken": 1}}));
    rig.receive(|message| {
        message["params"]["message"].as_str().is_some_and(|text| text.contains("passed, failure rate 0%"))
    });
    rig.call("console_control", json!({"action": "interrupt"})).has(json!({"verdict": "pass"}));
}

#[test]
fn a_board_that_has_crashed_is_reset_for_the_next_round() {
    let sim = sim(board_at(Start::Login));
    sim.wait_for(Stage::Login);
    let mut rig = Rig::new(&config(&sim, LOGIN, "power: {reset: [sh, -c, 'echo >relay']}"));
    let relay = Wicket::new(&rig.home, "relay");
    let test = "- console_run: '[ ${{round}} != 2 ] || { touch now; sleep 1000; }'";
    let call = rig.begin("board_test", json!({"steps": test, "repeat": 4, "timeout_ms": 200_000}));
    eventually("the step", || sim.home().join("now").exists());
    sim.panic();
    relay.hear();
    sim.reset();
    rig.finish(call).has(json!({"verdict": "crash", "rounds": {"passed": 3, "crashed": 1}, "alerts": []}));
}

#[test]
fn a_signal_ends_the_run_after_its_cleanup() {
    let Some((sim, rig)) = ash() else { return };
    let test = "steps: [console_run: touch begun; sleep 1000]\ncleanup: [console_run: touch cleaned]";
    fs::write(rig.home.path().join("t.yaml"), test).unwrap();
    let mut command = rig.home.command();
    let cli = command
        .args(["test", "t.yaml", "--junit", "j.xml"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the step", || sim.home().join("begun").exists());
    kill_process(Pid::from_child(&cli), Signal::TERM).unwrap();
    assert_eq!(cli.wait_with_output().unwrap().status.code(), Some(143));
    assert!(sim.home().join("cleaned").exists());
    let Some(cases) = junit_cases(&rig.home.path().join("j.xml")) else { return };
    assert_eq!(results(&cases), ["Error"]);
}

#[test]
fn boards_run_side_by_side_and_each_has_its_own_verdict() {
    let Some(argv) = shell("ash") else { return };
    let sims = [(); 2].map(|()| Sim::start(Device::Program(argv.clone()), Wire::default()).unwrap());
    let [left, right] =
        sims.each_ref().map(|sim| format!("{{serial: {{port: '{}', {AT_PROMPT}}}}}", sim.port().display()));
    let home = Home::new(&format!("devices: {{left: {left}, right: {right}}}"));
    // Neither ends until both have begun.
    let test = "board: left\nsteps:\n- console_run: {session: left/serial, command: 'touch begun; until [ -e go ]; do sleep 0.1; done; [ ${{board}} = left ]'}";
    let flags = ["--board", "left", "--board", "right", "--junit", "j.xml"];
    let ended = std::thread::scope(|scope| {
        let cli = scope.spawn(|| command_line(&home, test, &flags));
        eventually("the step", || sims.iter().all(|sim| sim.home().join("begun").exists()));
        sims.iter().for_each(|sim| fs::write(sim.home().join("go"), "").unwrap());
        cli.join().unwrap()
    });
    assert_ends(ended, 1, &["test t on left: pass", "test t on right: fail", "fail: 1 of 2 runs have passed"]);
    let Some(cases) = junit_cases(&home.path().join("j.xml")) else { return };
    assert_eq!(
        json!([cases[0]["suite"], cases[1]["suite"], results(&cases)]),
        json!(["t on left", "t on right", ["None", "Failure"]])
    );
}
