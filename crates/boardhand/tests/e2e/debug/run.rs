//! Running to a stop, and what the console does meanwhile.

use boardhand_testbed::{Firmware, FirmwareKind, GdbTap, require};
use serde_json::json;

use super::{Bench, allowing_local, assert_at, eventually, meter, meter_with, variable};

#[test]
fn a_watchpoint_finds_the_line_that_overwrites_a_variable() {
    let Some((_meter, mut rig)) = meter() else { return };
    rig.arm(json!({"watch": "settings.limit"}));
    let watch = json!({"expression": "settings.limit", "old": "100", "new": "255"});
    let reply = rig
        .run("spill")
        .has(json!({"status": "running", "state": "halted", "stop": {"reason": "watchpoint", "watch": watch}}));
    assert_at(&reply["stop"]["frames"][0], "fill_samples", "meter/bugs.c", "overwrites here");
    assert_eq!(variable(&reply["stop"]["frames"][0], "i"), "8");
    // A second look tells the same.
    let again =
        rig.inspect(json!({})).has(json!({"state": "halted", "stop": {"reason": "watchpoint", "watch": watch}}));
    assert_eq!(again["stop"]["frames"], reply["stop"]["frames"]);

    rig.detach();
    rig.call("console_wait", json!({})).has(json!({"status": "done", "output": "filled"}));
}

