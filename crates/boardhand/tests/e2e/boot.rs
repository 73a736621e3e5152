//! Bootloaders, resets and panics, on the simulated board.

use boardhand_sim::{Board, Bootloader, Fault, Flavour, Sim, Stage, Start, StopKey, Wire};
use serde_json::json;

use crate::rig::{LOGIN, Rig, board_at, config, sim};

fn with_bootloader(bootloader: Bootloader, starts_at: Start) -> Sim {
    sim(Board { bootloader, ..board_at(starts_at) })
}

/// From the shell into the bootloader and back, with one reset.
fn round_trip(bootloader: Bootloader, settings: &str) {
    let sim = with_bootloader(bootloader, Start::Shell);
    let mut rig = Rig::on(&sim, &format!("{LOGIN}, {settings}"));
    rig.enter("bootloader").has(json!({"status": "done", "state": "bootloader"}));
    rig.run("echo stopped").has(json!({"status": "done", "output": "stopped", "state": "bootloader"}));
    rig.enter("shell").has(json!({"status": "done", "state": "shell"}));
    rig.run("echo booted").gives("booted", 0);
    let is_ours = |line: &String| ["echo ", "version", "boot"].iter().any(|start| line.trim().starts_with(start));
    assert!(sim.record().commands.iter().all(is_ours), "{:?}", sim.record().commands);
}

fn stopped_by(key: &str, text: Option<&str>) -> Bootloader {
    let stop_key = StopKey::Bytes(key.into());
    Bootloader { stop_key, countdown_text: text.map(Into::into), ..Bootloader::default() }
}

#[test]
fn a_countdown_of_zero_or_with_no_text_is_caught() {
    round_trip(Bootloader { countdown: Some(0), ..Bootloader::default() }, "");
    round_trip(Bootloader { countdown: Some(0), countdown_text: None, ..Bootloader::default() }, "");
}

#[test]
fn the_stop_key_is_read_from_the_countdown() {
    round_trip(stopped_by(" ", Some("Press SPACE to abort autoboot in ")), "");
    round_trip(stopped_by("\x1b", Some("Hit ESC key to stop autoboot: ")), "");
    round_trip(stopped_by("\x03", Some("Hit key to stop autoboot('CTRL+C'): ")), "");
    round_trip(stopped_by("\x15", Some("Hit Ctrl+u to stop autoboot: ")), "");
    round_trip(stopped_by("stop", Some("Type 'stop' to abort autoboot: ")), "");
    round_trip(Bootloader { countdown: Some(0), ..stopped_by("\x15", Some("Hit Ctrl+u to stop autoboot: ")) }, "");
}

#[test]
fn a_secret_stop_key_comes_from_the_config() {
    round_trip(Bootloader { countdown: Some(0), ..stopped_by("tpl", None) }, "uboot: {stopKey: tpl}");
    round_trip(stopped_by("\x03", None), "uboot: {stopKey: ctrl-c}");
    let sim = with_bootloader(stopped_by("tpl", None), Start::Shell);
    Rig::on(&sim, LOGIN).enter("bootloader").fails("autoboot_missed").mentions("error", "stopKey");
    assert_eq!((sim.record().boots, sim.record().passwords.len()), (2, 0));
}

#[test]
fn vendors_prompts_need_no_config() {
    for prompt in ["U-Boot> ", "Marvell>> ", "STM32MP> ", "ZynqMP> ", "hisilicon # ", "Verdin AM62 # ", "MT7628 #"] {
        let bootloader = Bootloader { prompt: prompt.into(), ..Bootloader::default() };
        round_trip(bootloader.clone(), "");

        // With no boot to go by, the prompt has to be asked.
        let sim = with_bootloader(bootloader, Start::Bootloader);
        sim.wait_for(Stage::Bootloader);
        sim.forget_output();
        Rig::on(&sim, "").run("printenv baudrate").gives("baudrate=115200", 0).has(json!({"state": "bootloader"}));
        assert!(!sim.record().commands.iter().any(|line| line.contains("_bh")), "{:?}", sim.record().commands);
    }
    round_trip(Bootloader { prompt: "rom: ".into(), ..Bootloader::default() }, "uboot: {prompt: '^rom: $'}");
}

#[test]
fn barebox_is_a_bootloader_too() {
    round_trip(Bootloader::barebox(), "");
    let sim = with_bootloader(Bootloader::barebox(), Start::Bootloader);
    Rig::on(&sim, "").run("echo a; false").gives("a", 1).has(json!({"state": "bootloader"}));
}

#[test]
fn a_bootloader_without_exit_codes_is_given_none() {
    let sim = with_bootloader(Bootloader { flavour: Flavour::Simple, ..Bootloader::default() }, Start::Bootloader);
    let reply = Rig::on(&sim, "").run("echo a; false");
    reply.has(json!({"status": "done", "executed": "yes", "output": "a", "exit_code": null}));
}

