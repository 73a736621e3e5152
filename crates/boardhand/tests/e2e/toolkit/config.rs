//! The toolkit's rules for its config, as `device_info_tool` and the opening tools show them.

use boardhand_sim::Start;
use boardhand_testbed::{
    require,
    sshd::{Options, Sshd, USER},
};
use serde_json::{Value, json};

use super::{CONFIG, Kit};
use crate::{
    host::write,
    rig::{board_at, sim},
};

const SAMPLE: &str = include_str!("../../../../compat/tests/config/toolkit.yaml");

impl Kit {
    /// The device's name, and its sections for SSH, serial and ADB.
    #[track_caller]
    fn device(&mut self, name: Option<&str>) -> (String, [Value; 3]) {
        let text = self.ok("device_info_tool", json!({"device": name})).0;
        let text = text.replace(self.home.path().to_str().unwrap(), "CWD");
        let section = |title| {
            let rest = text.split_once(&format!("\n[{title}]\n")).unwrap().1;
            serde_json::Deserializer::from_str(rest).into_iter().next().unwrap().unwrap()
        };
        (text.lines().next().unwrap().into(), ["SSH", "Serial", "ADB"].map(section))
    }
}

#[test]
fn the_sample_is_read_however_it_was_saved() {
    let mut kit = Kit::new(SAMPLE);
    let clean = kit.device(None);
    let (name, [ssh, serial, adb]) = &clean;
    assert_eq!((name.as_str(), adb), ("Device: board-b", &json!({"serialNo": "sn_none"})));
    assert_eq!((&ssh["port"], &ssh["password"], &serial["baudRate"]), (&json!(2222), &json!("***"), &json!(1_500_000)));
    assert_eq!(ssh["keyProvider"]["challengeFilePath"], "CWD/exchange/challenge.txt");
    let all = kit.ok("device_info_tool", json!({"device": "all"})).has("--- Device: spare ---\n[SSH]");
    all.lacks("012345").lacks("1e3").lacks("Warning");
    let unknown = kit.fails("device_info_tool", json!({"device": "cam"}));
    unknown.is("Device 'cam' not found. Available devices: board-b, board-a, spare");
    let disabled = json!({"device": "board-a"});
    kit.fails("serial_open", disabled.clone()).is("Device 'board-a' does not support serial (port is none).");
    kit.fails("ssh_shell_login", disabled).is("Device 'board-a' does not support SSH (host is none).");

    let on_windows =
        SAMPLE.replace("./exchange/", r".\exchange\").replace("2222", "\"2222\"").replace("1500000", "'1500000'");
    assert_eq!(Kit::new(&format!("\u{feff}{}", on_windows.replace('\n', "\r\n"))).device(None), clean);
}

#[test]
fn variables_override_every_device() {
    let variables = [
        ("DEVICE", "board-a"),
        ("BOARD_HOST", "other.invalid"),
        ("BOARD_PORT", "2200"),
        ("BOARD_USERNAME", "dev"),
        ("SERIAL_PORT", "com7"),
        ("SERIAL_BAUDRATE", "9600"),
        ("KEY_PROVIDER", "file"),
        ("CHALLENGE_FILE", "c.txt"),
        ("KEY_FILE", "k.txt"),
    ];
    let mut kit = Kit::with(&[(CONFIG, SAMPLE)], |server| server.envs(variables));
    for (asked, found) in [(None, "Device: board-a"), (Some("board-b"), "Device: board-b")] {
        let (name, [ssh, serial, _]) = kit.device(asked);
        let provider = &serial["keyProvider"];
        let login = json!([name, ssh["host"], ssh["port"], ssh["username"]]);
        assert_eq!(login, json!([found, "other.invalid", 2200, "dev"]));
        let line = json!([serial["port"], serial["baudRate"], provider["challengeFilePath"], provider["keyFilePath"]]);
        assert_eq!(line, json!(["COM7", 9600, "CWD/c.txt", "CWD/k.txt"]));
    }

    let mut native = crate::rig::Rig::with(SAMPLE, |server| server.envs(variables));
    let boards = native.call("board_list", json!({"kind": "boards"})).mentions("boards", "COM3");
    assert_eq!(boards["boards"][0]["default"], true);
}

