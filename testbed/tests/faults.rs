//! The peers that fail on purpose, and the commands by which another process resets and flashes them.
#![cfg(unix)]

use std::fs::File;
use std::io::{self, Write};
use std::process::Command;
use std::thread;

use boardhand_testbed::{self as testbed, Board, BootFault, Firmware, OOPS_COMMAND, RingVariant, marked_line, require};

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn command(argv: &[String]) -> Command {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]);
    command
}

#[test]
fn the_faulty_board_survives_its_oopses_and_panics_in_the_chosen_boot() {
    let Some(board) = require(Board::start_faulty()) else { return };
    let mut console = File::options().read(true).write(true).open(board.serial()).unwrap();
    let mut printed = console.try_clone().unwrap();
    thread::spawn(move || io::copy(&mut printed, &mut io::sink()));
    let mut reset = command(&board.faulty_reset_command(2, BootFault::Panic));
    let oopses = || board.console_log().matches("Internal error: Oops").count();

    output(&mut reset);
    for (prompt, line) in [("login: ", "root"), ("Password: ", "root")] {
        board.wait_for(prompt);
        writeln!(console, "{line}").unwrap();
    }
    board.wait_for("# ");
    assert_eq!(oopses(), 0);
    writeln!(console, "{OOPS_COMMAND}; {OOPS_COMMAND}; echo status $?").unwrap();
    board.wait_for("status 0");
    board.wait_for("pc : oops_read_sensor+");
    assert_eq!(oopses(), 2);

    output(&mut reset);
    board.wait_for("Kernel panic - not syncing: Oops: Fatal exception");
    assert_eq!(board.console_log().matches("board login: ").count(), 1);
}

#[test]
fn each_flashed_image_runs_and_outlasts_a_reset() {
    let Some(elf) = require(testbed::ring_elf(RingVariant::Faulting)) else { return };
    let Some(ring) = require(Firmware::start_flashable(&elf)) else { return };
    assert!(!ring.is_running() && ring.console_log().is_empty());
    ring.resume();
    ring.wait_for("BFAR = 0xdead0000\r\n");

    let line = marked_line("ring/test_ring.c", "fails here");
    let failure = format!("test_ring.c:{line}:test_fills_up:FAIL: Expected 4 Was 3\r\n");
    for (variant, text) in [
        (RingVariant::Hanging, "ring firmware hanging"),
        (RingVariant::Failing, &failure),
        (RingVariant::Passing, "4 Tests 0 Failures 0 Ignored \r\nOK\r\n"),
    ] {
        output(command(&ring.flash_command()).arg(testbed::ring_elf(variant).unwrap()));
        ring.wait_for(text);
    }
    assert!(!command(&ring.flash_command()).arg(file!()).output().unwrap().status.success());
    ring.reset();
    ring.wait_for("ring firmware passing");
}

#[test]
fn the_history_passes_faults_and_breaks_where_it_says() {
    let folder = tempfile::tempdir().unwrap();
    let Some(history) = require(testbed::ring_repository(folder.path())) else { return };
    let git = |arguments: &[&str]| output(Command::new("git").current_dir(&folder).args(arguments));
    let middle = git(&["rev-list", "--bisect", &format!("{}..{}", history.first, history.last)]);
    assert_eq!(middle.trim(), history.faulting);

    let mut is_broken = false;
    for commit in git(&["rev-list", "--reverse", "main"]).lines() {
        git(&["checkout", commit]);
        output(&mut Command::new(folder.path().join("build")));
        assert_eq!(git(&["status", "--porcelain"]), "");
        let Some(ring) = require(Firmware::start_elf(&folder.path().join("ring.elf"))) else { return };
        ring.reset();
        ring.wait_for(&format!("ring firmware {}\r\n", &commit[..7]));
        is_broken |= commit == history.breaking;
        ring.wait_for(match is_broken {
            true => "4 Tests 1 Failures 0 Ignored \r\nFAIL\r\n",
            false if commit == history.faulting => "\r\nHardFault\r\n",
            false => "4 Tests 0 Failures 0 Ignored \r\nOK\r\n",
        });
    }
}
