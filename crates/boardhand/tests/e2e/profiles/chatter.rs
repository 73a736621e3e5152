//! Consoles that print while they are being spoken to.

use std::{fs, time::Duration};

use boardhand_sim::{Logging, Wire};
use serde_json::json;

use super::{
    contract::echoes,
    peers::{self, Spec},
};

const TWENTY_A_SECOND: Logging = Logging::Every(Duration::from_millis(50));

fn a_thousand_commands(spec: &Spec) {
    let Some(peer) = spec.start() else { return };
    peer.sim().set_wire(Wire { pace_baud: Some(115_200), ..Wire::default() });
    peer.sim().set_logging(TWENTY_A_SECOND);
    let (mut rig, mut random) = (peer.rig(spec), fastrand::Rng::with_seed(1));
    for number in 1..=500 {
        rig.run("count").has(json!({"status": "done", "output": format!("count {number}"), "exit_code": spec.success}));
        let length = random.usize(1..=spec.longest_text.min(80));
        echoes(&mut rig, spec, &String::from_iter((0..length).map(|_| random.alphanumeric())));
    }
    assert!(peer.sim().record().log_lines.len() > 100);
}

#[test]
fn a_thousand_commands_at_zephyr() {
    a_thousand_commands(&peers::ZEPHYR);
}

#[test]
fn a_thousand_commands_at_msh() {
    a_thousand_commands(&peers::RT_THREAD);
}

#[test]
fn real_firmware_logs_into_its_echo_and_output() {
    let Some(peer) = peers::METER.start() else { return };
    let mut rig = peer.rig(&peers::METER);
    let mut kernel = rig.run("log joined").has(json!({"status": "done", "output": ""}))["kernel"].to_string();
    kernel += &rig.run("logs 20").has(json!({"status": "done"}))["kernel"].to_string();
    kernel += &rig.run("sleep 1").has(json!({"status": "done", "output": ""}))["kernel"].to_string();
    assert!(kernel.contains("[I/adc] joined") && kernel.contains("[I/adc] sample"), "{kernel}");
    // Without its `^`, the pattern is found inside output too.
    let config = fs::read_to_string(rig.home.config()).unwrap();
    fs::write(rig.home.config(), config.replace("logLine: '^", "logLine: '")).unwrap();
    let lines = Vec::from_iter((1..=200).map(|number| format!("line {number}"))).join("\n");
    for number in 1..=20 {
        rig.run("count").has(json!({"status": "done", "output": format!("count {number}")}));
        rig.run("lines 200").has(json!({"status": "done", "output": lines}));
    }
}

#[test]
fn a_line_of_no_form_after_the_prompt_wedges_nothing() {
    for spec in [peers::ZEPHYR, peers::NUTTX, peers::RT_THREAD, peers::ROUTER] {
        let Some(peer) = spec.start() else { return };
        let mut rig = peer.rig(&spec);
        echoes(&mut rig, &spec, "first");
        for round in 0..3 {
            peer.sim().print("wifi connected\r\n");
            rig.wait_for("connected");
            echoes(&mut rig, &spec, &format!("round{round}"));
        }
    }
}
