//! A shell whose terminal has stopped echoing.

use boardhand_sim::Wire;
use serde_json::json;

use crate::rig::{behind, on_every_shell, shell};

on_every_shell!(commands_go_on_and_run_once);

fn commands_go_on_and_run_once(shell: Vec<String>) {
    let (_sim, mut rig) = behind(Wire::default(), shell);
    rig.run("stty -echo; (exit 3)").gives("", 3);
    rig.run("echo $? >>log; cat log").gives("3", 0);
    rig.call("console_send", json!({"text": "stty -echo", "enter": true}));
    rig.run("echo raw >>log; cat log").gives("3\nraw", 0);
    rig.run("stty -echo -icanon").gives("", 0);
    rig.run("echo last >>log; cat log").gives("3\nraw\nlast", 0);
}

#[test]
fn the_reply_says_that_the_echo_is_on_again() {
    let Some(bash) = shell("bash") else { return };
    let (_sim, mut rig) = behind(Wire::default(), bash);
    rig.run("stty -echo").gives("", 0);
    rig.restart();
    rig.run("echo in").gives("in", 0).mentions("notes", "stty echo");
}

#[test]
fn a_shell_that_answers_nothing_is_refused_with_a_remedy_that_works() {
    let Some(dash) = shell("dash") else { return };
    let (_sim, mut rig) = behind(Wire::default(), dash);
    rig.run("stty -echo").gives("", 0);
    rig.restart();
    let silent = rig.call("console_run", json!({"command": "touch ran", "timeout_ms": 4000}));
    silent.fails("no_prompt").mentions("error", "`stty echo` and Enter");
    rig.call("console_send", json!({"text": "stty echo", "enter": true}));
    rig.run("ls").gives("", 0);
}
