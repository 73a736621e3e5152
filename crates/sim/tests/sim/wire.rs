use std::time::{Duration, Instant};

use boardhand_sim::{Fault, Split, Stage};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

use super::*;

#[test]
fn noise_lands_inside_text_but_never_inside_noise() {
    let (sim, mut console) = start(at(Start::Shell), PROMPT);
    let noisy = Wire { noise_one_in: Some(20), noise_per_second: Some(200), ..Wire::default() };
    sim.set_wire(Wire { split: Split::Random, ..noisy });
    let text = "word ".repeat(100);
    sim.print(&text);
    sim.set_wire(Wire::default());
    sim.print("!");

    let output = console.until("!");
    let mut pieces = output.split('[');
    let mut clean = pieces.next().unwrap().to_owned();
    for (piece, number) in pieces.zip(1..) {
        clean += piece.split_once(&format!("] sim_noise: tick {number}\r\n")).unwrap().1;
    }
    assert_eq!(clean, text);
    assert_eq!(output.matches('[').count(), sim.record().noise_lines);
    assert!(sim.record().noise_lines > 10);
}

#[test]
fn output_is_damaged_and_counted() {
    let (sim, mut console) = start(at(Start::Shell), PROMPT);
    sim.set_wire(Wire { output_faults: vec![Fault::drop("on"), Fault::replace("tw", b'o')], ..Wire::default() });
    sim.print("one two one!");
    assert_eq!(console.until("!"), "oe too one");
    assert_eq!(sim.record().damaged_output, 2);

    sim.set_wire(Wire { output_drop_one_in: Some(1), ..Wire::default() });
    sim.print("lost");
    sim.set_wire(Wire { output_flip_one_in: Some(1), ..Wire::default() });
    sim.print("@@@");
    sim.set_wire(Wire::default());
    sim.print("!");
    assert!(!console.until("!").contains(['@', 'l']));
    assert_eq!(sim.record().damaged_output, 9);
}

#[cfg(target_os = "linux")]
#[test]
fn live_stamps_follow_the_uptime() {
    let uptime =
        || -> f64 { std::fs::read_to_string("/proc/uptime").unwrap().split(' ').next().unwrap().parse().unwrap() };
    let (sim, mut console) = start(at(Start::Shell), PROMPT);
    let before = uptime();
    sim.kernel_line("hello");
    let stamp: f64 = console.until("] hello\r\n")[1..].trim().parse().unwrap();
    assert!(before < stamp && stamp < uptime() + 0.01);
}

#[test]
fn pacing_takes_the_time_of_the_baud_rate() {
    let (sim, mut console) = start(at(Start::Shell), PROMPT);
    sim.set_wire(Wire { pace_baud: Some(9600), ..Wire::default() });
    let began = Instant::now();
    console.ask(&format!("{}!", "x".repeat(95)), "!");
    assert!(began.elapsed() >= Duration::from_millis(100));
}

#[test]
fn a_wrong_baud_rate_garbles_until_it_is_corrected() {
    let wire = Wire { line_baud: Some(9600), ..Wire::default() };
    let sim = Sim::start(Device::Board(at(Start::Login)), wire).unwrap();
    sim.wait_for(Stage::Login);
    sim.forget_output();
    let mut console = Console::open(&sim);
    for (baud, text) in [(115_200, "hello"), (9600, "again")] {
        let mut settings = tcgetattr(&console.port).unwrap();
        settings.set_speed(baud).unwrap();
        tcsetattr(&console.port, OptionalActions::Now, &settings).unwrap();
        sim.print(text);
    }
    let garbage = console.until("again");
    assert!(!garbage.is_empty() && !garbage.contains("hello"));
}
