//! `wait_for` in `board_flash` and `board_power`. Where the order of events matters, the test is the firmware.

use std::{
    io::{Read, Write},
    process::Stdio,
};

use boardhand_sim::{Stage, Start};
use boardhand_testbed::{Firmware, FirmwareKind, mcp::Reply, require};
use serde_json::json;

use crate::{
    binary::Bench,
    host::pty,
    rig::{Home, LOGIN, Rig, Wicket, board_at, config, sim},
};

/// Prints the awaited word itself, and ends when the test lets it.
const PROGRAM: &str = "[sh, -c, 'echo ready; echo >started; read -r code <finish; exit $code']";
const BANNER: &str = "rst:0x1 (POWERON_RESET),boot:0x13\r\n";
const CRASH: &str = "Guru Meditation Error: Core  0 panic'ed (LoadProhibited). Exception was unhandled.\r\n\
                     Backtrace: 0x400d1234:0x3ffb1230\r\n\r\nRebooting...\r\n";
const UNITY: &str = "test.c:9:test_add:FAIL: Expected 2 Was 3\r\n1 Tests 1 Failures 0 Ignored\r\nFAIL\r\n";

fn means() -> String {
    format!(
        "power: {{reset: {PROGRAM}, off: [sh, -c, 'echo >off; read go <gate'], on: {PROGRAM}, offMs: 1}}, \
         flash: {{uart: {{command: {PROGRAM}}}, probe: {{command: {PROGRAM}, releasePort: false}}}}"
    )
}

fn bench() -> (Bench, [Wicket; 2]) {
    let bench = Bench::new("", &means());
    let wickets = ["started", "finish"].map(|name| Wicket::new(&bench.rig.home, name));
    (bench, wickets)
}

/// Follows the job until its program has ended, and no longer.
fn ended(bench: &mut Bench) -> Reply {
    loop {
        let reply = bench.rig.call("console_wait", json!({"timeout_ms": 0}));
        if reply["status"] != "running" {
            return reply;
        }
    }
}

#[test]
fn real_firmware_is_awaited_after_a_flash_and_its_reset() {
    let Some(meter) = require(Firmware::start_at_prompt(FirmwareKind::Meter)) else { return };
    let means = "flash: {app: {command: ['true'], reset: true}}, power: {reset: [sh, -c, 'echo >relay']}";
    let mut rig =
        Rig::new(&format!("devices: {{meter: {{serial: {{port: '{}'}}, {means}}}}}", meter.serial().display()));
    let relay = Wicket::new(&rig.home, "relay");
    let call = rig.begin("board_flash", json!({"wait_for": r"^meter firmware v1\.0", "timeout_ms": 120_000}));
    relay.hear();
    meter.reset();
    rig.finish(call).has(json!({"status": "matched", "program_exit_code": 0})).mentions("output", "firmware v1.0");
}

#[test]
fn neither_old_output_nor_the_flashers_matches_and_a_wait_goes_on() {
    let (mut bench, [started, finish]) = bench();
    bench.prints("old firmware ready\r\n");
    let flash = json!({"recipe": "uart", "wait_for": "ready$", "timeout_ms": 0});
    bench.rig.call("board_flash", flash).has(json!({"status": "running"}));
    started.hear();
    finish.say("0");
    ended(&mut bench)
        .has(json!({"status": "timeout", "program_exit_code": 0, "exit_code": null}))
        .mentions("notes", "has not come")
        .mentions("notes", "reset: true");
    bench.prints("starting\r\n");
    ended(&mut bench).has(json!({"status": "timeout"})).mentions("output", "starting");
    bench.prints("new firmware ready\r\nlater\r\n");
    ended(&mut bench).has(json!({"status": "matched", "output": "new firmware ready", "exit_code": null}));
    ended(&mut bench).has(json!({"status": "done", "output": "later", "program_exit_code": null}));
}

#[test]
fn what_the_old_firmware_prints_under_a_probe_does_not_count() {
    let (mut bench, [started, finish]) = bench();
    bench.rig.call("board_flash", json!({"recipe": "probe", "wait_for": "ready", "timeout_ms": 0}));
    started.hear();
    bench.prints(format!("{BANNER}ready\r\n{CRASH}"));
    // The chip is halted while it is written.
    while bench.rig.call("console_wait", json!({"quiet_ms": 1500}))["status"] != "quiet" {}
    finish.say("0");
    ended(&mut bench).has(json!({"status": "timeout"})).mentions("notes", "may be the old firmware's");
    bench.prints("ready\r\n");
    ended(&mut bench).has(json!({"status": "matched", "notes": []}));
}

#[test]
fn a_banner_that_comes_before_the_command_has_ended_is_not_missed() {
    let (mut bench, [started, finish]) = bench();
    let call = bench.rig.begin("board_power", json!({"action": "reset", "wait_for": r"ready \d"}));
    started.hear();
    bench.prints(format!("ready 1\r\n{BANNER}ready 2\r\n"));
    finish.say("0");
    let reset = bench.rig.finish(call).has(json!({"status": "matched", "notes": []}));
    assert!(reset.output().ends_with("ready 2"), "{reset}");

    let [off, gate] = ["off", "gate"].map(|name| Wicket::new(&bench.rig.home, name));
    let call = bench.rig.begin("board_power", json!({"action": "cycle", "wait_for": r"ready \d"}));
    off.hear();
    bench.prints("ready 3\r\n");
    gate.say("go");
    started.hear();
    bench.prints("ready 4\r\n");
    finish.say("0");
    let cycled = bench.rig.finish(call).has(json!({"status": "matched", "notes": [], "state": "unknown"}));
    assert!(cycled.output().ends_with("ready 4"), "{cycled}");
}

