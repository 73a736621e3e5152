//! A shell that ends or is replaced, which a serial line does not show.

use boardhand_sim::{Board, Start, Wire};
use boardhand_testbed::{program, require};
use serde_json::json;

use crate::rig::{Home, Rig, behind, board_at, booted, on_every_shell, shell, sim};

on_every_shell!(a_command_is_not_run_in_the_next_shell, a_shell_that_ends_tells_its_code);

fn a_command_is_not_run_in_the_next_shell(shell: Vec<String>) {
    let (sim, mut rig) = behind(Wire::default(), shell);
    let respawn = |rig: &mut Rig| {
        sim.reset();
        rig.wait_for("[#$%] $");
    };
    let during_release = |rig: &mut Rig| {
        rig.call("console_control", json!({"action": "release"}));
        sim.reset();
        rig.call("console_control", json!({"action": "reclaim"})).has(json!({"error": null}));
        rig.wait_for("[#$%] $");
    };
    let nested_shell_dies = |rig: &mut Rig| {
        rig.run("sh").has(json!({"status": "done"}));
        rig.run("(until [ -e ~/.go ]; do sleep 0.1; done; kill -9 $$) &").has(json!({"exit_code": 0}));
        std::fs::write(sim.home().join(".go"), "").unwrap();
        rig.call("console_wait", json!({"pattern": "(?i)killed"}));
    };
    let followed_by_a_key = |rig: &mut Rig| {
        respawn(rig);
        rig.call("console_send", json!({"enter": true}));
    };
    let while_nobody_runs = |rig: &mut Rig| {
        rig.call("console_close", json!({}));
        sim.reset();
        rig.restart();
    };
    rig.run("mkdir build; touch x").gives("", 0);
    for replace in
        [&respawn as &dyn Fn(&mut Rig), &during_release, &followed_by_a_key, &while_nobody_runs, &nested_shell_dies]
    {
        rig.run("cd build").gives("", 0);
        // Otherwise the old shell's prompt would end a wait for the new one's.
        rig.call("console_read", json!({}));
        replace(&mut rig);
        rig.run("rm -f ./x").fails("board_changed").has(json!({"executed": "no"}));
        rig.run("cd; ls").has(json!({"exit_code": 0})).mentions("output", "x");
    }
}

fn a_shell_that_ends_tells_its_code(shell: Vec<String>) {
    let respawns = ["sh", "-c", r#"set -m; while :; do "$@"; echo Welcome; done"#, "sh"].map(String::from);
    let (_sim, mut rig) = behind(Wire::default(), [respawns.to_vec(), shell].concat());
    for (command, code) in [
        ("echo x; exit 7", 7),
        ("echo x; exec false", 1),
        ("echo x; if :; then exec false >log; fi", 1),
        ("echo x; set -e; (exit 3); echo y", 3),
    ] {
        rig.run(command).gives("x", code).mentions("notes", "ended its shell");
    }
}

#[test]
fn a_shell_that_ends_by_surprise_is_not_taken_for_the_next() {
    let sim = sim(Board { login: None, ..board_at(Start::Shell) });
    let mut rig = Rig::on(&sim, "");
    rig.run("cd /usr; set -e; false").gives("", 1).has(json!({"state": "shell"}));
    rig.run("touch ran").fails("board_changed").has(json!({"executed": "no"}));
    rig.run("trap - EXIT; exit 3").fails("board_changed").has(json!({"executed": "yes", "exit_code": null}));
    rig.run("ls").gives("", 0);
}

#[test]
fn a_file_is_not_pushed_into_the_next_shells_folder() {
    let Some(ash) = shell("ash") else { return };
    let (sim, mut rig) = behind(Wire::default(), ash);
    std::fs::write(rig.home.path().join("x"), "new").unwrap();
    rig.run("mkdir build; cd build").gives("", 0);
    sim.reset();
    rig.wait_for("# $");
    rig.call("board_transfer", json!({"direction": "push", "local": "x", "remote": "x"})).fails("board_changed");
    assert!(!sim.home().join("x").exists());
}

#[test]
fn a_repl_that_an_earlier_process_started_ends_with_its_code() {
    let (Some(bash), Some(python)) = (shell("bash"), require(program("python3"))) else { return };
    let (_sim, mut rig) = behind(Wire::default(), bash);
    rig.run(&python.join(" ")).has(json!({"status": "needs_input"}));
    rig.restart();
    rig.run("exit(3)").gives("", 3);
}

#[test]
fn a_bootloader_is_not_taken_for_the_same_after_a_gap() {
    let sim = sim(board_at(Start::Bootloader));
    let mut rig = Rig::on(&sim, "");
    rig.run("setenv address 0x80000").has(json!({"status": "done"}));
    sim.unplug();
    sim.replug();
    rig.await_event("reconnected");
    rig.run("echo $address").fails("board_changed").has(json!({"executed": "no"}));
    rig.run("echo again").has(json!({"status": "done", "output": "again"}));
}

#[test]
fn the_real_boards_shell_ends_with_its_code_and_is_missed_when_gone() {
    let Some(board) = booted() else { return };
    let home = Home::new(&board.config());
    for (command, code) in [("echo x; exit 7", 7), ("echo x; exec false", 1), ("echo x; set -e; false", 1)] {
        let (exited, stdout, stderr) = home.run(&["run", "board", command]);
        assert_eq!((exited, stdout.as_str()), (code, "x\n"), "{command}: {stderr}");
    }

    let mut rig = Rig::new(&board.config());
    rig.run("cd /tmp").gives("", 0);
    rig.call("console_control", json!({"action": "release"}));
    board.reset();
    board.wait_for("login: ");
    // Somebody else logs in, so that all looks as it did.
    Rig::new(&board.config()).run("touch x").gives("", 0);
    rig.call("console_control", json!({"action": "reclaim"})).has(json!({"error": null}));
    rig.run("rm -f ./x").fails("board_changed").has(json!({"executed": "no"}));
    rig.run("ls x").gives("x", 0);
}
