//! Reading, waiting, controlling and listing; bad input; and the config and policy as a caller meets them.

use std::fs;

use boardhand_sim::Start;
use serde_json::json;

use crate::rig::{Rig, board_at, config, sim};

#[test]
fn history_can_be_paged_searched_and_saved() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, "");
    let start = rig.run("true")["cursor"].clone();
    rig.run("seq 1000").has(json!({"exit_code": 0}));
    let mut read = |arguments| rig.call("console_read", arguments).has(json!({"status": "done"}));

    let (mut cursor, mut pages) = (start, String::new());
    loop {
        let page = read(json!({"cursor": cursor, "max_chars": 500}));
        pages += page.output();
        pages.extend(page.get("final_newline").map(|_| '\n'));
        cursor = page["cursor"].clone();
        if page.get("omitted").is_none() {
            break;
        }
    }
    let numbers: String = (1..=1000).map(|number| format!("{number}\n")).collect();
    assert_eq!(pages, format!("sim:~# seq 1000\n{numbers}sim:~# "));

    read(json!({})).has(json!({"output": ""}));
    read(json!({"grep": "^500$", "context": 1})).has(json!({"output": "499\n500\n501"}));
    read(json!({"tail": 2})).has(json!({"output": "1000\nsim:~# "}));
    read(json!({"tail": 2, "view": "hex"})).has(json!({"output": "2320"}));
    read(json!({"view": "screen"})).mentions("output", "999\n1000\n");
    assert!(read(json!({"grep": "^7$", "timestamps": true})).output().ends_with("Z 7"));
    let saved = read(json!({"save_to": "logs/boot.txt"})).has(json!({"output": null}));
    assert!(fs::read_to_string(saved["saved_to"].as_str().unwrap()).unwrap().contains(&numbers));
    for path in ["../outside.txt", ".mcp.json", "boardhand.yaml"] {
        rig.call("console_read", json!({"save_to": path})).fails("not_allowed");
    }
}

#[test]
fn what_the_log_has_dropped_is_told() {
    let mut rig = Rig::new("{logBytes: 65536, allow: {local: true}}");
    let flood = rig.run_in("shell", "seq 100000").has(json!({"exit_code": 0})).mentions("notes", "evicted");
    assert!(flood["lost_bytes"].as_u64() > Some(500_000) && flood.output().ends_with("\n100000"), "{flood}");
    assert!(rig.call("console_read", json!({"session": "shell", "cursor": 0}))["lost_bytes"].as_u64() > Some(500_000));
}

#[test]
fn a_wait_sees_what_came_since_the_last_reply_and_says_why_it_gave_up() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, "");
    rig.run("true").gives("", 0);
    sim.print("\r\nfirst\r\nsecond\r\nunfinished");
    rig.wait_for("first").mentions("output", "first");
    rig.wait_for("^sec").has(json!({"output": "second"}));
    rig.wait_for("unfinished$").has(json!({"output": "unfinished"}));
    rig.call("console_wait", json!({"quiet_ms": 50})).has(json!({"status": "quiet", "output": ""}));
    let never = json!({"pattern": "first", "timeout_ms": 1000});
    rig.call("console_wait", never).has(json!({"status": "timeout", "reason": "silent"}));

    sim.print("\r\nsim:~# ");
    let printing = json!({"command": "while :; do echo more; sleep 0.05; done", "timeout_ms": 4000});
    rig.call("console_run", printing).has(json!({"status": "running", "reason": "still_printing"}));
}

#[test]
fn raw_input_arrives_whole() {
    let mut rig = Rig::local();
    let raw = json!(["sh", "-c", "stty raw -echo; echo ready; head -c 1000259 | cksum"]);
    rig.call("console_open", json!({"target": "pty", "command": raw}));
    rig.call("console_wait", json!({"session": "pty_1", "pattern": "ready"})).has(json!({"status": "matched"}));
    let all: Vec<u8> = (0..=255).collect();
    let text = "0123456789".repeat(100_000);
    rig.call("console_send", json!({"session": "pty_1", "hex": hex::encode(&all), "keys": ["up"], "quiet_ms": 0}));
    let summed = rig.call("console_send", json!({"session": "pty_1", "text": text, "wait_for": r"\d+ \d+$"}));
    fs::write(rig.home.path().join("sent"), [&all, &b"\x1b[A"[..], text.as_bytes()].concat()).unwrap();
    rig.run_in("shell", "cksum <sent").gives(summed.output(), 0);
}

