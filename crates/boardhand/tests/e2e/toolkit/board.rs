//! The real board under QEMU, over serial, SSH and ADB.

use std::fs;

use boardhand_testbed::{adb::Adb, require};
use serde_json::json;

use super::{CONFIG, Kit, answer_challenge};
use crate::rig::booted;

/// The board has no PSH, so its login profile plays one.
const PSH: &str = r#"cat >/root/.profile <<'END'
echo 'System is LOCKED'
while printf 'locked> ' && read -r line; do
  [ "$line" = debug ] || { echo 'Command not supported in locked mode'; continue; }
  printf 'Challenge Code: PSH-0123-4567-89AB-CDEF\nkey> '
  read -r key
  [ "$key" = open-sesame-42 ] && echo 'Access Granted' && break
  echo 'Invalid key'
done
END"#;

#[test]
fn the_everyday_flow() {
    let Some(board) = booted() else { return };
    let provider = "{mode: file, challengeFilePath: ./.embedded/challenge.txt, keyFilePath: ./.embedded/key.txt}";
    let config = board.config().replace("loginUsername", &format!("keyProvider: {provider}, loginUsername"));
    let mut kit = Kit::new(&config);
    let port = board.serial().display();
    let login = kit.ok("serial_shell_login", json!({}));
    login.is(&format!("Session serial_1 opened on {port} (user login succeeded)\nUser: root"));
    kit.exec("serial_1", PSH).has("[exit code: 0]");
    kit.exec("serial_1", "exit");
    kit.verb("close", "serial_1", json!({}));

    let login = kit.client.begin("serial_shell_login", json!({}));
    let [challenge, key] = [".embedded/challenge.txt", ".embedded/key.txt"].map(|name| kit.path(name));
    assert!(answer_challenge(&challenge, &key, || "open-sesame-42".into()).contains("PSH-0123-4567-89AB-CDEF"));
    let login = kit.finish(login, false).has(&format!("Session serial_2 opened on {port} (PSH unlock succeeded)"));
    login.has("\nProfile: psh\nChallenge: PSH-0123-4567-89AB-CDEF");
    assert_eq!([challenge, key].map(|file| fs::read_to_string(file).unwrap()), ["", ""]);
    kit.exec("serial_2", "uname -s").is("Linux\n[exit code: 0]");

    let starved = kit.exec("serial_2", "dd if=/dev/zero of=/dev/null bs=200M count=1");
    starved.has("[exit code: 137]\nalerts: [{\"pattern\":\"oom\",\"timestamp\":\"");
    kit.exec("serial_2", "true").lacks("alerts");
    kit.exec("serial_2", "dmesg | grep 'Out of memory'").has("Killed process").lacks("alerts");

    let id = json!({"session_id": "serial_2"});
    kit.ok("serial_uboot_state", id.clone()).has("Environment: system (via ").has("U-Boot mark: clear");
    let entered = kit.ok("serial_enter_uboot", json!({"session_id": "serial_2", "timeout": 120}));
    let entered = entered.has("Entered U-Boot successfully (via prompt, interrupt: Space).\n\n");
    assert_eq!(entered.0.matches("stop autoboot").count(), 1, "{entered:?}");
    kit.exec("serial_2", "printenv baudrate").is("baudrate=115200\n[exit code: 0]");
    kit.ok("serial_uboot_state", id).has("Environment: uboot (via buffer)\nU-Boot mark: set");
    kit.ok("serial_shell_login", json!({})).has("Session serial_2 on ").has("U-Boot prompt");

    let events = kit.fetch_until("reset");
    assert!(events.iter().all(|event| event["timestamp"].is_string() && event["detail"].is_string()), "{events:?}");
    kit.ok("fetch_notifications_tool", json!({})).is("No pending notifications.");
}

#[test]
fn every_link_has_its_tools() {
    let (Some(board), Some(adb)) = (booted(), require(Adb::start())) else { return };
    let serial = adb.attach(&board);
    // The user and the password are the toolkit's defaults.
    let config = board.config().replace(", username: root, password: root", "");
    let config = format!("{config}    adb: {{serialNo: 'sn_{serial}'}}\n");
    let mut kit = Kit::with(&[(CONFIG, &config)], |server| server.env("PATH", adb.search_path()));

    kit.ok("serial_shell_login", json!({}));
    kit.ok("ssh_shell_open", json!({"timeout": 10})).has("Session ssh_1 opened.\n");
    kit.ok("ssh_shell_login", json!({})).has("Session ssh_2 opened (no PSH detected, shell is ready).");
    kit.ok("ssh_shell_list", json!({})).is("Active sessions: ssh_1, ssh_2");
    kit.ok("ssh_shell_connection", json!({"session_id": "ssh_1"})).has("10.0.2.15:22").has("ESTABLISHED");
    kit.exec("ssh_1", "stty size").is("24 80\n[exit code: 0]");
    let sampled = kit.verb("exec", "ssh_1", json!({"command": "ping 127.0.0.1", "maxDuration": 2500}));
    sampled.has("packets transmitted").has("[sampled for 2500 ms, then Ctrl+C was sent]");

    kit.ok("adb_device_list", json!({})).is(&format!("Found 1 device(s):\n[1] SerialNo: {serial}\n    Status: device"));
    kit.ok("adb_shell_open", json!({})).has(&format!("Session adb_1 opened. Device: {serial}\n"));
    let listed = format!("Active sessions: 1\n[adb_1]\n  Device: board\n  SerialNo: {serial}");
    kit.ok("adb_shell_list", json!({})).is(&listed);
    kit.ok("adb_shell_open", json!({"device": serial})).has("Session adb_2 opened.");
    kit.fails("adb_shell_open", json!({"device": "absent"})).has("'absent' not found");

    let all = kit.ok("session_info", json!({"device": "board"})).has("[serial_1]").has("[adb_1]").lacks("[adb_2]");
    all.has("[ssh_2]\n  Type: ssh\n  Device: board\n  Connection: ssh://root@127.0.0.1:").has("\n  Created: 20");
    kit.ok("session_info", json!({"session_id": "ssh_1"})).has("\n  Log: ").lacks("ssh_2");
    for session in ["serial_1", "ssh_1", "adb_1"] {
        kit.check_verbs(session);
    }

    kit.exec("ssh_2", "exit 4").has("[exit code: 4]\n[the link is closed]");
    assert!(kit.fetch_until("closed").iter().any(|event| event["session"] == "ssh_2"));
    kit.ok("ssh_shell_list", json!({})).is("No active sessions.");
}