#[test]
fn a_missing_or_broken_file_leaves_the_variables() {
    let Some(sshd) = require(Sshd::start(Options::default())) else { return };
    let port = sshd.port().to_string();
    let ssh = [
        ("BOARD_HOST", "127.0.0.1"),
        ("BOARD_PORT", &port),
        ("BOARD_USERNAME", USER),
        ("BOARD_PASSWORD", sshd.password()),
    ];
    for (files, fault) in
        [(&[][..], "there is no config"), (&[(CONFIG, "devices: [")], "config.yaml:1: not valid YAML")]
    {
        let mut kit = Kit::with(files, |server| server.envs(ssh));
        kit.ok("ssh_shell_login", json!({}));
        kit.exec("ssh_1", "echo in").is("in\n[exit code: 0]");
        kit.fails("serial_open", json!({})).has("Device 'board-a' does not support serial").has(fault);
    }

    let mut kit = Kit::new(SAMPLE);
    write(&kit.path(CONFIG), "devices: [");
    kit.ok("device_info_tool", json!({})).has("Device: board-b").has("\nWarning: ");
}

#[test]
fn device_files_take_the_place_of_devices() {
    let sim = sim(board_at(Start::Shell));
    let cam = format!("serial:\n  port: {}\nadb:\n  serialNo: 1234\n", sim.port().display());
    let files = [
        ("config.yaml", "devices: {old: {}}"),
        ("devices/board-a.yml", &cam),
        ("devices/hub.yaml", "adb: {serialNo: sn_1234}"),
        ("devices/broken.yaml", "serial:\n  port: COM1\n  baudRate: fast"),
        ("devices/notes.txt", "not: [yaml"),
    ];
    let mut kit = Kit::with(&files, |server| server.env_remove("BOARD_CONFIG_PATH").args(["--tools", "toolkit"]));
    let unknown = kit.fails("serial_open", json!({"device": "old"})).has("Available devices: board-a, hub\n");
    unknown.has("broken.yaml:3: devices.broken.serial.baudRate must be").lacks("notes");
    assert_eq!([None, Some("hub")].map(|name| kit.device(name).1[2]["serialNo"].clone()), ["sn_none", "sn_1234"]);
    kit.ok("serial_shell_login", json!({}));
    kit.exec("serial_1", "echo in").is("in\n[exit code: 0]");
}

#[test]
fn a_file_that_was_merely_found_does_not_get_the_password() {
    let files = [("config.yaml", "devices: {cam: {ssh: {host: cam.invalid}}}")];
    let mut kit = Kit::with(&files, |server| {
        server.env_remove("BOARD_CONFIG_PATH").env("BOARD_PASSWORD", "hunter").args(["--tools", "toolkit"])
    });
    kit.fails("ssh_shell_open", json!({})).has("SSH connection failed: the variable BOARD_PASSWORD counts only after");
}

#[test]
fn a_broken_edit_does_not_lead_to_the_devices_old_port() {
    let [old, new] = [(); 2].map(|()| sim(board_at(Start::Shell)));
    let mut kit = Kit::on(&old, "");
    kit.ok("serial_open", json!({}));
    write(&kit.path(CONFIG), crate::rig::config(&new, "baudRate: fast", ""));
    for tool in ["serial_open", "serial_shell_login"] {
        kit.fails(tool, json!({})).has("baudRate");
    }
    assert_eq!(old.record().received, b"");
    kit.exec("serial_1", "true").has("The config cannot be read");
}

#[test]
fn a_port_that_ssh_has_had_captured_is_still_there_to_be_opened() {
    let Some((sim, _sshd, config)) = crate::watching::two_links("") else { return };
    let mut kit = Kit::new(&config);
    kit.ok("ssh_shell_login", json!({}));
    kit.ok("serial_list", json!({})).has("serial_1");
    kit.ok("serial_open", json!({})).has("Session serial_1 opened on");
    kit.verb("write", "serial_1", json!({"command": "true"}));
    sim.wait_until(|record| record.received.len() >= 5);
    assert_eq!(sim.record().received, b"true\n");
}
