//! Consoles that no profile describes.

use std::fs;

use boardhand_sim::{Firmware, FirmwareKind, Wire};
use boardhand_testbed::{program, require};
use serde_json::json;

use crate::rig::{Rig, behind, firmware_at_prompt};

#[test]
fn a_prompt_that_probes_draw_again_is_learned() {
    let sim = firmware_at_prompt(Firmware { prompt: "[ready]*".into(), ..Firmware::new(FirmwareKind::Zephyr2) });
    sim.forget_output();
    let mut rig = Rig::on(&sim, "");
    for text in ["one", "two"] {
        rig.run(&format!("echo {text}")).has(json!({"status": "done", "output": text, "profile": null}));
    }
}

#[test]
fn a_prompt_that_may_be_a_question_gets_an_error_whose_profile_works() {
    let sim = firmware_at_prompt(Firmware { prompt: "it's (1): ".into(), ..Firmware::new(FirmwareKind::Zephyr2) });
    let mut rig = Rig::on(&sim, "");
    let refused = rig.call("console_run", json!({"command": "echo hi", "timeout_ms": 5000})).fails("no_prompt");
    assert_eq!(sim.record().commands, [""; 0]);
    let profile = refused["error"]["message"].as_str().unwrap().split('`').find(|part| part.starts_with("profiles:"));
    let config = fs::read_to_string(rig.home.config()).unwrap();
    fs::write(rig.home.config(), format!("{}\n{config}", profile.unwrap())).unwrap();
    rig.run("echo hi").has(json!({"status": "done", "output": "hi", "profile": "mine"}));
}

/// A REPL with readline, whose prompt is `prompt` in Python, and which runs `after` once it has prompted.
fn repl(prompt: &str, after: &str) -> Option<Vec<String>> {
    let script = format!(
        "import os, readline, time\nreadline.set_pre_input_hook(lambda: {after})\nwhile 1: print('got', input({prompt}))"
    );
    Some([require(program("python3"))?, vec!["-c".into(), script]].concat())
}

#[test]
fn a_prompt_with_a_clock_gets_each_command() {
    let Some(argv) = repl("'[%.3f] dev> ' % time.time()", "None") else { return };
    let (sim, _) = behind(Wire::default(), argv);
    for profiles in ["", r"profiles: {dev: {prompt: '^\[[\d.]+\] dev> $'}}"] {
        let mut rig = Rig::new(&format!("{profiles}\n{}", crate::rig::config(&sim, "", "")));
        for text in ["one", "two"] {
            rig.run(text).has(json!({"status": "done", "output": format!("got {text}")}));
        }
    }
}

#[test]
fn a_line_after_each_prompt_ends_no_later_command() {
    let Some(argv) = repl("'dev> '", "readline.get_current_history_length() and os.write(1, b'link is up\\n')") else {
        return;
    };
    let (sim, _) = behind(Wire::default(), argv);
    let mut rig = Rig::on(&sim, "prompt: '^dev> $'");
    rig.run("one").has(json!({"status": "done", "output": "got one"}));
    rig.run("two").has(json!({"status": "done", "output": "got two"})).mentions("notes", "Lines from before");
}
