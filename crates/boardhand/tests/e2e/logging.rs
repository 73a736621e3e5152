//! The log that `BOARDHAND_LOG` switches on.

use std::{fs, process::Stdio};

use boardhand_sim::Start;
use boardhand_testbed::{
    require,
    sshd::{Options, Sshd, USER},
};
use serde_json::json;

use crate::{
    host::mode,
    rig::{Home, LOGIN, Rig, board_at, config, sim},
};

/// The exit code, stdout and stderr of the binary with `BOARDHAND_LOG` set to `filter`.
fn logged(home: &Home, filter: &str, arguments: &[&str]) -> (i32, String, String) {
    let output = home.command().env("BOARDHAND_LOG", filter).args(arguments).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

#[track_caller]
fn assert_in_order(log: &str, texts: &[&str]) {
    texts.iter().fold(log, |rest, text| rest.split_once(text).unwrap_or_else(|| panic!("no {text:?} in:\n{log}")).1);
}

#[test]
fn a_refused_login_is_explained_without_its_password() {
    let sim = sim(board_at(Start::Login));
    let home = Home::new(&config(&sim, "loginUsername: root, loginPassword: letmein", ""));
    let (_, stdout, log) = logged(&home, "trace", &["run", "sim", "true"]);
    assert_in_order(&log, &["is open", "a Password prompt", "LoginRefused", "closing the session"]);
    assert!(stdout.is_empty() && !log.contains("letmein"), "{stdout}{log}");
}

#[test]
fn a_password_that_is_given_as_a_command_or_a_key_name_is_not_logged() {
    let sim = sim(board_at(Start::Login));
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("debug.log");
    let mut rig = Rig::with(&config(&sim, "", ""), |server| server.env("BOARDHAND_LOG_FILE", &file));
    rig.call("console_send", json!({"enter": true, "wait_for": "login: "}));
    rig.call("console_send", json!({"text": "root\r", "wait_for": "Password"}));
    rig.call("console_send", json!({"keys": ["letmein"]})).fails("invalid_argument");
    rig.run("letmein").has(json!({"executed": "no"}));
    rig.leave();
    let log = std::fs::read_to_string(file).unwrap();
    assert!(
        log.contains("an argument is wrong") && log.contains("operation=\"run\"") && !log.contains("letmein"),
        "{log}"
    );
}

#[test]
fn each_ssh_attempt_is_explained_and_no_library_is_heard() {
    let Some(sshd) = require(Sshd::start(Options::default())) else { return };
    let ssh = json!({"host": "127.0.0.1", "port": sshd.port(), "username": USER, "password": "letmein"});
    let config = json!({"devices": {"box": {"ssh": ssh}}}).to_string();
    let mut rig = Rig::with(&config, |server| server.env("BOARDHAND_LOG", "trace").env("BOARDHAND_LOG_FILE", "log"));
    rig.call("console_send", json!({"secret": "swordfish"})).fails("login_refused");
    rig.leave();
    let log = fs::read_to_string(rig.home.path().join("log")).unwrap();
    assert_in_order(&log, &["host key SHA256:", "the host is new", "offering the password", "has refused it", "WARN"]);
    assert!(["letmein", "swordfish", "rmcp", "russh"].iter().all(|word| !log.contains(word)), "{log}");
}

#[test]
fn a_board_can_neither_forge_a_line_nor_show_a_secret() {
    let sim = sim(board_at(Start::Shell));
    let settings = config(&sim, "", r#"ssh: {host: sim.invalid, password: 'tr0u"b4dor'}"#);
    let mut rig = Rig::with(&settings, |server| server.env("BOARDHAND_LOG_FILE", "logs/debug.log"));
    rig.run("true").gives("", 0);
    sim.print("\r\nKernel panic - not syncing: \u{9b}2J\u{2028}forged \x07 tr0u\"b4dor\r\n");
    rig.await_event("crashed");
    rig.leave();
    let path = rig.home.path().join("logs/debug.log");
    let log = fs::read_to_string(&path).unwrap();
    assert!(log.contains("forged") && !log.contains("tr0u") && !log.contains("b4dor"), "{log}");
    assert!(log.lines().all(|line| line.starts_with("20")), "{log}");
    assert!(!log.contains(|char: char| (char.is_control() && char != '\n') || char == '\u{2028}'), "{log:?}");
    assert_eq!(mode(&path), 0o600);
}

#[test]
fn a_filter_chooses_levels_and_parts_and_the_default_is_silence() {
    let sim = sim(board_at(Start::Login));
    let home = Home::new(&config(&sim, LOGIN, ""));
    let log = |filter| {
        let (code, stdout, log) = logged(&home, filter, &["run", "sim", "echo hi"]);
        assert_eq!((code, stdout.as_str()), (0, "hi\n"));
        log
    };
    let info = log("INFO");
    assert!(info.contains(" INFO ") && !info.contains(" DEBUG "), "{info}");
    let session = log("session=debug");
    assert!(session.contains(" DEBUG ") && session.lines().all(|line| line.contains("] session: ")), "{session}");
    assert!(!log("debug,session=off").contains("] session: "));
    assert_eq!(log(""), "");
}

#[test]
fn a_bad_setting_is_named() {
    let home = Home::new("");
    for (filter, words) in [("loud", "`loud` is not a level"), ("rmcp=trace", "`rmcp` is not a part of boardhand")] {
        let (code, _, message) = logged(&home, filter, &["config"]);
        assert!(code == 255 && message.contains("BOARDHAND_LOG") && message.contains(words), "{message}");
    }
    let output = home.command().env("BOARDHAND_LOG_FILE", "lab.yaml/log").arg("config").output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && message.contains("BOARDHAND_LOG_FILE: cannot write lab.yaml/log"), "{message}");
}

#[test]
fn a_stderr_that_nobody_reads_stalls_nothing() {
    let sim = sim(board_at(Start::Shell));
    let mut rig =
        Rig::with(&config(&sim, "", ""), |server| server.env("BOARDHAND_LOG", "debug").stderr(Stdio::piped()));
    rig.run("true").gives("", 0);
    // Each of these is logged as an alert, which fills the pipe several times over.
    let alerts = (0..1000).map(|pid| format!("Out of memory: Killed process {pid} ({})\r\n", "x".repeat(200)));
    sim.print(alerts.collect::<String>() + "flooded\r\n");
    rig.wait_for("flooded");
    rig.run("echo alive").gives("alive", 0);
    assert!(rig.leave().success());
}
