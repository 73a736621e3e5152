//! Each limit, in a server that would die if it took much memory to refuse.

use std::{fs, net::TcpListener};

use boardhand_sim::Start;
use boardhand_testbed::mcp::Client;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::{Value, json};

use crate::rig::{AT_PROMPT, BINARY, Home, LOCAL, LOGIN, Rig, board_at, config, sim};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// For the heap and the threads' stacks together.
const MEMORY_CAP: usize = 96 * MIB;

fn limit(rig: &Rig, resource: Resource, most: usize) {
    let limits = Rlimit { current: Some(most as u64), maximum: getrlimit(resource).maximum };
    prlimit(Pid::from_raw(rig.pid() as i32), resource, limits).unwrap();
}

fn capped(config: &str) -> Rig {
    let rig = Rig::new(config);
    limit(&rig, Resource::Data, MEMORY_CAP);
    rig
}

#[test]
fn a_command_and_a_send_are_taken_up_to_their_limits_and_not_a_byte_more() {
    let mut rig = capped(LOCAL);
    let echo = |length: usize| format!("x={}; echo ${{#x}}", "x".repeat(length - 14));
    rig.run_in("shell", &echo(64 * KIB)).gives("65522", 0);
    rig.run_in("shell", &echo(64 * KIB + 1)).fails("limit_exceeded").has(json!({"executed": "no"}));

    rig.call("console_open", json!({"target": "pipe", "command": ["sh", "-c", "head -c 1048577 | tail -c 2; echo"]}));
    for input in [json!({"text": "x".repeat(MIB + 1)}), json!({"hex": "78".repeat(MIB + 1)})] {
        let mut send = input;
        send["session"] = "pipe_1".into();
        rig.call("console_send", send).fails("limit_exceeded").mentions("error", "1048576");
    }
    rig.call("console_send", json!({"session": "pipe_1", "hex": "79 ".repeat(MIB), "quiet_ms": 0}));
    rig.call("console_send", json!({"session": "pipe_1", "text": "z", "wait_for": "z"})).mentions("output", "yz");
}

