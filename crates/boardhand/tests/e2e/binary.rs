//! Binary protocols. Where it matters how an answer is split, the test is the device on a PTY.

use std::{
    fs::File,
    io::{Read, Write},
};

use boardhand_testbed::{Firmware, FirmwareKind, mcp::Reply, require};
use serde_json::{Value, json};

use crate::{
    host::{eventually, pty},
    rig::Rig,
};

/// Modbus RTU: read two holding registers of unit 1.
const REQUEST: &str = "010300000002c40b";
const ANSWER: &str = "010304000a01025a60";

/// A server, and the far end of its serial port.
pub struct Bench {
    pub rig: Rig,
    pub device: File,
}

impl Bench {
    pub fn new(serial: &str, more: &str) -> Self {
        let (device, port) = pty();
        let mut rig =
            Rig::new(&format!("devices: {{mcu: {{serial: {{port: '{}', {serial}}}, {more}}}}}", port.display()));
        rig.call("console_open", json!({})).has(json!({"status": "done"}));
        Self { rig, device }
    }

    /// Returns once `bytes` are in the log, where they stay unread.
    pub fn prints(&mut self, bytes: impl AsRef<[u8]>) {
        let unread = |rig: &mut Rig| rig.call("board_list", json!({}))["sessions"][0]["unread_bytes"].as_u64().unwrap();
        let wanted = unread(&mut self.rig) + bytes.as_ref().len() as u64;
        self.device.write_all(bytes.as_ref()).unwrap();
        eventually("the bytes", || unread(&mut self.rig) >= wanted);
    }

    #[track_caller]
    fn hears(&mut self, digits: &str) {
        let mut heard = vec![0; digits.len() / 2];
        self.device.read_exact(&mut heard).unwrap();
        assert_eq!(hex::encode(heard), digits);
    }

    /// Sends the request, which the device answers at once.
    fn ask(&mut self, mut arguments: Value, answer: &str) -> Reply {
        (arguments["hex"], arguments["timeout_ms"]) = (REQUEST.into(), 120_000.into());
        let call = self.rig.begin("console_send", arguments);
        self.hears(REQUEST);
        self.device.write_all(&hex::decode(answer).unwrap()).unwrap();
        self.rig.finish(call)
    }

    /// Sends the request, and does not wait.
    fn post(&mut self, mut arguments: Value) -> Reply {
        (arguments["hex"], arguments["timeout_ms"]) = (REQUEST.into(), 0.into());
        let reply = self.rig.call("console_send", arguments);
        self.hears(REQUEST);
        reply
    }

    fn wait(&mut self, timeout_ms: u64) -> Reply {
        self.rig.call("console_wait", json!({"timeout_ms": timeout_ms}))
    }
}

#[test]
fn real_firmware_speaks_modbus_between_two_commands() {
    let Some(meter) = require(Firmware::start_at_prompt(FirmwareKind::Meter)) else { return };
    let port = meter.serial().display();
    let mut rig = Rig::new(&format!("devices: {{meter: {{serial: {{port: '{port}', prompt: '^meter> $'}}}}}}"));
    let mut send = |mut arguments: Value| {
        arguments["timeout_ms"] = 120_000.into();
        rig.call("console_send", arguments).has(json!({"status": "matched"}))
    };
    send(json!({"text": "modbus", "enter": true, "wait_for": r"modbus mode\n"}));
    send(json!({"hex": REQUEST, "wait_length": 9})).has(json!({"output": "01030400e600329a11", "notes": []}));
    send(json!({"hex": "01040000000131ca", "wait_hex": "82c0"})).has(json!({"output": "01840182c0"}));
    let leave = "010600ff0000b9fa";
    send(json!({"hex": leave, "wait_hex": hex::encode("meter> ")})).mentions("output", leave);
    send(json!({"enter": true, "wait_for": "^meter> $"}));
    rig.run("echo back").has(json!({"status": "done", "output": "back"}));
}

#[test]
fn an_answer_is_exactly_the_bytes_after_the_send() {
    let mut bench = Bench::new("", "");
    bench.prints(b"\x01\x03\x04stale");
    bench
        .ask(json!({"wait_length": 9}), ANSWER)
        .has(json!({"status": "matched", "output": ANSWER, "skipped_cursor": 0, "cursor": 17}))
        .mentions("notes", "before the send: 8. console_read with view hex has them from cursor 0");
    let every_byte = hex::encode(Vec::from_iter(0..=255)) + &hex::encode("10%\r20%\r\n\x1b[K[    1.000000] x\r\n");
    bench
        .ask(json!({"wait_length": every_byte.len() / 2}), &every_byte)
        .has(json!({"status": "matched", "output": every_byte, "skipped_cursor": null, "notes": [], "kernel": []}));
}

#[test]
fn with_no_end_given_an_answer_ends_in_quiet() {
    let mut bench = Bench::new("", "");
    bench.rig.call("console_send", json!({"hex": REQUEST})).has(json!({"status": "quiet", "output": ""}));
    bench.prints(hex::decode(ANSWER).unwrap());
    bench.wait(120_000).has(json!({"status": "quiet", "output": ANSWER}));

    bench.rig.call("console_send", json!({"text": "back to text"}));
    bench.prints("ok");
    bench.wait(120_000).has(json!({"output": "ok"}));
}

