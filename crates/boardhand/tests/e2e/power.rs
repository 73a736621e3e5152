//! `board_power` and `recover`. The commands are real; the test stands in for the relay that they switch.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Stdio,
    thread,
};

use boardhand_sim::{Stage, Start};
use boardhand_testbed::{Board, require};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{
    host::{eventually, signal},
    rig::{Home, LOGIN, Rig, Wicket, board_at, config, sim},
    sharing::second_server,
};

const RESET: &str = "power: {reset: [sh, -c, 'echo reset >relay']}";

#[test]
fn a_real_board_is_recovered_from_a_panic_and_from_a_hang() {
    let Some(board) = require(Board::start()) else { return };
    let mut rig = Rig::new(&format!("{}    {RESET}\n", board.config()));
    let relay = Wicket::new(&rig.home, "relay");
    let pressing = |rig: &mut Rig, tool, arguments| {
        let call = rig.begin(tool, arguments);
        assert_eq!(relay.hear(), "reset");
        board.reset();
        rig.finish(call)
    };
    rig.call("console_open", json!({}));
    board.resume();
    rig.enter("shell").has(json!({"state": "shell"}));
    rig.run_in("board/ssh", "cd /proc").gives("", 0);

    rig.run("echo c >/proc/sysrq-trigger").has(json!({"status": "crashed"}));
    rig.enter("shell").fails("board_crashed");
    pressing(&mut rig, "board_enter", json!({"state": "bootloader", "recover": true, "timeout_ms": 200_000}))
        .has(json!({"status": "done", "state": "bootloader"}))
        .mentions("events", "resetting board by `power reset`, because the board has crashed");

    // An endless loop in U-Boot that looks at no input: a branch to itself.
    rig.run("mw.l 0x41000000 0x14000000").gives("", 0);
    rig.call("console_run", json!({"command": "go 0x41000000", "timeout_ms": 500})).has(json!({"status": "running"}));
    pressing(&mut rig, "board_enter", json!({"recover": true, "timeout_ms": 200_000}))
        .has(json!({"status": "done", "state": "shell"}));
    rig.run("uname -s").gives("Linux", 0);
    rig.call("board_enter", json!({"session": "board/ssh", "timeout_ms": 120_000})).has(json!({"state": "shell"}));
    rig.run_in("board/ssh", "pwd").gives("/root", 0);

    pressing(&mut rig, "board_power", json!({"action": "reset", "timeout_ms": 200_000}))
        .has(json!({"status": "done", "program_exit_code": 0, "state": "login"}))
        .mentions("output", "U-Boot 20")
        .mentions("output", "login:");
    rig.run("uname -s").gives("Linux", 0);
}

#[test]
fn a_board_that_answers_is_not_reset() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::new(&config(&sim, LOGIN, "power: {reset: [touch, pressed]}"));
    rig.call("console_run", json!({"command": "sleep 1000", "timeout_ms": 300})).has(json!({"status": "running"}));
    rig.call("board_enter", json!({"recover": true})).has(json!({"status": "done", "state": "shell", "events": []}));
    rig.run("echo alive").gives("alive", 0);
    assert!(!rig.home.path().join("pressed").exists());
}

#[test]
fn a_reset_that_fails_is_followed_by_a_power_cycle() {
    let sim = sim(board_at(Start::Shell));
    let power = "power: {reset: ['false'], off: [sh, -c, 'echo off >>done'], on: [sh, -c, 'echo on >relay'], offMs: 1}";
    let mut rig = Rig::new(&config(&sim, LOGIN, power));
    let relay = Wicket::new(&rig.home, "relay");
    rig.run("true").gives("", 0);
    sim.panic();
    rig.await_event("crashed");
    rig.call("board_power", json!({"action": "reset"})).has(json!({"exit_code": 1, "state": "crashed"}));

    let call = rig.begin("board_enter", json!({"recover": true}));
    assert_eq!(relay.hear(), "on");
    sim.reset();
    rig.finish(call).has(json!({"status": "done", "state": "shell"})).mentions("events", "`power reset` failed");
    assert_eq!(fs::read_to_string(rig.home.path().join("done")).unwrap(), "off\n");
}

