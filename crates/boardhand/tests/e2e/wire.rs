//! What a wire can do to a command, in front of real shells.

use std::{fs, sync::mpsc::RecvTimeoutError, time::Duration};

use boardhand_sim::{Fault, Fifo, Split, Start, Wire};
use serde_json::json;

use crate::{
    rig::{AT_PROMPT, Rig, behind, board_at, on_every_shell, shell, side_by_side, sim},
    trial::{Trial, mishap},
};

on_every_shell!(
    a_damaged_command_is_typed_again,
    a_shell_that_gets_no_signals_is_cleared_too,
    a_lost_enter_runs_it_once,
    kernel_lines_are_kept_apart,
    chatter_without_stamps_stops_no_command,
    a_small_fifo_slows_the_typing,
    a_command_runs_once_as_written_or_not_at_all,
);

fn a_damaged_command_is_typed_again(shell: Vec<String>) {
    let (sim, mut rig) = behind(Wire::default(), shell);
    rig.run("erase() { echo $@ >>erased; }").gives("", 0);
    // A lost digit, a flipped one, and bytes that an editor acts on: Enter, Tab, Ctrl-S, Ctrl-D and Escape.
    let faults = [None, Some(b'9'), Some(b'\r'), Some(b'\t'), Some(0x13), Some(0x04), Some(0x1b), Some(0xb0)];
    for replacement in faults {
        let fault = Fault { sequence: b"0x80".to_vec(), replacement };
        sim.set_wire(Wire { faults: vec![fault], ..Wire::default() });
        rig.run("erase 0x80000 0x1000").gives("", 0);
    }
    assert_eq!(sim.record().damaged, faults.len());
    assert_eq!(fs::read_to_string(sim.home().join("erased")).unwrap(), "0x80000 0x1000\n".repeat(faults.len()));
}

/// A prompt is whole at its `#`, to look at. At 300 baud its blank comes later than anything would wait for.
#[test]
fn a_prompt_whose_blank_comes_late_is_no_damage() {
    let Some(dash) = shell("dash") else { return };
    side_by_side([38_400, 300], |first_baud| {
        let paced = |baud| Wire { pace_baud: Some(baud), split: Split::Bytes, ..Wire::default() };
        let (sim, mut first) =
            behind(Wire::default(), [vec!["env".into(), "PS1=root@board:~# ".into()], dash.clone()].concat());
        first.wait_for("# ");
        drop(first);
        sim.set_wire(paced(first_baud));
        let mut rig = Rig::on(&sim, AT_PROMPT);
        // On a line that is distrusted, the output would go through a pipe.
        let call = rig.begin("console_run", json!({"command": "[ -t 1 ]", "timeout_ms": 120_000}));
        sim.wait_until(|record| record.received.windows(3).any(|bytes| bytes == b"@${"));
        sim.set_wire(paced(38_400));
        rig.finish(call).gives("", 0);
        let typed = sim.record().received.len();
        (0..5).for_each(|_| drop(rig.run("echo once").gives("once", 0)));
        assert_eq!(String::from_utf8_lossy(&sim.record().received[typed..]).matches("_b ").count(), 5);
    });
}

