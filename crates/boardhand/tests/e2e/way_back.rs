//! Damage to what a board sends: echoes, prompts and exit codes.

use std::fs;

use boardhand_sim::{Board as SimBoard, Bootloader, Fault, Firmware, FirmwareKind, Flavour, Sim, Start, Wire};
use boardhand_testbed::{Board, program, require};
use serde_json::json;

use crate::rig::{Home, Rig, behind, board_at, config, firmware_at_prompt, on_every_shell, sim, wire_to};

on_every_shell!(a_damaged_echo_of_enter_runs_it_once);

/// The last byte of `sequence` is lost, and then each of its bits is flipped.
fn every_fault(sequence: &str) -> impl Iterator<Item = Fault> {
    let last = *sequence.as_bytes().last().unwrap();
    let replacements = [None].into_iter().chain((0..8).map(move |bit| Some(last ^ 1 << bit)));
    replacements.map(move |replacement| Fault { sequence: sequence.into(), replacement })
}

fn on_the_way_back(fault: Fault) -> Wire {
    Wire { output_faults: vec![fault], ..Wire::default() }
}

fn noisy(seed: u64) -> Wire {
    Wire { seed, output_flip_one_in: Some(250), ..Wire::default() }
}

/// The real U-Boot behind a wire that has no faults yet.
fn u_boot() -> Option<(Board, Sim, Rig)> {
    let board = require(Board::start())?;
    let wire = wire_to(board.serial());
    let mut rig = Rig::watching(&wire, "");
    board.resume();
    rig.enter("bootloader").has(json!({"status": "done", "state": "bootloader"}));
    Some((board, wire, rig))
}

fn a_damaged_echo_of_enter_runs_it_once(shell: Vec<String>) {
    let (sim, mut rig) = behind(Wire::default(), shell);
    rig.run("true").gives("", 0);
    // A short line is not wrapped, so the first return and newline are Enter's.
    for fault in every_fault("\r\n") {
        sim.set_wire(on_the_way_back(fault));
        rig.run("echo x >>n; false").has(json!({"status": "done", "executed": "yes", "exit_code": 1}));
    }
    assert_eq!(fs::read_to_string(sim.home().join("n")).unwrap(), "x\n".repeat(9));
}

#[test]
fn no_single_fault_changes_u_boots_exit_code_or_repeats_its_command() {
    let Some((_board, wire, mut rig)) = u_boot() else { return };
    let back = ["=1", "=1.", "@", "false\r", "false\r\n", "false\r\n=", "false\r\n=>  ", ".\r\n", "1.\r\n", "1.\r\n=>"];
    let back = back.into_iter().flat_map(every_fault).map(on_the_way_back);
    let forth = ["false\r ", "$", ".\r"].into_iter().flat_map(every_fault);
    let mut runs = 0;
    for faulty in back.chain(forth.map(|fault| Wire { faults: vec![fault], ..Wire::default() })) {
        eprintln!("{:?}", (&faulty.faults, &faulty.output_faults));
        wire.set_wire(faulty);
        rig.run("setenv n ${n}x; false").has(json!({"status": "done", "executed": "yes", "exit_code": 1}));
        runs += 1;
        assert_eq!(wire.record().damaged + wire.record().damaged_output, runs);
    }
    for fault in
        every_fault("=0").map(on_the_way_back).chain([Wire { faults: vec![Fault::drop("$")], ..Wire::default() }])
    {
        wire.set_wire(fault);
        rig.run("true").gives("", 0);
    }
    rig.run("echo $n").gives(&"x".repeat(runs), 0);
}

#[test]
fn u_boot_holds_up_under_noise_on_the_way_back() {
    let Some((_board, wire, mut rig)) = u_boot() else { return };
    wire.set_wire(noisy(1));
    let mut expected = String::new();
    for round in 0..60 {
        let (word, exit_code) = [("true", 0), ("false", 1)][round % 2];
        let reply = rig.run(&format!("setenv n ${{n}}-{round}; {word}"));
        reply.has(json!({"status": "done", "executed": "yes", "exit_code": exit_code}));
        expected += &format!("-{round}");
    }
    assert!(wire.record().damaged_output > 20);
    wire.set_wire(Wire::default());
    rig.run("echo x$n").gives(&format!("x{expected}"), 0);
}

#[test]
fn an_exit_code_that_cannot_be_read_is_a_failure() {
    for bootloader in [Bootloader::default(), Bootloader::barebox()] {
        let sim = sim(SimBoard { bootloader, ..board_at(Start::Bootloader) });
        let home = Home::new(&config(&sim, "", ""));
        sim.set_wire(Wire { output_faults: vec![Fault::drop("=1"); 4], ..Wire::default() });
        let run = home.command().args(["run", "sim", "false"]).output().unwrap();
        assert_eq!(run.status.code(), Some(255), "{run:?}");
        assert!(String::from_utf8_lossy(&run.stderr).contains("exit code could not be read"), "{run:?}");
    }
}

#[test]
fn damage_gives_no_exit_code_to_a_bootloader_that_has_none() {
    let bootloader = Bootloader { flavour: Flavour::Simple, ..Bootloader::default() };
    let sim = sim(SimBoard { bootloader, ..board_at(Start::Bootloader) });
    let mut rig = Rig::on(&sim, "");
    sim.set_wire(Wire { output_faults: vec![Fault::replace("\n@", b'A'), Fault::drop("$?.\r")], ..Wire::default() });
    rig.run("false").has(json!({"status": "done", "executed": "yes", "exit_code": null}));
}

#[test]
fn a_repl_runs_each_line_once_whatever_becomes_of_its_echo_and_prompt() {
    let Some(python) = require(program("python3")) else { return };
    let (sim, mut rig) = behind(Wire::default(), python);
    rig.run("n = 0").has(json!({"status": "done"}));
    let back = ["+= 1", "= 1\r", "= 1\r\n", "\n>", "\n>>> "].into_iter().flat_map(every_fault).map(on_the_way_back);
    let forth = every_fault("= 1\r").map(|fault| Wire { faults: vec![fault], ..Wire::default() });
    let mut runs = 0;
    for wire in back.chain(forth).chain((0..40).map(noisy)) {
        eprintln!("{:?}", (&wire.faults, &wire.output_faults));
        sim.set_wire(wire);
        rig.follow("n += 1").0.has(json!({"status": "done", "executed": "yes"}));
        runs += 1;
    }
    sim.set_wire(Wire::default());
    rig.run("n").has(json!({"status": "done", "output": runs.to_string()}));
}

#[test]
fn an_rtos_shell_holds_up_under_noise_on_the_way_back() {
    for kind in [FirmwareKind::Nsh, FirmwareKind::Msh, FirmwareKind::Zephyr] {
        let sim = firmware_at_prompt(Firmware::new(kind));
        let mut rig = Rig::on(&sim, "");
        rig.run("echo").has(json!({"status": "done"}));
        sim.set_wire(noisy(1));
        let commands = Vec::from_iter((0..60).map(|round| format!("echo sensor {round} reads 0x80000 and 0x1000")));
        for command in &commands {
            rig.follow(command).0.has(json!({"status": "done", "executed": "yes"}));
        }
        let run = sim.record().commands.into_iter().filter(|command| command.starts_with("echo sensor"));
        assert!(run.eq(commands) && sim.record().damaged_output > 10);
    }
}
