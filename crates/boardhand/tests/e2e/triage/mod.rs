//! Crash records, symbols, boots and saved logs.

mod boots;
mod crashes;
mod old_lines;
mod real_board;
mod symbols;

use std::{fs, process::Output};

use serde_json::Value;

use crate::rig::Home;

/// `boardhand triage` on a file that holds `log`.
fn triage(home: &Home, log: impl AsRef<[u8]>, arguments: &[&str]) -> Output {
    fs::write(home.path().join("saved.log"), log).unwrap();
    home.command().args(["triage", "saved.log"]).args(arguments).output().unwrap()
}

fn json_of(output: Output) -> Value {
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The field `name` of each item in `list`.
fn each(list: &Value, name: &str) -> Value {
    list.as_array().unwrap_or_else(|| panic!("{list} is no list")).iter().map(|item| item[name].clone()).collect()
}
