//! What is particular to a console with no prompt.

use boardhand_sim::{Fault, Level, Wire};
use serde_json::json;

use super::peers::MODEM;
use crate::rig::{Rig, behind, shell};

#[test]
fn an_answer_ends_at_its_result_with_or_without_an_echo() {
    let Some(peer) = MODEM.start() else { return };
    let mut rig = peer.rig(&MODEM);
    for echo in ["AT", "ATE0", "ATE1"] {
        rig.run(echo).has(json!({"status": "done", "output": "OK", "profile": "at", "reason": null}));
        peer.sim().log(Level::Info, "RING");
        let reply = rig.run("AT+CSQ").has(json!({"output": "+CSQ: 21,99\n\nOK", "kernel": ["RING"]}));
        assert_eq!(reply["notes"].to_string().contains("Unverified"), echo == "ATE0", "{reply}");
    }
    rig.run("AT+CREG?").has(json!({"output": "+CREG: 1,1\n\nOK"}));
    rig.run("AT+SLEEP=2").has(json!({"status": "done", "output": "OK"}));
    rig.run("ATD123;").has(json!({"output": "NO CARRIER", "failed": true}));
}

#[test]
fn a_command_may_follow_one_that_was_sent_raw() {
    let Some(peer) = MODEM.start() else { return };
    let mut rig = peer.rig(&MODEM);
    rig.call("console_send", json!({"text": "AT", "enter": true})).mentions("output", "OK");
    rig.run("AT+CSQ").has(json!({"status": "done", "output": "+CSQ: 21,99\n\nOK", "profile": "at"}));
}

#[test]
fn a_damaged_line_is_not_entered() {
    let Some(peer) = MODEM.start() else { return };
    let mut rig = Rig::on(peer.sim(), "profile: at");
    peer.sim().set_wire(Wire { faults: vec![Fault::replace("ECHO=1", b'7')], ..Wire::default() });
    rig.run("AT+ECHO=123").has(json!({"status": "done", "output": "123\n\nOK"}));
    let record = peer.sim().record();
    assert_eq!((Vec::from_iter(record.commands.iter().filter(|it| *it != "AT")).len(), record.damaged), (1, 1));
}

#[test]
fn a_program_that_is_reading_is_not_greeted() {
    let Some(ash) = shell("ash") else { return };
    let (sim, mut rig) = behind(Wire::default(), ash);
    rig.call(
        "console_send",
        json!({"text": "echo reads; read a; echo >answered", "enter": true, "wait_for": "^reads"}),
    );
    rig.leave();
    Rig::on(&sim, "").call("console_run", json!({"command": "AT", "timeout_ms": 4000})).fails("no_prompt");
    assert!(!sim.home().join("answered").exists());
}
