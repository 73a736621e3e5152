//! A test drafted from recorded calls.

use std::fs;

use serde_json::json;

use super::{ash, assert_ends, command_line, run};
use crate::rig::{AT_PROMPT, Rig, config};

const PASSWORD: &str = "hunter2-hunter2";

#[test]
fn a_draft_has_what_led_somewhere_and_its_secrets_by_name() {
    let Some((sim, _)) = ash() else { return };
    let mut rig = Rig::new(&config(&sim, &format!("{AT_PROMPT}, loginPassword: {PASSWORD}"), ""));
    let asking = |prompt| json!({"command": format!("printf '{prompt}'; read a; echo \"$a\" >>answers")});
    for (tool, arguments) in [
        ("console_run", json!({"command": "date +%s.%N"})),
        ("console_run", json!({"command": "nosuchcommand"})),
        ("console_read", json!({"tail": 5})),
        ("console_run", json!({"command": ": too long to be recorded\n".repeat(500)})),
        ("console_run", json!({"command": "sleep 1000", "timeout_ms": 0})),
        ("console_wait", json!({"pattern": "never", "timeout_ms": 0})),
        ("console_control", json!({"action": "interrupt", "timeout_ms": 60_000})),
        ("console_run", json!({"session": "serial_1", "command": "sleep 1\necho '${{x}} ********'", "timeout_ms": 0})),
        ("console_wait", json!({})),
        ("console_run", json!({"command": "sleep 1; false", "timeout_ms": 0})),
        ("console_wait", json!({})),
        ("console_run", json!({"command": format!("echo {PASSWORD} >>answers")})),
        ("console_run", asking("Continue? [y/N] ")),
        ("console_send", json!({"text": "y", "enter": true})),
        ("console_run", asking("Password: ")),
        ("console_send", json!({"secret": "loginPassword"})),
        ("console_run", asking("Password: ")),
        ("console_send", json!({"secret": "pin"})),
        ("console_run", json!({"command": r"printf '1..1\nok 1 - a\n'"})),
        ("board_test", json!({"steps": [{"console_run": "echo by a test"}]})),
    ] {
        rig.call(tool, arguments).has(json!({"error": null}));
    }
    let drafted = rig
        .call("board_test", json!({"draft": true, "file": "t.yaml"}))
        .mentions("notes", "`nosuchcommand` (exit code 127)");
    let expected = r#"# A draft. Each step must end well; give it `expect` for what its output should say.
# Set BOARDHAND_SECRET_PASSWORD_1 before it runs.
# Set BOARDHAND_SECRET_PASSWORD_2 before it runs.
version: 1
board: sim
steps:
  - console_run: {command: 'date +%s.%N'}
  - console_run: {command: "sleep 1\necho '$${{x}} ********'"}
  - console_run: {command: 'echo ${{secret.password_1}} >>answers'}
  - console_run: {command: 'printf ''Continue? [y/N] ''; read a; echo "$a" >>answers'}
    expect: {status: needs_input}
  - console_send: {text: 'y', enter: true}
  - console_run: {command: 'printf ''Password: ''; read a; echo "$a" >>answers'}
    expect: {status: needs_input}
  - console_send: {secret: loginPassword}
  - console_run: {command: 'printf ''Password: ''; read a; echo "$a" >>answers'}
    expect: {status: needs_input}
  - console_send: {secret: '${{secret.password_2}}'}
  - console_run: {command: 'printf ''1..1\nok 1 - a\n'''}
    expect: {tests: 1}
"#;
    assert_eq!(drafted.output(), expected);
    assert_eq!(fs::read_to_string(rig.home.path().join("t.yaml")).unwrap(), expected);
    assert_eq!(rig.home.run(&["export", "sim", "--format", "test"]).1, expected);

    rig.restart_with(|command| {
        command.env("BOARDHAND_SECRET_PASSWORD_1", PASSWORD).env("BOARDHAND_SECRET_PASSWORD_2", "pin")
    });
    run(&mut rig, json!({"file": "t.yaml"})).has(json!({"verdict": "pass"}));
    let answers = format!("{PASSWORD}\ny\n{PASSWORD}\npin\n");
    assert_eq!(fs::read_to_string(sim.home().join("answers")).unwrap(), answers.repeat(2));
    assert_eq!(
        rig.home.run(&["export", "sim", "--format", "test"]).1,
        expected,
        "a test's own run is no work to draft"
    );
}

#[test]
fn the_command_lines_calls_are_drafted_for_a_person_only() {
    let Some((_sim, mut rig)) = ash() else { return };
    rig.call("board_test", json!({"draft": true})).fails("not_found");
    ["echo one", "echo two"].iter().for_each(|command| assert_eq!(rig.home.run(&["run", "sim", command]).0, 0));
    rig.call("board_test", json!({"draft": true})).fails("not_found");
    assert!(!rig.home.run(&["export", "sim", "--format", "test"]).1.contains("echo one"));
    let (_, both, _) = rig.home.run(&["export", "sim", "--format", "test", "--minutes", "10"]);
    assert_ends(command_line(&rig.home, both, &[]), 0, &["echo one", "echo two"]);
}
