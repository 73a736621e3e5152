//! The calls that follow a reboot or a power command.

use std::fs;

use boardhand_sim::{Start, Wire};
use boardhand_testbed::{Board, require};
use serde_json::json;

use crate::rig::{LOGIN, Rig, board_at, config, sim};

#[test]
fn ssh_follows_the_callers_own_reboot_and_refuses_after_any_other() {
    let Some(board) = require(Board::start()) else { return };
    let mut rig = Rig::new(&format!("{}    power: {{reset: {:?}}}\n", board.config(), board.reset_command()));
    rig.call("board_power", json!({"action": "reset", "timeout_ms": 200_000})).has(json!({"state": "login"}));
    let ssh = |command: &str| json!({"session": "board/ssh", "command": command, "timeout_ms": 200_000});
    let boot_id = |rig: &mut Rig| {
        rig.call("console_run", ssh("cat /proc/sys/kernel/random/boot_id"))
            .has(json!({"exit_code": 0}))
            .output()
            .to_owned()
    };
    let mut ids = vec![boot_id(&mut rig)];
    // The first says goodbye to the connection, and the second does not.
    for reboot in ["reboot", "reboot -f"] {
        rig.run(reboot).has(json!({"executed": "yes"}));
        ids.push(boot_id(&mut rig));
    }
    rig.call("console_run", ssh("reboot")).has(json!({"executed": "yes"}));
    ids.push(boot_id(&mut rig));

    fs::write(rig.home.path().join("small"), "text").unwrap();
    rig.call("board_enter", json!({"reboot": true, "timeout_ms": 200_000})).has(json!({"state": "shell"}));
    let push = json!({"direction": "push", "local": "small", "remote": "/tmp/", "timeout_ms": 200_000});
    rig.call("board_transfer", push).has(json!({"status": "done", "session": "ssh_1"}));
    ids.push(boot_id(&mut rig));
    // The reply comes before the reset, and while the console is busy.
    rig.call("console_run", json!({"command": "sleep 100", "timeout_ms": 0})).has(json!({"status": "running"}));
    rig.call("board_power", json!({"action": "reset", "timeout_ms": 0})).has(json!({"status": "running"}));
    ids.push(boot_id(&mut rig));
    rig.run("echo serial").gives("serial", 0);
    ids.dedup();
    assert_eq!(ids.len(), 6, "{ids:?}");

    board.reset();
    board.wait_for("login: ");
    rig.call("console_run", ssh("true")).fails("board_changed");

    rig.call("console_run", ssh("true")).gives("", 0);
    rig.call("console_run", json!({"session": "board/ssh", "command": "sleep 100", "timeout_ms": 0}));
    rig.call("console_run", ssh("true")).fails("busy").mentions("error", "console_open board/ssh gives a second shell");
    rig.call("console_open", json!({"target": "board/ssh"})).has(json!({"session": "ssh_2"}));
    rig.run_in("ssh_2", "echo free").gives("free", 0);
}

#[test]
fn a_command_runs_after_a_power_command_that_has_reset_nothing() {
    for timeout_ms in [0, 45_000] {
        let sim = sim(board_at(Start::Login));
        let mut rig = Rig::new(&config(&sim, LOGIN, "power: {reset: ['true']}"));
        rig.run("echo before").gives("before", 0);
        let reply = rig.call("board_power", json!({"action": "reset", "timeout_ms": timeout_ms}));
        if timeout_ms > 0 {
            reply.mentions("notes", "may not have been reset");
        }
        rig.call("console_run", json!({"command": "echo after", "timeout_ms": 25_000})).gives("after", 0);
    }
}

#[test]
fn a_reboot_that_fails_offers_the_boards_power() {
    let Some(ash) = crate::rig::shell("ash") else { return };
    let (sim, _) = crate::rig::behind(Wire::default(), ash);
    for (power, offer) in [("power: {reset: ['true']}", "board_power resets it"), ("", "`power` lets board_power")] {
        let mut rig = Rig::new(&config(&sim, "", &format!("rebootCommand: 'false', {power}")));
        rig.run("/nowhere/reboot").has(json!({"exit_code": 127})).mentions("notes", offer);
    }
}
