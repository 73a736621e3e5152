//! RTT as a link. The server's port is a mock, or an emulated UART: no probe has been used.

use std::{
    io::{Read, Write},
    net::TcpListener,
};

use serde_json::json;

use super::{Bench, server::emulated};
use crate::rig::Rig;

fn mock(rtt: &str) -> (TcpListener, Rig) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap();
    let rtt = rtt.replace("PORT", &format!("'tcp://{}'", port.local_addr().unwrap()));
    let mut rig = Rig::new(&format!("devices: {{mcu: {{debug: {{rtt: {rtt}}}}}}}"));
    rig.call("console_open", json!({"target": "mcu/rtt"})).has(json!({"status": "done", "session": "rtt_1"}));
    (port, rig)
}

#[test]
fn rtt_has_alerts_input_a_recording_and_reconnects() {
    let (port, mut rig) = mock("PORT");
    let (mut target, _) = port.accept().unwrap();
    rig.call("console_open", json!({"target": "mcu"})).has(json!({"session": "rtt_1"}));
    rig.call("console_send", json!({"text": "go"}));
    let mut typed = [0; 2];
    target.read_exact(&mut typed).unwrap();
    assert_eq!(&typed, b"go");

    drop(target);
    let (mut target, _) = port.accept().unwrap();
    target.write_all(b"sampling\nassertion \"n < 4\" failed: file \"adc.c\", line 7, function: pick\n").unwrap();
    let reply =
        rig.call("console_wait", json!({"pattern": "never", "timeout_ms": 120_000})).has(json!({"status": "crashed"}));
    assert_eq!((&reply["alerts"][0]["message"], &reply["alerts"][0]["session"]), (&json!("n < 4"), &json!("rtt_1")));
    assert!(rig.home.run(&["export", "mcu"]).1.contains("sampling"));
}

#[test]
fn a_decoder_gets_the_targets_bytes_alone_and_all_of_them() {
    // It prints only when its input has ended.
    let (port, mut rig) = mock("{connect: PORT, decoder: [od, -An, -tx1]}");
    let banner =
        b"SEGGER J-Link V7.94 - Real time terminal output\r\nJ-Link V11.0, SN=1\r\nProcess: JLinkGDBServerCLExe\r\n";
    port.accept().unwrap().0.write_all(&[banner, b"\x00\xff\r\n".as_slice()].concat()).unwrap();
    assert_eq!(rig.wait_for("0a").output().trim(), "00 ff 0d 0a");

    let (_port, mut rig) = mock("{connect: PORT, decoder: [sh, -c, 'echo no .defmt section >&2; exit 3']}");
    let detail = rig.await_event("disconnected")["detail"].to_string();
    assert!(detail.contains("the decoder has ended") && detail.contains("no .defmt section"), "{detail}");
}

#[test]
fn a_board_with_only_rtt_takes_commands_and_shows_its_boot_after_a_flash() {
    let Some(bench) = emulated() else { return };
    let debug = format!("{}rtt: {{connect: 'unix://uart', profile: meter}}", bench.debug);
    let mut rig = Rig::new(&Bench { debug, device: "flash: {app: {command: ['true']}}".into(), ..bench }.config());
    for _ in 0..2 {
        let flashed = rig.call("board_flash", json!({"wait_for": "meter> ", "timeout_ms": 120_000}));
        flashed.has(json!({"status": "matched", "session": "rtt_1"})).mentions("output", "meter firmware v1.0");
        rig.run_in("mcu/rtt", "count").has(json!({"status": "done", "output": "count 1", "profile": "meter"}));
    }
    rig.stops(json!({"action": "halt"}), "halted").has(json!({"session": "rtt_1", "state": "halted"}));
}
