//! A board's serial console is captured while its other links are used.

use std::fs::File;

use boardhand_sim::{Sim, Start};
use boardhand_testbed::{
    require,
    sshd::{Options, Sshd, USER},
};
use serde_json::json;

use crate::rig::{Rig, board_at, booted, config, sim};

const NOBODY: &str = "Nobody is watching sim's serial console";

/// A board of two links, with more settings for the device.
pub fn two_links(device: &str) -> Option<(Sim, Sshd, String)> {
    let (sshd, sim) = (require(Sshd::start(Options::default()))?, sim(board_at(Start::Shell)));
    let ssh = json!({"host": "127.0.0.1", "port": sshd.port(), "username": USER, "password": sshd.password()});
    let config = config(&sim, "", &format!("ssh: {ssh}, {device}"));
    Some((sim, sshd, config))
}

#[test]
fn a_panic_is_seen_though_only_ssh_has_been_used() {
    let Some(board) = booted() else { return };
    let mut rig = Rig::new(&board.config());
    // QEMU takes a second to notice that its PTY has a reader.
    let died = rig.run_in("board/ssh", "sleep 2; echo c >/proc/sysrq-trigger");
    died.has(json!({"session": "ssh_1", "status": "crashed"})).mentions("alerts", "sysrq triggered crash");
    rig.call("console_read", json!({"session": "board/serial"})).mentions("output", "write_sysrq_trigger");
}

#[test]
fn a_console_that_cannot_be_had_is_said_to_be_unwatched_until_it_can() {
    let Some((sim, _sshd, config)) = two_links("") else { return };
    let (mut rig, holder) = (Rig::new(&config), File::open(sim.port()).unwrap());
    holder.lock().unwrap();
    rig.run_in("sim/ssh", "true").gives("", 0).mentions("notes", NOBODY).mentions("notes", "in use");
    rig.call("console_wait", json!({"session": "ssh_1", "quiet_ms": 0})).mentions("notes", NOBODY);
    let cli = rig.home.command().args(["run", "sim/ssh", "sleep 1"]).output().unwrap();
    assert!(cli.status.success() && String::from_utf8_lossy(&cli.stderr).matches(NOBODY).count() == 1, "{cli:?}");

    holder.unlock().unwrap();
    rig.run_in("ssh_1", "true").has(json!({"notes": []}));
    sim.kernel_line("Out of memory: Killed process 7 (camd)");
    rig.call("board_events", json!({"wait_ms": 60_000})).mentions("alerts", "oom");
    assert_eq!(sim.record().received, b"");

    rig.call("console_control", json!({"session": "serial_1", "action": "release"}));
    rig.run_in("ssh_1", "true").mentions("notes", NOBODY).mentions("notes", "released");
}

#[test]
fn auto_open_false_leaves_the_port_alone() {
    let Some((_sim, _sshd, config)) = two_links("autoOpen: false") else { return };
    let mut rig = Rig::new(&config);
    rig.run_in("sim/ssh", "true").has(json!({"notes": []}));
    assert_eq!(rig.call("board_list", json!({"kind": "sessions"}))["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn the_first_to_open_a_captured_console_gets_the_settings_asked_for() {
    for (settings, bytes) in
        [(json!({"line_ending": "lf"}), &b"\xe6\xb8\xa9\n"[..]), (json!({"encoding": "gbk"}), b"\xce\xc2\r")]
    {
        let Some((sim, _sshd, config)) = two_links("") else { return };
        let mut rig = Rig::new(&config);
        rig.run_in("sim/ssh", "true").gives("", 0);
        rig.call("console_open", settings).mentions("notes", "Capturing");
        rig.call("console_send", json!({"text": "温", "enter": true}));
        sim.wait_until(|record| record.received.len() >= bytes.len());
        assert_eq!(sim.record().received, bytes);
    }
}
