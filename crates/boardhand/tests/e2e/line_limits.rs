//! Commands that a small shell cannot hold, or not as they are written.

use boardhand_sim::FirmwareKind::{Msh, Nsh, Zephyr};
use boardhand_sim::{Fault, Firmware, Sim, Wire};
use serde_json::json;

use crate::rig::{LOCAL, Rig, behind, config, firmware_at_prompt, relay};

fn renamed(firmware: Firmware) -> Firmware {
    Firmware { prompt: "meter> ".into(), ..firmware }
}

const METER: &str = "prompt: '^meter> $'";

/// A server whose only session leads to `sim`: as a serial port, or as a program, whose echo is not checked.
fn linked(sim: &Sim, is_serial: bool) -> (Rig, &'static str) {
    if is_serial {
        return (Rig::new(&config(sim, METER, "")), "sim");
    }
    let mut rig = Rig::new(LOCAL);
    let open = json!({"target": "pty", "command": ["sh", "-c", relay(sim.port())], "prompt": "^meter> $"});
    rig.call("console_open", open).has(json!({"session": "pty_1"}));
    (rig, "pty_1")
}

/// What the firmware has run, but for the questions about exit codes.
fn commands(sim: &Sim) -> Vec<String> {
    sim.record().commands.into_iter().filter(|command| command != "retval" && !command.contains("$?")).collect()
}

/// An `echo` of `length` bytes in all, and its output.
fn echo_of(length: usize) -> (String, String) {
    let text = "0123456789".repeat(length)[..length - "echo ".len()].to_owned();
    (format!("echo {text}"), text)
}

#[test]
fn nsh_and_msh_refuse_what_does_not_fit_before_a_byte_is_typed() {
    for (firmware, limit) in [(Firmware::new(Nsh), 78), (Firmware::new(Msh), 79)] {
        for is_serial in [true, false] {
            let sim = firmware_at_prompt(firmware.clone());
            let (mut rig, session) = linked(&sim, is_serial);
            let (longest, text) = echo_of(limit);
            rig.run_in(session, &longest).has(json!({"status": "done", "output": text}));
            let typed = sim.record().received;
            for command in [echo_of(limit + 1).0, format!("rm{}/tmp/cal.bak", " ".repeat(69))] {
                rig.run_in(session, &command).fails("line_too_long").has(json!({"executed": "no"}));
            }
            assert_eq!(sim.record().received, typed);
            rig.run_in(session, "echo next").has(json!({"status": "done", "output": "next"}));
            assert_eq!(commands(&sim), [&longest, "echo next"]);
        }
    }
}

#[test]
fn a_limit_that_is_not_known_is_found_with_blanks() {
    let small = |firmware| Firmware { line_buffer: 64, ..firmware };
    for firmware in [
        small(Firmware::new(Nsh)),
        small(Firmware::new(Msh)),
        renamed(small(Firmware::new(Nsh))),
        renamed(small(Firmware::new(Msh))),
    ] {
        for is_serial in [true, false] {
            let sim = firmware_at_prompt(firmware.clone());
            let (mut rig, session) = linked(&sim, is_serial);
            for length in [64, 75] {
                rig.run_in(session, &echo_of(length).0).fails("line_too_long").has(json!({"executed": "no"}));
            }
            let (fitting, text) = echo_of(62);
            rig.run_in(session, &fitting).has(json!({"status": "done", "output": text}));
            assert_eq!(commands(&sim), [fitting], "{firmware:?}");
        }
    }
}

#[test]
fn a_prompt_during_the_typing_ends_it_and_the_rest_never_runs() {
    let tiny = Firmware { line_buffer: 20, ..renamed(Firmware::new(Nsh)) };
    for is_serial in [true, false] {
        let sim = firmware_at_prompt(tiny.clone());
        let (mut rig, session) = linked(&sim, is_serial);
        rig.run_in(session, "rm         /tmp/cal.bak").fails("damaged_line").has(json!({"executed": "unknown"}));
        rig.run_in(session, "echo next").has(json!({"status": "done", "output": "next"}));
        assert_eq!(commands(&sim), ["rm         /tmp/cal", "echo next"]);
    }

    let sim = firmware_at_prompt(Firmware { has_echo: false, ..renamed(Firmware::new(Nsh)) });
    let mut rig = Rig::on(&sim, &format!("{METER}, echo: false"));
    let long = echo_of(300).0;
    rig.run(&long).fails("damaged_line").has(json!({"executed": "unknown"}));
    rig.run("echo next").has(json!({"status": "done"}));
    assert_eq!(commands(&sim), [&long[..79], "echo next"]);
}

#[test]
fn zephyr_runs_no_cut_line_and_loses_no_output_after_a_full_row() {
    for is_serial in [true, false] {
        let sim = firmware_at_prompt(Firmware::new(Zephyr));
        let (mut rig, session) = linked(&sim, is_serial);
        let (full_row, text) = echo_of(72);
        rig.run_in(session, &full_row).has(json!({"status": "done", "output": text}));
        rig.run_in(session, &echo_of(300).0)
            .fails("line_too_long")
            .has(json!({"executed": "no"}))
            .mentions("error", "255");
        rig.run_in(session, "echo 25°").fails("invalid_argument").has(json!({"executed": "no"}));
        rig.run_in(session, "echo next").has(json!({"status": "done", "output": "next"}));
        assert_eq!(commands(&sim), [&full_row, "echo next"]);
    }
}

#[test]
fn characters_that_a_prompt_drops_are_refused() {
    let sim = firmware_at_prompt(Firmware::new(Zephyr));
    let mut rig = Rig::on(&sim, "");
    rig.run("echo 25°").fails("invalid_argument").has(json!({"executed": "no"}));
    assert!(!sim.record().commands.iter().any(|command| command.contains("25")));
}

#[test]
fn a_tty_gets_whole_lines_of_any_characters_or_none() {
    let counter = r#"while printf 'meter> '; IFS= read -r line; do printf %s "$line" | wc -c; done"#;
    let (sim, _) = behind(Wire::default(), ["sh", "-c", counter].map(String::from).to_vec());
    let mut rig = Rig::on(&sim, METER);
    // This tty erases a byte at a time, and Ctrl-C would end the program.
    sim.set_wire(Wire { faults: vec![Fault::drop("度1")], ..Wire::default() });
    rig.run("温度12").has(json!({"status": "done", "output": "8"}));
    rig.run(&"温".repeat(1400)).fails("line_too_long").has(json!({"executed": "no"}));
    rig.run(&"温".repeat(100)).has(json!({"status": "done", "output": "300"}));
}

#[test]
fn a_damaged_line_is_erased_at_shells_that_know_only_backspace() {
    for firmware in [Firmware::new(Nsh), Firmware::new(Msh), renamed(Firmware::new(Msh))] {
        let sim = firmware_at_prompt(firmware);
        let mut rig = Rig::on(&sim, METER);
        let faults = [None, Some(b'9'), Some(0x10)].map(|replacement| Fault { sequence: b"0x80".into(), replacement });
        sim.set_wire(Wire { faults: faults.into(), ..Wire::default() });
        rig.run("echo 0x80000").has(json!({"status": "done", "output": "0x80000"}));
        assert_eq!((commands(&sim), sim.record().damaged), (vec!["echo 0x80000".into()], 3));
    }
}
