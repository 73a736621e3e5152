//! NULs, bare returns and other control characters in a command's output.

use std::fs;

use boardhand_sim::{Start, Wire};
use serde_json::json;

use crate::rig::{Rig, behind, board_at, booted, on_every_shell, sim};

const PARTED: &str = r"printf 'line %s\r' one two; echo line 3";

fn cli(rig: &Rig, arguments: &[&str]) -> String {
    let output = rig.home.command().args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn nuls_and_parted_lines_are_in_every_view_of_the_real_board() {
    let Some(board) = booted() else { return };
    let mut rig = Rig::new(&board.config());
    let compatible = "cat /sys/firmware/devicetree/base/pl011*/compatible";
    for session in ["board", "board/ssh"] {
        rig.run_in(session, compatible).gives("arm,pl011␀arm,primecell␀", 0);
        rig.run_in(session, PARTED).gives("line one\nline two\nline 3", 0).has(json!({"folded": null}));
        let bar = rig.run_in(session, r"printf 'got %s%% of it\r' 1 50; echo got 100%");
        bar.gives("got 100%", 0).has(json!({"folded": 2})).mentions("notes", "left out");
    }
    let read = rig.call("console_read", json!({"session": "serial_1", "cursor": 0}));
    rig.call("console_read", json!({"session": "serial_1", "save_to": "saved.txt"}));
    let saved = fs::read_to_string(rig.home.path().join("saved.txt")).unwrap();
    rig.leave();
    for text in [read.output(), &saved, &cli(&rig, &["export", "board", "--format", "text"])] {
        for line in ["arm,pl011␀arm,primecell␀", "line one", "line two", "line 3"] {
            assert!(text.lines().any(|it| it.ends_with(line)), "no {line} in {text}");
        }
    }
    assert_eq!(cli(&rig, &["run", "board", compatible]), "arm,pl011\0arm,primecell\0");
    assert_eq!(cli(&rig, &["run", "board/ssh", "find /init /etc/rc -print0"]), "/init\0/etc/rc\0");
}

on_every_shell!(no_shell_adds_or_hides_a_control_character);

fn no_shell_adds_or_hides_a_control_character(argv: Vec<String>) {
    let (sim, mut rig) = behind(Wire::default(), argv);
    rig.run(r"printf 'a\000b\001c\014d'").gives("a␀b␁c␌d", 0);
    rig.run(r"printf '\033[1m\000\000\000a\r\000\n'").gives("a", 0);
    // As when an adapter is plugged in.
    sim.print(b"\0\0");
    rig.run(PARTED).gives("line one\nline two\nline 3", 0);
}

#[test]
fn a_line_that_a_return_ends_is_awaited_and_raises_its_alert() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, "");
    let alerts = rig.run(r"printf 'Bus %s\r' error; echo all is well again")["alerts"].clone();
    assert_eq!((alerts[0]["detail"].as_str(), alerts[1].is_null()), (Some("Bus error"), true));
    sim.print("\r\nREADY\rmmc0: error -84\rmeasuring at full speed");
    let matched = rig.call("console_wait", json!({"pattern": "^READY$"})).has(json!({"status": "matched"}));
    let mut reply = matched.mentions("output", "READY\n");
    while reply["alerts"] == json!([]) {
        reply = rig.call("board_events", json!({"wait_ms": 60_000})).has(json!({"status": "done"}));
    }
    assert_eq!(reply["alerts"][0]["detail"], "mmc0: error -84");
}

#[test]
fn lines_are_not_joined_where_one_reply_ends_and_the_next_begins() {
    let sim = sim(board_at(Start::Shell));
    let rig = Rig::on(&sim, "");
    let slowly = r"printf one; sleep 0.4; printf '\rtwo\r'; sleep 0.4; printf 'three\r'; sleep 0.4; echo";
    assert_eq!(cli(&rig, &["run", "sim", slowly]), "one\ntwo\nthree\n");
}