#[test]
fn each_motion_is_one_reply_with_what_the_console_has_printed() {
    let Some((_meter, mut rig)) = meter() else { return };
    rig.arm(json!({"until": "sum_to"}));
    rig.run("sum 5").has(json!({"stop": {"reason": "breakpoint"}}));
    let line = boardhand_testbed::marked_line("meter/bugs.c", "calls add");
    let reply = rig.stops(json!({"until": format!("bugs.c:{line} if number == 3")}), "breakpoint");
    assert_at(&reply["stop"]["frames"][0], "sum_to", "meter/bugs.c", "calls add");
    let reply = rig.stops(json!({"action": "step"}), "stepped");
    assert_at(&reply["stop"]["frames"][0], "add", "meter/bugs.c", "adds here");
    assert_eq!(variable(&reply["stop"]["frames"][0], "b"), "3");
    rig.stops(json!({"action": "finish"}), "finished").has(json!({"state": "halted", "stop": {"returned": "6"}}));
    assert_eq!(rig.stops(json!({"action": "next"}), "stepped")["stop"]["frames"][0]["function"], "sum_to");

    // A name that is wrong leaves it where it is, and so does a reset with one.
    for action in ["continue", "reset"] {
        let refused = rig.call("debug_run", json!({"action": action, "until": "nosuch"}));
        refused
            .fails("invalid_argument")
            .has(json!({"state": "halted"}))
            .mentions("error", r#"Function "nosuch" not defined"#);
    }
    assert_eq!(rig.value("last"), "5");
    let reply = rig.stops(json!({"action": "reset"}), "reset");
    assert_eq!(reply["stop"]["frames"][0]["function"], "reset_handler");
    let reply = rig.stops(json!({"until": "read_line"}), "breakpoint");
    let rest = rig.call("console_wait", json!({"pattern": "meter> "}));
    assert!(format!("{}{}", reply.output(), rest.output()).contains("meter firmware v1.0"), "{reply}");
    rig.detach();
    rig.run("count").has(json!({"status": "done", "output": "count 1"}));
}

#[test]
fn console_calls_say_at_once_that_the_board_is_halted() {
    let Some((meter, mut rig)) = meter() else { return };
    rig.stops(json!({"action": "halt"}), "halted").has(json!({"state": "halted"}));
    let (printed, week) = (meter.console_log(), 600_000_000);
    rig.call("console_run", json!({"command": "count", "timeout_ms": week}))
        .fails("halted")
        .has(json!({"state": "halted", "executed": "no"}));
    for (tool, arguments) in [
        ("console_send", json!({"text": "count\r"})),
        ("console_control", json!({"action": "interrupt"})),
        ("board_enter", json!({"timeout_ms": week})),
        ("board_transfer", json!({"direction": "pull", "local": "a", "remote": "/a"})),
    ] {
        rig.call(tool, arguments).fails("halted").mentions("error", "debug_run");
    }
    for arguments in [json!({"pattern": "never", "timeout_ms": week}), json!({"timeout_ms": week})] {
        rig.call("console_wait", arguments).has(json!({"status": "halted", "state": "halted"}));
    }
    let listed = rig.call("board_list", json!({})).mentions("boards", "stop: halted");
    assert_eq!(listed["sessions"][0]["state"], "halted");
    let (code, _, stderr) = rig.home.run(&["run", "mcu", "count"]);
    assert!(code == 255 && stderr.contains("another boardhand process has halted mcu"), "{stderr}");
    assert!(rig.home.run(&["debug", "mcu"]).2.contains("the debugger is taken by another boardhand process"));
    assert!(!meter.is_running() && meter.console_log() == printed);

    rig.arm(json!({}));
    rig.run("count").has(json!({"status": "done", "output": "count 1"}));
}

#[test]
fn a_timeout_means_running_and_no_stop_is_lost() {
    let Some((meter, mut rig)) = meter() else { return };
    rig.arm(json!({"until": "sum_to"}));
    rig.call("console_wait", json!({"timeout_ms": 50}))
        .has(json!({"status": "running"}))
        .mentions("notes", "debug_run halt");
    // Neither a look nor a refused order ends the run.
    rig.inspect(json!({})).mentions("notes", "running again");
    rig.call("debug_run", json!({"watch": "nosuch"})).fails("invalid_argument");
    let waiting = rig.begin("console_wait", json!({"timeout_ms": 120_000}));
    assert_eq!(rig.home.run(&["run", "mcu", "sum 3", "--timeout", "1"]).0, 124);
    rig.finish(waiting).has(json!({"status": "done", "state": "halted", "stop": {"reason": "breakpoint"}}));

    rig.stops(json!({"action": "reset", "until": "read_line"}), "breakpoint");
    rig.arm(json!({"until": "sum_to"}));
    assert_eq!(rig.home.run(&["run", "mcu", "sum 4", "--timeout", "1"]).0, 124);
    eventually("it stops", || !meter.is_running());
    let reply = rig.stops(json!({"until": "add"}), "breakpoint").mentions("notes", "had stopped before this call");
    assert_eq!(variable(&reply["stop"]["frames"][0], "last"), "4");
}

#[test]
fn a_halt_works_even_if_the_server_ignores_interrupts() {
    let (Some(bench), Some(meter)) = (Bench::new(), require(Firmware::start(FirmwareKind::Meter))) else { return };
    let tap = GdbTap::start(meter.gdb_port());
    let mut rig = bench.at(&meter, tap.port()).boot(&meter);
    rig.hang_in("hang", "wait_for_ready");
    rig.arm(json!({"until": "sum_to"}));
    rig.stops(json!({"action": "halt"}), "halted").mentions("stop", "wait_for_ready");

    tap.lose_interrupts();
    rig.arm(json!({"until": "sum_to"}));
    rig.stops(json!({"action": "halt"}), "halted").mentions("stop", "wait_for_ready");
    assert!(!meter.is_running());
}

#[test]
fn a_command_that_was_halted_for_long_ends_with_its_own_output() {
    let Some((_meter, mut rig)) = meter() else { return };
    // Here the firmware has taken the Enter, and has not echoed it yet.
    rig.arm(json!({"until": "print_char if c == 10"}));
    rig.run("count").has(json!({"status": "running", "state": "halted"}));
    // Longer than any wait for an echo. No event marks that nothing has happened.
    std::thread::sleep(std::time::Duration::from_secs(8));
    rig.detach();
    rig.call("console_wait", json!({}))
        .has(json!({"status": "done", "output": "count 1", "executed": "yes", "alerts": []}));
    rig.run("count").has(json!({"output": "count 2"}));
}

#[test]
fn any_command_of_gdbs_runs_where_that_is_allowed() {
    let Some((meter, mut rig)) = meter_with(allowing_local) else { return };
    let mut command = |command: &str| rig.call("debug_command", json!({"command": command}));
    command("set var settings.limit = 7").has(json!({"status": "done", "stop": null}));
    command("print settings.limit * uptime_ms() * 0 + settings.limit").has(json!({"output": "$1 = 7", "stop": null}));
    command("shell echo $((6 * 7)) | tee answer").has(json!({"output": "42"}));
    command("nonsense").fails("invalid_argument").mentions("error", "Undefined command");
    command("python").fails("invalid_argument");
    eventually("it runs", || meter.is_running());
    assert!(rig.home.path().join("answer").exists(), "it runs in the working directory");

    // Its breakpoints last.
    rig.call("debug_command", json!({"command": "break add"})).mentions("output", "Breakpoint");
    rig.run("sum 2").has(json!({"state": "halted", "stop": {"reason": "breakpoint"}}));
    rig.call("debug_command", json!({"command": "continue"}));
    eventually("it is hit again", || rig.value("b") == "2");
    rig.call("debug_command", json!({"command": "continue"})).has(json!({"status": "running"}));
    rig.stops(json!({"action": "halt"}), "halted");
}

#[test]
fn recover_saves_a_backtrace_before_it_resets() {
    let Some((_meter, mut rig)) = meter() else { return };
    rig.hang_in("hang", "wait_for_ready");
    let reply = rig.call("board_enter", json!({"recover": true, "timeout_ms": 120_000})).has(json!({"status": "done"}));
    let event =
        reply["events"].as_array().unwrap().iter().find(|event| event["type"] == "backtrace").expect("an event");
    let (summary, file) = event["detail"].as_str().unwrap().split_once("; saved in ").unwrap();
    assert!(summary.contains("wait_for_ready (bugs.c:"), "{summary}");
    assert!(std::fs::read_to_string(file).unwrap().contains("wait_for_ready(channel=3"));
    rig.call("console_read", json!({"cursor": 0})).mentions("output", "wait_for_ready(channel=3");
    rig.run("count").has(json!({"status": "done", "output": "count 1"}));
}