fn deaf(shell: Vec<String>) -> Vec<String> {
    [["sh", "-c", r#"trap '' INT; exec "$@""#, "sh"].map(String::from).to_vec(), shell].concat()
}

fn a_shell_that_gets_no_signals_is_cleared_too(shell: Vec<String>) {
    let (sim, mut rig) = behind(Wire::default(), deaf(shell));
    sim.set_wire(Wire { faults: vec![Fault::drop("0x80"); 2], ..Wire::default() });
    rig.run("echo 0x80000 >>ran; cat ran").gives("0x80000", 0);
    assert_eq!(sim.record().damaged, 2);
}

fn a_lost_enter_runs_it_once(shell: Vec<String>) {
    let (sim, mut rig) = behind(Wire { cr_only: true, ..Wire::default() }, shell);
    rig.run("true").gives("", 0);
    // It is dropped, and then each of its bits is flipped.
    for (count, replacement) in (1..).zip([None].into_iter().chain((0..8).map(|bit| Some(b'\r' ^ 1 << bit)))) {
        let fault = Fault { sequence: b"\r".to_vec(), replacement };
        sim.set_wire(Wire { faults: vec![fault], cr_only: true, ..Wire::default() });
        rig.run("echo x >>n; grep -c x n").gives(&count.to_string(), 0);
    }
    assert_eq!(sim.record().damaged, 9);
}

/// One byte in 40 starts a kernel line, so they land in the echo, in markers and in characters.
fn kernel_lines_are_kept_apart(shell: Vec<String>) {
    let (sim, mut rig) = behind(Wire::default(), shell);
    rig.run("true").gives("", 0);
    let wires = [
        Wire { noise_one_in: Some(40), split: Split::Random, ..Wire::default() },
        Wire { noise_per_second: Some(100), ..Wire::default() },
    ];
    let expected: Vec<_> = (1..=5).map(|number| format!("温度 sensor {number}")).collect();
    let mut kernel = Vec::new();
    for wire in wires {
        sim.set_wire(wire);
        for _ in 0..8 {
            let reply = rig.run("for n in 1 2 3 4 5; do echo 温度 sensor $n; sleep 0.01; done");
            kernel.extend(reply.gives(&expected.join("\n"), 0)["kernel"].as_array().unwrap().clone());
        }
    }
    let is_noise = |line: &serde_json::Value| line.as_str().unwrap().contains("] sim_noise: tick ");
    assert!(kernel.len() > 30 && kernel.iter().all(is_noise), "{kernel:?}");

    sim.set_wire(Wire::default());
    sim.kernel_line("the last");
    rig.wait_for("the last");
    let log = rig.call("console_read", json!({"cursor": 0, "grep": "sim_noise", "max_chars": 1_000_000}));
    assert_eq!(log.output().matches("sim_noise: tick").count(), sim.record().noise_lines);
}

/// An application's log, or a kernel built without stamps, cannot be told from output. Commands still have to run.
fn chatter_without_stamps_stops_no_command(shell: Vec<String>) {
    let is_dash = shell.iter().any(|word| word.ends_with("dash"));
    let (sim, mut rig) = behind(Wire::default(), shell);
    // dash shows no prompt unless Enter is pressed, so it has to be known beforehand.
    if is_dash {
        rig.run("true").gives("", 0);
        rig.restart();
    }
    let (stop, stopped) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let (_stop, sim) = (stop, &sim);
        scope.spawn(move || {
            while stopped.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                sim.print("venc: frame sent\r\n");
            }
        });
        sim.forget_output();
        rig.run("true").has(json!({"exit_code": 0}));
        // Slow enough for the chatter to land in nearly every echo.
        sim.set_wire(Wire { pace_baud: Some(19_200), drop_one_in: Some(300), ..Wire::default() });
        for code in 0..20 {
            let reply = rig.run(&format!("echo {code} >>ran; (exit {code})")).has(json!({"exit_code": code}));
            // Now and then the chatter lands inside a marker's line, and the reply must then say so.
            assert!(reply["status"] == "done" || reply["error"]["code"] == "damaged_output", "{reply}");
        }
    });
    let expected: String = (0..20).map(|code| format!("{code}\n")).collect();
    assert_eq!(fs::read_to_string(sim.home().join("ran")).unwrap(), expected);
}

fn a_small_fifo_slows_the_typing(shell: Vec<String>) {
    let (sim, mut rig) =
        behind(Wire { fifo: Some(Fifo { size: 16, bytes_per_second: 2000 }), ..Wire::default() }, shell);
    let text = "0123456789".repeat(30);
    for _ in 0..4 {
        rig.run(&format!("echo {text}")).gives(&text, 0);
    }
    assert!(sim.record().damaged > 0, "the typing never sped up enough to find the FIFO's size");
}

