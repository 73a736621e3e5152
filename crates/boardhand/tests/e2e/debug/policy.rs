//! `debug` allows the two coarse tools, and nothing on this machine.

use std::fs;

use boardhand_testbed::mcp::Client;
use serde_json::json;

use super::{Bench, meter_with};
use crate::rig::{Home, Rig};

fn debug_tools(client: &mut Client) -> Vec<String> {
    let tools = client.request("tools/list", json!({}))["result"]["tools"].take();
    let names = tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned());
    names.filter(|name| name.starts_with("debug_")).collect()
}

#[test]
fn the_tools_are_listed_only_if_a_board_has_debug() {
    for (device, count) in
        [("{}", 0), ("{debug: false}", 0), ("{debug: {}}", 3), ("{debug: }", 3), ("{debug: 'yes'}", 3)]
    {
        assert_eq!(debug_tools(&mut Rig::new(&format!("devices: {{a: {device}}}"))).len(), count, "{device}");
    }
    let mut rig = Rig::new("devices: {a: {debug: {}}, b: {}}");
    rig.inspect(json!({})).fails("unsupported").mentions("error", "no `debug.connect`");
    rig.inspect(json!({"board": "b"})).fails("unsupported").mentions("error", "devices.b.debug");
    rig.call("debug_run", json!({"program": "/bin/true"})).fails("unsupported").mentions("error", "SSH or ADB");
}

#[test]
fn nothing_that_a_caller_writes_changes_the_target_or_reaches_this_machine() {
    let Some((_meter, mut rig)) = meter_with(|bench| Bench { allow: String::new(), ..bench }) else { return };
    let proof = rig.home.path().join("proof").display().to_string();
    let texts = [
        format!(r#"$_shell("touch {proof}")"#),
        format!(r#"main if $_shell("touch {proof}")"#),
        format!("1\nshell touch {proof}"),
        format!("1\"\n-interpreter-exec console \"shell touch {proof}"),
        format!("1; shell touch {proof}"),
        format!("1 | touch {proof}"),
        format!("`touch {proof}`"),
        "settings.limit = 1".into(),
        "settings.limit++".into(),
        "*(spill(), &ticks)".into(),
        "*($pc = 0)".into(),
    ];
    for text in texts {
        for what in ["value", "memory"] {
            assert!(rig.inspect(json!({"what": what, "expression": text}))["error"].is_object(), "{text}");
        }
        for goal in ["until", "watch"] {
            assert!(rig.call("debug_run", json!({goal: text}))["error"].is_object(), "{text}");
        }
    }
    rig.call("debug_command", json!({"command": format!("shell touch {proof}")}))
        .fails("not_allowed")
        .mentions("error", "allow.local");
    rig.inspect(json!({"expression": "spill()"})).fails("not_allowed").mentions("error", "it calls a function");
    rig.call("debug_run", json!({"core": "../core"}))
        .fails("not_allowed")
        .mentions("error", "outside the allowed folders");
    assert!(!fs::exists(proof).unwrap());
    assert_eq!(rig.value("settings.limit"), "100");

    let reply = rig.inspect(json!({})).mentions("notes", "The source is outside the allowed folders");
    assert!(!reply.to_string().contains(r#""source""#) && reply["stop"]["frames"][0]["line"].is_u64(), "{reply}");
}

#[test]
fn a_secret_in_the_target_is_masked() {
    let secret =
        |bench: Bench| Bench { device: bench.device.replace("'}", "', loginPassword: hunter2-pass}"), ..bench };
    let Some((_meter, mut rig)) = meter_with(secret) else { return };
    rig.arm(json!({"until": "run"}));
    let stopped = rig.run("echo hunter2-pass").mentions("stop", "echo ************");
    let memory = rig
        .inspect(json!({"what": "memory", "expression": "line"}))
        .mentions("memory", &hex::encode("echo ************"));
    assert!(![stopped.to_string(), memory.to_string(), rig.value("line")].concat().contains("hunter2"));
}

#[test]
fn a_projects_config_starts_no_program_and_dials_no_port_until_it_is_trusted() {
    let home = Home::new("");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("connect: 'tcp://{}'", listener.local_addr().unwrap());
    fs::write(home.path().join("boardhand.yaml"), "devices: {a: {debug: {}}}").unwrap();
    let mut client = Client::start(home.finding().arg("--json"));
    for debug in
        [connect.clone(), format!("{connect}, server: [touch, proof]"), format!("{connect}, gdb: [touch, proof]")]
    {
        fs::write(home.path().join("boardhand.yaml"), format!("devices: {{a: {{debug: {{{debug}}}}}}}")).unwrap();
        client.call("debug_inspect", json!({})).fails("not_allowed");
    }
    let rtt = format!("devices: {{a: {{debug: {{rtt: {{{connect}, decoder: [touch, proof]}}}}}}}}");
    fs::write(home.path().join("boardhand.yaml"), rtt).unwrap();
    client.call("console_open", json!({"target": "a/rtt"})).fails("not_allowed");
    assert!(home.finding().arg("doctor").output().is_ok());
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && !home.path().join("proof").exists());
}
