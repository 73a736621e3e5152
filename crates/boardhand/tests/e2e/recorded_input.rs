//! What a recording holds of calls and of what was sent.

use std::fs;

use boardhand_sim::{Board, Login, Psh, PshForm, RestrictedShell, Stage, Start, Wire};
use serde_json::{Value, json};

use crate::{
    host::eventually,
    rig::{Home, Rig, behind, board_at, config, shell, sim},
    sharing::Person,
};

fn asking_for(password: &str) -> Board {
    Board { login: Some(Login { password: Some(password.into()), ..Login::default() }), ..board_at(Start::Login) }
}

fn export(home: &Home, recording: &str, format: &str) -> String {
    let (code, stdout, stderr) = home.run(&["export", recording, "--format", format]);
    assert_eq!((code, stderr.as_str()), (0, ""));
    stdout
}

/// Ends the server. Returns its recordings as they are on disk, and all that they say was sent.
fn on_disk(rig: &mut Rig) -> (String, String) {
    rig.leave();
    let parts = fs::read_dir(rig.home.path().join("state/recordings/sim")).unwrap();
    let file: String = parts.map(|part| fs::read_to_string(part.unwrap().path()).unwrap()).collect();
    let sent =
        |entry: Value| entry["sent"].as_str().or(entry.get("sent_secret").map(|_| "<secret>")).map(str::to_owned);
    let sent = file.lines().filter_map(|line| sent(serde_json::from_str(line).unwrap())).collect();
    (file, sent)
}

