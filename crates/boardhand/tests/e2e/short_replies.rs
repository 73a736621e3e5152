//! Replies that hold what was asked for, and little else.

use std::fs;

use boardhand_sim::{Split, Wire};
use boardhand_testbed::{Board, OOPS_COMMAND, mcp::Client, oops_module, require};
use serde_json::json;

use crate::{
    host::eventually,
    rig::{AT_PROMPT, Home, LOCAL, Rig, behind, behind_with, shell},
};

fn numbers(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

#[test]
fn grep_and_tail_choose_lines_and_say_where_the_others_are() {
    let Some(ash) = shell("ash") else { return };
    let (_sim, mut rig) = behind(Wire::default(), ash);
    let found = rig.call("console_run", json!({"command": "seq 5000; (exit 3)", "grep": "^25.5$", "tail": 2}));
    let found = found.gives("2585\n2595", 3).mentions("notes", "Lines not asked for: 4998.");
    assert_eq!(found["omitted"], numbers(5000).len() - 10);
    rig.call("console_read", json!({"cursor": found["omitted_cursor"], "max_chars": 6})).has(json!({"output": "1\n2"}));
    for (command, tail, shown) in [("seq 9", 0, ""), ("seq 9", 2, "8\n9"), ("seq 9; printf end", 2, "9\nend")] {
        rig.call("console_run", json!({"command": command, "tail": tail})).gives(shown, 0);
    }
    rig.call("console_run", json!({"command": "echo ran", "grep": "("}))
        .fails("invalid_argument")
        .has(json!({"executed": "no"}));

    let long = "printf START; head -c 20000 /dev/zero | tr '\\0' x; echo END; echo other";
    let found = rig.call("console_run", json!({"command": long, "grep": "^START.*END$"}));
    let found = found.mentions("notes", "Lines not asked for: 1.");
    assert!(found.output().starts_with("STARTx") && found.output().ends_with("xEND"), "{found}");

    // The line is cut in two by the end of the first wait.
    let halves =
        json!({"command": "printf ERR; read x; echo OR 7; seq 3000; sleep 60", "grep": "ERROR", "timeout_ms": 0});
    rig.call("console_run", halves).has(json!({"status": "running", "output": ""}));
    rig.call("console_control", json!({"action": "interrupt", "grep": "^ERR"})).mentions("output", "ERR");

    let stream = json!({"command": "i=0; while :; do i=$((i+1)); echo line $i; done", "tail": 0, "timeout_ms": 0});
    rig.call("console_run", stream).has(json!({"status": "running", "output": ""}));
    let found = rig.call("console_wait", json!({"pattern": r"^line \d+000$", "grep": r"^line \d+000$"}));
    assert!(found["status"] == "matched" && found.output().lines().count() == 1, "{found}");
    rig.call("console_control", json!({"action": "interrupt", "tail": 0})).gives("", 130);

    let question = json!({"command": "printf 'Erase it? [y/N] '; read x", "grep": "nothing"});
    rig.call("console_run", question).has(json!({"status": "needs_input"})).mentions("last_shown", "Erase it?");
}

#[test]
fn an_output_larger_than_the_log_is_saved_whole_in_one_call() {
    let mut rig = Rig::new(&format!("{LOCAL}\nlogBytes: 65536"));
    let home = rig.home.path().to_owned();
    let saved = |name: &str| fs::read_to_string(home.join(name)).unwrap();
    rig.call("console_open", json!({"target": "shell"}));
    let mut run = |command: &str, path: &str| {
        rig.call("console_run", json!({"session": "shell", "command": command, "save_to": path, "timeout_ms": 200_000}))
    };
    run("seq 400000", "out/all.txt").gives("", 0).has(json!({"lost_bytes": null})).mentions("saved_to", "all.txt");
    assert!(saved("out/all.txt") == numbers(400_000));
    run("seq 9; printf 'a\\0b'; (exit 2)", "failed.txt").gives("6\n7\n8\n9\na␀b", 2);
    assert_eq!(saved("failed.txt"), numbers(9) + "a\0b");
    run("touch ran", "failed.txt").fails("not_allowed").has(json!({"executed": "no"}));
    run("a\0b", "unused.txt").fails("invalid_argument");
    let step = json!({"console_run": {"command": "seq 3", "save_to": "step.txt"}, "expect": {"contains": "2"}});
    rig.call("board_test", json!({"board": "shell", "steps": [step]})).has(json!({"verdict": "pass"}));
    assert_eq!(saved("step.txt"), numbers(3));
    assert!(!home.join("ran").exists() && !home.join("unused.txt").exists());
}

#[test]
fn saving_goes_on_after_the_wait_and_a_wait_can_begin_it() {
    let Some(ash) = shell("ash") else { return };
    let (_sim, mut rig) = behind(Wire::default(), ash);
    let home = rig.home.path().to_owned();
    let saved = |name: &str| fs::read_to_string(home.join(name)).unwrap();
    let slow = "stty -echo; echo first; read x; echo last; stty echo";
    rig.call("console_run", json!({"command": slow, "save_to": "a.txt", "timeout_ms": 0}))
        .has(json!({"status": "running"}));
    rig.call("console_wait", json!({"save_to": "other.txt"})).fails("invalid_argument").mentions("error", "a.txt");
    rig.call("console_send", json!({"enter": true}));
    eventually("the end is saved", || saved("a.txt") == "first\nlast\n");

    rig.call("console_run", json!({"command": "echo a; sleep 50", "save_to": "cut.txt", "timeout_ms": 600}));
    rig.call("console_control", json!({"action": "interrupt"})).has(json!({"exit_code": 130}));
    assert_eq!(saved("cut.txt"), "a\n^C\n");

    rig.call("console_run", json!({"command": "seq 3; sleep 2; echo 4", "timeout_ms": 0}))
        .has(json!({"status": "running"}));
    rig.call("console_wait", json!({"save_to": "b.txt"})).gives("", 0).mentions("notes", "Saved 8 bytes");
    assert_eq!(saved("b.txt"), numbers(4));

    rig.call("console_send", json!({"text": "sleep 1; seq 2; echo $((6*7))", "enter": true, "quiet_ms": 0}));
    rig.call("console_wait", json!({"pattern": "^42", "save_to": "c.txt"}))
        .has(json!({"status": "matched", "output": ""}));
    assert!(saved("c.txt").contains("1\n2\n42"), "{}", saved("c.txt"));
}

#[test]
fn what_was_printed_before_a_restart_can_be_read_without_markers() {
    let Some(ash) = shell("ash") else { return };
    let (sim, mut rig) = behind_with(Wire::default(), ash, &format!("{AT_PROMPT}, loginPassword: hunter2-pass"));
    rig.run("echo before hunter2-pass; seq 3000").has(json!({"exit_code": 0}));
    rig.restart();
    rig.call("console_read", json!({"grep": "before"})).has(json!({"output": ""})).mentions("notes", "`boot`");
    rig.run("echo after").gives("after", 0);
    let all = rig.call("console_read", json!({"boot": "all", "max_chars": 100_000}));
    let commands = Vec::from_iter(all.output().lines().filter_map(|line| Some(line.split_once(" echo ")?.1)));
    assert_eq!(commands, ["before ************; seq 3000", "after"], "{all}");
    assert!(all.output().contains(&format!("before ************\n{}", numbers(3000))), "{all}");
    assert!(!all.output().contains("_b") && !all.output().contains('@'), "{all}");

    let (mut paged, mut cursor) = (String::new(), json!(0));
    while !cursor.is_null() {
        let page = rig.call("console_read", json!({"boot": "all", "cursor": cursor, "max_chars": 5000}));
        (paged, cursor) = (paged + page.output() + "\n", page["omitted_cursor"].clone());
    }
    assert_eq!(paged.trim_end(), all.output().trim_end());

    drop(sim);
    rig.restart();
    rig.call("console_read", json!({"boot": "latest", "grep": "^(before|after)"}))
        .has(json!({"output": "before ************\nafter", "session": null}));
    rig.call("console_read", json!({"boot": "7"})).fails("not_found");
    rig.call("console_read", json!({"boot": "all", "view": "hex"})).fails("invalid_argument");
}

#[test]
fn at_python_a_failure_is_shown_and_what_has_not_run_leaves_no_file() {
    let mut rig = Rig::local();
    rig.call("console_open", json!({"target": "pty", "command": ["python3"]})).has(json!({"session": "pty_1"}));
    let mut run = |command| rig.call("console_run", json!({"session": "pty_1", "command": command, "save_to": "out"}));
    run("(1,").has(json!({"executed": "no", "saved_to": null}));
    run("1/0").has(json!({"failed": true})).mentions("output", "ZeroDivisionError").mentions("saved_to", "out");
}

/// A stalled machine can part a line by more than any pause, so most lines must be whole, where none used to be.
#[test]
fn a_match_at_the_start_of_a_line_brings_all_of_it() {
    let sim = crate::rig::sim(crate::rig::board_at(boardhand_sim::Start::Login));
    let mut rig = Rig::watching(&sim, "");
    rig.wait_for("login: ");
    sim.set_wire(Wire { pace_baud: Some(9600), split: Split::Bytes, ..Wire::default() });
    let is_whole = |round: &u32| {
        let line = format!("temp{round}=2345 and rising");
        let call = rig.begin("console_wait", json!({"pattern": format!(r"temp{round}=\d"), "grep": "temp", "tail": 1}));
        rig.call("board_list", json!({}));
        sim.print(format!("\r\n{line}\r\n"));
        rig.finish(call).has(json!({"status": "matched"})).output() == line
    };
    assert!((0..10).filter(is_whole).count() > 5);
}

/// As a model gets it.
fn text(client: &mut Client, tool: &str, arguments: serde_json::Value) -> String {
    let reply = client.request("tools/call", json!({"name": tool, "arguments": arguments}));
    reply["result"]["content"][0]["text"].as_str().unwrap().to_owned()
}

#[test]
fn a_real_crash_is_its_record_and_a_boot_is_a_line_and_both_outlast_the_server() {
    let Some(board) = require(Board::start_faulty()) else { return };
    let (elf, reset) = (oops_module().unwrap(), board.reset_command());
    let home = Home::new(&format!("{}    elf: [{elf:?}]\n    power: {{reset: {reset:?}}}\n", board.config()));
    let mut client = Client::start(&mut home.command());
    let run = |client: &mut Client, command: &str| {
        text(client, "console_run", json!({"command": command, "timeout_ms": 200_000}))
    };
    let holds = |text: &str, wanted: &[&str], unwanted: &[&str]| {
        assert!(wanted.iter().all(|it| text.contains(it)) && !unwanted.iter().any(|it| text.contains(it)), "{text}");
    };
    text(&mut client, "board_power", json!({"action": "reset", "timeout_ms": 200_000}));
    run(&mut client, "echo in the first boot");

    let oops = run(&mut client, &format!("echo begun; {OOPS_COMMAND}"));
    holds(&oops, &["exit code 0", "#0 oops_read_sensor", "oops.c:", "output:\nbegun"], &["x29:", "Call trace"]);
    assert!(oops.len() <= 1200, "{}: {oops}", oops.len());
    let cursor: u64 = oops.split("from cursor ").last().unwrap().split('.').next().unwrap().parse().unwrap();
    holds(&text(&mut client, "console_read", json!({"cursor": cursor})), &["x29:", "Call trace", "end trace"], &[]);
    holds(&run(&mut client, "dmesg | tail -n 50"), &["x29:", "Call trace"], &["crash's report"]);

    run(&mut client, "reboot");
    let after_boot = run(&mut client, "uname");
    holds(&after_boot, &["Boot 2 has come up in ", "output:\nLinux"], &["Freeing unused", "Booting Linux"]);
    let compared = text(&mut client, "board_boots", json!({"against": "previous"}));
    assert!(compared.lines().nth(1).unwrap().starts_with("boot 2 against boot 1"), "{compared}");

    run(&mut client, "echo 1 >/proc/sys/kernel/panic_on_oops");
    let panic = run(&mut client, OOPS_COMMAND);
    holds(&panic, &["crashed", "alert kernel_oops", "alert kernel_panic", "#0 oops_read_sensor"], &["x29:"]);
    assert!(panic.len() <= 1200, "{}: {panic}", panic.len());
    holds(&run(&mut client, "uname"), &["board_crashed", "last shown: ~ # cat /proc/oops"], &["_b", "@"]);

    for is_restarted in [false, true] {
        if is_restarted {
            client.kill();
            client = Client::start(&mut home.command());
        }
        let from_fault = text(&mut client, "console_read", json!({"boot": 1, "cursor": cursor, "max_chars": 200}));
        holds(&from_fault, &["Mem abort info"], &["Unable to handle"]);
        let mut read = |boot| text(&mut client, "console_read", json!({"boot": boot, "max_chars": 200_000}));
        let (first, second) = (read(json!(1)), read(json!("latest")));
        holds(&first, &["U-Boot 20", "\nin the first boot", "x29:", "Restarting system"], &["Kernel panic", "_bc="]);
        holds(&second, &["U-Boot 20", "# uname\n", "end Kernel panic"], &["first boot", "Restarting system"]);
        assert!([first, second].iter().all(|boot| boot.matches("\nDRAM: ").count() == 1));
    }
}

#[test]
fn a_refused_pseudo_terminal_is_first_offered_as_a_boards_port() {
    let sim = crate::rig::sim(boardhand_sim::Board::default());
    let refused = Rig::new("").call("console_open", json!({"target": sim.port()})).fails("not_allowed");
    let hint = refused["error"]["hint"].as_str().unwrap();
    assert!(hint.find("serial.port").unwrap() < hint.find("--allow local").unwrap(), "{hint}");
}
