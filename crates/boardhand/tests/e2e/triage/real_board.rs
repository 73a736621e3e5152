//! Real crashes and real boots, on the QEMU board.

use boardhand_testbed::{Board, require};
use serde_json::{Value, json};

use super::{each, json_of, triage};
use crate::rig::Rig;

const ARGUMENTS: &str = "console=ttyAMA0,115200 cryptomgr.notests";
const BOOT_BY_HAND: &str = "virtio scan; load virtio 0:1 $kernel_addr_r vmlinuz; load virtio 0:1 $ramdisk_addr_r initrd; \
                            booti $kernel_addr_r $ramdisk_addr_r:$filesize $fdt_addr";

#[test]
fn each_crash_is_one_record_and_a_changed_argument_is_the_only_difference() {
    let Some(board) = require(Board::start()) else { return };
    let mut rig = Rig::new(&board.config());
    rig.call("console_open", json!({}));
    board.resume();
    rig.enter("shell").has(json!({"state": "shell", "alerts": []}));
    let first =
        rig.call("board_boots", json!({"pin": true})).has(json!({"pinned": 1})).mentions("boots", "Linux version 6");
    assert_eq!(each(&first["boots"][0]["stages"], "stage"), json!(["bootloader", "kernel", "init", "login"]));
    assert!(first["boots"][0]["stages"][0]["duration_ms"].as_u64() > Some(1500), "the countdown takes 2 s: {first}");

    rig.run("echo 1 >/proc/sys/debug/exception-trace").gives("", 0);
    let segfault = rig.run("(ulimit -s 256; sh -c 'f(){ f; }; f')").has(json!({"exit_code": 139}));
    assert_eq!(each(&segfault["alerts"], "task"), json!(["sh"]), "{segfault}");
    assert_eq!(
        (&segfault["alerts"][0]["pattern"], &segfault["alerts"][0]["frames"][0]["module"]),
        (&json!("segfault"), &json!("busybox"))
    );
    let starved = rig.run("dd if=/dev/zero of=/dev/null bs=200M count=1").has(json!({"exit_code": 137}));
    assert_eq!(
        (each(&starved["alerts"], "kind"), each(&starved["alerts"], "task")),
        (json!(["oom_kill"]), json!(["dd"]))
    );
    starved.mentions("alerts", "Killed process").mentions("alerts", "__alloc_pages");
    rig.run("dmesg").has(json!({"exit_code": 0, "state": "shell", "alerts": [], "events": []}));

    let panic = rig.run("echo c >/proc/sysrq-trigger").has(json!({"status": "crashed"}));
    assert_eq!(
        (each(&panic["alerts"], "symbol"), each(&panic["alerts"], "task")),
        (json!(["__handle_sysrq"]), json!(["sh"]))
    );
    assert_eq!(panic["alerts"][0]["frames"][1]["function"], "write_sysrq_trigger");
    let there = rig.call("console_read", json!({"cursor": panic["alerts"][0]["cursor"]})).has(json!({"alerts": []}));
    assert!(there.output().lines().next().unwrap().ends_with("Kernel panic - not syncing: sysrq triggered crash"));

    let entering = rig.begin("board_enter", json!({"state": "bootloader", "timeout_ms": 120_000}));
    rig.call("board_list", json!({}));
    board.reset();
    rig.finish(entering).has(json!({"state": "bootloader"}));
    rig.run("version").has(json!({"exit_code": 0}));
    rig.run(&format!("setenv bootargs {ARGUMENTS} panic=77")).gives("", 0);
    rig.run(BOOT_BY_HAND).has(json!({"executed": "yes"}));
    rig.enter("shell").has(json!({"state": "shell"}));
    let compared = rig.call("board_boots", json!({"against": "pinned"})).has(json!({"comparison": {
        "boot": 2,
        "new_lines": [format!("Kernel command line: {ARGUMENTS} panic=77")],
        "missing_lines": [format!("Kernel command line: {ARGUMENTS}")],
    }}));
    assert_eq!(each(&compared["boots"], "outcome"), json!(["crashed", "up"]));
    let faults = rig.call("board_boots", json!({"boot": 1}))["boots"][0]["faults"].clone();
    assert_eq!(each(&faults, "pattern"), json!(["segfault", "oom", "kernel_panic"]));

    // U-Boot reads from an address that it has not mapped.
    rig.enter("bootloader").has(json!({"state": "bootloader"}));
    let abort = rig.run("md 0xffffffff00000000 1").has(json!({"status": "crashed"}));
    assert_eq!(each(&abort["alerts"], "pattern"), json!(["uboot_abort"]), "{abort}");
    assert_eq!(abort["alerts"][0]["frames"].as_array().unwrap().len(), 2);

    let log = board.console_log();
    let saved = json_of(triage(&rig.home, &log, &["--json"]));
    assert_eq!(each(&saved["alerts"], "pattern"), json!(["segfault", "oom", "kernel_panic", "uboot_abort"]));
    assert_eq!(each(&saved["boots"], "outcome").as_array().unwrap()[..3], ["crashed", "up", "crashed"]);

    // As PuTTY, minicom and SecureCRT save it.
    let findings = |found: &Value| {
        let of_alerts = ["pattern", "detail", "task", "frames"].map(|name| each(&found["alerts"], name));
        (of_alerts, ["outcome", "version"].map(|name| each(&found["boots"], name)))
    };
    let putty = "=~=~=~=~=~=~=~=~=~=~=~= PuTTY log 2026.01.05 09:30:14 =~=~=~=~=~=~=~=~=~=~=~=\r\n";
    for (start, prefix, end) in
        [(putty, "", "\r\r\n"), ("", "[2026-01-05 09:30:14] ", "\n"), ("\u{feff}", "09:30:14.123: ", "\r\n")]
    {
        let log = log.lines().fold(start.to_owned(), |log, line| log + prefix + line + end);
        assert_eq!(findings(&json_of(triage(&rig.home, log, &["--json"]))), findings(&saved), "{start}{prefix}");
    }
}