#[test]
fn a_bootloaders_output_is_exact() {
    let sim = sim(board_at(Start::Bootloader));
    let mut rig = Rig::on(&sim, "");
    rig.run("crc32 0 10").gives("crc32 for 00000000 ... 0000000f ==> e3779b90", 0);
    rig.run("echo -n '=> '; sleep 1; echo more").gives("=> more", 0);
    rig.run("echo -n bare").gives("bare", 0);
    rig.run("nonsense").gives("Unknown command 'nonsense' - try 'help'", 1);
    rig.run("version").has(json!({"state": "bootloader", "events": []})).mentions("output", "U-Boot 2024");
    rig.call("console_run", json!({"command": "sleep 600", "timeout_ms": 300})).has(json!({"status": "running"}));
    rig.call("console_control", json!({"action": "interrupt"})).has(json!({"status": "done", "exit_code": 1}));
    rig.run("").fails("invalid_argument");
    rig.run("echo a\necho b").fails("invalid_argument");
}

#[test]
fn a_bootloader_runs_no_damaged_cut_or_repeated_line() {
    let sim = sim(board_at(Start::Bootloader));
    let mut rig = Rig::on(&sim, "");
    rig.run("true").gives("", 0);
    let faults = vec![Fault::drop("0x80"), Fault::replace("0x800", b'9'), Fault::drop("1000\r"), Fault::drop("$?")];
    sim.set_wire(Wire { faults, ..Wire::default() });
    rig.run("erase 0x80000 0x1000").has(json!({"executed": "yes", "exit_code": 1}));
    assert_eq!(sim.record().damaged, 4);

    let long = rig.run(&format!("erase {}", "1".repeat(300)));
    long.fails("line_too_long").has(json!({"executed": "no"})).mentions("error", "256");
    rig.run("echo good").gives("good", 0);
    let erased: Vec<_> = sim.record().commands.into_iter().filter(|line| line.contains("rase")).collect();
    assert_eq!(erased, ["erase 0x80000 0x1000"]);
}

/// The simulated bootloader has no line editor, so a line cannot be guarded there.
#[test]
fn an_enter_made_by_the_wire_is_never_passed_over() {
    let sim = sim(board_at(Start::Bootloader));
    let mut rig = Rig::on(&sim, "");
    rig.run("echo 1-3").gives("1-3", 0);
    sim.set_wire(Wire { faults: vec![Fault::replace("1-", b'\r')], ..Wire::default() });
    rig.run("erase 1-3").fails("damaged_line").has(json!({"executed": "unknown"})).mentions("error", "`erase 1`");
    rig.run("echo good").gives("good", 0);
}

#[test]
fn a_boot_that_nobody_asked_to_stop_hears_nothing() {
    for bootloader in [Bootloader::default(), Bootloader { countdown_text: None, ..Bootloader::default() }] {
        let sim = sim(Board { bootloader: Bootloader { countdown: Some(3), ..bootloader }, ..Board::default() });
        Rig::on(&sim, LOGIN).run("echo up").gives("up", 0);
        assert!(sim.record().received.starts_with(b"root\r"));
    }
}

#[test]
fn a_countdown_that_is_under_way_can_be_stopped() {
    let sim = with_bootloader(Bootloader { countdown: Some(20), ..Bootloader::default() }, Start::PowerOn);
    sim.wait_for(Stage::Countdown);
    sim.forget_output();
    Rig::on(&sim, LOGIN).enter("bootloader").has(json!({"status": "done", "state": "bootloader"}));
    assert_eq!(sim.record().boots, 1);
}

#[test]
fn every_state_can_be_rebooted_into() {
    let sim = sim(board_at(Start::Login));
    let mut rig = Rig::on(&sim, LOGIN);
    for (boots, state) in [(2, "bootloader"), (3, "bootloader"), (4, "shell"), (5, "shell")] {
        let entered = rig.call("board_enter", json!({"state": state, "reboot": true, "timeout_ms": 120_000}));
        entered.has(json!({"status": "done", "state": state}));
        rig.enter(state).has(json!({"status": "done", "state": state}));
        assert_eq!(sim.record().boots, boots);
    }
}

#[test]
fn reboot_and_boot_work_as_commands() {
    let sim = sim(board_at(Start::Bootloader));
    let mut rig = Rig::on(&sim, LOGIN);
    for command in ["boot", "reboot"] {
        rig.run(command).has(json!({"status": "done", "executed": "yes"}));
        rig.run("echo up").gives("up", 0);
    }
    assert_eq!(sim.record().boots, 2);
}

#[test]
fn a_reset_is_told_and_nothing_runs_behind_the_callers_back() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, LOGIN);
    rig.call("console_run", json!({"command": "sleep 600", "timeout_ms": 300})).has(json!({"status": "running"}));
    sim.reset();
    let cut = rig.call("console_wait", json!({}));
    cut.has(json!({"status": "crashed", "executed": "yes", "exit_code": null})).mentions("notes", "reset");
    rig.run("cd /usr").gives("", 0);

    sim.reset();
    sim.wait_for(Stage::Login);
    rig.run("touch ran").fails("board_changed").has(json!({"executed": "no"})).mentions("events", "reset");
    rig.run("ls").gives("", 0);
}

