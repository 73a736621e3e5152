//! Firmware that is built as vendors' projects are.

use boardhand_testbed::{Firmware, FirmwareKind, require, valve_elf, valve_variant_elf};
use serde_json::json;

use super::{Bench, assert_at, eventually, faulting_frame};
use crate::rig::Rig;

fn valve() -> Option<(Firmware, Rig)> {
    let (bench, valve) = (Bench::new()?, require(Firmware::start(FirmwareKind::Valve))?);
    let rig = Bench { elf: valve_elf().unwrap(), ..bench }.at(&valve, valve.gdb_port()).boot(&valve);
    Some((valve, rig))
}

impl Rig {
    fn press(&mut self, key: &str) {
        self.call("console_send", json!({"text": key, "enter": false}));
    }

    /// Waits for the stop of a run that is under way.
    #[track_caller]
    fn arrives(&mut self, reason: &str) -> boardhand_testbed::mcp::Reply {
        eventually(reason, || self.inspect(json!({}))["stop"]["reason"] == reason);
        self.inspect(json!({})).has(json!({"state": "halted"}))
    }
}

#[test]
fn a_call_through_null_has_its_caller_and_no_discarded_function() {
    let Some((_valve, mut rig)) = valve() else { return };
    assert_at(&rig.finds("read_key")["stop"]["frames"][0], "read_key", "valve.c", "polls here");
    assert_eq!(rig.value("on_open"), "0x0");
    rig.call("debug_run", json!({"until": "discarded"})).fails("invalid_argument").mentions("error", "not defined");

    // The run starts under another vector table, as it does in a bootloader.
    rig.call("console_send", json!({"text": "b", "enter": false, "wait_for": "valve> "}));
    rig.arm(json!({}));
    rig.press("n");
    let reply = rig.arrives("fault");
    assert_eq!(
        (&faulting_frame(&reply)["address"], faulting_frame(&reply).get("function")),
        (&json!("0x00000000"), None)
    );
    assert_at(&reply["stop"]["frames"][3], "open_valve", "valve.c", "calls through null");
    assert_eq!(reply["stop"]["frames"][3].get("guessed"), None, "{reply}");
}

#[test]
fn an_interrupt_with_no_handler_is_named() {
    let Some((_valve, mut rig)) = valve() else { return };
    rig.press("i");
    rig.finds("Default_Handler")
        .has(json!({"stop": {"reason": "halted", "interrupt": "IRQ 7", "fault": null}}))
        .mentions("notes", "IRQ 7 has no handler of its own");
}

#[test]
fn a_watch_sees_a_large_array_and_ends_with_a_locals_function() {
    let Some((_valve, mut rig)) = valve() else { return };
    rig.arm(json!({"watch": "history"}));
    rig.press("m");
    let reply = rig.arrives("watchpoint").has(json!({"stop": {"watch": {"offset_bytes": 800}}}));
    assert_at(&reply["stop"]["frames"][0], "record", "valve.c", "records here");
    let reply = rig.stops(json!({"watch": "level"}), "finished").mentions("notes", "its function has returned");
    assert_eq!(reply["stop"]["frames"][0]["function"], "reset_handler");

    for (arguments, words) in [
        (json!({"watch": "*(char (*)[70000])0x20000000"}), "larger than 64 KB"),
        (json!({"watch": "0x20000000"}), "*(int *)0x20000000"),
        (json!({"until": "prompt"}), "is a variable"),
    ] {
        rig.call("debug_run", arguments).fails("invalid_argument").mentions("error", words);
    }
    rig.inspect(json!({"expression": "$nosuch"})).fails("invalid_argument").mentions("error", "no register $nosuch");
}

#[test]
fn a_condition_that_cannot_be_tested_is_told_of() {
    let Some((_valve, mut rig)) = valve() else { return };
    rig.stops(json!({"action": "reset", "until": "print if *(int *)0xdead0000 == 1"}), "breakpoint")
        .mentions("notes", "could not be tested: Cannot access memory at address 0xdead0000");
    rig.stops(json!({"action": "reset", "until": r#"print if $_streq(text, "valve> ")"#}), "breakpoint")
        .has(json!({"notes": []}));
}

#[test]
fn a_step_that_never_ends_is_halted_on_the_same_connection() {
    let Some((_valve, mut rig)) = valve() else { return };
    rig.finds("read_key");
    for _ in 0..10 {
        rig.stops(json!({"action": "halt"}), "halted").has(json!({"notes": []}));
        rig.arm(json!({"action": "next"}));
    }
}

#[test]
fn a_macro_is_read_but_changes_nothing() {
    let Some((_valve, mut rig)) = valve() else { return };
    rig.finds("read_key");
    assert_eq!(rig.value("LIMIT + 1"), "101");
    for name in ["RAISE_LIMIT", "SPOIL_REGISTER"] {
        rig.inspect(json!({"expression": name})).fails("not_allowed").mentions("error", "a macro in it assigns");
        rig.call("debug_run", json!({"watch": format!("limit if {name}")})).fails("not_allowed");
    }
    // Where this is halted, no macro is known.
    rig.press("i");
    rig.finds("Default_Handler");
    for before in ["", r#"$_streq(prompt, "x") || "#, "limit > 0.5 && "] {
        for name in ["RAISE_LIMIT", "COUNT_UP", "SPOIL_REGISTER"] {
            let until = format!("record if {before}{name}");
            rig.call("debug_run", json!({"until": until, "timeout_ms": 0})).fails("not_allowed");
        }
        let until = format!("record if {before}read_key()");
        rig.call("debug_run", json!({"until": until, "timeout_ms": 0})).fails("not_allowed");
    }
    rig.finds("Default_Handler");
    rig.stops(json!({"action": "reset", "until": "read_key if limit == LIMIT"}), "breakpoint");
}

#[test]
fn an_elf_with_other_first_values_gets_a_warning() {
    let (Some(bench), Some(valve)) = (Bench::new(), require(Firmware::start(FirmwareKind::Valve))) else { return };
    let mut rig = Bench { elf: valve_variant_elf().unwrap(), ..bench }.at(&valve, valve.gdb_port()).boot(&valve);
    rig.inspect(json!({})).mentions("notes", "valve.elf is not what is in the target: its .data differs");
}