#[test]
fn no_request_takes_more_memory_than_the_cap() {
    let mut rig = capped(LOCAL);
    let ping = |pad: String| format!(r#"{{"jsonrpc":"2.0","id":"big","method":"ping","params":{{"pad":{pad}}}}}"#);
    let zeros = format!("[{}0]", "0,".repeat(2 * MIB - KIB));
    for (line, cause) in [
        (ping(format!("\"{}\"", "x".repeat(MEMORY_CAP))), "4194304 bytes"),
        (ping(zeros.clone()), "65536 values"),
        (zeros, "65536 values"),
        (format!("[{}0]", "0,".repeat(60_000)), "100 requests"),
    ] {
        rig.send(line);
        let answer = rig.receive(|_| true);
        assert!(answer["error"]["message"].as_str().is_some_and(|it| it.contains(cause)), "{answer:.300}");
    }
    // What is inside a string is one value.
    rig.send(ping(format!("\"{}\"", r#"\",["#.repeat(MIB - KIB))));
    assert_eq!(rig.receive(|_| true)["result"], json!({}));
}

#[test]
fn a_config_is_refused_for_its_size_or_for_what_it_would_expand_to() {
    let mut rig = capped("");
    let mut list = |config: &dyn Fn(&std::path::Path)| {
        config(&rig.home.config());
        rig.call("console_open", json!({"target": "cam"})).fails("invalid_config")
    };
    list(&|path| fs::write(path, "#".repeat(MIB + 1)).unwrap()).mentions("error", "1 MiB");
    list(&|path| fs::File::create(path).unwrap().set_len(1 << 32).unwrap()).mentions("error", "1 MiB");
    let level = |at: usize| format!("a{}: &a{} [{}]\n", at + 1, at + 1, vec![format!("*a{at}"); 10].join(","));
    let laughs = String::from("a0: &a0 lol\n") + &String::from_iter((0..12).map(level));
    for text in [laughs, "a: ".to_owned() + &"[".repeat(MIB / 2), format!("a: [{}0]", "0,".repeat(MIB / 2 - KIB))] {
        list(&|path| fs::write(path, &text).unwrap());
    }
}

#[test]
fn opens_that_come_all_at_once_stop_at_the_limit() {
    // As macOS starts a program.
    let home = Home::new(LOCAL);
    let mut shell = home.command_of("sh");
    shell.args(["-c", r#"ulimit -Sn 256; ulimit -d $1; exec "$0" --json"#, BINARY]);
    let mut rig = Client::start(shell.arg((MEMORY_CAP / KIB).to_string()));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    socket2::SockRef::from(&listener).listen(1024).unwrap();
    let open = json!({"target": format!("tcp://{}?behind=pipe", listener.local_addr().unwrap())});
    let calls = Vec::from_iter((0..540).map(|_| rig.begin("console_open", open.clone())));
    let replies = calls.into_iter().map(|id| rig.finish(id));
    let refused = replies.filter(|reply| reply["status"] != "done").map(|reply| reply.fails("limit_exceeded"));
    assert_eq!(refused.count(), 540 - 512);
    rig.call("console_close", json!({"session": "tcp_1"}));
    rig.call("console_open", open.clone()).has(json!({"status": "done"}));
    rig.call("console_open", open).fails("limit_exceeded").mentions("error", "512");
}

#[test]
fn a_line_longer_than_the_cap_leaves_its_last_8_mib() {
    let mut rig = capped(LOCAL);
    let line = format!("head -c {MEMORY_CAP} /dev/zero | tr '\\0' x; echo end");
    rig.call("console_open", json!({"target": "pipe", "command": ["sh", "-c", line]}));
    let ended = rig.call("console_wait", json!({"session": "pipe_1", "timeout_ms": 200_000}));
    assert!(ended.has(json!({"exit_code": 0, "cursor": MEMORY_CAP + 4})).output().ends_with("xxend"));
    let read = rig.call("console_read", json!({"session": "pipe_1", "cursor": 0}));
    read.has(json!({"lost_bytes": MEMORY_CAP + 4 - 8 * MIB}));
}

#[test]
fn a_costly_pattern_is_refused_or_given_up() {
    let mut rig = capped(LOCAL);
    let mut random = fastrand::Rng::with_seed(1);
    let text = String::from_iter((0..4 * MIB).map(|_| if random.bool() { 'a' } else { 'b' }));
    fs::write(rig.home.path().join("text"), text).unwrap();
    rig.call("console_open", json!({"target": "pipe", "command": ["cat", "text"]}));
    rig.call("console_wait", json!({"session": "pipe_1"})).has(json!({"exit_code": 0}));
    let mut grep = |pattern: &str| rig.call("console_read", json!({"session": "pipe_1", "grep": pattern}));
    grep(&"x".repeat(4097)).fails("limit_exceeded");
    grep(r"(\w{1000}){1000}").fails("invalid_argument");
    // It has no small automaton, and would take many minutes.
    grep("a[ab]{9000}[^ab]").fails("limit_exceeded").mentions("error", "`grep`");
}

#[test]
fn a_storm_of_alerts_keeps_the_fatal_one_and_a_thousand_in_all() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = capped(&config(&sim, "", ""));
    rig.run("true").gives("", 0);
    let errors = String::from_iter((0..1500).map(|number| format!("mmc0: error at sector {number}\r\n")));
    let repeats = "eth0: link down\r\n".repeat(3);
    sim.print(format!(
        "\r\n{repeats}Kernel panic - not syncing: first\r\n---[ end Kernel panic ]---\r\n{errors}end\r\n"
    ));
    let mut alerts = Vec::<Value>::new();
    let mut reply = rig.wait_for("^end");
    let mut has_overflowed = false;
    while reply["alerts"] != json!([]) {
        has_overflowed |= reply["events"].to_string().contains("overflow");
        alerts.extend_from_slice(reply["alerts"].as_array().unwrap());
        reply = rig.call("board_events", json!({}));
    }
    let count = |pattern: &str| alerts.iter().filter(|alert| alert["pattern"] == pattern).count();
    assert_eq!((count("kernel_panic"), count("emmc_error"), count("network_down"), has_overflowed), (1, 999, 0, true));
}

#[test]
fn a_full_disk_stops_the_recording_and_nothing_else() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, &format!("{LOGIN}, {AT_PROMPT}"));
    rig.run("echo before").gives("before", 0).has(json!({"events": []}));
    limit(&rig, Resource::Fsize, 0);
    let reply = rig.run("echo during").gives("during", 0);
    if !reply["events"].to_string().contains("recording_stopped") {
        rig.await_event("recording_stopped");
    }
    rig.call("board_enter", json!({"reboot": true, "timeout_ms": 120_000})).has(json!({"state": "shell"}));
    rig.call("board_boots", json!({})).mentions("boots", "kernel");
    rig.call("console_read", json!({"grep": "^during"})).has(json!({"output": "during"}));
    rig.call("console_close", json!({}));
    rig.run("echo after").gives("after", 0);
    assert!(rig.leave().success());
    let kept = rig.home.command().args(["recordings", "--json"]).output().unwrap();
    assert!(kept.status.success(), "{kept:?}");
}
