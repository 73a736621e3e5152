//! Tests of real Cortex-M firmware under QEMU, and its own tests' reports.

use std::fs;

use boardhand_testbed::{Firmware, FirmwareKind, RingVariant, require, ring_elf};
use serde_json::json;

use super::{run, steps};
use crate::rig::Rig;

/// The board `ring`, whose flasher writes `image`.
pub(super) fn ring_config(ring: &Firmware, image: &str) -> String {
    let flash = [ring.flash_command(), vec![image.into()]].concat();
    let (port, reset) = (ring.serial(), ring.reset_command());
    format!(
        "devices: {{ring: {{serial: {{port: {port:?}}}, elf: [ring.elf], power: {{reset: {reset:?}}}, \
         flash: {{app: {{command: {flash:?}, releasePort: false}}}}}}}}"
    )
}

#[test]
fn a_flash_has_its_firmwares_results() {
    let Some(passing) = require(ring_elf(RingVariant::Passing)) else { return };
    let ring = Firmware::start_flashable(&passing).unwrap();
    let mut rig = Rig::new(&ring_config(&ring, "{image}"));
    let build = |rig: &Rig, variant| fs::copy(ring_elf(variant).unwrap(), rig.home.path().join("ring.elf")).unwrap();
    let flash = json!({"image": "ring.elf", "timeout_ms": 120_000});

    build(&rig, RingVariant::Failing);
    let failed = json!({"status": "done", "tests": {"format": "unity", "passed": 3, "failed": 1, "complete": true}});
    let reply = rig.call("board_flash", flash.clone()).has(failed.clone()).has(json!({"notes": []}));
    assert_eq!(
        json!([reply["tests"]["failures"][0]["name"], reply["tests"]["failures"][0]["message"]]),
        json!(["test_fills_up", "Expected 4 Was 3"])
    );
    let in_vain = json!({"action": "reset", "wait_for": "^OK", "timeout_ms": 1_000_000});
    rig.call("board_power", in_vain).has(failed).mentions("notes", "summary");
    let (code, _, told) = rig.home.run(&["flash", "ring", "ring.elf"]);
    assert!(code == 1 && told.contains("tests failed") && told.contains("test_fills_up at test_ring.c"), "{told}");

    for (variant, step, verdict, words) in [
        (RingVariant::Passing, "{image: ring.elf}\n  expect: {tests: 4}", "pass", "4 passed"),
        (RingVariant::Passing, "{image: ring.elf, wait_for: firmware}\n  expect: {tests: 4}", "pass", "4 passed"),
        (RingVariant::Passing, "{image: ring.elf, timeout_ms: 2000}\n  expect: {tests: 5}", "fail", "at least 5"),
        (RingVariant::Failing, "{image: ring.elf}", "fail", "test_fills_up"),
        (RingVariant::Failing, "{image: ring.elf, wait_for: firmware}", "fail", "test_fills_up"),
        (RingVariant::Hanging, "{image: ring.elf, timeout_ms: 3000}", "fail", "has not ended"),
        (RingVariant::Faulting, "{image: ring.elf}", "crash", "mcu_fault in ring_clear"),
        (RingVariant::Passing, "{image: ring.elf}", "pass", "4 passed"),
    ] {
        build(&rig, variant);
        let reply = steps(&mut rig, &format!("- board_flash: {step}")).has(json!({"verdict": verdict}));
        reply.mentions(if verdict == "pass" { "steps" } else { "failures" }, words);
    }
}

#[test]
fn a_firmwares_shell_errs_hangs_resets_and_faults() {
    let Some(meter) = require(Firmware::start_at_prompt(FirmwareKind::Meter)) else { return };
    let profile = "{prompt: '^meter> $', banner: '^meter firmware v', errors: ['^ERR'], rebootCommand: reset}";
    let (port, reset) = (meter.serial(), meter.reset_command());
    let mut rig = Rig::new(&format!(
        "profiles: {{meter: {profile}}}\ndevices: {{meter: {{serial: {{port: {port:?}, profile: meter}}, power: {{reset: {reset:?}}}}}}}"
    ));
    for (test, verdict, words) in [
        (
            "- console_run: count\n  expect: {match: '(?<n>\\d+)'}\n- console_run: sum ${{n}}\n  expect: {contains: sum 1}",
            "pass",
            "",
        ),
        ("- console_run: fail", "fail", "printed an error"),
        ("- console_run: fail\n  expect: {exit_code: nonzero}", "pass", ""),
        ("- console_run: fail\n  expect: {exit_code: 5}", "error", "no exit codes"),
        (
            "- console_run: count\n  expect: {match: '(?<n>.+)'}\n- console_run: echo ${{n}}",
            "error",
            "would not stay text",
        ),
        ("- console_run: reset\n- console_run: count\n  expect: {contains: count 1}", "pass", ""),
        ("- console_run: crash", "crash", "reset"),
        ("- console_run: crash\n  expect: {reset: true}\n- console_run: count", "pass", ""),
        ("- console_run: fault", "crash", "mcu_fault"),
        ("- console_run: count", "error", "down before this step"),
        ("- board_power: reset\n- console_run: {command: hang, timeout_ms: 500}", "fail", "It is silent"),
    ] {
        let reply = steps(&mut rig, test).has(json!({"verdict": verdict}));
        assert!(reply["failures"].to_string().contains(words), "{test}: {reply}");
    }
    let sometimes = "- console_run: count\n- console_run: {command: 'hang', timeout_ms: 500}";
    rig.call("board_power", json!({"action": "reset"}));
    let twice = run(&mut rig, json!({"steps": sometimes, "repeat": 2}));
    assert_eq!(
        json!([twice["failures"][0]["step"], twice["failures"][0]["rounds"]]),
        json!(["step 2 (line 2)", [1, 2]]),
        "{twice}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn the_debuggers_calls_are_steps() {
    let Some(bench) = crate::debug::Bench::new() else { return };
    let meter = Firmware::start_at_prompt(FirmwareKind::Meter).unwrap();
    let mut rig = Rig::new(&bench.at(&meter, meter.gdb_port()).config());
    let limit =
        "- debug_inspect: {expression: settings.limit}\n  expect: {match: 'value: (\\d+)', between: [100, 100]}\n";
    steps(&mut rig, &format!("{limit}- debug_run: {{action: halt}}")).has(json!({"verdict": "pass"}));
    assert!(meter.is_running());
    steps(&mut rig, &format!("- console_run: spill\n{limit}"))
        .has(json!({"verdict": "fail"}))
        .mentions("failures", "255");
    let mute = "- console_run: {command: mute, timeout_ms: 500}\n  expect: {status: running}\n- debug_inspect";
    steps(&mut rig, mute).has(json!({"verdict": "crash"})).mentions("failures", "sensor_read");
}