#[test]
fn a_timeout_gives_what_has_come_and_a_wait_gets_the_rest() {
    let mut bench = Bench::new("", "");
    bench.post(json!({"wait_length": 12})).has(json!({"status": "timeout"})).mentions("notes", "0 of 12 bytes");
    bench.prints(hex::decode(ANSWER).unwrap());
    let cut = bench.wait(0).has(json!({"status": "timeout", "output": ANSWER})).mentions("notes", "9 of 12 bytes");
    assert_ne!(cut["reason"], "wrong_baud");
    bench.prints(b"\x00\xff\r\n");
    bench.wait(120_000).has(json!({"status": "matched", "output": "00ff0d"})).mentions("notes", "after these: 1");
    bench.rig.call("console_read", json!({"view": "hex"})).has(json!({"output": "0a"}));
}

#[test]
fn a_sequence_is_found_across_reads_and_only_after_the_send() {
    let mut bench = Bench::new("", "");
    bench.prints(b"\x10\x03\xc0\x10");
    bench.post(json!({"wait_hex": "10 03 c0"})).has(json!({"status": "timeout", "output": ""}));
    for piece in ["03c0", "10", "03"] {
        bench.prints(hex::decode(piece).unwrap());
        bench.wait(0).has(json!({"status": "timeout", "output": piece})).mentions("notes", "without the awaited");
    }
    bench.prints(b"\xc0\x55");
    bench.wait(120_000).has(json!({"status": "matched", "output": "c0"}));
}

#[test]
fn a_long_answer_is_cut_with_a_count_and_a_cursor() {
    let mut bench = Bench::new("", "");
    let answer = hex::encode(Vec::from_iter((0..=250).cycle().take(6000)));
    bench
        .ask(json!({"wait_length": 6000}), &answer)
        .has(json!({"status": "matched", "output": answer[..8000], "omitted": 2000, "omitted_cursor": 4000}));
    bench.rig.call("console_read", json!({"view": "hex"})).has(json!({"output": answer[8000..]}));
}

#[test]
fn a_secret_in_an_answer_is_masked() {
    let mut bench = Bench::new("loginPassword: s3cret-pw", "");
    bench
        .ask(json!({"wait_hex": "ff"}), &hex::encode(b"\0s3cret-pw\xff"))
        .has(json!({"output": hex::encode(b"\0*********\xff")}))
        .mentions("notes", "masked");
}

#[test]
fn nothing_in_an_answer_is_a_prompt_or_a_query() {
    let mut bench = Bench::new("", "");
    bench.prints("~ # ");
    bench.rig.call("console_wait", json!({"quiet_ms": 300})).has(json!({"state": "shell"}));
    for end in ["\r\nboard login: ", "\r\n--More--", "\x1b[999;999H\x1b[6n"] {
        let answer = "0103".to_owned() + &hex::encode(end);
        // An answer to the query would reach the device before the next request.
        bench.ask(json!({"wait_length": answer.len() / 2}), &answer).has(json!({"output": answer}));
        bench.wait(120_000).has(json!({"status": "quiet", "state": "shell"}));
    }
    bench.post(json!({}));
}

#[test]
fn keys_in_hex_still_lead_to_text_and_prompts() {
    let mut bench = Bench::new("", "");
    let call = bench.rig.begin("console_send", json!({"hex": "0d", "wait_for": "login: $", "timeout_ms": 120_000}));
    bench.hears("0d");
    bench.device.write_all(b"board login: ").unwrap();
    bench.rig.finish(call).has(json!({"status": "matched", "output": "board login: ", "state": "login"}));
}

#[test]
fn only_bytes_that_our_input_does_not_explain_blame_the_baud_rate() {
    let mut bench = Bench::new("", "");
    let reason_after = |bench: &mut Bench, bytes: &[u8]| {
        bench.prints(bytes);
        bench.rig.call("console_wait", json!({"pattern": "never", "timeout_ms": 0}))["reason"].clone()
    };
    bench.post(json!({"wait_for": "never"}));
    assert_ne!(reason_after(&mut bench, &hex::decode(ANSWER).unwrap()), "wrong_baud");

    let keys = "\x0c\x7f\x03\x15".repeat(3);
    bench.rig.call("console_send", json!({"text": keys, "timeout_ms": 0}));
    assert_ne!(reason_after(&mut bench, keys.as_bytes()), "wrong_baud", "a modem's echo");
    assert_eq!(reason_after(&mut bench, b"\x80\xf8\x00\x78\x80\x80\xfe\x1e\x98\xe0"), "wrong_baud");
}

#[test]
fn a_wrong_request_sends_nothing() {
    let mut bench = Bench::new("", "");
    for (arguments, words) in [
        (json!({"hex": "01 3 00"}), "at byte 2 has an odd number"),
        (json!({"hex": "01 é0"}), "'é' is not a hex digit"),
        (json!({"hex": "01", "wait_hex": "OK"}), "`wait_hex` takes two hex digits"),
        (json!({"hex": "01", "wait_hex": " "}), "`wait_hex` has no bytes"),
        (json!({"hex": "01", "wait_length": 0}), "at least 1"),
        (json!({"hex": "01", "wait_length": 2, "wait_for": "x"}), "only one of"),
    ] {
        bench.rig.call("console_send", arguments).fails("invalid_argument").mentions("error", words);
    }
    bench.post(json!({"wait_length": u64::MAX})).has(json!({"status": "timeout"}));
}
