//! The real gdb and QEMU, behind a stand-in for gdb.exe.

use std::{
    fs,
    io::Read,
    net::TcpListener,
    os::fd::OwnedFd,
    path::PathBuf,
    process::{Child, Command},
};

use boardhand_testbed::{Firmware, FirmwareKind, Wine, gdb_multiarch, mcp::Client, meter_elf, require};
use serde_json::json;
use tempfile::TempDir;

use super::{Windows, compile};
use crate::host::eventually;

/// Starts the real gdb for the next stand-in, in the folder that it names, and returns both.
fn serve_gdb(wine: &Wine, listener: &TcpListener) -> (Child, PathBuf) {
    let (mut stream, _) = listener.accept().unwrap();
    let mut folder = Vec::new();
    while !folder.ends_with(b"\n") {
        assert_eq!((&mut stream).take(1).read_to_end(&mut folder).unwrap(), 1);
    }
    let folder = wine.host_path(String::from_utf8(folder).unwrap().trim());
    let [input, output] = [(); 2].map(|()| OwnedFd::from(stream.try_clone().unwrap()));
    let mut gdb = Command::new(gdb_multiarch().unwrap());
    gdb.args(["--nx", "--quiet", "--interpreter=mi2"]).current_dir(&folder).stdin(input).stdout(output);
    (gdb.spawn().unwrap(), folder)
}

#[test]
#[ignore = "needs the Windows build"]
fn gdb_is_found_and_lets_the_target_run_when_boardhand_is_killed() {
    let (Some(windows), Some(_)) = (Windows::start(), require(gdb_multiarch())) else { return };
    let Some(meter) = require(Firmware::start_at_prompt(FirmwareKind::Meter)) else { return };
    let (tools, listener) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    compile("gdb.c", &["-lws2_32"], &tools.path().join("arm-none-eabi-gdb.exe"));
    fs::copy(meter_elf().unwrap(), windows.path("固件 1.elf")).unwrap();
    let config =
        format!("devices: {{mcu: {{elf: '固件 1.elf', debug: {{connect: '127.0.0.1:{}'}}}}}}", meter.gdb_port());
    let mut command = windows.command(&config);
    command.env("WINEPATH", Wine::path(tools.path()));
    let mut server =
        Client::start(command.env("MOCK_PORT", listener.local_addr().unwrap().port().to_string()).arg("--json"));

    let halting = server.begin("debug_run", json!({"action": "reset", "until": "read_line", "timeout_ms": 120_000}));
    let (mut gdb, folder) = serve_gdb(&windows.wine, &listener);
    server.finish(halting).has(json!({"state": "halted", "stop": {"reason": "breakpoint"}})).mentions("stop", "main.c");
    server.call("debug_inspect", json!({"expression": "settings.limit"})).has(json!({"value": "100"}));
    assert!(!meter.is_running());

    server.kill();
    gdb.wait().unwrap();
    assert!(meter.is_running());
    eventually("its folder is removed", || !folder.exists());
}
