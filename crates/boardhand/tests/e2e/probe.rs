//! A console that is silent when boardhand comes to it, and whatever may be reading there.

use std::fs;

use boardhand_sim::{Sim, Wire};
use serde_json::json;

use crate::rig::{AT_PROMPT, Home, Rig, behind, booted, on_every_shell, shell};

const QUESTION: &str = "printf 'Erase? [Y/n] '; read a; echo \"answer=$a\" >answered";

on_every_shell!(a_question_outlasts_a_restart_and_a_replug, a_shell_that_was_left_at_its_prompt_takes_one_call);

fn refused(rig: &mut Rig) -> boardhand_testbed::mcp::Reply {
    rig.call("console_run", json!({"command": "touch ran", "timeout_ms": 4000})).has(json!({"executed": "no"}))
}

fn answer(sim: &Sim, rig: &mut Rig) {
    assert!(!sim.home().join("answered").exists());
    rig.call("console_send", json!({"text": "n", "enter": true, "wait_for": "[#$%] $"}));
    rig.run("cat answered; ls").gives("answer=n\nanswered", 0);
}

fn a_question_outlasts_a_restart_and_a_replug(shell: Vec<String>) {
    let (sim, mut rig) = behind(Wire::default(), shell);
    rig.run(QUESTION).has(json!({"status": "needs_input"}));
    sim.unplug();
    sim.replug();
    rig.await_event("reconnected");
    refused(&mut rig).fails("busy").mentions("error", "Erase?");
    rig.restart();
    refused(&mut rig).fails("busy").mentions("error", "Erase?").mentions("error", "console_send");
    // This one knows nothing of the port.
    rig.call("console_control", json!({"action": "release"})).has(json!({"error": null}));
    rig.leave();
    let mut stranger = Rig::on(&sim, "");
    refused(&mut stranger).fails("no_prompt").mentions("error", "Enter was not pressed");
    answer(&sim, &mut stranger);
}

fn a_shell_that_was_left_at_its_prompt_takes_one_call(shell: Vec<String>) {
    let (_sim, mut rig) = behind(Wire::default(), shell);
    rig.run("cd /usr").gives("", 0);
    rig.restart();
    rig.run("pwd").gives("/usr", 0);
}

#[test]
fn a_question_that_somebody_else_has_left_is_not_answered() {
    let Some(ash) = shell("ash") else { return };
    let (sim, mut rig) = behind(Wire::default(), ash);
    rig.run("true").gives("", 0);
    rig.call("console_close", json!({}));
    Rig::on(&sim, "").call("console_send", json!({"text": QUESTION, "enter": true, "wait_for": r"^Erase\? "}));
    refused(&mut rig).fails("no_prompt");
    answer(&sim, &mut rig);
}

#[test]
fn a_prompt_that_a_command_has_printed_is_not_believed() {
    let Some(ash) = shell("ash") else { return };
    let (sim, mut rig) = behind(Wire::default(), ash);
    let waits = "until [ -e ~/.go ]; do sleep 0.1; done; printf 'flash # '; read a; echo answer=$a >answered";
    rig.call("console_run", json!({"command": waits, "timeout_ms": 500})).has(json!({"status": "running"}));
    rig.restart();
    rig.call("console_open", json!({}));
    fs::write(sim.home().join(".go"), "").unwrap();
    rig.wait_for("flash # $");
    refused(&mut rig).fails("busy");
    answer(&sim, &mut rig);
}

#[test]
fn a_question_with_an_editor_or_for_one_key_is_not_answered() {
    let Some(bash) = shell("bash") else { return };
    for read in ["read -e -p 'new name> ' a", "read -e -p '> ' a", "read -n1 -p 'Erase? [Y/n] ' a"] {
        let (sim, mut rig) = behind(Wire::default(), bash.clone());
        rig.call("console_run", json!({"command": format!("{read}; echo answer=$a >answered"), "timeout_ms": 0}));
        rig.call("console_wait", json!({"quiet_ms": 300}));
        rig.restart();
        refused(&mut rig).fails("busy");
        assert!(!sim.home().join("answered").exists());
    }
}

