//! The errors that a port's driver reports. QEMU's UARTs never misframe a byte, so here the counts
//! are a test's own, in place of the kernel's. `usb.rs` has a real overrun.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::TcpListener,
    path::Path,
    process::Command,
};

use boardhand_sim::{Device, Sim, Stage, Start, Wire};
use boardhand_testbed::mcp::{Client, Reply};
use serde_json::json;

use crate::{
    host::{eventually, pty},
    rig::{AT_PROMPT, Home, Rig, Wicket, board_at, config, shell, sim},
};

const BANNER: &str = "U-Boot 2024.01 (Jan 08 2024 - 12:00:00 +0000)";

/// A port whose driver has counted errors since long before it is opened.
struct Bench {
    home: Home,
    /// Overruns, framing errors, parity errors and breaks.
    counts: [u32; 4],
}

impl Bench {
    fn new(config: &str) -> Self {
        let mut bench = Self { home: Home::new(config), counts: [0; 4] };
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/line_errors/counters.c");
        let options = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", source, "-ldl", "-o"];
        assert!(
            Command::new("cc").args(options).arg(bench.home.path().join("counters.so")).status().unwrap().success()
        );
        bench.report([7; 4]);
        bench
    }

    fn on(port: &Path) -> Self {
        Self::new(&format!("devices: {{sim: {{serial: {{port: '{}', probe: false}}}}}}", port.display()))
    }

    fn serve(&self) -> Client {
        let counters = self.home.path().join("counters.so");
        let mut server = Client::start(self.home.command().env("LD_PRELOAD", counters).arg("--json"));
        server.call("console_open", json!({})).has(json!({"status": "done"}));
        server
    }

    fn report(&mut self, more: [u32; 4]) {
        self.counts.iter_mut().zip(more).for_each(|(count, more)| *count += more);
        let new = self.home.path().join("counts.new");
        fs::write(&new, self.counts.map(|count| count.to_string()).join(" ")).unwrap();
        fs::rename(new, self.home.path().join("counts")).unwrap();
    }

    /// Runs a command that prints two lines, between which the driver reports `errors`.
    fn run_across(&mut self, server: &mut Client, errors: [u32; 4]) -> Reply {
        let name = format!("wicket{}", self.counts.iter().sum::<u32>());
        let (wicket, path) = (Wicket::new(&self.home, &name), self.home.path().join(name));
        // The banner in the output is no reset.
        let command = format!("echo '{BANNER}'; echo >{0}; head -n1 {0}; (exit 3)", path.display());
        let cursor = log_end(server);
        let call = server.begin("console_run", json!({"command": command, "timeout_ms": 120_000}));
        wicket.hear();
        eventually("the first line", || {
            let log = server.call("console_read", json!({"cursor": cursor}));
            log.output().lines().any(|line| line == BANNER)
        });
        self.report(errors);
        wicket.say("two");
        server.finish(call)
    }
}

fn ash() -> Option<Sim> {
    let sim = Sim::start(Device::Program(shell("ash")?), Wire::default()).unwrap();
    sim.wait_for(Stage::Shell);
    Some(sim)
}

fn log_end(server: &mut Client) -> u64 {
    server.call("console_read", json!({"cursor": 0, "view": "hex", "max_chars": 100_000}))["cursor"].as_u64().unwrap()
}

fn arrives(server: &mut Client, board: &mut File, bytes: &[u8]) {
    let cursor = log_end(server);
    board.write_all(bytes).unwrap();
    eventually("the bytes", || {
        server.call("console_read", json!({"cursor": cursor, "view": "hex"})).output().len() == 2 * bytes.len()
    });
}

/// Echoes and erases as a firmware's line editor does, until Enter.
fn edit_line(board: &mut File) {
    let (mut key, mut length) = ([0], 0);
    while board.read_exact(&mut key).is_ok() && key != *b"\r" {
        let (echo, change): (&[u8], _) = match key {
            [b' '..=b'~'] => (&key, 1),
            [0x08 | 0x7f] if length > 0 => (b"\x08 \x08", -1),
            _ => continue,
        };
        length += change;
        board.write_all(echo).unwrap();
    }
}

