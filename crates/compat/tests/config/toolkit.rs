use std::time::Duration;

use boardhand_compat::config::{ExecTimeouts, SetName};
use boardhand_config::{Config, KeyProvider, LineEnding, SerialLink};
use boardhand_link::{Parity, Port};

use crate::{Project, assert_has, load};

const TOOLKIT: &str = include_str!("toolkit.yaml");

#[test]
fn a_toolkit_config_loads_unchanged_without_trust() {
    let project = Project::new();
    project.write("configs/config.yaml", TOOLKIT);
    let config = project.found().current().unwrap();
    assert_eq!(config.warnings, [""; 0]);
    assert_eq!(config.default.as_deref(), Some("board-b"));
    let links: Vec<_> = config.boards.iter().map(|b| (&*b.name, b.links().count())).collect();
    assert_eq!(links, [("board-b", 3), ("board-a", 0), ("spare", 0)]);
    assert_eq!(config.secrets(), ["012345", "1e3"]);

    let SerialLink { settings, console } = config.boards[0].serial.clone().unwrap();
    assert_eq!(settings.port, Port::Path("COM3".into()));
    assert_eq!((settings.baud, settings.data_bits, settings.stop_bits), (1_500_000, 7, 2));
    assert_eq!((settings.parity, console.line_ending), (Parity::Even, Some(LineEnding::CrLf)));
    assert!(console.uboot.autoboot_prompts[0].is_match("press  space"));

    let ssh = config.boards[0].ssh.clone().unwrap();
    assert_eq!(ssh.login.to_string(), "admin@board-b.invalid port 2222");
    let provider = KeyProvider::File {
        challenge: project.path("configs/exchange/challenge.txt"),
        key: project.path("configs/exchange/password_input.txt"),
        poll: Duration::from_millis(250),
        timeout: Duration::from_secs(60),
    };
    assert_eq!(ssh.console.key_provider, provider);
}

#[test]
fn other_spellings_give_the_same_config() {
    let project = Project::new();
    // The listing shows each value as it was written.
    let read = |text: &str| {
        let config = project.named(text).current().unwrap();
        let timeouts = Vec::from_iter(config.boards.iter().map(|board| ExecTimeouts::of(&config, Some(board))));
        format!("{:?} {timeouts:?}", Config { settings: Vec::new(), ..(*config).clone() })
    };
    let clean = TOOLKIT.replace("\r\n", "\n");
    for variant in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace("default: board-b", "default: Board-B"),
        clean.replace("1500000", "'1500000'"),
        clean.replace("even", "Even").replace("none", "NONE").replace("COM3", "com3"),
        clean.replace(r#""COM3""#, r"\\.\COM3"),
        clean.replace("./exchange/", r".\exchange\"),
        clean.replace(r#""\r\n""#, r"\r\n"),
        clean.replace(r#""\r\n""#, "CRLF"),
    ] {
        assert_eq!(read(&variant), read(&clean));
    }
}

#[test]
fn a_device_adds_its_resident_commands_and_overrides_the_times() {
    let config = load(
        "execTimeout: {residentCommands: [a], samplingTimeoutMs: 1}
devices: {cam: {execTimeout: {residentCommands: b, samplingTimeoutMs: 2}, residentCommands: c, samplingTimeoutMs: 3}}",
    )
    .unwrap();
    let timeouts = |commands: &[&str], ms| ExecTimeouts {
        resident_commands: commands.iter().map(|&command| command.into()).collect(),
        sampling: Duration::from_millis(ms),
        fallback: Duration::from_secs(300),
    };
    assert_eq!(ExecTimeouts::of(&config, None), timeouts(&["a"], 1));
    assert_eq!(ExecTimeouts::of(&config, config.board("cam")), timeouts(&["a", "b", "c"], 3));
}

#[test]
fn variables_reach_a_board_but_not_its_jump_host_and_only_with_the_set() {
    for (set, user) in [(SetName::Toolkit, Some("me")), (SetName::Native, None)] {
        let project = Project::serving(set, &[("BOARD_USERNAME", "me")]);
        let config =
            project.named("devices: {a.b: {ssh: {host: a.invalid, jump: {host: b.invalid}}}}").current().unwrap();
        let ssh = config.boards[0].ssh.as_ref().unwrap();
        assert_eq!((ssh.login.username.as_deref(), ssh.jump[0].username.as_deref()), (user, None));
    }
}

#[test]
fn a_broken_device_file_still_names_its_misspelt_key() {
    let project = Project::serving(SetName::Toolkit, &[]);
    project.write("devices/good.yaml", "serial: {port: COM1}");
    project.write("devices/bad.yaml", "serial: {port: COM2}\nflash: {app: {comand: [x], reset: true}}");
    let config = project.named("").current().unwrap();
    let [misspelt, left_out] = &config.warnings[..] else { panic!("{:?}", config.warnings) };
    assert_has(misspelt, "did you mean command?");
    assert_has(left_out, "needs a command; the file is left out");
    let is_listed = |key| config.settings.iter().any(|setting| setting.key == key);
    assert!(is_listed("devices.good.serial.parity") && !is_listed("devices.bad.serial.parity"));
}