/// Damage in both directions from the first byte, with restarts, replugs and replaced shells at any moment.
fn a_command_runs_once_as_written_or_not_at_all(shell: Vec<String>) {
    const PIECES: [&str; 24] = [
        "a",
        "M",
        "J",
        "0x80000",
        "-",
        "*",
        " ",
        "  ",
        "\t",
        "\n",
        "'",
        "\"",
        "\\",
        "$x",
        "`id`",
        "!",
        "#",
        "&",
        ";",
        "%s",
        "温",
        "[",
        "[ 1.500000]",
        "@bh:",
    ];
    let seed = std::env::var("BOARDHAND_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let wire = |random: &mut fastrand::Rng| {
        let mut one_in = |rarity: std::ops::Range<u32>| random.bool().then(|| random.u32(rarity));
        Wire {
            drop_one_in: one_in(100..600),
            flip_one_in: one_in(200..600),
            output_drop_one_in: one_in(300..1000),
            noise_one_in: one_in(100..600),
            output_flip_one_in: Some(random.u32(150..300)),
            split: if random.bool() { Split::Random } else { Split::Whole },
            seed: random.u64(..),
            ..Wire::default()
        }
    };
    let mut trial = Trial::start(shell, wire(&mut random));
    for round in 0..24 {
        let text: String = (0..random.usize(..30)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
        trial.run(&format!("<{round}:{text}."), random.u8(..3), mishap(&mut random, 6));
        trial.sim.set_wire(wire(&mut random));
    }
    let tally = trial.end();
    assert!(tally.wrong.is_empty() && tally.right >= 12, "seed {seed}: {tally:#?}");
}

#[test]
fn a_line_that_the_tty_has_dropped_unknown_to_the_shell_is_typed_again() {
    let Some(dash) = shell("dash") else { return };
    let (sim, mut rig) = behind(Wire::default(), deaf(dash));
    rig.run("true").gives("", 0);
    sim.set_wire(Wire {
        faults: vec![Fault::drop("0x80"), Fault::drop("\x15"), Fault::drop("\x15")],
        ..Wire::default()
    });
    rig.run("echo 0x80000 >>ran; cat ran").gives("0x80000", 0);
}

#[test]
fn text_that_passed_for_the_prompt_is_no_dead_end() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, "");
    rig.run("true").gives("", 0);
    sim.print("\r\nunfinished");
    rig.wait_for("unfinished");
    sim.set_wire(Wire { faults: vec![Fault::replace("0x8", 0x03)], ..Wire::default() });
    rig.run("echo 0x80000").gives("0x80000", 0);
}

#[test]
fn a_line_that_damages_everything_runs_nothing() {
    let Some(shell) = shell("dash") else { return };
    let (sim, mut rig) = behind(Wire::default(), shell);
    rig.run("true").gives("", 0);
    sim.set_wire(Wire { faults: vec![Fault::replace("touch", b'k'); 100], ..Wire::default() });
    rig.run("touch ran").fails("noisy_line").has(json!({"executed": "no"}));
    sim.set_wire(Wire { drop_one_in: Some(1), ..Wire::default() });
    rig.run("touch ran").has(json!({"executed": "no"})).mentions("error", "echo");
    sim.set_wire(Wire::default());
    rig.run("ls").gives("", 0);
}

#[test]
fn a_console_without_echo_needs_saying_so_and_is_unverified() {
    let Some(shell) = shell("dash") else { return };
    let (sim, mut rig) = behind(Wire::default(), shell);
    rig.run("stty -echo; stty() { :; }").gives("", 0);
    rig.run("touch ran").fails("no_echo").has(json!({"executed": "no"})).mentions("error", "echo: false");
    fs::write(rig.home.config(), crate::rig::config(&sim, "echo: false", "")).unwrap();
    rig.run("ls; echo end").gives("end", 0).mentions("notes", "Unverified");
}