/// The reason that a wait gives after the board has sent `bytes`.
fn reason_after(server: &mut Client, board: &mut File, bytes: &[u8]) -> String {
    arrives(server, board, bytes);
    let wait = server.call("console_wait", json!({"pattern": "never", "timeout_ms": 100}));
    wait.has(json!({"status": "timeout"}))["reason"].as_str().unwrap().into()
}

#[test]
fn an_overrun_fails_its_output_and_has_later_ones_checked() {
    let Some(sim) = ash() else { return };
    let mut bench = Bench::new(&config(&sim, "", ""));
    let mut server = bench.serve();
    let is_checked = "test -t 1 && echo plain || echo checked";
    server.run(is_checked).gives("plain", 0).has(json!({"events": []}));

    let damaged = bench.run_across(&mut server, [1, 0, 0, 0]).fails("damaged_output");
    let damaged = damaged.has(json!({"exit_code": 3, "output": format!("{BANNER}\ntwo"), "output_unchecked": true}));
    damaged.mentions("error", "1 overrun").mentions("events", "line_errors").mentions("events", "bytes were lost");
    let mark = "[boardhand: the port reported 1 overrun near here]";
    let log = server.call("console_read", json!({"cursor": 0}));
    let places =
        ["# echo 'U-Boot", mark, "\ntwo"].map(|text| log.output().find(text).unwrap_or_else(|| panic!("{log}")));
    assert!(places.is_sorted(), "{log}");
    let (_, recording, _) = bench.home.run(&["export", "sim", "--format", "text"]);
    assert!(recording.contains(mark), "{recording}");

    // The checksum shows that this time no byte was harmed.
    let checked = bench.run_across(&mut server, [0, 2, 1, 0]).gives(&format!("{BANNER}\ntwo"), 3);
    assert!(checked["output_unchecked"].is_null(), "{checked}");
    server.leave();
    bench.serve().run(is_checked).gives("checked", 0);
}

#[test]
fn a_process_that_shares_the_port_is_told_too() {
    let Some(sim) = ash() else { return };
    let mut bench = Bench::new(&config(&sim, "", ""));
    let (_host, mut guest) = (bench.serve(), bench.serve());
    bench.run_across(&mut guest, [0, 0, 1, 0]).fails("damaged_output").mentions("error", "1 parity error");
    guest.call("console_read", json!({"cursor": 0})).mentions("output", "reported 1 parity error near here");
}

#[test]
fn an_output_that_is_lost_whole_is_no_empty_one() {
    let (mut board, port) = pty();
    let link = format!("port: '{}', dialect: prompt, prompt: '^meter> $', probe: false", port.display());
    let mut bench = Bench::new(&format!("devices: {{sim: {{serial: {{{link}}}}}}}"));
    let mut server = bench.serve();
    arrives(&mut server, &mut board, b"meter> ");
    let call = server.begin("console_run", json!({"command": "read", "timeout_ms": 120_000}));
    edit_line(&mut board);
    arrives(&mut server, &mut board, b"\r\n");
    bench.report([1, 0, 0, 0]);
    board.write_all(b"meter> ").unwrap();
    // boardhand tries the line editor, to tell a prompt from output.
    std::thread::spawn(move || edit_line(&mut board));
    server.finish(call).fails("damaged_output");
}

#[test]
fn a_break_is_marked_and_is_no_damage() {
    let Some(sim) = ash() else { return };
    let mut bench = Bench::new(&config(&sim, "", ""));
    let mut server = bench.serve();
    let whole =
        bench.run_across(&mut server, [0, 0, 0, 1]).gives(&format!("{BANNER}\ntwo"), 3).has(json!({"events": []}));
    assert!(whole["output_unchecked"].is_null(), "{whole}");
    server.call("console_read", json!({"cursor": 0})).mentions("output", "reported 1 break near here");
}

#[test]
fn errors_at_a_wrong_rate_do_not_count_against_the_right_one() {
    let sim = sim(board_at(Start::Bootloader));
    let mut bench = Bench::new(&config(&sim, AT_PROMPT, ""));
    let mut server = bench.serve();
    let mut is_unchecked_at = |baud: &str, errors| {
        server.call("console_control", json!({"action": "baud", "value": baud})).has(json!({"status": "done"}));
        bench.report(errors);
        server.run("echo hello").gives("hello", 0)["output_unchecked"] == true
    };
    assert!(is_unchecked_at("9600", [1, 30, 0, 0]));
    assert!(!is_unchecked_at("115200", [0; 4]));
    assert!(is_unchecked_at("9600", [0; 4]));
}