#[test]
fn a_shell_that_takes_the_probe_for_text_is_known_after_an_interrupt() {
    let Some(bash) = shell("bash") else { return };
    let (_sim, mut rig) = behind(Wire::default(), bash);
    rig.run("set -o vi").gives("", 0);
    rig.leave();
    assert_eq!(rig.home.run(&["interrupt", "sim"]).0, 0);
    for _ in 0..2 {
        assert_eq!(rig.home.run(&["run", "sim", "echo in"]).1, "in\n");
    }
}

#[test]
fn what_a_port_was_left_running_is_stored_without_its_secrets() {
    let Some(ash) = shell("ash") else { return };
    let (sim, _) = behind(Wire::default(), ash);
    let mut rig = Rig::on(&sim, "loginUsername: root, loginPassword: tr0ub4dor");
    let waits = json!({"command": "sleep 600 # tr0ub4dor", "timeout_ms": 0});
    rig.call("console_run", waits).has(json!({"status": "running"}));
    let files = fs::read_dir(rig.home.path().join("state/ports")).unwrap().flatten();
    let stored = String::from_iter(files.filter_map(|file| fs::read_to_string(file.path()).ok()));
    assert!(stored.contains("sleep 600 # *********"), "{stored}");
}

#[test]
fn the_config_can_vouch_for_a_shell_without_a_line_editor() {
    let Some(dash) = shell("dash") else { return };
    let (sim, _) = behind(Wire::default(), dash);
    sim.forget_output();
    Rig::on(&sim, AT_PROMPT).run("echo in").gives("in", 0);
}

#[test]
fn nothing_is_typed_into_what_the_real_board_was_left_running() {
    let Some(board) = booted() else { return };
    let home = Home::new(&board.config());
    let run = |arguments: &[&str]| home.run(&[&["run", "board"], arguments].concat());
    assert_eq!(run(&["cd /tmp; echo text >edited"]).0, 0);
    for (left, check, expected) in
        [(QUESTION, "ls", "edited\n"), ("cat >f", "wc -c <f; rm f", "0\n"), ("sleep 600", "echo free", "free\n")]
    {
        assert_eq!(run(&[left, "--timeout", "3"]).0, 124);
        let (code, _, stderr) = run(&["touch ran"]);
        assert!(code == 255 && stderr.contains(&left[..6]) && stderr.contains("boardhand interrupt"), "{stderr}");
        assert_eq!(home.run(&["interrupt", "board"]).0, 0);
        assert_eq!(run(&[check]).1, expected);
    }

    // vi, first taking commands and then inserting, met by processes that know nothing of the port.
    let mut rig = Rig::new(&board.config());
    rig.run("vi edited").has(json!({"status": "needs_input"}));
    for keys in ["", "i"] {
        rig.call("console_send", json!({"text": keys}));
        rig.leave();
        rig = Rig::new(&board.config());
        assert!(refused(&mut rig)["error"].is_object());
    }
    rig.call("console_send", json!({"keys": ["esc"]}));
    rig.call("console_send", json!({"text": ":wq", "enter": true, "wait_for": "# $"}));
    rig.run("cat edited; ls").gives("text\nedited", 0);

    rig.enter("bootloader").has(json!({"state": "bootloader"}));
    rig.run("setenv count ${count}x").gives("", 0);
    rig.leave();
    let mut rig = Rig::new(&board.config());
    rig.run("echo $count").gives("x", 0);
    rig.call("console_run", json!({"command": "editenv count", "timeout_ms": 500})).has(json!({"exit_code": null}));
    rig.restart();
    refused(&mut rig).fails("busy").mentions("error", "editenv");
    rig.call("console_send", json!({"enter": true, "wait_for": "=> $"}));
    rig.run("echo $count").gives("x", 0);
}
