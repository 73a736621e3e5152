//! Test reports in the replies of waits and commands, and the commands that scripts use. The test is the firmware.

use std::{
    io::{Read, Write},
    process::Stdio,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use boardhand_sim::{Stage, Start};
use serde_json::json;

use super::ash;
use crate::{
    binary::Bench,
    host::eventually,
    rig::{Home, LOGIN, board_at, config, sim},
};

const BEGUN: &str =
    "Running TESTSUITE ring\r\nSTART - test_put\r\n PASS - test_put in 0.001 seconds\r\nSTART - test_get\r\n";
const FAILS: &str = "    Assertion failed at src/main.c:31: ring_test_get: (a not equal to b)\r\n FAIL - test_get in 0.002 seconds\r\n\
                     TESTSUITE ring failed.\r\nPROJECT EXECUTION FAILED\r\n";

#[test]
fn a_summary_ends_a_wait_whose_results_are_of_the_whole_report() {
    let mut bench = Bench::new("", "");
    bench.prints(BEGUN);
    let unfinished = json!({"format": "ztest", "passed": 1, "complete": false, "running": "test_get"});
    bench.rig.call("console_wait", json!({"timeout_ms": 100})).has(json!({"status": "timeout", "tests": unfinished}));
    for wait in [json!({"timeout_ms": 1_000_000}), json!({"pattern": "SUCCESSFUL", "timeout_ms": 1_000_000})] {
        let call = bench.rig.begin("console_wait", wait);
        bench.prints(FAILS);
        let ended = bench
            .rig
            .finish(call)
            .has(json!({"status": "done", "tests": {"passed": 1, "failed": 1, "complete": true}}));
        assert_eq!(ended["tests"]["failures"][0]["line"], 31);
        bench.prints(BEGUN);
    }
}

#[test]
fn a_firmwares_whole_output_decides() {
    let good =
        "u.c:1:test_a:PASS\r\nu.c:2:test_b:PASS\r\n-----------------------\r\n2 Tests 0 Failures 0 Ignored \r\nOK\r\n";
    let bad = "u.c:1:test_a:PASS\r\nu.c:2:test_b:FAIL\r\n-----------------------\r\n2 Tests 1 Failures 0 Ignored \r\nFAIL\r\n";
    let fault = "E: ***** USAGE FAULT *****\r\nE: Faulting instruction address (r15/pc): 0x00000456\r\n\
                 E: >>> ZEPHYR FATAL ERROR 0: CPU exception on CPU 0\r\nCaught system error -- reason 0 1\r\n";
    let passes = " PASS - test_get in 0.002 seconds\r\nTESTSUITE ring succeeded\r\nPROJECT EXECUTION SUCCESSFUL";
    for (output, verdict, words) in [
        (good.repeat(3), "pass", "2 passed"),
        (good.repeat(3) + bad + good, "fail", "test_b"),
        (good.repeat(3) + "u.c:1:test_a:PASS\r\n", "fail", "no end"),
        (format!("{BEGUN}{passes}"), "pass", "2 passed"),
        (format!("{BEGUN}{fault}Fatal error expected as part of test case.\r\n{passes}\r\n"), "pass", "2 passed"),
        (format!("{BEGUN}{fault}Fatal error was unexpected, aborting...\r\n"), "crash", "mcu_fault"),
    ] {
        let mut bench = Bench::new("", "");
        let test = "- console_send: {text: go, quiet_ms: 1500, timeout_ms: 5000}\n  expect: {tests: 2}";
        let call = bench.rig.begin("board_test", json!({"steps": test, "timeout_ms": 120_000}));
        bench.device.read_exact(&mut [0; 2]).unwrap();
        bench.device.write_all(output.as_bytes()).unwrap();
        let reply = bench.rig.finish(call).has(json!({"verdict": verdict}));
        reply.mentions(if verdict == "pass" { "steps" } else { "failures" }, words);
    }
}

#[test]
fn a_wait_for_firmware_that_runs_its_tests_in_a_loop_ends() {
    let mut bench = Bench::new("", "");
    bench.prints("TAP version 13\r\n1..2\r\n");
    let (mut device, has_ended) = (bench.device.try_clone().unwrap(), AtomicBool::new(false));
    let reply = thread::scope(|scope| {
        scope.spawn(|| {
            while !has_ended.load(Relaxed) {
                device.write_all(b"ok 1 - a\r\nok 2 - b\r\nTAP version 13\r\n1..2\r\n").unwrap();
                thread::sleep(Duration::from_millis(20));
            }
        });
        let reply = bench.rig.call("console_wait", json!({"timeout_ms": 120_000}));
        has_ended.store(true, Relaxed);
        reply
    });
    reply.has(json!({"status": "done", "tests": {"passed": 2, "complete": true}})).mentions("notes", "counted once");
}

#[test]
fn a_commands_results_are_of_all_its_output_however_it_is_cut() {
    let Some((_sim, mut rig)) = ash() else { return };
    let command = "echo 1..3000; seq 1499 | sed 's/.*/ok & - a/'; echo not ok 1500 - middle; sleep 1; seq 1501 3000 | sed 's/.*/ok & - b/'";
    rig.call("console_run", json!({"command": command, "timeout_ms": 0})).has(json!({"status": "running"}));
    let results = json!({"exit_code": 0, "tests": {"format": "tap", "passed": 2999, "failed": 1, "planned": 3000}});
    rig.call("console_wait", json!({"timeout_ms": 120_000})).has(results.clone()).mentions("tests", "middle");
    rig.call("console_run", json!({"command": command, "exact": true, "timeout_ms": 120_000})).has(results);
    rig.run("echo ok").has(json!({"tests": null}));
    let (code, _, told) = rig.home.run(&["run", "sim", command]);
    assert!(code == 0 && told.matches("tests: tap, 2999 passed, 1 failed").count() == 1, "{told}");
}

#[test]
fn wait_and_boots_serve_a_script() {
    let sim = sim(board_at(Start::Login));
    sim.wait_for(Stage::Login);
    let home = Home::new(&config(&sim, LOGIN, ""));
    let recordings = || home.run(&["recordings"]).1.lines().count();
    let wait = |flags: &[&str], meanwhile: &dyn Fn()| {
        let (mut command, before) = (home.command(), recordings());
        let cli =
            command.args(["wait", "sim"]).args(flags).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        eventually("its session", || recordings() > before);
        meanwhile();
        let output = cli.wait_with_output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    assert_eq!(wait(&["never", "--timeout", "1"], &|| sim.print("\r\nother\r\n")).0, 124);
    let (code, boot) = wait(&["login: $", "--timeout", "200"], &|| sim.reset());
    assert!(code == 0 && boot.contains("U-Boot 20"), "{boot}");
    let oops = || sim.kernel_line("Internal error: Oops: 0000000096000004 [#1] SMP");
    assert_eq!([&["Oops"][..], &["Oops", "--fail-on", "error"]].map(|flags| wait(flags, &oops).0), [0, 1]);
    assert_eq!(wait(&["never", "--timeout", "200"], &|| sim.panic()).0, 255);

    let before = recordings();
    let (code, listed, _) = home.run(&["boots", "--pin"]);
    assert!(code == 0 && listed.starts_with("boot 1 (up, pinned"), "{listed}");
    assert_eq!((home.run(&["boots", "sim", "--boot", "9"]).0, recordings()), (255, before), "it opens no port");
}
