//! Commands for the bootloader on the way to a state, and kernel arguments for one boot.

use boardhand_sim::{Firmware, FirmwareKind};
use serde_json::json;

use crate::{
    qemu::at_shell,
    rig::{Rig, firmware_at_prompt},
};

/// What the board's `boot.scr` sets.
const USUAL: &str = "console=ttyAMA0,115200 cryptomgr.notests";
const TEXT: &str = r#"a="b; reset" c=${d} e='; reset; f' g=\h #i"#;
const LOAD: &str =
    "setenv load 'virtio scan; load virtio 0:1 ${kernel_addr_r} vmlinuz; load virtio 0:1 ${ramdisk_addr_r} initrd'";
const START: &str = "setenv start 'booti ${kernel_addr_r} ${ramdisk_addr_r}:${filesize} ${fdt_addr}'";
const BOOT_MS: u64 = 240_000;

#[test]
fn arguments_outlast_a_script_on_disk_for_one_boot() {
    let Some((board, mut rig)) = at_shell() else { return };
    rig.call("board_enter", json!({"bootargs": TEXT, "timeout_ms": 1})).has(json!({"status": "running"}));
    let line = format!("{USUAL} {TEXT}");
    let done = json!({"status": "done", "state": "shell", "cmdline": line, "alerts": []});
    rig.call("console_wait", json!({"timeout_ms": BOOT_MS, "grep": "Linux version"}))
        .has(done)
        .mentions("output", "Linux");
    rig.run("cat /proc/cmdline").gives(&line, 0);
    assert_eq!(board.console_log().matches("Starting kernel").count(), 2);

    // Another process has seen no boot, and must not take that line for the usual one.
    assert!(rig.leave().success());
    let (code, out, errors) = rig.home.run(&["enter", "board", "--bootargs", "quiet", "--command", "echo hi"]);
    let text = out + &errors;
    assert!(code == 0 && text.contains(&format!("cmdline: {USUAL} quiet\n")) && text.contains("\n  hi\n"), "{text}");
    assert!(!board.console_log().contains("Saving Environment"));
}

#[test]
fn commands_run_in_order_and_scripts_in_variables_get_the_arguments() {
    let Some((board, mut rig)) = at_shell() else { return };
    let commands = ["echo one", "echo -n two; false", "echo three"];
    rig.call("board_enter", json!({"commands": commands})).fails("command_failed").has(json!({
        "state": "bootloader",
        "commands": [
            {"command": commands[0], "executed": "yes", "exit_code": 0, "output": "one"},
            {"command": commands[1], "executed": "yes", "exit_code": 1, "output": "two"},
        ],
    }));

    // A script that cannot be copied, and saves.
    let saves = json!({"commands": ["setenv bootcmd 'saveenv; run distro_bootcmd'"], "bootargs": "x"});
    rig.call("board_enter", saves).fails("bootargs_failed").mentions("error", "saves the environment");
    // A boot that comes back leaves nothing behind.
    for bootcmd in ["source 0x41000000", "setenv bootargs y; booti 0x41000000"] {
        let fails = json!({"commands": [format!("setenv bootcmd '{bootcmd}'")], "bootargs": "x"});
        let reply = rig.call("board_enter", fails).has(json!({"state": "bootloader"}));
        assert!(reply["error"].is_object(), "{reply}");
        rig.run("echo [${bootargs}${_bha}${_bh0}]; setenv bootargs z; setenv bootargs").gives("[]", 0);
    }

    let (args, chain) = (
        "setenv args setenv bootargs console=ttyAMA0 cryptomgr.notests",
        "setenv bootcmd 'saveenv; run args load && run start'",
    );
    let long = format!("{TEXT} {}", "k=v ".repeat(50).trim_end());
    let chained = json!({"commands": [args, LOAD, START, chain], "bootargs": long, "timeout_ms": BOOT_MS});
    let line = format!("console=ttyAMA0 cryptomgr.notests {long}");
    rig.call("board_enter", chained).has(json!({"status": "done", "cmdline": line})).mentions("notes", "saveenv");
    rig.run("cat /proc/cmdline").gives(&line, 0);
    assert!(!board.console_log().contains("Saving Environment"));
}

#[test]
fn barebox_gets_a_global_variable_and_bad_input_is_refused_before_any_typing() {
    let sim = firmware_at_prompt(Firmware::new(FirmwareKind::Barebox));
    let mut rig = Rig::on(&sim, "");
    for bad in [
        json!({"bootargs": "a\nreset"}),
        json!({"bootargs": " "}),
        json!({"bootargs": "a", "state": "bootloader"}),
        json!({"commands": ["true", ""]}),
    ] {
        rig.call("board_enter", bad).fails("invalid_argument");
    }
    assert!(sim.record().received.is_empty());

    let reply = rig.call("board_enter", json!({"bootargs": "a; reset $b"})).has(json!({"state": "bootloader"}));
    assert!(reply["error"].is_object(), "{reply}");
    let typed = Vec::from_iter(sim.record().commands.iter().filter(|line| !line.contains("echo @bh")).cloned());
    let name = "linux.bootargs.zz_boardhand";
    assert!(
        typed.ends_with(&[format!("global '{name}=a; reset $b'"), "boot".into(), format!("global {name}=")]),
        "{typed:?}"
    );
}