#[test]
fn a_terminal_can_be_set_up_resized_and_signalled() {
    let mut rig = Rig::local();
    let open = json!({"target": "shell", "cwd": "/usr", "env": {"PAGER": "more"}, "cols": 100, "rows": 30});
    rig.call("console_open", open).has(json!({"session": "pty_1"}));
    rig.run_in("pty_1", "pwd; echo $PAGER; stty size").gives("/usr\nmore\n30 100", 0);
    rig.call("console_control", json!({"session": "pty_1", "action": "resize", "value": "120x40"}));
    rig.run_in("pty_1", "stty size").gives("40 120", 0);
    rig.call("console_run", json!({"session": "pty_1", "command": "sleep 600", "timeout_ms": 1000}));
    rig.call("console_control", json!({"session": "pty_1", "action": "signal", "value": "TERM"}));
    rig.call("console_wait", json!({"session": "pty_1"})).has(json!({"exit_code": 143}));
    rig.call("console_control", json!({"session": "pty_1", "action": "break"})).fails("unsupported");
}

#[test]
fn a_serial_port_takes_its_controls() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::local();
    let target = format!("serial://{}?baud=1500000&parity=even&dtr=false", sim.port().display());
    rig.run_in(&target, "true").gives("", 0);
    let mut control =
        |action, value| rig.call("console_control", json!({"session": "serial_1", "action": action, "value": value}));
    control("baud", "4000000").has(json!({"baud": 4_000_000}));
    control("baud", "49").fails("invalid_argument");
    control("break", "10").fails("unsupported");
    control("lines", "dtr=0 rts=1, 10ms, rts=0").fails("unsupported");
}

#[test]
fn sessions_are_independent() {
    let mut rig = Rig::local();
    let names: Vec<_> =
        (0..20).map(|_| rig.call("console_open", json!({"target": "shell"}))["session"].clone()).collect();
    rig.call("console_run", json!({"session": names[0], "command": "yes", "timeout_ms": 0}));
    let echo = |name| json!({"session": name, "command": format!("sleep 1; echo {name}")});
    let calls: Vec<_> = names[1..].iter().map(|name| (name, rig.begin("console_run", echo(name)))).collect();
    for (name, id) in calls {
        rig.finish(id).gives(name.as_str().unwrap(), 0);
    }
    assert_eq!(rig.call("board_list", json!({"kind": "sessions"}))["sessions"][0]["job"], "yes");
    rig.call("console_close", json!({"all": true})).has(json!({"status": "closed"}));
    rig.call("board_list", json!({"kind": "sessions"})).has(json!({"sessions": []}));
}

