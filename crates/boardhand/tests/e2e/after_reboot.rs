//! The calls that follow a reboot or a power command.

use std::fs;

use boardhand_sim::{Start, Wire};
use boardhand_testbed::{Board, require};
use serde_json::json;

use crate::rig::{Home, LOGIN, Rig, Wicket, board_at, booted, config, sim};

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

    // A file that had landed before the reboot would be gone.
    fs::write(rig.home.path().join("small"), "text").unwrap();
    let push = json!({"direction": "push", "local": "small", "remote": "/tmp/", "timeout_ms": 200_000});
    rig.call("console_run", ssh("reboot")).has(json!({"executed": "yes"}));
    rig.call("board_transfer", push.clone()).has(json!({"status": "done", "session": "ssh_1"}));
    ids.push(boot_id(&mut rig));
    rig.call("console_run", ssh("cat /tmp/small")).gives("text", 0);

    rig.call("board_enter", json!({"reboot": true, "timeout_ms": 200_000})).has(json!({"state": "shell"}));
    rig.call("board_transfer", push).has(json!({"status": "done", "session": "ssh_1"}));
    ids.push(boot_id(&mut rig));
    // The reply comes before the reset, and while the console is busy.
    rig.call("console_run", json!({"command": "sleep 100", "timeout_ms": 0})).has(json!({"status": "running"}));
    rig.call("board_power", json!({"action": "reset", "timeout_ms": 0})).has(json!({"status": "running"}));
    ids.push(boot_id(&mut rig));
    rig.run("echo serial").gives("serial", 0);
    ids.dedup();
    assert_eq!(ids.len(), 7, "{ids:?}");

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
    for (timeout_ms, note) in [(0, None), (4000, Some("too short to tell")), (45_000, Some("may not have been reset"))]
    {
        let sim = sim(board_at(Start::Login));
        let mut rig = Rig::new(&config(&sim, LOGIN, "power: {reset: ['true']}"));
        rig.run("echo before").gives("before", 0);
        let reply = rig.call("board_power", json!({"action": "reset", "timeout_ms": timeout_ms}));
        assert!(!reply.to_string().contains("still booting"), "{reply}");
        if let Some(note) = note {
            reply.mentions("notes", note);
        }
        rig.call("console_run", json!({"command": "echo after", "timeout_ms": 25_000})).gives("after", 0);
    }
}

#[test]
fn what_the_old_system_goes_on_printing_or_running_is_told_as_such() {
    for is_restarted in [false, true] {
        let sim = sim(board_at(Start::Login));
        let mut rig = Rig::new(&config(&sim, LOGIN, "power: {reset: ['true']}"));
        rig.run("echo before").gives("before", 0);
        if is_restarted {
            rig.restart();
        }
        rig.call("board_power", json!({"action": "reset", "wait_for": "ready", "timeout_ms": 0}));
        while rig.call("console_wait", json!({"timeout_ms": 100}))["status"] == "running" {}
        sim.print("\r\nready\r\n");
        rig.call("console_wait", json!({})).has(json!({"status": "matched"})).mentions("notes", "No boot was seen");
    }

    let Some(ash) = crate::rig::shell("ash") else { return };
    let (sim, _) = crate::rig::behind(Wire::default(), ash);
    let mut rig = Rig::new(&config(&sim, "", "power: {reset: ['true']}"));
    let call = rig.begin("console_run", json!({"command": "echo begun; sleep 100", "timeout_ms": 60_000}));
    rig.wait_for("begun\\n");
    rig.call("board_power", json!({"action": "reset", "timeout_ms": 0}));
    rig.finish(call).fails("cancelled").mentions("error", "had been entered");
}

#[test]
fn the_command_line_after_a_reboot_by_ssh_cannot_reach_the_old_system() {
    let Some(board) = booted() else { return };
    let home = Home::new(&board.config());
    let boot_id = || home.run(&["run", "board/ssh", "cat /proc/sys/kernel/random/boot_id"]);
    let (code, old, told) = boot_id();
    assert_eq!(code, 0, "{told}");
    assert_eq!(home.run(&["run", "board/ssh", "reboot"]).0, 0);
    assert_ne!(boot_id().1, old);
}

#[test]
fn a_serial_command_waits_for_a_reset_that_is_under_way() {
    let sim = sim(board_at(Start::Login));
    let mut rig = Rig::new(&config(&sim, LOGIN, "power: {reset: [sh, -c, 'echo begun >wicket; cat wicket']}"));
    let wicket = Wicket::new(&rig.home, "wicket");
    rig.run("mark=old").gives("", 0);
    rig.call("board_power", json!({"action": "reset", "timeout_ms": 0})).has(json!({"status": "running"}));
    assert_eq!(wicket.hear(), "begun");
    let call = rig.begin("console_run", json!({"command": "echo ${mark-new}", "timeout_ms": 60_000}));
    rig.call("board_list", json!({}));
    sim.reset();
    wicket.say("done");
    rig.finish(call).gives("new", 0);
}

#[test]
fn a_reboot_that_fails_offers_the_boards_power() {
    let Some(ash) = crate::rig::shell("ash") else { return };
    let (sim, _) = crate::rig::behind(Wire::default(), ash);
    for (power, offer) in [("power: {reset: ['true']}", "board_power resets it"), ("", "`power` lets board_power")] {
        let mut rig = Rig::new(&config(&sim, "", &format!("rebootCommand: 'false', {power}")));
        rig.run("/nowhere/reboot").has(json!({"exit_code": 127})).mentions("notes", offer);
        let entered = rig.call("board_enter", json!({"reboot": true}));
        assert!(
            entered["error"].to_string().contains("exit code 1") && entered.to_string().contains(offer),
            "{entered}"
        );
    }
}
