//! What has left a full log is counted, and `boardhand run` loses none of its output.

use std::{
    io::{BufRead, BufReader, Read},
    process::{Child, Stdio},
};

use boardhand_sim::Start;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use serde_json::{Value, json};

use crate::{
    host::eventually,
    rig::{Home, LOCAL, Rig, Wicket, board_at, config, sim},
};

const SMALL_LOG: &str = "logBytes: 65536\n";

fn numbers(last: usize) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

fn start_run(home: &Home, target: &str, command: &str) -> Child {
    home.command().args(["run", target, command]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[track_caller]
fn assert_prints(cli: Child, expected: &str) {
    let output = cli.wait_with_output().unwrap();
    let (length, stderr) = (output.stdout.len(), String::from_utf8_lossy(&output.stderr));
    assert!(
        output.status.success() && output.stdout == expected.as_bytes(),
        "{length} of {}: {stderr}",
        expected.len()
    );
}

#[test]
fn a_search_a_tail_and_a_saved_log_say_what_is_missing() {
    let mut rig = Rig::new(&format!("{SMALL_LOG}{LOCAL}"));
    rig.call("console_open", json!({"target": "pipe", "command": ["seq", "100000"]}));
    rig.call("console_wait", json!({"session": "pipe_1"})).has(json!({"exit_code": 0}));
    let mut read = |mut arguments: Value| {
        arguments["session"] = "pipe_1".into();
        rig.call("console_read", arguments)
    };
    let lost = json!({"lost_bytes": numbers(100_000).len() - 65536});
    read(json!({"grep": "^7$"})).has(lost.clone()).has(json!({"output": ""})).mentions("notes", "evicted");
    read(json!({"grep": "^7|^99999$", "tail": 5})).has(lost.clone());
    read(json!({"save_to": "log.txt"})).has(lost.clone());
    read(json!({"tail": 50_000})).has(lost);
    read(json!({"view": "hex", "tail": 65546})).has(json!({"lost_bytes": 10}));
    read(json!({"tail": 1})).has(json!({"output": "100000", "lost_bytes": null}));
    read(json!({"view": "hex", "tail": 1})).has(json!({"output": "0a", "lost_bytes": null}));
}

#[test]
fn run_keeps_a_consoles_output_for_a_reader_that_comes_late() {
    let sim = sim(board_at(Start::Shell));
    let home = Home::new(&(config(&sim, "", "") + SMALL_LOG));
    let cli = start_run(&home, "sim", "seq 200000");
    let recorded = || home.command().args(["export", "sim", "--format", "text"]).output().unwrap().stdout;
    eventually("the last line", || String::from_utf8_lossy(&recorded()).contains("] 200000\n"));
    assert_prints(cli, &numbers(200_000));
}

#[test]
fn run_passes_on_many_times_the_log_through_a_slow_pipe() {
    let home = Home::new(SMALL_LOG);
    let line = "0123456789".repeat(10);
    let mut cli = start_run(&home, "shell", &format!("yes {line} | head -n 130000"));
    let (mut stdout, mut byte, expected) = (cli.stdout.take().unwrap(), [0], format!("{line}\n").repeat(130_000));
    // A system call for each byte is slower than any terminal.
    for expected in &expected.as_bytes()[..1 << 20] {
        stdout.read_exact(&mut byte).unwrap();
        assert_eq!(byte[0], *expected);
    }
    cli.stdout = Some(stdout);
    assert_prints(cli, &expected[1 << 20..]);
}

#[test]
fn run_as_json_has_more_output_than_the_log_holds() {
    let output = Home::new(SMALL_LOG).command().args(["--json", "run", "shell", "seq 300000"]).output().unwrap();
    let reply: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.success() && reply["output"] == numbers(300_000).trim_end(), "{}", reply["notes"]);
}

#[test]
fn run_keeps_output_that_is_held_back_for_its_checksum() {
    let home = Home::new(SMALL_LOG);
    let mut cli = home.command();
    cli.args(["run", "--exact", "shell", "seq 400000"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    assert_prints(cli.spawn().unwrap(), &numbers(400_000));
}

#[test]
fn run_fails_if_it_has_missed_output_that_another_process_captured() {
    let sim = sim(board_at(Start::Shell));
    let mut host = Rig::new(&(config(&sim, "", "") + SMALL_LOG));
    host.run("true").gives("", 0);
    let gate = Wicket::new(&host.home, "gate");
    let command = format!("echo started; read go <{}; seq 400000", host.home.path().join("gate").display());
    let mut cli = start_run(&host.home, "sim", &command);
    let mut stdout = BufReader::new(cli.stdout.take().unwrap());
    stdout.read_line(&mut String::new()).unwrap();

    let pid = Pid::from_child(&cli);
    kill_process(pid, Signal::STOP).unwrap();
    waitid(WaitId::Pid(pid), WaitIdOptions::STOPPED).unwrap();
    gate.say("go");
    let ended = host.call("console_wait", json!({"pattern": "^400000$", "timeout_ms": 120_000}));
    kill_process(pid, Signal::CONT).unwrap();
    ended.has(json!({"status": "matched"}));
    std::io::copy(&mut stdout, &mut std::io::sink()).unwrap();
    let output = cli.wait_with_output().unwrap();
    assert!(output.status.code() == Some(255) && String::from_utf8_lossy(&output.stderr).contains("Gap"), "{output:?}");
}
