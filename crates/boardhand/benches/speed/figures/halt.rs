//! How long a look by the debugger halts a target: from gdb's connection, at which QEMU halts, to its `continue`.

use std::process::{Command, Stdio};

use boardhand_testbed::{Firmware, FirmwareKind, GdbTap, gdb_multiarch, meter_elf};
use serde_json::json;

use super::{median_ms, row};
use crate::rig::Rig;

const LOOKS: usize = 21;

pub fn rows() {
    let (gdb, elf) = (gdb_multiarch().unwrap(), meter_elf().unwrap());
    let meter = Firmware::start_at_prompt(FirmwareKind::Meter).unwrap();
    let tap = GdbTap::start(meter.gdb_port());
    let connect = format!("127.0.0.1:{}", tap.port());
    let debug = format!("{{gdb: '{}', connect: '{connect}'}}", gdb.display());
    let mut rig = Rig::new(&format!("devices: {{mcu: {{elf: '{}', debug: {debug}}}}}", elf.display()));
    let mut look = || {
        rig.call("debug_inspect", json!({})).has(json!({"status": "done"})).mentions("stop", "read_line");
        tap.take().1
    };
    let (first, later) = (median_ms([look()]), median_ms((0..LOOKS).map(|_| look())));

    let by_hand = (0..LOOKS).map(|_| {
        let commands = [&format!("target remote {connect}"), "bt full", "continue &", "disconnect"];
        let mut command = Command::new(&gdb);
        command.args(["-nx", "-batch"]).arg(&elf).args(commands.iter().flat_map(|command| ["-ex", command]));
        assert!(command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success());
        tap.take().1
    });
    let (ours, floor) = (format!("{later:.0} ms; the first {first:.0} ms"), median_ms(by_hand));
    row(
        "a later debug_inspect halts QEMU for, median",
        ours,
        format!("gdb's `bt full` {floor:.0} ms"),
        "100 ms",
        later < 100.0,
    );
}
