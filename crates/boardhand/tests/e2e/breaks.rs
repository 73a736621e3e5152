//! A break, and the SysRq key that must never be typed without one.

use std::{
    io::{BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
};

use boardhand_sim::Start;
use boardhand_testbed::{
    require,
    server::{Server, free_port},
};
use serde_json::json;

use crate::{
    rig::{LOGIN, Rig, board_at, booted, sim},
    sharing::second_server,
};

const IAC: u8 = 255;

fn rig_on(port: String) -> Rig {
    Rig::new(&format!("devices: {{cam: {{serial: {{port: '{port}', {LOGIN}}}}}}}"))
}

#[test]
fn on_a_pty_no_key_is_typed_and_no_recovery_is_tried() {
    let Some(board) = booted() else { return };
    let mut rig = Rig::new(&board.config());
    rig.run("true").gives("", 0);
    let (mut guest, shown) = (second_server(&rig.home), board.console_log());
    for server in [&mut *rig, &mut guest] {
        server.call("console_control", json!({"action": "sysrq", "value": "h"})).fails("unsupported");
        server.call("console_control", json!({"action": "break"})).fails("unsupported");
    }
    assert_eq!(board.console_log(), shown);

    rig.run("echo c >/proc/sysrq-trigger").has(json!({"status": "crashed"}));
    let recovered = rig.call("board_enter", json!({"recover": true, "timeout_ms": 120_000}));
    recovered.fails("not_recovered").mentions("error", "no means to reset");
}

/// Passes telnet's break on to QEMU, as a terminal server does to its UART.
#[test]
fn a_real_kernel_takes_the_key_that_follows_a_break() {
    let Some(board) = booted() else { return };
    let Some(raw) = require(Server::ser2net("tcp", board.serial(), free_port())) else { return };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    thread::scope(|scope| {
        let mut rig = rig_on(format!("telnet://{}", listener.local_addr().unwrap()));
        let opening = rig.begin("console_open", json!({}));
        let (mut client, mut console) =
            (listener.accept().unwrap().0, TcpStream::connect(("127.0.0.1", raw.port())).unwrap());
        client.write_all(&[IAC, 253, 0]).unwrap();
        let (mut printed, mut shown) = (console.try_clone().unwrap(), client.try_clone().unwrap());
        thread::spawn(move || std::io::copy(&mut printed, &mut shown));
        let board = &board;
        scope.spawn(move || {
            let mut bytes = BufReader::new(client).bytes().map_while(Result::ok);
            while let Some(byte) = bytes.next() {
                match byte {
                    IAC if bytes.next() == Some(243) => board.send_break(),
                    IAC => drop(bytes.next()),
                    _ => console.write_all(&[byte]).unwrap(),
                }
            }
        });
        rig.finish(opening).has(json!({"status": "done"}));
        rig.run("true").gives("", 0);
        rig.call("console_control", json!({"action": "sysrq", "value": "h"})).has(json!({"status": "done"}));
        board.wait_for("sysrq: HELP");
    });
}

/// Agrees to all that RFC 2217 asks but a break, if it speaks that at all. Returns the data that it got.
fn server_without_break(mut client: TcpStream, speaks: bool) -> Vec<u8> {
    let (mut bytes, mut data) = (BufReader::new(client.try_clone().unwrap()).bytes().map_while(Result::ok), Vec::new());
    while let Some(byte) = bytes.next() {
        match (byte == IAC && speaks).then(|| bytes.next().unwrap()) {
            Some(verb @ (251 | 253)) => client.write_all(&[IAC, 251 + (253 - verb), bytes.next().unwrap()]).unwrap(),
            Some(250) => {
                let mut answer = Vec::from_iter(bytes.by_ref().take_while(|byte| *byte != IAC));
                bytes.next();
                // Asked to start a break, it says that there is none.
                if answer == [44, 5, 5] {
                    answer[2] = 6;
                }
                answer[1] += 100;
                client.write_all(&[&[IAC, 250], &answer[..], &[IAC, 240]].concat()).unwrap();
            }
            _ => data.push(byte),
        }
    }
    data
}

#[test]
fn a_server_that_sends_no_break_gets_no_key() {
    for scheme in ["tcp", "telnet", "rfc2217"] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut rig = rig_on(format!("{scheme}://{}", listener.local_addr().unwrap()));
        let server = thread::spawn(move || server_without_break(listener.accept().unwrap().0, scheme == "rfc2217"));
        rig.call("console_control", json!({"action": "sysrq", "value": "b"})).fails("unsupported");
        rig.leave();
        assert_eq!(server.join().unwrap(), b"", "{scheme}");
    }
}

/// ser2net takes a break, and the PTY behind it drops that. By RFC 2217 it does not confirm the end.
#[test]
fn a_key_that_is_echoed_was_no_sysrq_and_is_erased() {
    for scheme in ["telnet", "rfc2217"] {
        let sim = sim(board_at(Start::Shell));
        let Some(server) = require(Server::ser2net(scheme, sim.port(), free_port())) else { return };
        let mut rig = rig_on(format!("{scheme}://127.0.0.1:{}", server.port()));
        rig.run("true").gives("", 0);
        rig.call("console_control", json!({"action": "sysrq", "value": "h"})).fails("unsupported");
        let typed = json!({"text": "echo $((6*7))th", "enter": true, "wait_for": "^42th|not found"});
        rig.call("console_send", typed).mentions("output", "42th");
    }
}
