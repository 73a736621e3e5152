//! `board_flash`, with shell scripts for flashers and the simulated board on their port.

use std::fs;

use boardhand_sim::{Sim, Start};
use serde_json::json;

use crate::{
    rig::{AT_PROMPT, Home, LOGIN, Rig, Wicket, board_at, config, sim},
    sharing::second_server,
};

/// Takes the port for itself, as esptool does, and goes on when the test lets it.
const FLASHER: &str = r#"
exec 3<>"$1" && flock -n 3 || exit 9
printf 'Writing 10%%\rWriting 100%%\n'
echo "$2" >started; read -r word <finish
echo "Hash of $(cat "$2") verified"; echo done >finished"#;

fn bench(recipes: &str) -> (Sim, Rig, [Wicket; 3]) {
    let sim = sim(board_at(Start::Shell));
    let app = "app: {command: [sh, flasher, '{port}', '{image}']";
    let rig = Rig::new(&config(
        &sim,
        &format!("{LOGIN}, {AT_PROMPT}"),
        &format!("flash: {{{app}{recipes}}}, power: {{reset: [sh, -c, 'echo >relay']}}"),
    ));
    fs::write(rig.home.path().join("flasher"), FLASHER).unwrap();
    fs::write(rig.home.path().join("app.bin"), "v2").unwrap();
    let wickets = ["started", "finish", "relay"].map(|name| Wicket::new(&rig.home, name));
    (sim, rig, wickets)
}

#[test]
fn the_port_is_lent_and_the_boot_is_captured() {
    let (sim, mut rig, [started, finish, relay]) = bench(", reset: true}");
    let name = "-a b; $(touch oops) 固件.bin";
    fs::write(rig.home.path().join(name), "v3").unwrap();
    rig.run("true").gives("", 0);
    rig.call("board_flash", json!({"image": name, "timeout_ms": 0})).has(json!({"status": "running"}));
    assert_eq!(started.hear(), rig.home.path().canonicalize().unwrap().join(name).to_str().unwrap());
    rig.call("console_wait", json!({"timeout_ms": 0}))
        .has(json!({"status": "running", "program_output": "Writing 100%"}));
    rig.run("true").fails("busy");
    rig.call("board_power", json!({"action": "reset"})).fails("busy");
    rig.call("board_enter", json!({"recover": true})).fails("busy");
    rig.call("console_control", json!({"action": "reclaim"})).fails("busy");

    let call = rig.begin("console_wait", json!({"timeout_ms": 120_000}));
    finish.say("go");
    relay.hear();
    sim.reset();
    rig.finish(call)
        .has(json!({"status": "done", "program_exit_code": 0, "state": "login"}))
        .has(json!({"program_output": "Writing 100%\nHash of v3 verified"}))
        .mentions("output", "U-Boot 20");
    rig.run("echo new").gives("new", 0);
    assert!(!rig.home.path().join("oops").exists());
}

#[test]
fn a_flasher_outlives_the_server() {
    let (_sim, mut rig, [started, finish, _]) = bench("}");
    let finished = Wicket::new(&rig.home, "finished");
    rig.call("board_flash", json!({"image": "app.bin", "timeout_ms": 0})).has(json!({"status": "running"}));
    started.hear();
    assert!(rig.leave().success());
    finish.say("go");
    assert_eq!(finished.hear(), "done");
}

#[test]
fn no_other_server_disturbs_a_flasher_even_when_its_own_has_left() {
    for is_hosts in [true, false] {
        let (_sim, mut rig, [started, finish, _]) = bench("}");
        let finished = Wicket::new(&rig.home, "finished");
        let mut other = second_server(&rig.home);
        let order = if is_hosts { [&mut *rig, &mut other] } else { [&mut other, &mut *rig] };
        order.into_iter().for_each(|server| drop(server.run("true").gives("", 0)));
        rig.call("board_flash", json!({"image": "app.bin", "timeout_ms": 0})).has(json!({"status": "running"}));
        started.hear();
        for has_left in [false, true] {
            assert!(!has_left || rig.leave().success());
            other.call("board_power", json!({"action": "reset"})).fails("busy");
            other.call("console_control", json!({"action": "reclaim"})).mentions("error", "lent to a flasher");
        }
        finish.say("go");
        assert_eq!(finished.hear(), "done");
        other.await_event("reconnected");
        other.run("echo back").gives("back", 0);
    }
}

#[test]
fn a_flasher_that_fails_or_hangs_gives_the_port_back() {
    let recipes = "}, bad: {command: [sh, -c, 'echo No chip >&2; exit 2']}, slow: {command: [sleep, 1000], timeoutMs: 50}, \
                   absent: {command: [no-such-flasher]}";
    let (_sim, mut rig, [started, ..]) = bench(recipes);
    let mut flash = |arguments| {
        let reply = rig.call("board_flash", arguments);
        rig.run("echo back").gives("back", 0);
        reply
    };
    flash(json!({"recipe": "bad"})).has(json!({"status": "done", "exit_code": 2, "program_output": "No chip"}));
    flash(json!({"recipe": "slow"})).fails("limit_exceeded");
    flash(json!({"recipe": "absent"})).fails("not_found").mentions("error", "no-such-flasher");

    rig.call("board_flash", json!({"recipe": "app", "image": "app.bin", "timeout_ms": 0}));
    started.hear();
    rig.call("console_control", json!({"action": "interrupt", "timeout_ms": 1_u64 << 40})).fails("limit_exceeded");
    rig.call("console_wait", json!({"timeout_ms": 0})).has(json!({"status": "running"}));
    rig.call("console_control", json!({"action": "interrupt", "timeout_ms": 60_000})).fails("cancelled");
    rig.run("echo back").gives("back", 0);
}

#[test]
fn a_wrong_request_runs_nothing() {
    let (_sim, mut rig, _) = bench("}, tcl: {command: [sh, -c, 'touch ran {image}']}, plain: {command: [touch, ran]}");
    let outside = Home::new("");
    fs::write(rig.home.path().join("a;b.bin"), "").unwrap();
    std::os::unix::fs::symlink(outside.config(), rig.home.path().join("link.bin")).unwrap();
    for (arguments, code, words) in [
        (json!({}), "invalid_argument", "app, tcl, plain"),
        (json!({"recipe": "tcl"}), "invalid_argument", "needs `image`"),
        (json!({"recipe": "plain", "image": "app.bin"}), "invalid_argument", "takes no `image`"),
        (json!({"recipe": "tcl", "image": "none.bin"}), "not_found", "none.bin"),
        (json!({"recipe": "tcl", "image": "a;b.bin"}), "invalid_argument", "cannot hold ';'"),
        (json!({"recipe": "tcl", "image": "link.bin"}), "not_allowed", "outside"),
        (json!({"recipe": "tcl", "image": "lab.yaml"}), "not_allowed", "secrets"),
    ] {
        rig.call("board_flash", arguments).fails(code).mentions("error", words);
    }
    assert!(!rig.home.path().join("ran").exists());
}

#[test]
fn the_command_line_flashes_a_board_that_has_no_console() {
    let home = Home::new("devices: {mcu: {flash: {app: {command: [sh, -c, 'cat \"$0\"; exit 3', '{image}']}}}}");
    fs::write(home.path().join("app.elf"), "Finished").unwrap();
    let flashed = home.command().args(["flash", "mcu", "app.elf"]).output().unwrap();
    assert_eq!(flashed.status.code(), Some(3), "{flashed:?}");
    assert!(String::from_utf8_lossy(&flashed.stderr).contains("program: Finished"), "{flashed:?}");
}
