//! A target that a client over HTTP has halted.

use boardhand_testbed::{Firmware, FirmwareKind, require};
use serde_json::json;

use super::{Agent, STATELESS, Served};
use crate::{debug::Bench, host::eventually};

#[test]
fn it_runs_again_when_its_client_leaves_with_a_word_or_without() {
    let (Some(bench), Some(meter)) = (Bench::new(), require(Firmware::start_at_prompt(FirmwareKind::Meter))) else {
        return;
    };
    let bench = bench.at(&meter, meter.gdb_port());
    let served = Served::new(&bench.config());
    let (agent, other) = (Agent::new(&served.site, "a", "2025-11-25"), Agent::new(&served.site, "b", "2025-11-25"));
    assert_eq!(agent.call("debug_run", json!({"action": "halt"}))["state"], "halted");
    assert_eq!(other.call("console_read", json!({}))["stop"]["reason"], "halted", "each client hears of a stop");
    served.site.ask("DELETE", "/mcp", &other.headers(), "");
    assert!(agent.call("debug_inspect", json!({}))["state"] == "halted" && !meter.is_running());
    served.site.ask("DELETE", "/mcp", &agent.headers(), "");
    eventually("it runs", || meter.is_running());
    drop(served);

    let served = Served::new(&Bench { debug: format!("haltLimitMs: 500, {}", bench.debug), ..bench }.config());
    let (vanishing, watcher) = (Agent::new(&served.site, "a", STATELESS), Agent::new(&served.site, "b", STATELESS));
    assert_eq!(vanishing.call("debug_run", json!({"action": "halt"}))["stop"]["reason"], "halted");
    eventually("it is let go", || {
        watcher.call("board_events", json!({"wait_ms": 1000}))["events"].to_string().contains("detached")
    });
    assert!(meter.is_running());
}
