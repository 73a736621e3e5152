//! The real U-Boot, which moves itself to the top of RAM.

use boardhand_testbed::{Board, gdb_multiarch, require, uboot_elf_with_symbol};
use serde_json::json;

use crate::rig::Rig;

#[test]
fn u_boot_stops_at_a_breakpoint_while_its_console_says_halted() {
    let (Some(gdb), Some(elf)) = (require(gdb_multiarch()), require(uboot_elf_with_symbol())) else { return };
    let Some(board) = require(Board::start()) else { return };
    let debug = format!("{{gdb: '{}', connect: 'tcp://127.0.0.1:{}'}}", gdb.display(), board.gdb_port());
    let config = format!("{}    elf: '{}'\n    debug: {debug}\n", board.config(), elf.display());
    let mut rig = Rig::new(&config);
    rig.call("console_open", json!({}));
    board.resume();
    rig.enter("bootloader").has(json!({"status": "done"}));
    let info = rig.run("bdinfo");
    let offset = info.output().lines().find_map(|line| line.strip_prefix("reloc off")?.split_once("0x")).unwrap().1;
    let moved = format!("moved by {:#x}", u64::from_str_radix(offset, 16).unwrap());

    rig.arm(json!({"until": "do_version"}));
    let stopped =
        rig.run("version").has(json!({"status": "running", "state": "halted", "stop": {"reason": "breakpoint"}}));
    let frame = stopped.mentions("notes", &moved)["stop"]["frames"][0].clone();
    assert!(frame["function"] == "do_version" && frame["offset_bytes"].as_u64().unwrap_or(0) < 64, "{frame}");
    rig.run("echo no").fails("halted").has(json!({"state": "halted", "executed": "no"}));
    rig.run_in("board/ssh", "true").fails("halted");
    rig.stops(json!({"action": "finish"}), "finished");

    // The breakpoint is set before U-Boot has moved again.
    rig.stops(json!({"action": "reset"}), "reset");
    rig.arm(json!({"until": "do_version"}));
    rig.enter("bootloader").has(json!({"status": "done"}));
    rig.run("version").has(json!({"state": "halted", "stop": {"reason": "breakpoint"}}));
    rig.detach();
    rig.call("console_wait", json!({})).has(json!({"status": "done", "exit_code": 0})).mentions("output", "U-Boot 20");

    // Debian's own file is stripped, and an address needs no symbols.
    std::fs::write(rig.home.config(), config.replace(elf.to_str().unwrap(), board.uboot_elf().to_str().unwrap()))
        .unwrap();
    rig.arm(json!({"until": frame["address"]}));
    rig.run("version").has(json!({"state": "halted"})).mentions("notes", "uboot.elf is stripped");
}