#[test]
fn kernel_lines_can_be_left_in_the_output() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, "kernelLines: inline");
    rig.run("echo '[99999.000000] fresh'").gives("[99999.000000] fresh", 0).has(json!({"kernel": []}));
}

#[test]
fn gbk_goes_both_ways() {
    let sim = sim(board_at(Start::Shell));
    sim.set_wire(Wire { split: Split::Bytes, ..Wire::default() });
    let mut rig = Rig::on(&sim, "encoding: gbk");
    rig.run("printf %s 温度 | od -An -tx1").gives(" ce c2 b6 c8", 0);
    rig.run(r"printf '\316\302\266\310\n'").gives("温度", 0);
    rig.run("echo 🙂").fails("invalid_argument").has(json!({"executed": "no"})).mentions("error", "GBK");
    rig.call("console_send", json!({"text": "echo 正常", "enter": true, "wait_for": "^正常$"}))
        .has(json!({"status": "matched"}));
    assert!(sim.record().received.ends_with(b"echo \xd5\xfd\xb3\xa3\r"));
}

#[test]
fn a_wrong_baud_rate_is_named_and_can_be_found() {
    let sim = sim(board_at(Start::Shell));
    sim.set_wire(Wire { line_baud: Some(57_600), noise_per_second: Some(30), ..Wire::default() });
    let mut rig = Rig::watching(&sim, &format!("baudRate: 9600, {AT_PROMPT}"));
    let lost = rig.call("console_run", json!({"command": "touch ran", "timeout_ms": 3000}));
    lost.has(json!({"status": "timeout", "reason": "wrong_baud", "executed": "no"}));
    let found = rig.call("console_control", json!({"action": "baud", "value": "auto"}));
    found.has(json!({"status": "done", "baud": 57_600}));
    rig.run("ls").gives("", 0);
}

#[test]
fn a_replugged_adapter_keeps_its_session_and_cursors() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, "");
    rig.run("cd /usr; echo before").gives("before", 0);
    sim.unplug();
    assert_eq!(rig.await_event("disconnected")["session"], "serial_1");
    let meanwhile = rig.call("console_run", json!({"command": "true", "timeout_ms": 100}));
    meanwhile.fails("disconnected").has(json!({"executed": "no", "state": "disconnected"}));
    sim.replug();
    rig.await_event("reconnected");
    rig.run("pwd").gives("/usr", 0).has(json!({"session": "serial_1"}));
    let log = rig.call("console_read", json!({"cursor": 0}));
    let places = ["\nbefore\n", "[boardhand: gap", "\n/usr\n"].map(|text| log.output().find(text));
    assert!(places[0].is_some() && places.is_sorted(), "{log}");
}

#[test]
fn a_command_under_way_is_not_sent_again_after_a_replug() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, "");
    let started = json!({"command": "echo x >>count; until [ -e go ]; do sleep 0.1; done; sleep 1", "timeout_ms": 300});
    rig.call("console_run", started).has(json!({"status": "running"}));
    sim.unplug();
    rig.call("console_wait", json!({})).fails("disconnected").has(json!({"executed": "yes", "exit_code": null}));
    fs::write(sim.home().join("go"), "").unwrap();
    sim.replug();
    rig.run("cat count").gives("x", 0);
}

#[test]
fn a_busy_port_names_its_holder_until_it_is_released() {
    let sim = sim(board_at(Start::Shell));
    let (mut holder, mut other) = (Rig::watching(&sim, AT_PROMPT), Rig::on(&sim, AT_PROMPT));
    other.run("true").fails("port_busy").mentions("error", "boardhand").mentions("error", &holder.pid().to_string());
    holder.call("console_control", json!({"action": "release"})).has(json!({"state": "disconnected"}));
    other.run("cd /usr").gives("", 0);
    holder.call("console_control", json!({"action": "reclaim"})).fails("port_busy");
    other.call("console_close", json!({})).has(json!({"status": "closed"}));
    holder.call("console_control", json!({"action": "reclaim"})).has(json!({"status": "done"}));
    holder.run("pwd").gives("/usr", 0);
}