#[test]
fn a_reset_under_a_bootloaders_command_is_a_crash() {
    let bootloader = Bootloader { countdown: Some(0), countdown_text: None, ..Bootloader::default() };
    let sim = with_bootloader(bootloader, Start::Bootloader);
    let mut rig = Rig::on(&sim, "");
    rig.run("echo DRAM: 64").gives("DRAM: 64", 0).has(json!({"events": []}));
    rig.call("console_run", json!({"command": "sleep 600", "timeout_ms": 300})).has(json!({"status": "running"}));
    sim.reset();
    rig.call("console_wait", json!({})).has(json!({"status": "crashed", "exit_code": null}));
}

#[test]
fn a_panic_is_never_taken_for_silence() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, LOGIN);
    let during = rig.run("echo before; sim-panic").mentions("alerts", "kernel_panic").mentions("kernel", "Call trace");
    during.has(json!({"status": "crashed", "state": "crashed", "executed": "yes", "output": "before"}));
    rig.run("true").fails("board_crashed").has(json!({"executed": "no"}));

    let entering = rig.begin("board_enter", json!({"state": "bootloader"}));
    rig.call("board_list", json!({}));
    sim.reset();
    rig.finish(entering).has(json!({"status": "done", "state": "bootloader"}));
    rig.enter("shell").has(json!({"state": "shell"}));

    let waiting = rig.begin("console_wait", json!({"pattern": "never", "timeout_ms": 200_000}));
    sim.panic();
    rig.finish(waiting).has(json!({"status": "crashed"})).mentions("alerts", "kernel_panic");
}

#[test]
fn a_crash_that_is_only_printed_is_not_one() {
    let sim = sim(board_at(Start::Shell));
    let log = "U-Boot 2024.01 (Jan 08 2024)\nStarting kernel ...\n[    0.000100] Kernel panic - not syncing: old";
    std::fs::write(sim.home().join("log"), format!("{log}\n")).unwrap();
    let mut rig = Rig::on(&sim, "");
    rig.run("sleep 0.2; grep -c 'Kernel panic - not syncing' log").gives("1", 0).has(json!({"alerts": []}));
    let printed = rig.run("cat log; sleep 2").gives(log, 0);
    printed.has(json!({"state": "shell", "alerts": [], "events": []}));

    // This boot lasted longer than any machine's that runs these tests.
    let saved = "[999999998.000000] Kernel panic - not syncing: old\n[999999999.000000] reboot: Restarting system";
    std::fs::write(sim.home().join("console-ramoops"), format!("{saved}\n")).unwrap();
    rig.run("cat console-ramoops; sleep 1").gives(saved, 0);
    rig.run("cat console-*; sleep 1").gives(saved, 0).has(json!({"kernel": [], "events": []}));
    rig.run("echo alive").gives("alive", 0);
}

#[test]
fn alerts_are_raised_as_bytes_arrive_and_told_once() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, "");
    rig.run("true").gives("", 0);
    (0..3).for_each(|_| sim.kernel_line("mmc0: error -110 whilst initialising SD card"));
    let told = rig.run("true");
    assert_eq!((&told["alerts"][0]["pattern"], &told["alerts"][0]["count"]), (&json!("emmc_error"), &json!(3)));
    let place = json!({"cursor": told["alerts"][0]["cursor"]});
    assert!(rig.call("console_read", place).has(json!({"alerts": []})).output().contains("mmc0: error -110"));

    sim.print("\r\nSegmentation ");
    sim.print("fault");
    rig.call("board_events", json!({"wait_ms": 60_000})).mentions("alerts", "segfault");
    rig.call("board_events", json!({})).has(json!({"alerts": [], "events": []}));
}

/// A real init does so now and then, when it is quicker than the shell.
#[test]
fn a_farewell_before_the_end_of_reboot_still_counts() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::new(&config(&sim, LOGIN, "rebootCommand: 'reboot; echo The system is going down NOW'"));
    rig.enter("bootloader").has(json!({"status": "done", "state": "bootloader"}));
}

#[test]
fn an_open_quote_in_barebox_swallows_no_command() {
    let sim = with_bootloader(Bootloader::barebox(), Start::Bootloader);
    let mut rig = Rig::on(&sim, "");
    rig.run("echo \"open").fails("invalid_argument").has(json!({"executed": "no"}));
    rig.run("echo next").gives("next", 0);
}

#[test]
fn a_bootloaders_output_that_looks_like_a_boot_goes_on() {
    let sim = sim(board_at(Start::Bootloader));
    let mut rig = Rig::on(&sim, "");
    rig.run("echo Starting kernel ...; sleep 1; false").gives("Starting kernel ...", 1);
    rig.run("echo -n 'login: '; sleep 1; echo no; false").gives("login: no", 1);
}
