//! The suites in `browser/`, each given a server. `cargo xtask browser` installs what they need.

use std::fs;

use boardhand_testbed::{Board, gdb_multiarch, node, repository, require};
use serde_json::json;

use super::{Agent, STATELESS, Served};
use crate::rig::Home;

fn passes(suite: &str, served: &Served) {
    let Some(mut node) = require(node("node")) else { return };
    node.args(["--test-reporter=spec", suite]).current_dir(repository().join("browser"));
    assert!(node.env("BOARDHAND_URL", served.site.url()).status().unwrap().success());
}

#[test]
#[ignore = "needs Node and Chromium: cargo xtask browser"]
fn the_console_works_in_chromium() {
    let (Some(gdb), Some(board)) = (require(gdb_multiarch()), require(Board::start())) else { return };
    // The suite types a command that crashes a kernel, so this machine's shell must stay out of its reach.
    let debug = format!("    debug: {{gdb: '{}', connect: '127.0.0.1:{}'}}\n", gdb.display(), board.gdb_port());
    let served = Served::new(&(board.config() + &debug + "tools: {console_close: {enabled: false}}"));
    let agent = Agent::new(&served.site, "agent", STATELESS);
    agent.call("console_open", json!({}));
    board.resume();
    assert_eq!(agent.call("board_enter", json!({"timeout_ms": 110_000}))["state"], "shell");
    passes("console.test.js", &served);
}

#[test]
#[ignore = "needs Node: cargo xtask browser"]
fn the_official_conformance_scenarios_pass() {
    let home = Home::new("resourcesDir: .");
    fs::write(home.path().join("resources-list.json"), r#"[{"uri": "file:///pins.md", "name": "pins"}]"#).unwrap();
    fs::write(home.path().join("pins.md"), "1: ground").unwrap();
    passes("conformance.test.js", &Served::with(home, &[]));
}
