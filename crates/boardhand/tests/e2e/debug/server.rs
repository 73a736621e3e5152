//! The server that boardhand starts, and all that can be wrong with it, with gdb and with the files.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
};

use boardhand_testbed::{
    Firmware, FirmwareKind, cortex_m_qemu, gauge_elf, gdb_multiarch, openocd, require, server::free_port,
};
use rustix::process::Signal;
use serde_json::json;

use super::{
    Bench, eventually,
    leaving::{command_line, descendants, signal},
    meter_with,
};
use crate::rig::{Home, Rig};

/// QEMU as the server. Its UART is the socket `uart`, and it waits for a client of that.
pub(super) fn emulated() -> Option<Bench> {
    let (bench, qemu) = (Bench::new()?, require(cortex_m_qemu())?);
    let machine = format!("-M, mps2-an385, -kernel, '{}', -nodefaults, -display, none", bench.elf.display());
    let sockets = "-serial, 'unix:uart,server=on', -gdb, 'unix:stub,server=on,wait=off'";
    Some(Bench {
        debug: format!("server: ['{}', {machine}, {sockets}], connect: 'unix://stub', ", qemu.display()),
        ..bench
    })
}

fn with_console(bench: Bench, recipes: &str) -> Rig {
    Rig::new(&Bench { device: format!("serial: {{port: 'unix://uart'}}, flash: {{{recipes}}}"), ..bench }.config())
}

fn qemu_of(rig: &Rig) -> Option<u32> {
    descendants(rig.pid()).into_iter().find(|pid| command_line(*pid).contains("mps2-an385"))
}

#[test]
fn the_server_starts_on_demand_is_shared_and_ends_with_boardhand() {
    let Some(bench) = emulated() else { return };
    for is_killed in [false, true] {
        let mut rig = with_console(bench.clone(), "");
        rig.call("board_list", json!({})).mentions("boards", "unix://");
        assert_eq!(qemu_of(&rig), None);
        rig.inspect(json!({})).has(json!({"status": "done"})).mentions("stop", "meter/");
        rig.run("count").has(json!({"output": "count 1"}));
        assert_eq!(rig.home.run(&["debug", "mcu", "value", "run::count"]).1, "value: 1\n", "the same guest");

        let started = descendants(rig.pid());
        assert!(qemu_of(&rig).is_some());
        if is_killed {
            rig.kill()
        } else {
            assert!(rig.leave().success())
        }
        eventually("all have ended", || started.iter().all(|pid| command_line(*pid).is_empty()));
    }
}

#[test]
fn a_flasher_gets_the_probe_or_the_server_as_it_needs() {
    let Some(bench) = emulated() else { return };
    let (gdb, elf) = (gdb_multiarch().unwrap(), bench.elf.display().to_string());
    let load = format!(
        "'{}', -nx, -batch, -ex, 'target remote stub', -ex, load, -ex, 'monitor system_reset', '{elf}'",
        gdb.display()
    );
    let alone = r#"sh, -c, 'test ! -e /proc/$(cat pid)/exe && echo the probe is free'"#;
    let mut rig =
        with_console(bench, &format!("load: {{command: [{load}], releasePort: false}}, alone: {{command: [{alone}]}}"));
    rig.wait_for("meter> ");
    for recipe in ["load", "alone"] {
        rig.run("count").has(json!({"output": "count 1"}));
        rig.stops(json!({"action": "halt"}), "halted");
        let qemu = qemu_of(&rig).unwrap();
        fs::write(rig.home.path().join("pid"), qemu.to_string()).unwrap();
        let flashed = rig.call("board_flash", json!({"recipe": recipe, "wait_for": "meter> ", "timeout_ms": 120_000}));
        flashed.has(json!({"status": "matched", "program_exit_code": 0, "state": "application"}));
        assert_eq!(qemu_of(&rig) == Some(qemu), recipe == "load");
    }
    assert_eq!(rig.value("run::count"), "0");
}

#[test]
fn a_server_that_dies_is_an_error_with_its_last_lines() {
    let Some(bench) = emulated() else { return };
    let mut rig = with_console(bench.clone(), "");
    rig.arm(json!({"until": "sum_to"}));
    let waiting = rig.begin("console_wait", json!({"timeout_ms": 120_000}));
    signal(qemu_of(&rig).unwrap(), Signal::TERM);
    rig.finish(waiting)
        .fails("disconnected")
        .mentions("error", "qemu-system-arm has exited")
        .mentions("error", "terminating on signal 15");
    eventually("another starts", || rig.inspect(json!({}))["status"] == "done");
    // While the target is halted, gdb notices only at its next question.
    rig.stops(json!({"action": "halt"}), "halted");
    let qemu = qemu_of(&rig).unwrap();
    signal(qemu, Signal::KILL);
    eventually("it is gone", || command_line(qemu).is_empty());
    rig.call("debug_run", json!({"action": "step"})).fails("disconnected").mentions("error", "has exited");

    let Some(openocd) = require(openocd()) else { return };
    let debug = format!("server: ['{}', -f, board/none.cfg], connect: '127.0.0.1:{}'", openocd.display(), free_port());
    let failed = Rig::new(&Bench { debug, ..bench }.config()).inspect(json!({})).fails("unreachable");
    failed
        .mentions("error", "openocd has exited")
        .mentions("error", "Can't find board/none.cfg")
        .mentions("error", "code 1");
}

