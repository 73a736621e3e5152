#![cfg(unix)]

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::thread;

use boardhand_testbed::{self as testbed, Board, Firmware, FirmwareKind, marked_line, require};

/// A guest's console, for typing at. What it prints is read from QEMU's log.
fn open(serial: &Path) -> File {
    let console = File::options().read(true).write(true).open(serial).unwrap();
    let mut output = console.try_clone().unwrap();
    thread::spawn(move || io::copy(&mut output, &mut io::sink()));
    console
}

/// All that `program` prints, with no environment.
#[track_caller]
fn output(program: &Path, arguments: &[&str]) -> String {
    let output = Command::new(program).env_clear().args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}

#[track_caller]
fn gdb(elf: &Path, commands: &[&str]) -> String {
    let mut arguments = vec!["-nx", "-batch", elf.to_str().unwrap()];
    arguments.extend(commands.iter().flat_map(|command| ["-ex", command]));
    output(&testbed::gdb_multiarch().unwrap(), &arguments)
}

#[test]
fn the_programs_need_no_environment() {
    for (program, arguments, answer) in [
        (testbed::gdb_multiarch(), &["-nx", "-batch", "-ex", "python import gdb.printing; print(6 * 7)"][..], "42\n"),
        (testbed::openocd(), &["-c", "echo [find target/stm32f1x.cfg]; shutdown"], "scripts/target/stm32f1x.cfg"),
        (testbed::cortex_m_qemu(), &["-M", "help"], "mps2-an385"),
    ] {
        let Some(program) = require(program) else { return };
        let printed = output(&program, arguments);
        assert!(printed.contains(answer), "{printed}");
        assert_eq!(fs::read_dir(program.parent().unwrap()).unwrap().count(), 1);
    }
}

#[test]
fn gdb_stops_our_firmware_at_its_marked_lines() {
    let meter = (FirmwareKind::Meter, testbed::meter_elf(), "meter/bugs.c");
    let gauge = (FirmwareKind::Gauge, testbed::gauge_elf(), "gauge/main.c");
    for ((kind, elf, file), keys, stop, frame, caller) in [
        (&meter, "hang\r", "hangs here", "wait_for_ready (channel=", "calls the wait"),
        (&meter, "deep\r", "hangs at the bottom", "watch_port (port=", "calls the watch"),
        (&meter, "task\r", "task faults here", "task_step (step=", "calls the step"),
        (&meter, "spill\r", "overwrites here", "fill_samples (samples=", "calls the fill"),
        (&meter, "sum 3\r", "adds here", "add (a=", "calls add"),
        (&gauge, "f", "faults here", "read_sensor (offset=", "calls the sensor"),
    ] {
        let Some(elf) = require(elf.clone()) else { return };
        let firmware = Firmware::start(*kind).unwrap();
        // The keys wait in the PTY until gdb lets the guest run.
        let mut console = open(firmware.serial());
        console.write_all(keys.as_bytes()).unwrap();
        assert!(!firmware.is_running());

        let place = |comment| format!("{}:{}", file.rsplit('/').next().unwrap(), marked_line(file, comment));
        let connect = format!("target remote 127.0.0.1:{}", firmware.gdb_port());
        let printed = gdb(&elf, &[&connect, &format!("break {}", place(stop)), "continue", "backtrace 2", "detach"]);
        assert!(printed.contains(frame) && printed.contains(&format!("{}\n", place(caller))), "{printed}");
        assert!(firmware.is_running());
    }
}

#[test]
fn the_meters_variant_has_another_banner() {
    let Some(elf) = require(testbed::meter_variant_elf()) else { return };
    let variant = Firmware::start_elf(&elf).unwrap();
    variant.resume();
    variant.wait_for("meter firmware v1.1\r\n");
}

#[test]
fn stripped_copies_have_the_name_but_no_symbols() {
    for (full, stripped) in
        [(testbed::meter_elf(), testbed::meter_stripped_elf()), (testbed::crasher(), testbed::crasher_stripped())]
    {
        let Some((full, stripped)) = require(full).zip(require(stripped)) else { return };
        assert_eq!(full.file_name(), stripped.file_name());
        let knows_main = |elf| gdb(elf, &["info functions ^main$"]).contains("int main(");
        assert!(knows_main(&full) && !knows_main(&stripped));
    }
}

#[test]
fn uboots_version_command_reaches_its_symbol() {
    let Some(elf) = require(testbed::uboot_elf_with_symbol()) else { return };
    let board = Board::start().unwrap();
    assert!(board.uboot_elf().is_file());
    let mut console = open(board.serial());
    board.resume();
    board.wait_for("Hit any key");
    console.write_all(b" bdinfo\r").unwrap();
    board.wait_for("Build ");
    let log = board.console_log();
    let offset = log.lines().find_map(|line| line.strip_prefix("reloc off   = ")).unwrap();

    // Typed while gdb holds the board, so that the command cannot come before the breakpoint.
    let types =
        format!("python import os; os.write(os.open({:?}, os.O_WRONLY | os.O_NOCTTY), b'version\\r')", board.serial());
    let relocate = format!("symbol-file -o {offset} {}", elf.display());
    let connect = format!("target remote 127.0.0.1:{}", board.gdb_port());
    let printed = gdb(&elf, &[&relocate, &connect, "break *do_version", &types, "continue", "detach"]);
    assert!(printed.contains("Breakpoint 1, ") && printed.contains("in do_version ()"), "{printed}");
}
