//! The history of a board's boots.

use std::{
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use boardhand_sim::Start;
use boardhand_testbed::mcp::Client;
use rustix::process::Signal;
use serde_json::json;

use super::each;
use crate::{
    host::{mode, signal},
    rig::{Home, Rig, board_at, config, sim},
};

const SECRET: &str = "s3cret-word";

fn boot(line: &str) -> String {
    format!(
        "\r\nU-Boot 2024.01\r\nStarting kernel ...\r\n[    0.100000] {line}\r\n[    1.000000] Run /init as init process\r\ncam login: "
    )
}

fn folder(home: &Home, board: &str) -> PathBuf {
    home.path().join("state").join("boots").join(board)
}

#[test]
fn history_is_private_masked_capped_and_outlives_a_kill() {
    let sim = sim(board_at(Start::Shell));
    let home = Home::new(&config(&sim, &format!("loginPassword: {SECRET}"), ""));
    let mut rig = Client::start(home.command().arg("--json"));
    rig.call("board_boots", json!({"against": "previous"})).fails("not_found");
    sim.print(boot(&format!("key={SECRET}")));
    rig.wait_for("cam login");
    rig.call("board_boots", json!({"pin": true})).has(json!({"pinned": 1}));
    for round in 2..=24 {
        sim.print(boot(&format!("round {round}")) + &format!("\r\nend {round}."));
        rig.wait_for(&format!(r"end {round}\."));
    }
    // No call follows this boot, so only the capture itself can have stored it.
    sim.print(boot("last") + "[    2.000000] Kernel panic - not syncing: late\r\n[    2.100000] CPU: 0\r\n");
    let (stored, deadline) = (folder(&home, "sim"), Instant::now() + Duration::from_secs(60));
    while !fs::read_to_string(stored.join("25.json")).is_ok_and(|json| json.contains("kernel_panic")) {
        assert!(Instant::now() < deadline, "the last boot was never stored");
        rig.call("board_list", json!({"kind": "boards"}));
    }
    signal(&rig, Signal::KILL);
    rig.leave();
    drop(sim);

    assert_eq!((mode(&stored), mode(stored.join("1.json"))), (0o700, 0o600));
    assert!(!fs::read_to_string(stored.join("1.json")).unwrap().contains(SECRET));
    assert!(stored.join("7.json").exists() && !stored.join("4.json").exists());

    // The board is gone too.
    let mut client = Client::start(home.command().arg("--json"));
    let listed = client.call("board_boots", json!({})).mentions("notes", "not open");
    assert_eq!(each(&listed["boots"], "boot"), json!(Vec::from_iter(16..=25)));
    let compared = client.call("board_boots", json!({"against": "good"}));
    compared.has(
        json!({"comparison": {"boot": 25, "against": 1, "new_lines": ["last", "Kernel panic - not syncing: late"], "missing_lines": ["key=***********"]}}),
    );
    client.call("board_boots", json!({"boot": -1, "against": "Previous"})).has(json!({"comparison": {"against": 23}}));
    client.call("board_boots", json!({"boot": 3})).fails("not_found");
    client.call("board_boots", json!({"boot": "first"})).fails("invalid_argument");
    client.call("board_boots", json!({"pin": false})).has(json!({"pinned": null}));
    client.call("board_boots", json!({"against": "good"})).has(json!({"comparison": {"against": 24}}));
}

#[test]
fn a_board_that_is_not_recorded_keeps_its_boots_in_memory() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::new(&config(&sim, "", "record: false"));
    rig.call("console_open", json!({}));
    for (line, arguments) in [("one", json!({"pin": true})), ("two", json!({}))] {
        sim.print(boot(line));
        rig.wait_for("cam login");
        rig.call("board_boots", arguments).has(json!({"pinned": 1}));
    }
    rig.call("board_boots", json!({"against": "pinned"})).has(json!({"comparison": {"new_lines": ["two"]}}));
    assert!(!folder(&rig.home, "").exists());
}

#[test]
fn version_1_is_read_and_other_files_are_named() {
    let home = Home::new("devices: {cam: {serial: {port: ./unplugged}}}");
    let stored = folder(&home, "cam");
    fs::create_dir_all(&stored).unwrap();
    let sample = include_str!("boot-version-1.json");
    for (name, json) in [
        ("1.json", &sample.replace("sensor: error -5", "sensor: found")[..]),
        ("2.json", sample),
        ("3.json", r#"{"format_version": 2}"#),
        ("4.json", &sample[..99]),
        ("pinned.json", r#"{"format_version": 1, "boot": 1}"#),
    ] {
        fs::write(stored.join(name), json).unwrap();
    }
    let told = Client::start(&mut home.command())
        .request("tools/call", json!({"name": "board_boots", "arguments": {"against": "pinned"}}));
    let text = told["result"]["content"][0]["text"].as_str().unwrap();
    let expected = "\
boot 2 (crashed, serial_1, cursor 120, 2026-01-05T09:30:14Z): bootloader 2.10 s, kernel 1.50 s, init at 3.60 s; Linux version 6.6.0
  fault kernel_panic (fatal, cursor 900): [    3.000000] Kernel panic - not syncing: no sensor
    kind panic, task init, pid 1, in cam_probe
    #0 cam_probe+0x1c [cam] at /src/cam.c:31";
    let difference = "\
boot 2 against boot 1: new lines 1, missing lines 1, slower stages 0
  new: sensor: error -5
  missing: sensor: found
boot 1 (";
    assert!(text.contains(difference), "{text}");
    assert!(
        text.ends_with(expected) && text.contains("format version 2") && text.contains("4.json is left out"),
        "{text}"
    );
}