#[test]
fn a_crash_ends_the_wait_and_outweighs_a_match() {
    let (mut bench, [started, finish]) = bench();
    for (wait_for, after) in [(Some("ready"), ""), (Some("ready"), "ready\r\n"), (None, "")] {
        let call = bench.rig.begin("board_power", json!({"action": "reset", "wait_for": wait_for}));
        started.hear();
        bench.prints(format!("{BANNER}{CRASH}{after}"));
        finish.say("0");
        bench.rig.finish(call).has(json!({"status": "crashed", "exit_code": null})).mentions("output", "Guru");
    }
    // The new crash folds into the old firmware's unread alert.
    bench.device.write_all(format!("{CRASH}{BANNER}").as_bytes()).unwrap();
    let call = bench.rig.begin("board_power", json!({"action": "reset", "wait_for": "ready"}));
    started.hear();
    bench.device.write_all(format!("{BANNER}{CRASH}").as_bytes()).unwrap();
    finish.say("0");
    bench.rig.finish(call).has(json!({"status": "crashed"})).mentions("alerts", "esp_panic");
}

#[test]
fn a_flashers_exit_code_is_not_the_firmwares() {
    let (mut bench, [started, finish]) = bench();
    let call = bench.rig.begin("board_flash", json!({"recipe": "probe"}));
    started.hear();
    bench.prints(UNITY);
    finish.say("0");
    bench
        .rig
        .finish(call)
        .has(json!({"status": "done", "program_exit_code": 0, "exit_code": null}))
        .has(json!({"tests": {"failed": 1}}))
        .mentions("output", "1 Failures");

    let call = bench.rig.begin("board_flash", json!({"recipe": "probe"}));
    started.hear();
    bench.prints("self-test: bad\r\n");
    finish.say("0");
    bench.rig.finish(call).has(json!({"tests": null})).mentions("notes", "says nothing of the firmware's result");

    let call = bench.rig.begin("board_flash", json!({"recipe": "uart", "wait_for": "ready"}));
    started.hear();
    finish.say("2");
    let failed = bench.rig.finish(call).has(json!({"status": "done", "program_exit_code": 2, "exit_code": 2}));
    failed.mentions("notes", "was not waited for");
}

#[test]
fn a_later_command_takes_the_place_of_a_pattern_that_never_came() {
    let sim = sim(board_at(Start::Login));
    sim.wait_for(Stage::Login);
    let mut rig = Rig::new(&config(&sim, LOGIN, "power: {on: ['true']}"));
    rig.call("board_power", json!({"action": "on", "wait_for": "never", "timeout_ms": 0}));
    while rig.call("console_wait", json!({"timeout_ms": 0}))["status"] != "timeout" {}
    rig.run("true").gives("", 0);
    rig.call("console_wait", json!({})).has(json!({"status": "done"})).mentions("notes", "No job");
}

#[test]
fn a_pattern_that_cannot_come_runs_nothing() {
    let means = "power: {off: [touch, ran], on: [touch, ran]}, flash: {app: {command: [touch, ran]}}";
    let mut rig = Rig::new(&format!("devices: {{mcu: {{{means}}}}}"));
    rig.call("board_flash", json!({"wait_for": "("})).fails("invalid_argument").mentions("error", "`wait_for`");
    rig.call("board_flash", json!({"wait_for": "ready"})).fails("unsupported").mentions("error", "serial console");
    rig.call("board_power", json!({"action": "off", "wait_for": "ready"})).fails("invalid_argument");
    assert!(!rig.home.path().join("ran").exists());
}

#[test]
fn the_command_line_exits_with_0_only_for_a_match() {
    for (printed, timeout, code, words) in [
        ("1 Tests 0 Failures\r\n", "120", 0, "matched, host program's exit code 0"),
        ("starting\r\n", "0.2", 124, "has not come"),
        (UNITY, "120", 1, "tests failed"),
        (CRASH, "120", 255, "crashed, host program's exit code 0"),
    ] {
        let (mut device, port) = pty();
        let flash = format!("flash: {{app: {{command: ['true'], reset: true}}}}, power: {{reset: {PROGRAM}}}");
        let home = Home::new(&format!("devices: {{mcu: {{serial: {{port: '{}'}}, {flash}}}}}", port.display()));
        let [started, finish] = ["started", "finish"].map(|name| Wicket::new(&home, name));
        let arguments = ["flash", "mcu", "--wait-for", " 0 Failures", "--timeout", timeout];
        let (mut cli, mut told) =
            (home.command().args(arguments).stderr(Stdio::piped()).spawn().unwrap(), String::new());
        started.hear();
        device.write_all(printed.as_bytes()).unwrap();
        finish.say("0");
        cli.stderr.take().unwrap().read_to_string(&mut told).unwrap();
        assert!(cli.wait().unwrap().code() == Some(code) && told.contains(words), "{told}");
    }
}