#[test]
fn calls_and_what_was_sent_are_there_but_not_the_password() {
    let sim = sim(asking_for("letmein"));
    let mut rig = Rig::on(&sim, "loginUsername: root, loginPassword: letmein");
    rig.run("echo hi").gives("hi", 0);
    let (file, sent) = on_disk(&mut rig);
    assert!(sent.contains("root\r<secret>\r") && sent.contains("'echo hi'") && !file.contains("letm"), "{file}");
    assert!(export(&rig.home, "sim", "trace").contains(r#"] # run {"command":"echo hi""#));
}

#[test]
fn raw_input_at_a_login_keeps_no_password() {
    let text = |text: &str| json!({"text": text, "quiet_ms": 0});
    let name = json!({"text": "root\r", "wait_for": "Password"});
    let bytewise = "letmein\r".chars().map(|char| text(&char.to_string()));
    for sends in [
        vec![name.clone(), json!({"secret": "letmein"})],
        vec![name.clone(), json!({"hex": hex::encode("letmein"), "enter": true})],
        [name.clone()].into_iter().chain(bytewise).collect(),
        vec![text("root\rletmein\r")],
    ] {
        let sim = sim(asking_for("letmein"));
        let mut rig = Rig::watching(&sim, "");
        rig.call("console_send", json!({"enter": true, "wait_for": "login: "}));
        sends.iter().for_each(|send| drop(rig.call("console_send", send.clone())));
        let (file, sent) = on_disk(&mut rig);
        assert_eq!(sent, "\rroot\r<secret>\r", "{sends:?}");
        let calls = Vec::from_iter(file.lines().filter(|line| line.contains(r#""call""#))).concat();
        assert!(["letm", "6c65", r#""l""#].iter().all(|part| !calls.contains(part)), "{calls}");
    }
}

#[test]
fn an_answer_to_an_unknown_prompt_is_not_kept() {
    let Some(bash) = shell("bash") else { return };
    let (_sim, mut rig) = behind(Wire::default(), bash);
    for pieces in [&["letmein\r"][..], &["le", "tm", "ein", "\r"]] {
        let ask = "stty -echo; printf 'Kenn''wort bitte '; read -r word; stty echo; echo got ${#word}";
        rig.call("console_run", json!({"command": ask, "timeout_ms": 0}));
        eventually("the question", || rig.call("console_read", json!({"tail": 1}))["output"] == "Kennwort bitte ");
        pieces.iter().for_each(|text| drop(rig.call("console_send", json!({"text": text, "quiet_ms": 0}))));
        rig.call("console_wait", json!({})).has(json!({"exit_code": 0}));
    }
    rig.call("console_read", json!({"grep": "^Kennwort"}))
        .has(json!({"output": "Kennwort bitte got 7\nKennwort bitte got 7"}));
    let (_, sent) = on_disk(&mut rig);
    assert!(sent.matches("<secret>\r").count() == 2 && !sent.contains("letm") && !sent.contains("ein\r"), "{sent}");
}

#[test]
fn a_persons_password_is_not_kept() {
    let sim = sim(asking_for("letmein"));
    let mut rig = Rig::watching(&sim, "");
    let Some(person) = Person::runs(rig.home.command().arg("attach")) else { return };
    person.sees("Attached to").types("\r").sees("login:").types("root\r").sees("Password").types("let").types("mein\r");
    sim.wait_for(Stage::Shell);
    person.sees("#").types("echo do''ne\r").sees("done").types("\x1dq");
    let (file, _) = on_disk(&mut rig);
    assert!(!file.contains("mein") && !file.contains(r#""sent":"l"#), "{file}");
}

#[test]
fn the_key_of_a_lock_is_not_kept() {
    let sim = sim(Board {
        restricted_shell: RestrictedShell::Psh(Psh::new(PshForm::Psh)),
        login: None,
        ..board_at(Start::RestrictedShell)
    });
    let mut rig = Rig::on(&sim, "");
    rig.enter("shell").has(json!({"status": "needs_key"}));
    rig.call("board_enter", json!({"state": "shell", "key": "sesame"}));
    let (file, sent) = on_disk(&mut rig);
    assert!(sent.contains("<secret>\r") && !file.contains("sesa"), "{file}");
}

#[test]
fn a_known_secret_is_masked_in_pieces_and_in_commands() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::new(&config(&sim, "", "ssh: {host: sim.invalid, password: tr0ub4dor}"));
    rig.run("echo tr0ub4dor").gives("*********", 0);
    rig.run("true").gives("", 0);
    for piece in ["# tr0ub", "4d", "or\r"] {
        rig.call("console_send", json!({"text": piece}));
    }
    let (file, sent) = on_disk(&mut rig);
    assert!(sent.ends_with("# *********\r") && !file.contains("tr0u") && !file.contains("4dor"), "{file}");
}

#[test]
fn a_known_secret_is_masked_where_readline_wraps_its_echo() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::new(&config(&sim, "", "ssh: {host: sim.invalid, password: Hv3Tq8Jd5Nc1}"));
    rig.call("console_open", json!({}));
    // As bash 5.2 prints it at the edge of a vt100's screen.
    sim.print("$ : Hv3Tq8Jd5\r5Nc1 end\r\n");
    rig.wait_for("end");
    assert!(export(&rig.home, "sim", "raw").contains("$ : *********\r**** end"));
}

#[test]
fn a_trace_shows_bytes_that_are_no_text() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, "");
    rig.run("true").gives("", 0);
    rig.call("console_send", json!({"hex": "23 68 69 ff"}));
    assert!(export(&rig.home, "sim", "trace").contains(r##"> "#hi\xff""##));
}

#[test]
fn a_files_bytes_are_only_counted() {
    let Some(ash) = shell("ash") else { return };
    let (_sim, mut rig) = behind(Wire::default(), ash);
    let mut bytes = vec![0; 200_000];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    fs::write(rig.home.path().join("image"), &bytes).unwrap();
    let push = json!({"direction": "push", "local": "image", "remote": "image", "timeout_ms": 200_000});
    rig.call("board_transfer", push).has(json!({"status": "done"}));
    let (file, _) = on_disk(&mut rig);
    let counted = file.lines().filter_map(|line| serde_json::from_str::<Value>(line).unwrap()["sent_bytes"].as_u64());
    assert!(counted.sum::<u64>() >= 200_000 && file.len() < 50_000, "{} bytes", file.len());
}

/// As version 2 wrote it. Every later version has to open it.
const VERSION_2: &str = r#"{"boardhand_recording":2,"board":"cam","session":"serial_1","target":"COM3","started":"2026-12-31T08:00:00Z","encoding":"UTF-8","cols":80,"rows":24,"seed":7,"link":{"may_lose_bytes":true,"carries_kernel_lines":true,"was_running":true,"has_terminal":true,"reopens":true,"baud":115200},"lifts_kernel_lines":true,"port_memory":{"activity":"at_prompt","prompt":"$ ","owner":"other"}}
{"ms":5,"text":"Password: "}
{"ms":10,"call":{"operation":"send","arguments":{"secret":"***"}}}
{"ms":20,"sent_secret":true}
{"ms":20,"sent":"\r"}
{"ms":30,"text":"\r\n"}
{"ms":40,"sent_hex":"ff"}
{"ms":50,"sent_bytes":4096}
"#;

#[test]
fn a_file_of_version_2_opens_in_every_format() {
    let home = Home::new("");
    fs::write(home.path().join("two.jsonl"), VERSION_2).unwrap();
    let export = |format| export(&home, "two.jsonl", format).replace("2026-12-31T08:00:00", "");
    assert_eq!(export("raw"), "Password: \r\n");
    assert_eq!(export("text"), "[.030Z] Password: \n");
    let trace = [
        r#"[.005Z] < "Password: ""#,
        r#"[.010Z] # send {"secret":"***"}"#,
        "[.020Z] > (a secret)",
        r#"[.020Z] > "\r""#,
        r#"[.030Z] < "\r\n""#,
        r#"[.040Z] > "\xff""#,
        "[.050Z] > (4096 bytes)",
    ];
    assert_eq!(Vec::from_iter(export("trace").lines()), trace);
    let cast = export("asciicast");
    assert!(cast.contains(r#"[0.01,"m","send {"#) && cast.contains(r#"[0.02,"i","\r"]"#), "{cast}");
}