#[test]
fn a_port_that_the_board_powers_is_found_after_power_on() {
    let sim = sim(board_at(Start::Login));
    sim.wait_for(Stage::Login);
    sim.unplug();
    let mut rig = Rig::new(&config(&sim, LOGIN, "power: {on: [sh, -c, 'echo on >relay'], off: [echo, 'Port 1: off']}"));
    let relay = Wicket::new(&rig.home, "relay");
    rig.call("board_list", json!({})).mentions("boards", "cycle");
    let call = rig.begin("board_power", json!({"action": "on"}));
    relay.hear();
    sim.replug();
    rig.finish(call).has(json!({"status": "done", "program_exit_code": 0, "session": "serial_1"}));
    rig.run("echo up").gives("up", 0);
    rig.call("board_power", json!({"action": "off"})).has(json!({"state": "unknown", "program_output": "Port 1: off"}));
    rig.call("board_power", json!({"action": "reset"}))
        .fails("unsupported")
        .mentions("error", "devices.sim.power.reset");
    rig.call("board_power", json!({"board": "other", "action": "on"})).fails("unknown_session");
}

#[test]
fn a_config_that_was_merely_found_runs_nothing_until_it_is_trusted() {
    let home = Home::new("");
    fs::write(home.path().join("boardhand.yaml"), "devices: {cam: {power: {on: [touch, pressed]}}}").unwrap();
    let run = |arguments: &[&str]| home.finding().args(arguments).output().unwrap();
    let refused = run(&["power", "cam", "on"]);
    assert!(String::from_utf8_lossy(&refused.stderr).contains("counts only after `boardhand trust`"), "{refused:?}");
    assert!(!refused.status.success() && !home.path().join("pressed").exists());
    assert!(run(&["trust"]).status.success() && run(&["power", "cam", "on"]).status.success());
    assert!(home.path().join("pressed").exists());
}

/// A PTY has no modem lines, so this is a chip behind an RFC 2217 server. It starts when RTS is
/// let go, and returns the line requests that it got.
fn chip(mut client: TcpStream) -> Vec<u8> {
    const IAC: u8 = 255;
    let (mut bytes, mut requests) = (BufReader::new(client.try_clone().unwrap()).bytes().flatten(), Vec::new());
    while bytes.any(|byte| byte == IAC) {
        match bytes.next() {
            Some(verb @ (251 | 253)) => client.write_all(&[IAC, 251 + (253 - verb), bytes.next().unwrap()]).unwrap(),
            Some(250) => {
                let mut request = Vec::from_iter(bytes.by_ref().take_while(|byte| *byte != IAC));
                let control = (request[..2] == [44, 5]).then(|| request[2]);
                requests.extend(control.filter(|control| (8..=12).contains(control)));
                request[1] += 100;
                client.write_all(&[&[IAC, 250], &request[..], &[IAC, 240]].concat()).unwrap();
                if control == Some(12) {
                    client.write_all(b"rst:0x1 (POWERON_RESET)\r\nhello\r\n").unwrap();
                }
            }
            _ => {}
        }
    }
    requests
}

#[test]
fn a_reset_by_modem_lines_captures_what_the_firmware_prints() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = format!("rfc2217://{}", listener.local_addr().unwrap());
    let server = thread::spawn(move || chip(listener.accept().unwrap().0));
    let power = "power: {reset: {lines: 'dtr=0 rts=1, 50ms, rts=0'}}";
    let mut rig = Rig::new(&format!("devices: {{esp: {{serial: {{port: '{port}'}}, {power}}}}}"));
    rig.call("board_power", json!({"action": "reset"}))
        .has(json!({"status": "done", "program_exit_code": null, "state": "unknown"}))
        .mentions("output", "POWERON_RESET)\nhello");
    rig.call("board_power", json!({"action": "reset", "wait_for": "^hello", "timeout_ms": 120_000}))
        .has(json!({"status": "matched", "notes": []}));
    rig.leave();
    // RFC 2217's words for DTR off, RTS on and RTS off.
    assert_eq!(server.join().unwrap(), [9, 11, 12, 9, 11, 12]);
}

#[test]
fn a_cycle_that_ends_halfway_says_that_the_board_is_off() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::new(&config(&sim, "", "power: {off: ['true'], on: ['false'], offMs: 1}"));
    rig.run("true").gives("", 0);
    let cycled = rig.call("board_power", json!({"action": "cycle"}));
    cycled.mentions("error", "switched off, but not on again").has(json!({"state": "unknown"}));
}

