//! Looking at firmware, which runs on.

use std::fs;

use boardhand_testbed::{
    Firmware, FirmwareKind, GdbTap, mcp::Client, meter_elf, meter_stripped_elf, meter_variant_elf, require,
};
use serde_json::json;

use super::{Bench, assert_at, eventually, meter, meter_with, variable};
use crate::rig::Home;

#[test]
fn one_call_names_the_line_of_a_silent_hang_and_leaves_it_running() {
    let Some((meter, mut rig)) = meter() else { return };
    let silent = rig.call("console_run", json!({"command": "hang", "timeout_ms": 1500}));
    silent.has(json!({"status": "running", "reason": "silent"})).mentions("notes", "debug_inspect says where");

    let reply = rig.finds("wait_for_ready").has(json!({"status": "done", "stop": {"reason": "halted", "fault": null}}));
    let frames = &reply["stop"]["frames"];
    assert_at(&frames[0], "wait_for_ready", "meter/bugs.c", "hangs here");
    assert_at(&frames[1], "hang", "meter/bugs.c", "calls the wait");
    assert_eq!(frames[0]["source"], "while (!ready) attempts++; /* hangs here */");
    assert!(variable(&frames[0], "channel") == "3" && variable(&frames[0], "name").ends_with(r#" "adc""#), "{reply}");
    assert_eq!(reply["notes"], json!(["The target is running again."]));
    assert_ne!(reply["state"], "halted");

    let attempts = variable(&frames[0], "attempts");
    eventually("it counts on", || rig.value("attempts") != attempts);
    eventually("QEMU runs it", || meter.is_running());
    let threads = rig.inspect(json!({"what": "threads"})).mentions("threads", "wait_for_ready");
    assert_eq!((&threads["threads"][0]["id"], &threads["threads"][0]["current"]), (&json!(1), &json!(true)));
}

#[test]
fn values_memory_and_a_uarts_registers_are_read() {
    let Some((_meter, mut rig)) = meter() else { return };
    assert_eq!(rig.value("settings"), "{samples = {0, 0, 0, 0, 0, 0, 0, 0}, limit = 100}");
    assert_eq!(rig.value("settings.limit == 100 && 'bugs.c'::awkward_text[0] == 's'"), "1");
    for (expression, length, hex) in
        [("awkward_text", 3, "736179"), ("&settings.limit", 2, "6400"), ("awkward_text + 5", 2, "6869")]
    {
        let arguments = json!({"what": "memory", "expression": expression, "length": length});
        rig.inspect(arguments).has(json!({"memory": {"hex": hex}}));
    }
    let whole = rig.inspect(json!({"what": "memory", "expression": "settings", "length": 33}));
    assert_eq!(whole["memory"]["hex"], format!("{}64", "00".repeat(32)), "a struct is read where it is");

    rig.inspect(json!({"what": "peripheral"})).has(json!({"peripherals": ["UART0", "UART1", "GHOST"]}));
    let control = &rig.inspect(json!({"what": "peripheral", "expression": "uart0.ctrl"}))["registers"][0];
    assert_eq!((&control["address"], &control["value"]), (&json!("0x40004008"), &json!("0x0000000b")));
    assert_eq!(control["fields"][0], json!({"name": "TX_EN", "value": 1, "meaning": "Enabled"}));
    assert_eq!(control["fields"][2], json!({"name": "TX_INTEN", "value": 0, "meaning": "Disabled"}));
    rig.inspect(json!({"what": "peripheral", "expression": "GHOST"})).mentions("registers", "the target has refused");

    for (arguments, words) in [
        (json!({"expression": "nosuch"}), r#"No symbol "nosuch""#),
        (json!({"what": "memory", "expression": "0xdead0000"}), "0xdead0000 cannot be read"),
        (json!({"what": "peripheral", "expression": "SPI0"}), "it has UART0, UART1, GHOST"),
        (json!({"frame": 99}), "there is no frame 99"),
        (json!({"thread": 9}), "Thread ID 9 not known"),
    ] {
        rig.inspect(arguments).fails("invalid_argument").mentions("error", words);
    }
    rig.run("count").has(json!({"output": "count 1"}));
}

#[test]
fn no_look_reads_a_register_that_changes_when_read() {
    let (Some(bench), Some(meter)) = (Bench::new(), require(Firmware::start(FirmwareKind::Meter))) else { return };
    let tap = GdbTap::start(meter.gdb_port());
    let mut rig = bench.at(&meter, tap.port()).boot(&meter);
    // An argument of this function is a `char *` to the UART's data register.
    assert_eq!(variable(&rig.hang_in("deep", "watch_port")["stop"]["frames"][0], "port"), "0x40004000");
    rig.inspect(json!({"what": "threads"})).has(json!({"status": "done"}));
    let uart = rig.inspect(json!({"what": "peripheral", "expression": "UART0"}));
    assert_eq!(
        (&uart["registers"][0]["skipped"], uart["registers"][0].get("value")),
        (&json!("reading changes it"), None)
    );
    let memory = rig.inspect(json!({"what": "memory", "expression": "port", "length": 12}));
    memory.has(json!({"memory": {"hex": "????????000000000b000000"}})).mentions("notes", "UART0.DATA");
    rig.stops(json!({"action": "halt"}), "halted");

    let (sent, _) = tap.take();
    assert!(sent.contains("$m40004008,4") && !sent.contains("$m40004000"), "{sent}");
    assert!(!sent.contains("$qCRC") && !sent.contains("$M") && !sent.contains("$X"), "looking writes nothing");
}

#[test]
fn a_deep_stack_with_awkward_strings_fits_a_reply_and_a_person_gets_the_same() {
    let (Some(bench), Some(meter)) = (Bench::new(), require(Firmware::start(FirmwareKind::Meter))) else { return };
    let bench = bench.at(&meter, meter.gdb_port());
    bench.boot(&meter).hang_in("deep", "watch_port");

    let home = Home::new(&bench.config());
    let mut client = Client::start(&mut home.command());
    let answer = client.request("tools/call", json!({"name": "debug_inspect", "arguments": {}}));
    let text = answer["result"]["content"][0]["text"].as_str().unwrap();
    let (code, stdout, stderr) = home.run(&["debug", "mcu"]);
    assert_eq!(code, 0, "{stderr}");
    for report in [text, &stdout] {
        let expected = [
            r#"text="say \"hi\" to C:\\meter\\logs\n^done,value=\"25°C ✓\"\n0123"#,
            "history=<4000 bytes>",
            " times\nmore from frame 64",
        ];
        assert!(expected.iter().all(|part| report.contains(part)) && !report.contains("\n^done"), "{report}");
    }
    assert!(text.chars().count() < 1500, "{text}");
    assert_eq!(home.run(&["debug", "mcu", "value", "settings.limit"]).1, "value: 100\n");
    assert!(home.run(&["debug", "mcu", "--frame", "190"]).1.contains(" main at "));
}

#[test]
fn an_elf_that_is_not_the_targets_gets_a_warning_until_it_is_rebuilt() {
    let (Some(variant), Some(stripped)) = (require(meter_variant_elf()), require(meter_stripped_elf())) else { return };
    let folder = tempfile::tempdir().unwrap();
    let elf = folder.path().join("app é.elf");
    fs::copy(variant, &elf).unwrap();
    let Some((meter, mut rig)) = meter_with(|bench| Bench { elf: elf.clone(), ..bench }) else { return };
    for arguments in [json!({}), json!({}), json!({"expression": "ticks"})] {
        rig.inspect(arguments)
            .has(json!({"status": "done"}))
            .mentions("notes", "app é.elf is not what is in the target");
    }
    fs::copy(meter_elf().unwrap(), &elf).unwrap();
    rig.inspect(json!({})).has(json!({"notes": ["The target is running again."]}));

    fs::copy(stripped, &elf).unwrap();
    let reply = rig.inspect(json!({})).fails("invalid_config").mentions("error", "app é.elf is stripped");
    assert!(reply["stop"]["frames"][0]["address"].is_string(), "{reply}");
    rig.call("debug_run", json!({"until": "main"})).fails("invalid_config").mentions("error", "is stripped");
    fs::write(&elf, ":020000040800F2").unwrap();
    rig.inspect(json!({})).fails("invalid_config").mentions("error", "it is no ELF file");
    eventually("it runs", || meter.is_running());
}
