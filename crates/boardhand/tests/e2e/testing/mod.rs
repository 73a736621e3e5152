//! `boardhand test` and `board_test`, and the test reports in other replies.

mod bisect;
mod board;
mod drafts;
mod files;
mod firmware;
mod repeats;
mod scripts;
mod values;
mod verdicts;

use std::{fs, path::Path, process::Command};

use boardhand_sim::{Sim, Wire};
use boardhand_testbed::{mcp::Reply, python, require};
use serde_json::{Value, json};

use crate::rig::{AT_PROMPT, Home, Rig, behind_with, shell};

/// A real BusyBox ash as the board `sim`, and a server that has not opened it.
fn ash() -> Option<(Sim, Rig)> {
    Some(behind_with(Wire::default(), shell("ash")?, AT_PROMPT))
}

/// Calls `board_test`, and follows it to its verdict.
#[track_caller]
fn run(rig: &mut Rig, arguments: Value) -> Reply {
    let mut reply = rig.call("board_test", arguments);
    while reply["status"] == "running" {
        reply = rig.call("console_wait", json!({"timeout_ms": 120_000}));
    }
    reply
}

/// The same for steps in YAML.
#[track_caller]
fn steps(rig: &mut Rig, yaml: &str) -> Reply {
    run(rig, json!({"steps": yaml}))
}

/// Runs `yaml` as `t.yaml` on the command line. Returns the exit code, and stdout with stderr.
#[track_caller]
fn command_line(home: &Home, yaml: impl AsRef<[u8]>, flags: &[&str]) -> (i32, String) {
    fs::write(home.path().join("t.yaml"), yaml).unwrap();
    let (code, stdout, stderr) = home.run(&[&["test", "t.yaml"], flags].concat());
    (code, stdout + &stderr)
}

#[track_caller]
fn assert_ends((code, told): (i32, String), expected: i32, words: &[&str]) -> String {
    assert!(
        code == expected && words.iter().all(|words| told.contains(words)),
        "{code}, not {expected} {words:?}:\n{told}"
    );
    told
}

/// What the `reports` environment's Python prints for `script`, as JSON.
fn python(script: &str, arguments: &[&Path]) -> Option<Value> {
    let python = require(python::environment("reports"))?.join("python");
    let output = Command::new(python).args(["-c", script]).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(serde_json::from_slice(&output.stdout).unwrap())
}

/// Each case of a JUnit file, as junitparser reads it.
fn junit_cases(file: &Path) -> Option<Vec<Value>> {
    let script = "import json, sys, junitparser
print(json.dumps([
    {'suite': suite.name, 'name': case.name, 'console': case.system_out, 'result': type(result).__name__,
     **({'type': result.type, 'message': result.message, 'text': result.text} if result is not None else {})}
    for suite in junitparser.JUnitXml.fromfile(sys.argv[1]) for case in suite for result in case.result or [None]]))";
    Some(python(script, &[file])?.as_array().unwrap().clone())
}

fn results(cases: &[Value]) -> Vec<&str> {
    cases.iter().map(|case| case["result"].as_str().unwrap().trim_end_matches("Type")).collect()
}

#[track_caller]
fn assert_holds(text: &Value, words: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(words)), "no {words:?} in {text}");
}