#[test]
fn a_mark_stands_before_its_line_and_leaves_it_whole() {
    let (mut board, port) = pty();
    let mut bench = Bench::on(&port);
    let mut server = bench.serve();
    let (line, filler) = ("Kernel \x1b[1m温度\x1b[m high\r\n".as_bytes(), "clean\r\n".repeat(50));
    let mut expected = String::new();
    for at in [3, 9, 12] {
        arrives(&mut server, &mut board, &line[..at]);
        bench.report([0, 1, 0, 0]);
        arrives(&mut server, &mut board, &[&line[at..], filler.as_bytes()].concat());
        expected += "[boardhand: the port reported 1 framing error near here]\nKernel 温度 high\n";
        expected += &filler.replace('\r', "");
    }
    assert_eq!(server.call("console_read", json!({"cursor": 0})).output().trim_end(), expected.trim_end());
}

#[test]
fn framing_errors_decide_whether_the_rate_is_wrong() {
    let (mut board, port) = pty();
    let mut bench = Bench::on(&port);
    let mut server = bench.serve();
    let binary = b"\x01\x03\x04\x00\x0a\x01\x02\x9a\x61\xff\xfe";
    assert_ne!(reason_after(&mut server, &mut board, binary), "wrong_baud", "the driver saw no error");

    bench.report([0, 5, 0, 0]);
    let lines = "a noisy line, at the right rate\r\n".repeat(3) + "and its last";
    assert_ne!(reason_after(&mut server, &mut board, lines.as_bytes()), "wrong_baud");

    bench.report([0, 12, 0, 0]);
    assert_eq!(reason_after(&mut server, &mut board, b"xx~f`~xf~x`f~f> "), "wrong_baud", "though all is printable");

    server.call("console_control", json!({"action": "baud", "value": "9600"})).has(json!({"status": "done"}));
    assert_ne!(reason_after(&mut server, &mut board, b""), "wrong_baud", "nothing has come at this rate");
    bench.report([0, 0, 0, 5]);
    assert_eq!(reason_after(&mut server, &mut board, &[0; 5]), "wrong_baud");
}

#[test]
fn framing_errors_count_in_a_binary_answer_too() {
    let (mut board, port) = pty();
    let mut bench = Bench::on(&port);
    let mut server = bench.serve();
    server.call("console_send", json!({"hex": "01 03 00 00 00 02 c4 0b", "wait_length": 9, "timeout_ms": 0}));
    bench.report([0, 6, 0, 0]);
    assert_eq!(reason_after(&mut server, &mut board, b"\x80\xf8\x00\x78\x80\x80"), "wrong_baud");
}

/// The real servers here have only PTYs and loops behind them, which make no errors.
#[test]
fn a_terminal_server_is_asked_for_its_errors() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let target = format!("rfc2217://{}", listener.local_addr().unwrap());
    let serving = std::thread::spawn(move || {
        let (mut socket, mut heard) = (listener.accept().unwrap().0, Vec::new());
        socket.write_all(b"\xff\xfd\x2c").unwrap();
        let mut byte = [0];
        while socket.read_exact(&mut byte).is_ok() {
            heard.push(byte[0]);
            let Some(request) = heard.strip_suffix(b"\xff\xf0") else { continue };
            let request = request.rsplit(|byte| *byte == 0xfa).next().unwrap();
            let [0x2c, code, value @ ..] = request else { continue };
            socket.write_all(&[b"\xff\xfa\x2c", &[code + 100][..], value, b"\xff\xf0"].concat()).unwrap();
            if *code == 10 {
                socket
                    .write_all(&[b"\xff\xfa\x2c\x6a", &[0b1010 & value[0]][..], b"\xff\xf0text\r\n"].concat())
                    .unwrap();
            }
        }
    });
    let mut rig = Rig::local();
    rig.call("console_open", json!({"target": target})).has(json!({"status": "done"}));
    rig.call("console_wait", json!({"session": target, "pattern": "text", "timeout_ms": 120_000}));
    rig.call("console_read", json!({"session": target, "cursor": 0}))
        .mentions("output", "reported 1 overrun, 1 framing error near here");
    rig.leave();
    serving.join().unwrap();
}
