//! A name leads to the target that its caller meant, or to none.

use std::fs;

use boardhand_sim::Start;
use serde_json::json;

use crate::{
    rig::{Rig, board_at, config, sim},
    sharing::second_server,
};

#[test]
fn a_session_name_means_one_target_in_every_process() {
    let sims = [(); 2].map(|()| sim(board_at(Start::Shell)));
    let [cam, hub] = sims.each_ref().map(|sim| json!({"serial": {"port": sim.port()}}));
    let mut rig = Rig::new(&json!({"devices": {"cam": cam, "hub": hub}}).to_string());
    rig.run_in("cam", "me=cam").has(json!({"session": "serial_1"}));
    second_server(&rig.home).run_in("hub", "me=hub").has(json!({"session": "serial_2"}));
    rig.leave();

    let mut restarted = second_server(&rig.home);
    restarted.run_in("hub", "echo $me").gives("hub", 0).has(json!({"session": "serial_2"}));
    restarted.run_in("serial_1", "echo $me").fails("unknown_session");
    restarted.run_in("cam", "echo $me").gives("cam", 0).has(json!({"session": "serial_1"}));
    restarted.leave();

    // The board has been moved to the other port.
    fs::write(rig.home.config(), json!({"devices": {"cam": hub}}).to_string()).unwrap();
    second_server(&rig.home).run("true").has(json!({"session": "serial_3"}));
}

#[test]
fn servers_that_open_at_the_same_time_give_different_names() {
    let rig = Rig::local();
    let mut servers = Vec::from_iter((0..4).map(|_| second_server(&rig.home)));
    let mut calls = Vec::new();
    for number in 0..40 {
        let open = json!({"target": "pipe", "command": ["sh", "-c", "cat", number.to_string()]});
        calls.push((number % 4, servers[number % 4].begin("console_open", open)));
    }
    let mut names = Vec::from_iter(calls.into_iter().map(|(at, id)| servers[at].finish(id)["session"].to_string()));
    names.sort();
    names.dedup();
    assert_eq!(names.len(), 40, "{names:?}");
}

#[test]
fn nothing_goes_to_a_boards_old_port_while_its_config_is_broken() {
    let [old, new] = [(); 2].map(|()| sim(board_at(Start::Shell)));
    let means = "power: {reset: [touch, pressed]}, flash: {app: {command: [touch, pressed]}}";
    let mut rig = Rig::new(&config(&old, "", means));
    rig.run("me=old").gives("", 0);
    let heard = old.record().received;

    fs::write(rig.home.config(), config(&new, "baudRate: fast", means)).unwrap();
    for (tool, arguments) in [
        ("console_run", json!({"command": "true"})),
        ("console_run", json!({"session": "sim/serial", "command": "true"})),
        ("console_send", json!({"text": "x"})),
        ("console_open", json!({})),
        ("console_control", json!({"action": "baud", "value": "9600"})),
        ("board_enter", json!({"reboot": true})),
        ("board_enter", json!({"session": "serial_1", "recover": true})),
        ("board_transfer", json!({"direction": "pull", "local": "copy", "remote": "/etc/passwd"})),
        ("board_power", json!({"action": "reset"})),
        ("board_flash", json!({})),
    ] {
        rig.call(tool, arguments).fails("invalid_config").mentions("error", "baudRate");
    }
    assert!(old.record().received == heard && !rig.home.path().join("pressed").exists());
    rig.call("console_read", json!({"cursor": 0})).mentions("output", "me=old");

    fs::write(rig.home.config(), config(&new, "", means)).unwrap();
    rig.run("echo ${me-new}").gives("new", 0);
}
