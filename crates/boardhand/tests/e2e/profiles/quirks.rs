//! What real firmware has been seen to do, replayed by a script.

use boardhand_sim::{Device, Sim, Wire};
use boardhand_testbed::{program, require};
use serde_json::{Value, json};

use crate::rig::Rig;

/// A line editor that answers from a table, where `{n}` in the prompt counts the commands and `~` is a pause.
/// After the command `plain`, it no longer shows its erasing. Each line that it takes goes to the file `ran`.
const FIRMWARE: &str = r#"
import json, os, sys, time, tty
tty.setraw(0)
prompt, answers = sys.argv[1], json.loads(sys.argv[2])
line, ran = '', []
def say(text): os.write(1, text.encode())
say(prompt.format(n=0))
while key := os.read(0, 1).decode('latin1'):
    if key == '\r':
        ran.append(line)
        open('ran', 'w').write('\n'.join(ran))
        first, *rest = ('\r\n' + answers.get(line, '')).split('~')
        say(first)
        for part in rest:
            time.sleep(0.05)
            say(part)
        say(prompt.format(n=len(ran)))
        line = ''
    elif key in '\b\x7f':
        say('\b \b' * (line != '' and 'plain' not in ran))
        line = line[:-1]
    elif key == '\x03' and prompt:
        line = ''
        say('\r\n' + prompt.format(n=len(ran)))
    elif key >= ' ':
        line += key
        say(key)
"#;

fn firmware(prompt: &str, answers: Value) -> Option<(Sim, Rig)> {
    let arguments = ["-c", FIRMWARE, prompt, &answers.to_string()].map(String::from);
    let sim = Sim::start(Device::Program([require(program("python3"))?, arguments.into()].concat()), Wire::default());
    let rig = Rig::on(sim.as_ref().unwrap(), "");
    Some((sim.unwrap(), rig))
}

fn ran(sim: &Sim) -> String {
    std::fs::read_to_string(sim.home().join("ran")).unwrap()
}

#[test]
fn output_with_no_final_newline_is_no_part_of_the_prompt() {
    for (prompt, exit_code) in [("nsh> \x1b[K", json!(0)), ("uart:~$ ", json!(0)), ("dev> ", json!(null))] {
        let answers = json!({"get": "23.5", "two": "a\r\nb", "retval": "0\r\n", "echo $? $? $?": "0 0 0\r\n"});
        let Some((_sim, mut rig)) = firmware(prompt, answers) else { return };
        for (command, output) in [("get", "23.5"), ("two", "a\nb"), ("get", "23.5")] {
            rig.run(command).has(json!({"output": output, "exit_code": exit_code, "state": "application"}));
        }
        rig.leave();
        assert_eq!(rig.home.run(&["run", "sim", "get"]).1, "23.5", "{prompt}");
    }
}

#[test]
fn a_counter_in_an_unknown_prompt_is_neither_damage_nor_output() {
    for prompt in ["cli[{n}]> ", "{n}.5 $ "] {
        let Some((_sim, mut rig)) = firmware(prompt, json!({"get": "[I/adc] 1\r\n"})) else { return };
        for _ in 0..12 {
            rig.run("get").has(json!({"output": "[I/adc] 1", "output_unchecked": null, "profile": null}));
        }
        rig.leave();
        assert_eq!(rig.home.run(&["run", "sim", "get"]).1, "[I/adc] 1\n", "{prompt}");
    }
}

#[test]
fn nothing_comes_between_nshs_if_and_its_then() {
    let Some((sim, mut rig)) = firmware("nsh> ", json!({"echo $? $? $?": "1 1 1\r\n"})) else { return };
    rig.run("if false").has(json!({"status": "done", "exit_code": null}));
    rig.run("then");
    rig.run("if a; then b; fi").has(json!({"exit_code": 1}));
    assert!(ran(&sim).contains("if false\nthen\n"), "{}", ran(&sim));
}

#[test]
fn a_command_may_hold_a_kernels_stamp() {
    let answers = json!({"echo [   1.000000] x": "[   1.000000] x\r\n", "get": "1\r\n"});
    for prompt in ["nsh> ", "dev> "] {
        let Some((_sim, mut rig)) = firmware(prompt, answers.clone()) else { return };
        rig.run("echo [   1.000000] x").has(json!({"status": "done", "output": "[   1.000000] x"}));
        rig.run("get").has(json!({"status": "done", "output": "1"}));
    }
}

#[test]
fn a_shell_that_stops_showing_its_erasing_stays_usable() {
    let Some((_sim, mut rig)) = firmware("uart:~$ ", json!({"get": "1\r\n", "retval": "0\r\n"})) else { return };
    rig.run("plain").has(json!({"status": "done", "output": ""}));
    rig.run("get").has(json!({"status": "done", "output": "1"})).mentions("notes", "Unproven");
}

#[test]
fn a_banner_in_the_history_is_no_reset() {
    let history = "[  1] echo *** Booting Zephyr OS build 1 ***";
    let Some((_sim, mut rig)) = firmware("uart:~$ ", json!({"history": format!("{history}\r\n")})) else { return };
    rig.run("history").has(json!({"status": "done", "output": history, "events": []}));
}

#[test]
fn a_modems_answer_ends_at_its_own_result() {
    let message = |text| format!("+CMGR: 1\r\n{text}\r\n~\r\nOK\r\n");
    let answers = json!({
        "AT": "OK\r\n", "AT+COPS=?": "NO CARRIER\r\n~\r\n+COPS: 1\r\n\r\nOK\r\n", "AT+GMR": "1.0\r\nOK\r\n",
        "AT+CMGR=OK": message("OK"), "AT+CMGR=ERROR": message("ERROR"), "AT+CMGR=ready": message("ready"),
    });
    let Some((_sim, mut rig)) = firmware("", answers) else { return };
    rig.run("AT+COPS=?").has(json!({"output": "+COPS: 1\n\nOK", "kernel": ["NO CARRIER"], "failed": null}));
    rig.run("AT+GMR").has(json!({"status": "done", "output": "1.0\nOK"}));
    for text in ["OK", "ERROR", "ready"] {
        let output = format!("+CMGR: 1\n{text}\n\nOK");
        rig.run(&format!("AT+CMGR={text}")).has(json!({"output": output, "failed": null, "events": []}));
    }
}

#[test]
fn a_modems_command_that_was_left_running_blocks_no_later_process() {
    let Some((_sim, mut rig)) = firmware("", json!({"AT": "OK\r\n", "AT+CSQ": "+CSQ: 1\r\n\r\nOK\r\n"})) else {
        return;
    };
    rig.run("AT").has(json!({"status": "done"}));
    rig.call("console_run", json!({"command": "AT+MUTE", "timeout_ms": 1000})).has(json!({"status": "running"}));
    rig.leave();
    let (exit_code, stdout, stderr) = rig.home.run(&["run", "sim", "AT+CSQ"]);
    assert_eq!((exit_code, stdout.as_str()), (0, "+CSQ: 1\n\nOK\n"), "{stderr}");
}
