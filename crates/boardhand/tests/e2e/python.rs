//! Scripts of several lines at Python's and MicroPython's prompt.

use boardhand_sim::{Fault, Wire};
use boardhand_testbed::{Firmware, FirmwareKind, program, require};
use serde_json::json;

use crate::rig::{Rig, behind};

/// Its `def` has a blank line and tabs, and it is indented as a whole but for the rest of its string.
const SCRIPT: &str = "\r\n  def f(x):\r\n  \ty = 2 * x\r\n\r\n  \tif y:\r\n  \t\treturn y  # it's even\r\n  \
    s = '''a\r\n b\\\\'''\r\n  for n in range(2):\r\n    print(f(n + 1), repr(s))\r\n  print('25° 温')\r\n  [f(21),\r\n0]\r\n";
const OUTPUT: &str = "2 'a\\n b\\\\'\n4 'a\\n b\\\\'\n25° 温\n[42, 0]";
pub const OUR_NAMES: &str = "[name for name in globals() if 'board' + 'hand' in name]";

/// The real MicroPython of a micro:bit, as the default board.
pub fn microbit() -> Option<(Firmware, Rig)> {
    let board = require(Firmware::start_at_prompt(FirmwareKind::MicroPython))?;
    let rig = Rig::new(&format!("devices: {{bit: {{serial: {{port: '{}'}}}}}}", board.serial().display()));
    Some((board, rig))
}

#[track_caller]
pub fn prints(rig: &mut Rig, command: &str, output: &str) {
    rig.run(command).has(json!({"status": "done", "executed": "yes", "failed": null, "output": output}));
}

/// About 45 bytes for each `count`.
fn long_script(count: usize) -> String {
    let statements = (0..count).map(|n| format!("if total >= 0:\n    total += {n}  # step {n:03}\n"));
    format!("total = 0\n{}total", String::from_iter(statements))
}

fn runs_scripts(rig: &mut Rig) {
    prints(rig, SCRIPT, OUTPUT);
    prints(rig, "_, f(2)", "([42, 0], 4)");
    rig.run("print('before')\n\n1 // 0\nprint('after')")
        .has(json!({"status": "done", "failed": true}))
        .mentions("output", "before\nTraceback")
        .mentions("output", "line 3");
    prints(rig, &long_script(80), "3160");
    rig.run(&format!("s = 0\n{}\nif s", long_script(80)))
        .has(json!({"failed": true}))
        .mentions("output", "SyntaxError");
    prints(rig, &format!("len(s)\nlen(s), {OUR_NAMES}"), "(5, [])");
    let history = rig.call("console_read", json!({"cursor": 0}));
    assert!(history.output().contains(">>> def f(x):...\n2 'a") && !history.output().contains("exec("), "{history}");
}

fn runs_scripts_behind_a_faulty_wire(name: &str) {
    let Some(python) = require(program(name)) else { return };
    let faults = vec![Fault::drop("return y"), Fault::replace("2 *", b'\r')];
    let (sim, mut rig) = behind(Wire { faults, ..Wire::default() }, python);
    runs_scripts(&mut rig);
    assert_eq!(sim.record().damaged, 2);
}

#[test]
fn python_runs_scripts() {
    runs_scripts_behind_a_faulty_wire("python3");
}

#[test]
fn micropython_runs_scripts() {
    runs_scripts_behind_a_faulty_wire("micropython");
}

#[test]
fn a_microbit_runs_scripts_as_far_as_its_heap_goes() {
    let Some((_board, mut rig)) = microbit() else { return };
    runs_scripts(&mut rig);
    prints(&mut rig, "ord('°')", "176");
    rig.run(&long_script(300)).has(json!({"executed": "no"})).mentions("error", "memory");
    prints(&mut rig, &format!("total, {OUR_NAMES}"), "(3160, [])");
}

#[test]
fn a_local_python_runs_scripts() {
    let Some(python) = require(program("python3")) else { return };
    let mut rig = Rig::local();
    rig.call("console_open", json!({"target": "pty", "command": python}));
    rig.run_in("pty_1", SCRIPT).has(json!({"status": "done", "output": OUTPUT}));
}