/// Its `off` tells the test that the board is off, and then waits for a word. Its `on` leaves a line.
const CYCLE: &str = "devices: {cam: {power: {offMs: 1, on: [sh, -c, 'echo on >>switched'],
    off: [sh, -c, 'echo off >relay; read go <gate; echo off >>switched']}}}";

fn switched(home: &Home) -> String {
    fs::read_to_string(home.path().join("switched")).unwrap_or_default()
}

#[test]
fn ctrl_c_in_a_cycle_waits_until_the_board_is_on() {
    let home = Home::new(CYCLE);
    let [relay, gate] = ["relay", "gate"].map(|name| Wicket::new(&home, name));
    let mut cli = home.command().args(["power", "cam", "cycle"]).stderr(Stdio::piped()).spawn().unwrap();
    relay.hear();
    kill_process(Pid::from_child(&cli), Signal::INT).unwrap();
    let told = BufReader::new(cli.stderr.as_mut().unwrap()).lines().next();
    gate.say("go");
    assert_eq!((cli.wait().unwrap().code(), switched(&home).as_str()), (Some(130), "off\non\n"));
    assert!(told.unwrap().unwrap().contains("finishing the power cycle"));
}

#[test]
fn an_interrupted_cycle_switches_the_board_on() {
    let mut rig = Rig::new(CYCLE);
    let [relay, _gate] = ["relay", "gate"].map(|name| Wicket::new(&rig.home, name));
    rig.call("board_power", json!({"action": "cycle", "timeout_ms": 0})).has(json!({"status": "running"}));
    relay.hear();
    let ended = rig.call("console_control", json!({"action": "interrupt", "timeout_ms": 120_000}));
    ended.has(json!({"status": "done"})).mentions("notes", "not left off");
    assert_eq!(switched(&rig.home), "on\n");
}

#[test]
fn a_cycle_is_finished_after_the_server_has_exited_or_been_killed() {
    for ending in [Signal::TERM, Signal::KILL] {
        let mut rig = Rig::with(CYCLE, |server| server.stderr(Stdio::null()));
        let [relay, gate] = ["relay", "gate"].map(|name| Wicket::new(&rig.home, name));
        rig.begin("board_power", json!({"action": "cycle"}));
        relay.hear();
        signal(&rig, ending);
        rig.leave();
        gate.say("go");
        eventually("the power", || switched(&rig.home).ends_with("on\n"));
        assert_eq!(switched(&rig.home), "off\non\n");
    }
}

#[test]
fn an_exit_leaves_no_board_held_down_by_a_modem_line() {
    for power in
        ["{off: {lines: 'rts=1'}, on: {lines: 'rts=0'}, offMs: 30000}", "{cycle: {lines: 'rts=1, 20000ms, rts=0'}}"]
    {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = format!("rfc2217://{}", listener.local_addr().unwrap());
        let server = thread::spawn(move || chip(listener.accept().unwrap().0));
        let mut rig = Rig::new(&format!("devices: {{esp: {{serial: {{port: '{port}'}}, power: {power}}}}}"));
        rig.call("board_power", json!({"action": "cycle", "timeout_ms": 0})).has(json!({"status": "running"}));
        rig.leave();
        assert_eq!(server.join().unwrap(), [11, 12], "{power}");
    }
}

#[test]
fn a_cycle_that_nobody_could_finish_is_told_to_the_next_caller() {
    let sim = sim(board_at(Start::Shell));
    let power = "power: {off: [sh, -c, 'echo off >relay; read go <gate'], on: ['false'], offMs: 1}";
    let mut rig = Rig::new(&config(&sim, "", power));
    let [relay, gate] = ["relay", "gate"].map(|name| Wicket::new(&rig.home, name));
    rig.begin("board_power", json!({"action": "cycle"}));
    relay.hear();
    signal(&rig, Signal::KILL);
    rig.leave();
    gate.say("go");
    let mut next = second_server(&rig.home);
    eventually("the word", || next.call("console_open", json!({}))["notes"].to_string().contains("left off"));
    assert!(!next.call("console_open", json!({}))["notes"].to_string().contains("left off"));
}
