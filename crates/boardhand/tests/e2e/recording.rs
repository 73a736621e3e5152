//! Recordings and transcripts on disk, and their export.

use std::{
    fs,
    path::{Path, PathBuf},
};

use boardhand_sim::Start;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    host::{mode, signal},
    rig::{Home, LOGIN, Rig, board_at, config, sim},
};

fn cli(home: &Home, arguments: &[&str]) -> Vec<u8> {
    let output = home.command().args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

fn text(home: &Home, arguments: &[&str]) -> String {
    String::from_utf8(cli(home, arguments)).unwrap()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn every_byte_outlasts_a_kill_and_no_secret_does() {
    let sim = sim(board_at(Start::Login));
    let mut rig = Rig::new(&config(&sim, LOGIN, "ssh: {host: sim.invalid, password: tr0ub4dor}"));
    rig.run("printf 'tr0u'; sleep 0.4; echo b4dor 温度").gives("********* 温度", 0);
    rig.call("console_control", json!({"action": "resize", "value": "100x30"}));
    let every_byte = Vec::from_iter(0x80..=0xff_u8);
    sim.print([&every_byte, &b"\r\nlast words\r\n"[..]].concat());
    rig.wait_for("last words");
    let log = rig.call("console_read", json!({"cursor": 0, "view": "hex", "max_chars": 100_000}));
    signal(&rig, Signal::KILL);
    rig.leave();

    let raw = cli(&rig.home, &["export", "sim", "--format", "raw"]);
    assert_eq!(hex::encode(&raw), log.output());
    let lines = text(&rig.home, &["export", "sim", "--format", "text"]);
    assert!(lines.contains("Z] ********* 温度\n") && lines.ends_with("Z] last words\n"), "{lines}");

    let cast = text(&rig.home, &["export", "sim"]);
    let cast: Vec<Value> = cast.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((&cast[0]["version"], &cast[0]["width"]), (&json!(2), &json!(80)));
    assert!(
        cast[1..].is_sorted_by_key(|event| event[0].as_f64().unwrap()) && cast.last().unwrap()[0].as_f64() > Some(0.4)
    );
    assert!(cast.iter().any(|event| event[1] == "r" && event[2] == "100x30"));
    let played: String = cast.iter().filter(|event| event[1] == "o").map(|event| event[2].as_str().unwrap()).collect();
    assert_eq!(played, String::from_utf8_lossy(&raw));

    let folder = rig.home.path().join("state/recordings/sim");
    assert_eq!((mode(&folder), mode(&files(&folder)[0])), (0o700, 0o600));
}

#[test]
fn a_board_keeps_its_newest_bytes_within_its_room() {
    const ROOM: u64 = 256 << 10;
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::new(&format!("recordBytes: {ROOM}\n{}", config(&sim, "", "")));
    rig.run("seq 100000").has(json!({"exit_code": 0}));
    rig.leave();
    let parts = files(&rig.home.path().join("state/recordings/sim"));
    let bytes: u64 = parts.iter().map(|part| part.metadata().unwrap().len()).sum();
    assert!((ROOM / 2..=ROOM).contains(&bytes) && parts.len() > 4, "{bytes} in {parts:?}");
    let raw = text(&rig.home, &["export", "sim", "--format", "raw"]);
    let numbers: Vec<u32> = raw.lines().skip(1).filter_map(|line| line.parse().ok()).collect();
    assert_eq!(numbers, Vec::from_iter(numbers[0]..=100_000));
    assert!(numbers.len() > 10_000);
}

#[test]
fn only_configured_boards_are_recorded_unless_the_config_says_otherwise() {
    for (top, own, expected) in [
        ("", "", vec![json!("sim")]),
        ("", "record: false", vec![]),
        ("record: false", "", vec![]),
        ("record: true", "", vec![json!("sim"), Value::Null]),
    ] {
        let sim = sim(board_at(Start::Shell));
        let mut rig = Rig::new(&format!("allow: {{local: true}}\n{top}\n{}", config(&sim, "", own)));
        rig.run("true").gives("", 0);
        rig.run_in("shell", "true").gives("", 0);
        let listed: Value = serde_json::from_slice(&cli(&rig.home, &["recordings", "--json"])).unwrap();
        let mut boards = Vec::from_iter(listed["recordings"].as_array().unwrap().iter().map(|it| it["board"].clone()));
        boards.sort_by_key(Value::is_null);
        assert_eq!(boards, expected, "{top} {own}");
    }
}

#[test]
fn a_disk_that_fails_stops_the_recording_and_nothing_else() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, "");
    fs::create_dir_all(rig.home.path().join("state")).unwrap();
    fs::write(rig.home.path().join("state/recordings"), "in the way").unwrap();
    let reply = rig.run("echo fine").gives("fine", 0);
    if !reply["events"].to_string().contains("recording_stopped") {
        rig.await_event("recording_stopped");
    }
    rig.run("echo still").gives("still", 0).has(json!({"events": []}));
}

#[test]
fn a_transcript_has_plain_lines_with_their_times() {
    let sim = sim(board_at(Start::Shell));
    let settings = config(&sim, "", "ssh: {host: sim.invalid, password: tr0ub4dor}");
    let mut rig = Rig::with(&settings, |command| command.env("SAVE2FILE_PATH", "saved"));
    rig.run(r"printf '\033[31mred\033[0m tr0ub4dor\n'").gives("red *********", 0);
    let listed = rig.call("board_list", json!({"kind": "sessions"}));
    let path = Path::new(listed["sessions"][0]["transcript"].as_str().unwrap());
    assert!(path.parent().unwrap().ends_with("saved/sim"), "{listed}");
    let transcript = fs::read_to_string(path).unwrap();
    assert!(
        transcript.starts_with("\u{feff}=== serial_1 on ") && transcript.contains("Z] red *********\n"),
        "{transcript}"
    );
    assert!(!transcript.contains('\x1b') && !transcript.contains("tr0ub4dor"), "{transcript}");
}

/// As version 1 wrote it, cut off in the middle of a line. Every later version has to open it.
const VERSION_1: &str = r#"{"boardhand_recording":1,"board":"cam","session":"serial_1","target":"COM3","started":"2026-12-26T08:00:00Z","encoding":"GBK","cols":80,"rows":24}
{"ms":5,"text":"temp \u001b[1m"}
{"ms":9,"hex":"cec2b6"}
{"ms":1500,"hex":"c80d0a"}
{"ms":1600,"resize":{"cols":100,"rows":30}}
{"ms":1700,"lost_bytes":12}
{"ms":1800,"note":"[boardhand: power reset]"}
{"ms":1900,"te"#;

#[test]
fn a_file_of_version_1_opens_and_a_newer_one_is_named_as_such() {
    let home = Home::new("");
    let export = |contents: String| {
        fs::write(home.path().join("old.jsonl"), contents).unwrap();
        let output = home.command().args(["export", "old.jsonl", "--format", "text"]).output().unwrap();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let expected = "[2026-12-26T08:00:01.500Z] temp 温度\n\
                    [2026-12-26T08:00:01.700Z] [boardhand: 12 bytes were not recorded]\n\
                    [2026-12-26T08:00:01.800Z] [boardhand: power reset]\n";
    for contents in [VERSION_1.to_owned(), format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"))] {
        let [lines, remarks] = export(contents);
        assert_eq!(lines, expected);
        assert!(remarks.contains("old.jsonl:8 is cut short"), "{remarks}");
    }
    assert!(export(VERSION_1.replace(":1,", ":3,"))[1].contains("needs a newer boardhand"));
    assert!(export("boot log".into())[1].contains("does not start as a recording does"));
}