#[test]
fn a_stub_that_is_taken_is_an_error_and_is_not_left_halted_afterwards() {
    let (Some(bench), Some(meter)) = (Bench::new(), require(Firmware::start(FirmwareKind::Meter))) else { return };
    let port = meter.gdb_port();
    let mut rig = bench.at(&meter, port).boot(&meter);
    let mut other = TcpStream::connect(("127.0.0.1", port)).unwrap();
    other.write_all(b"$c#63").unwrap();
    other.read_exact(&mut [0]).unwrap();
    rig.inspect(json!({})).fails("port_busy").mentions("error", "taken by another debugger");

    // QEMU now takes the connections that have waited, and halts the guest for each.
    drop(other);
    rig.run("sleep 1").has(json!({"status": "done"}));
    rig.run("count").has(json!({"output": "count 1"}));
    rig.inspect(json!({})).has(json!({"status": "done"}));
}

#[test]
fn a_port_that_another_program_has_is_never_dialed() {
    let Some(bench) = Bench::new() else { return };
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let debug = format!("server: [sleep, '600'], connect: 'tcp://{}'", other.local_addr().unwrap());
    let mut rig = Rig::new(&Bench { debug, ..bench.clone() }.config());
    rig.inspect(json!({})).fails("port_busy").mentions("error", "already in use");
    assert!(rig.home.run(&["doctor"]).1.contains("another program listens at"));
    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err());

    let debug = format!("connect: 'localhost:{}'", free_port());
    Rig::new(&Bench { debug, ..bench }.config())
        .inspect(json!({}))
        .fails("unreachable")
        .mentions("error", "nothing listens at");
}

#[test]
fn an_elf_for_another_processor_is_an_error_that_leaves_the_target_running() {
    let Some(elf) = require(gauge_elf()) else { return };
    let Some((_meter, mut rig)) = meter_with(|bench| Bench { elf, ..bench }) else { return };
    rig.inspect(json!({}))
        .fails("invalid_config")
        .mentions("error", "architecture is not that of gauge.elf, which is for riscv:rv32");
    rig.run("count").has(json!({"output": "count 1"}));
}

#[test]
fn gdb_is_found_on_the_path_and_doctor_checks_each_part() {
    let Some(bench) = emulated() else { return };
    let gdb = gdb_multiarch().unwrap();
    let config = bench.config().replace(&format!("gdb: '{}', ", gdb.display()), "");
    let doctor = |config: &str, path: &[&Path]| {
        let output = Home::new(config)
            .command()
            .arg("doctor")
            .env("PATH", std::env::join_paths(path).unwrap())
            .output()
            .unwrap();
        (output.status.success(), String::from_utf8(output.stdout).unwrap())
    };
    // A toolchain's own is tried first, and this one lacks a library.
    let broken = tempfile::tempdir().unwrap();
    boardhand_testbed::write_program(
        &broken.path().join("arm-none-eabi-gdb"),
        "#!/bin/sh\necho no libncurses.so.5 >&2; exit 127\n",
    );

    let (is_well, said) = doctor(&config, &[broken.path(), gdb.parent().unwrap()]);
    let expected = [
        "gdb-multiarch is GNU gdb",
        "meter.elf is for arm, and has lines",
        "is started on demand",
        "has 3 peripherals",
    ];
    assert!(is_well && expected.iter().all(|words| said.contains(words)), "{said}");

    let wrong = config.replace("meter.svd", "meter/main.c").replace("qemu-system-arm'", "none'");
    let (is_well, said) = doctor(&wrong, &[broken.path()]);
    let expected = ["there is no gdb for arm", "no libncurses.so.5", "there is no program", "not well-formed XML"];
    assert!(!is_well && expected.iter().all(|words| said.contains(words)), "{said}");

    let mut rig = Rig::with(&config, |command| command.env("PATH", "/nonexistent"));
    rig.inspect(json!({})).fails("not_found").mentions("error", "there is no gdb for arm: none is on the PATH");
}