#[test]
fn bad_input_names_its_cause_and_the_next_step() {
    let mut rig = Rig::local();
    rig.run_in("shell", "cd /usr").gives("", 0);
    let run = |command: &str| json!({"session": "shell", "command": command});
    for (tool, arguments, code, cause) in [
        ("console_run", json!({"session": "serial_9", "command": "x"}), "unknown_session", "pty_1"),
        ("console_run", json!({"command": "x"}), "unknown_session", "default board"),
        ("console_run", json!({}), "invalid_argument", "`command`"),
        ("console_run", json!({"command": "x", "timeout": 5}), "invalid_argument", "`timeout_ms`"),
        ("console_run", json!({"command": "x", "timeout_ms": -1}), "invalid_argument", "`timeout_ms`"),
        ("console_run", json!({"command": "x", "timeout_ms": u64::MAX}), "limit_exceeded", "`timeout_ms`"),
        ("console_run", run(&"x".repeat(70_000)), "limit_exceeded", "65536"),
        ("console_run", run("a\0b"), "invalid_argument", "NUL"),
        ("console_open", json!({"target": "/dev/no-such-port"}), "not_found", "/dev/no-such-port"),
        ("console_open", json!({"target": "/dev/null"}), "invalid_argument", "terminal"),
        ("console_open", json!({"target": "pty", "command": ["no-such-program"]}), "not_found", "no-such-program"),
        ("console_open", json!({"target": "shell", "encoding": "klingon"}), "invalid_argument", "`encoding`"),
        ("console_open", json!({"target": "shell", "cols": 0}), "invalid_argument", "columns"),
        ("console_send", json!({"session": "shell", "hex": "abc"}), "invalid_argument", "`hex`"),
        ("console_send", json!({"session": "shell", "keys": ["hyper"]}), "invalid_argument", "`hyper`"),
        ("console_send", json!({"session": "shell", "text": "x".repeat(2 << 20)}), "limit_exceeded", "1048576"),
        ("console_wait", json!({"session": "shell", "pattern": "("}), "invalid_argument", "`pattern`"),
        ("console_read", json!({"session": "shell", "cursor": u64::MAX}), "invalid_argument", "past the end"),
        ("console_control", json!({"session": "shell", "action": "explode"}), "invalid_argument", "`interrupt`"),
    ] {
        let error = rig.call(tool, arguments).fails(code).mentions("error", cause);
        assert!(error["error"]["hint"].as_str().is_some_and(|hint| hint.len() > 10), "{error}");
    }
    // As models also spell them.
    let loose = json!({"session": "shell", "command": "pwd", "timeout_ms": "60000"});
    rig.call("console_run", loose).gives("/usr", 0);
}

#[test]
fn this_machine_is_out_of_reach_until_it_is_allowed() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::new("allow: {local: [cat]}");
    for target in ["shell", sim.port().to_str().unwrap()] {
        rig.run_in(target, "true").fails("not_allowed").mentions("error", "allow.local");
    }
    rig.call("console_open", json!({"target": "pty", "command": ["cat"], "env": {"PATH": "."}})).fails("not_allowed");
    rig.call("console_open", json!({"target": "pty", "command": ["cat"]})).has(json!({"status": "done"}));
    // An agent may be able to edit the file.
    fs::write(rig.home.config(), "allow: {local: true}").unwrap();
    rig.run_in("shell", "true").fails("not_allowed").mentions("events", "restart");
}

#[test]
fn a_config_that_was_merely_found_needs_trust() {
    let mut rig = Rig::with("", |server| {
        fs::write(server.get_current_dir().unwrap().join("boardhand.yaml"), "allow: {local: true}").unwrap();
        server.env_remove("BOARDHAND_CONFIG")
    });
    rig.run_in("shell", "true").fails("not_allowed").mentions("notes", "boardhand trust");
    rig.home.trust();
    rig.run_in("shell", "true").gives("", 0);
}

#[test]
fn a_broken_config_is_named_and_a_session_goes_on_under_its_own_name() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::new("devices:\n  sim:\n    serial: {loginPassword: hunter2, port: [\n");
    assert!(!rig.run("true").fails("invalid_config").mentions("error", "line").to_string().contains("hunter2"));
    fs::write(rig.home.config(), config(&sim, "baudrate: 9600", "")).unwrap();
    rig.run("true").gives("", 0);
    rig.call("board_list", json!({"kind": "boards"})).mentions("notes", "baudRate");
    fs::write(rig.home.config(), "devices: [").unwrap();
    rig.run_in("serial_1", "echo still").gives("still", 0).mentions("notes", "The config cannot be read");
}

#[test]
fn a_toolkit_config_loads_unchanged() {
    let mut rig = Rig::new(include_str!("../../../compat/tests/config/toolkit.yaml"));
    let listed = rig.call("board_list", json!({"kind": "boards"})).has(json!({"error": null, "notes": []}));
    listed.mentions("boards", "serial: ").mentions("boards", "ssh: ");
}

#[test]
fn a_board_can_be_captured_from_the_start_and_opening_sends_nothing() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::new(&config(&sim, "", "autoOpen: true"));
    sim.kernel_line("Out of memory: Killed process 7 (camd)");
    rig.call("board_events", json!({"wait_ms": 60_000})).mentions("alerts", "oom");
    rig.call("console_open", json!({})).has(json!({"session": "serial_1"}));
    assert_eq!(sim.record().received, b"");
}
