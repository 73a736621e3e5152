//! Faults whose handlers print nothing.

use boardhand_testbed::{Firmware, FirmwareKind, gauge_elf, require};
use serde_json::json;

use super::{Bench, assert_at, eventually, faulting_frame, meter, variable};
use crate::rig::Rig;

impl Rig {
    #[track_caller]
    fn finds_fault(&mut self, function: &str) -> boardhand_testbed::mcp::Reply {
        eventually("it faults", || self.inspect(json!({}))["stop"]["reason"] == "fault");
        self.finds(function).has(json!({"stop": {"reason": "fault", "fault": {"address": "0xdead0000"}}}))
    }
}

#[test]
fn one_call_names_a_silent_bus_faults_line_and_address() {
    let Some((_meter, mut rig)) = meter() else { return };
    rig.call("console_run", json!({"command": "mute", "timeout_ms": 300}));
    let reply = rig.finds_fault("wait_for_interrupt").mentions("stop", "a precise bus error on a data access");
    let frame = faulting_frame(&reply);
    assert_at(frame, "sensor_read", "meter/adc.h", "faults here");
    assert_at(&frame["inlined_at"][1], "sensor_read", "meter/sensor.c", "calls the inline");
    assert_eq!(
        (&frame["inlined"], &frame["source"]),
        (&json!("adc_register"), &json!("return ADC[index]; /* faults here */"))
    );
}

#[test]
fn a_run_stops_at_a_fault_by_itself() {
    let Some((_meter, mut rig)) = meter() else { return };
    rig.arm(json!({"until": "sum_to"}));
    let reply = rig.run("mute").has(json!({"state": "halted", "reason": "halted", "stop": {"reason": "fault"}}));
    assert_at(faulting_frame(&reply), "sensor_read", "meter/adc.h", "faults here");

    rig.stops(json!({"action": "reset"}), "reset");
    rig.stops(json!({"until": "read_line"}), "breakpoint");
    rig.arm(json!({}));
    let reply = rig.run("trap").mentions("stop", "an undefined instruction");
    assert_at(faulting_frame(&reply), "calibrate", "meter/sensor.c", "traps here");
}

#[test]
fn a_tasks_frames_are_found_on_the_process_stack_or_said_to_be_unknown() {
    let Some((_meter, mut rig)) = meter() else { return };
    rig.call("console_run", json!({"command": "task spin", "timeout_ms": 300}));
    let reply = rig.finds_fault("report_hard_fault");
    assert_at(faulting_frame(&reply), "task_step", "meter/bugs.c", "task faults here");
    assert_eq!((variable(faulting_frame(&reply), "step"), rig.value("step").as_str()), ("7", "7"));
    assert_at(&reply["stop"]["frames"][3], "task_main", "meter/bugs.c", "calls the step");

    rig.stops(json!({"action": "halt"}), "fault");
    let registers = "{$r0, $r1, $r4, $r7, $r11, $r12, (int)$sp, (int)$lr, (int)$pc, (int)$xpsr}";
    let before = rig.value(registers);
    assert_at(&rig.inspect(json!({"frame": 3}))["stop"]["frames"][0], "task_main", "meter/bugs.c", "calls the step");
    assert_eq!(rig.value(registers), before, "looking has left the core as it was");

    // QEMU gives no PSP, and a core that sleeps cannot be made to tell it.
    rig.stops(json!({"action": "reset", "until": "read_line"}), "breakpoint");
    rig.detach();
    rig.call("console_run", json!({"command": "task", "timeout_ms": 300}));
    let reply = rig.finds_fault("wait_for_interrupt").mentions("notes", "Its frames are not known");
    assert_eq!(reply["stop"]["frames"].as_array().unwrap().last().unwrap()["function"], "<exception>");
    reply.has(json!({"stop": {"faulting_frame": null}}));
}

#[test]
fn a_risc_v_trap_is_a_fault_only_until_its_handler_returns() {
    let (Some(bench), Some(gauge)) = (Bench::new(), require(Firmware::start(FirmwareKind::Gauge))) else { return };
    let mut rig = Bench { elf: gauge_elf().unwrap(), ..bench }.at(&gauge, gauge.gdb_port()).boot(&gauge);
    rig.inspect(json!({})).has(json!({"stop": {"reason": "halted", "fault": null}}));
    rig.call("console_send", json!({"text": "r", "wait_for": "recovered"})).has(json!({"status": "matched"}));
    assert_eq!(rig.value("$mcause"), "2");
    rig.inspect(json!({})).has(json!({"stop": {"reason": "halted", "fault": null}}));

    rig.call("console_send", json!({"text": "f"}));
    eventually("it faults", || rig.inspect(json!({}))["stop"]["reason"] == "fault");
    let reply = rig
        .inspect(json!({}))
        .has(json!({"stop": {"fault": {"address": "0xdead0000"}}}))
        .mentions("stop", "load access fault");
    assert_at(faulting_frame(&reply), "read_sensor", "gauge/main.c", "faults here");

    // QEMU's reset clears the cause, and keeps the other registers.
    rig.stops(json!({"action": "reset"}), "reset").has(json!({"stop": {"fault": null}}));
    rig.stops(json!({"until": "read_key"}), "breakpoint").has(json!({"stop": {"fault": null}}));
}
