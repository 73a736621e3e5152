//! Stopping a boot at vendors' U-Boot prompts, which look like anything but a bootloader's.

use boardhand_sim::{Board, Bootloader, Sim, Stage, Start, StopKey, Wire};
use boardhand_testbed::mcp::Reply;
use serde_json::json;

use crate::rig::{Rig, board_at, side_by_side, sim};

/// A boot and a reset take the simulator about 0.3 s, in which 15 keys are due. A prompt that is missed gets thousands.
const MAX_KEYS_A_BOOT: usize = 300;
const OTHER_PROMPTS: [&str; 6] = ["ath>", "MT7628 #", "(IPQ40xx) # ", "7621#", "<RealTek>", "rom: "];

fn stop_keys() -> [StopKey; 4] {
    [StopKey::Any, StopKey::enter(), StopKey::ctrl_c(), StopKey::Bytes(b"tpl".into())]
}

fn with_bootloader(bootloader: Bootloader, start: Start) -> Sim {
    // A count that cannot run out keeps a loaded machine's speed out of the result.
    let sim = sim(Board { bootloader: Bootloader { countdown: Some(99), ..bootloader }, ..board_at(start) });
    sim.wait_for(if start == Start::Shell { Stage::Shell } else { Stage::Bootloader });
    sim
}

fn reboot(rig: &mut Rig) -> Reply {
    rig.call("board_enter", json!({"state": "bootloader", "reboot": true, "timeout_ms": 60_000}))
}

/// From the shell once, and then from the bootloader itself.
fn catches(bootloader: Bootloader, settings: &str, times: usize) {
    let sim = with_bootloader(bootloader.clone(), Start::Shell);
    let mut rig = Rig::on(&sim, settings);
    rig.run("true").gives("", 0);
    let before = sim.record().received.len();
    for time in 0..times {
        let entered = reboot(&mut rig).has(json!({"status": "done", "state": "bootloader"}));
        assert_eq!(entered["passed"][0]["gate"], "autoboot", "{bootloader:?}: {entered}");
        rig.run(&format!("echo {time}; false")).gives(&time.to_string(), 1).has(json!({"state": "bootloader"}));
    }
    let record = sim.record();
    assert_eq!(record.boots, 1 + times, "{bootloader:?}");
    assert!(record.commands.windows(2).all(|pair| pair[0] != pair[1]), "{bootloader:?}: {:?}", record.commands);
    let keys = record.received[before..].iter().filter(|byte| b" \r\x03p".contains(byte)).count();
    assert!(keys < times * MAX_KEYS_A_BOOT, "{bootloader:?}: {keys} keys");
}

fn with_each_key(prompts: &[&str]) -> Vec<Bootloader> {
    prompts.iter().flat_map(|prompt| stop_keys().map(|key| Bootloader::vendor(prompt, key))).collect()
}

#[test]
fn each_reported_prompt_is_caught_20_times_of_20_with_each_key() {
    side_by_side(with_each_key(&Bootloader::VENDOR_PROMPTS), |bootloader| catches(bootloader, "", 20));
}

#[test]
fn so_are_prompts_of_no_known_form() {
    side_by_side(with_each_key(&OTHER_PROMPTS), |bootloader| catches(bootloader, "", 3));
}

#[test]
fn a_slow_line_does_not_hide_a_prompt_that_is_redrawn() {
    side_by_side([StopKey::enter(), StopKey::ctrl_c()], |key| {
        let sim = with_bootloader(Bootloader::vendor("Tegra210 (P2371-2180) # ", key), Start::Bootloader);
        sim.set_wire(Wire { pace_baud: Some(9600), ..Wire::default() });
        let mut rig = Rig::on(&sim, "");
        for _ in 0..2 {
            reboot(&mut rig).has(json!({"status": "done", "state": "bootloader"}));
        }
        rig.run("echo in").gives("in", 0);
    });
}

#[test]
fn a_board_that_waits_at_such_a_prompt_takes_commands() {
    let prompts = Bootloader::VENDOR_PROMPTS.into_iter().chain(["ath>", "MT7628 #", "7621#"]);
    side_by_side(prompts.flat_map(|prompt| [(prompt, false), (prompt, true)]), |(prompt, enters)| {
        let sim = with_bootloader(Bootloader::vendor(prompt, StopKey::enter()), Start::Bootloader);
        sim.forget_output();
        let mut rig = Rig::on(&sim, "");
        if enters {
            rig.enter("bootloader").has(json!({"status": "done", "state": "bootloader"}));
        }
        rig.run("echo in; false").gives("in", 1).has(json!({"state": "bootloader"}));
        assert_eq!(sim.record().boots, 1);
    });
}

#[test]
fn so_does_one_whose_prompt_the_caller_has_drawn() {
    side_by_side(Bootloader::VENDOR_PROMPTS, |prompt| {
        let sim = with_bootloader(Bootloader::vendor(prompt, StopKey::Any), Start::Bootloader);
        let mut rig = Rig::on(&sim, "");
        rig.call("console_send", json!({"enter": true}));
        rig.run("echo in; false").gives("in", 1).has(json!({"state": "bootloader"}));
    });
}

#[test]
fn an_escape_in_single_quotes_is_one_key() {
    let spellings = [(r"\x03", 3), (r"\u0003", 3), (r"\r", b'\r'), (r"\e", 0x1b), (r"\033", 0x1b)];
    side_by_side(spellings, |(spelling, key)| {
        let silent = Bootloader { countdown_text: None, ..Bootloader::vendor("ast# ", StopKey::Bytes(vec![key])) };
        catches(silent, &format!("uboot: {{stopKey: '{spelling}'}}"), 2);
    });
}

#[test]
fn so_it_is_in_a_probe() {
    let sim = sim(board_at(Start::Shell));
    sim.wait_for(Stage::Shell);
    sim.forget_output();
    Rig::on(&sim, r"probe: '\r'").run("echo in").gives("in", 0);
    assert!(sim.record().received.starts_with(b"\r"));
}
