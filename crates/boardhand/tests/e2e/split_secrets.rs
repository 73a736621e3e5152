//! A secret is masked whatever comes between its characters, and wherever a reply ends.

use std::fs;

use boardhand_sim::{Board, Psh, PshForm, RestrictedShell, Start, psh_key};
use serde_json::json;

use crate::rig::{Home, Rig, board_at, booted, config, sim};

const HALVES: [&str; 2] = ["Qv7-ze", "bra-Lk2"];
const KNOWN: &str = "  other: {ssh: {host: other.invalid, password: Qv7-zebra-Lk2}}\n";

#[track_caller]
fn assert_masked(place: &str, text: &str) {
    assert!(text.contains("******") || text.contains("2a2a2a2a2a2a"), "no secret came near {place}: {text}");
    for half in HALVES {
        assert!(!text.contains(half) && !text.contains(&hex::encode(half)), "{half} is in {place}: {text}");
    }
}

#[track_caller]
fn assert_exports_are_masked(home: &Home, recording: &str) {
    for format in ["text", "raw", "asciicast"] {
        let output = home.command().args(["export", recording, "--format", format]).output().unwrap();
        assert_masked(format, &String::from_utf8_lossy(&output.stdout));
    }
}

#[test]
fn colours_a_wrap_a_kernel_line_or_a_pause_give_no_half_away() {
    let Some(board) = booted() else { return };
    let mut rig = Rig::with(&(board.config() + KNOWN), |server| server.env("SAVE2FILE_PATH", "transcripts"));
    rig.run("a=Qv7; a=$a-ze; b=bra; b=$b-Lk2").gives("", 0);
    for command in [
        r#"printf "$a\033[1;31m$b\033[m\n""#,
        r#"printf "$a \r$b\n""#,
        r#"printf "mount failed: $a\n$b: Bus error\n""#,
        // The pause lets the first half out before the kernel's line.
        "printf $a; sleep 0.2; echo '<2>in between' >/dev/kmsg; echo $b",
    ] {
        assert_masked(command, &rig.run(command).has(json!({"exit_code": 0})).to_string());
    }

    let mut reply =
        rig.call("console_run", json!({"command": "printf \"key $a\"; read -s x; echo $b", "timeout_ms": 0}));
    let mut output = reply.output().to_owned();
    while !reply["notes"].to_string().contains("secret") {
        assert!(!output.contains(HALVES[0]), "{reply}");
        reply = rig.call("console_wait", json!({"timeout_ms": 100})).has(json!({"status": "running"}));
        output += reply.output();
    }
    for view in ["text", "hex", "screen"] {
        let read = rig.call("console_read", json!({"view": view, "tail": 200, "save_to": view}));
        assert_masked(view, &(read.to_string() + &fs::read_to_string(rig.home.path().join(view)).unwrap()));
    }
    reply = rig.call("console_send", json!({"enter": true}));
    output += reply.output();
    while reply["exit_code"].is_null() {
        reply = rig.call("console_wait", json!({}));
        output += reply.output();
    }
    assert_eq!(output.replace('\n', ""), "key *************");

    for view in ["text", "hex"] {
        let all = json!({"view": view, "cursor": 0, "max_chars": 100_000});
        assert_masked(view, rig.call("console_read", all).output());
    }
    let transcript = rig.call("board_list", json!({"kind": "sessions"}))["sessions"][0]["transcript"].clone();
    rig.leave();
    assert_masked("the transcript", &fs::read_to_string(transcript.as_str().unwrap()).unwrap());
    let recording = fs::read_dir(rig.home.path().join("state/recordings/board")).unwrap().next().unwrap().unwrap();
    assert_masked("the recording", &fs::read_to_string(recording.path()).unwrap());
    assert_exports_are_masked(&rig.home, "board");
}

#[test]
fn output_that_only_began_like_a_secret_comes_whole() {
    let sim = sim(board_at(Start::Shell));
    let home = Home::new(&(config(&sim, "", "") + KNOWN));
    let output = home.command().args(["run", "sim", "printf Qv7-ze; sleep 0.5; echo ro"]).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "Qv7-zero\n");
}

#[test]
fn an_old_recording_is_masked_as_it_is_exported() {
    let home = Home::new(&format!("devices:\n{KNOWN}"));
    let recording = r#"{"boardhand_recording":1,"board":"cam","session":"serial_1","target":"COM3","started":"2026-12-26T08:00:00Z","encoding":"UTF-8","cols":80,"rows":24}
{"ms":5,"text":"key Qv7-ze"}
{"ms":900,"text":"\u001b[1mbra-Lk2\r\n"}
"#;
    fs::write(home.path().join("old.jsonl"), recording).unwrap();
    assert_exports_are_masked(&home, "old.jsonl");
}

#[test]
fn a_boot_keeps_no_half_of_a_wrapped_secret() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::new(&format!("default: sim\n{}{KNOWN}", config(&sim, "", "")));
    rig.call("console_open", json!({}));
    sim.print("\r\nU-Boot 2024.01\r\nStarting kernel ...\r\nmount failed: Qv7-ze\r\nbra-Lk2\r\ncam login: ");
    rig.wait_for("login: ");
    assert_masked("the reply", &rig.call("board_boots", json!({})).to_string());
    assert_masked("the file", &fs::read_to_string(rig.home.path().join("state/boots/sim/1.json")).unwrap());
}

#[test]
fn a_secret_in_a_challenge_is_masked() {
    let sim = sim(Board {
        restricted_shell: RestrictedShell::Psh(Psh::new(PshForm::Psh)),
        ..board_at(Start::RestrictedShell)
    });
    let mut rig = Rig::on(&sim, "");
    let challenge = rig.enter("shell")["challenge"].as_str().unwrap().to_owned();
    let ssh = format!("ssh: {{host: sim.invalid, password: {challenge}}}");
    fs::write(rig.home.config(), config(&sim, "", &ssh)).unwrap();
    let masked = "*".repeat(challenge.len());
    rig.enter("shell").has(json!({"status": "needs_key", "challenge": masked}));
    let opened = rig.call("board_enter", json!({"key": psh_key(&challenge)})).has(json!({"status": "done"}));
    assert_eq!(opened["passed"][0]["challenge"], masked, "{opened}");
}
