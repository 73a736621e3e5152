//! However a client or gdb leaves, the target runs on.

use std::{fs, path::Path};

use boardhand_testbed::{Firmware, FirmwareKind, require};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{Bench, eventually, meter};
use crate::rig::Rig;

/// The processes that `pid` has started, theirs included.
pub(super) fn descendants(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        Vec::from_iter(threads.map(|thread| fs::read_to_string(thread.path().join("children")).unwrap_or_default()));
    let children = lists.iter().flat_map(|list| list.split_whitespace()).map(|child| child.parse().unwrap());
    children.flat_map(|child| [child].into_iter().chain(descendants(child))).collect()
}

/// One that nobody has reaped has no command line.
pub(super) fn command_line(pid: u32) -> String {
    fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default()
}

pub(super) fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

fn gdb_of(rig: &Rig) -> u32 {
    descendants(rig.pid()).into_iter().find(|pid| command_line(*pid).contains("--interpreter")).expect("gdb runs")
}

#[test]
fn a_server_that_ends_in_any_way_leaves_the_target_running_with_no_breakpoint() {
    let (Some(bench), Some(meter)) = (Bench::new(), require(Firmware::start(FirmwareKind::Meter))) else { return };
    let bench = bench.at(&meter, meter.gdb_port());
    drop(bench.boot(&meter));
    for (ending, is_halted) in
        [None, Some(Signal::TERM), Some(Signal::KILL)].into_iter().flat_map(|it| [(it, true), (it, false)])
    {
        let mut rig = Rig::new(&bench.config());
        match is_halted {
            true => assert!(rig.stops(json!({"action": "halt"}), "halted")["state"] == "halted" && !meter.is_running()),
            false => rig.arm(json!({"until": "sum_to", "watch": "line[0]"})),
        }
        let (started, folder) = (descendants(rig.pid()), fs::read_link(format!("/proc/{}/cwd", gdb_of(&rig))).unwrap());
        ending.into_iter().for_each(|ending| signal(rig.pid(), ending));
        rig.leave();
        eventually("gdb ends", || started.iter().all(|pid| command_line(*pid).is_empty()));
        assert!(meter.is_running() && !Path::new(&folder).exists(), "{ending:?}");
        assert_eq!(rig.home.run(&["run", "mcu", "sum 3"]).1, "sum 6\n", "{ending:?}");
    }
}

#[test]
fn a_gdb_that_dies_leaves_it_running_and_the_next_call_starts_another() {
    let Some((meter, mut rig)) = meter() else { return };
    rig.stops(json!({"action": "halt"}), "halted");
    signal(gdb_of(&rig), Signal::KILL);
    eventually("it is let go", || rig.call("board_list", json!({}))["sessions"][0]["state"] != "halted");
    eventually("it runs", || meter.is_running());
    rig.run("count").has(json!({"output": "count 1"})).mentions("notes", "gdb has exited");
    rig.inspect(json!({})).has(json!({"status": "done", "notes": ["The target is running again."]}));
}

#[test]
fn a_look_that_is_cancelled_leaves_it_running() {
    let Some((_meter, mut rig)) = meter() else { return };
    for pause in 0..20 {
        let id = rig.begin("debug_inspect", json!({}));
        // So that it is cancelled at another point each time.
        std::thread::sleep(std::time::Duration::from_millis(pause));
        rig.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
    }
    assert_eq!(rig.value("settings.limit"), "100");
    rig.run("count").has(json!({"status": "done", "output": "count 1"}));
}
