use std::time::Duration;

use boardhand_config::*;
use boardhand_link::{FlowControl, Parity, Port};

use crate::{Desk, assert_has, load};

const TOOLKIT: &str = include_str!("toolkit.yaml");

fn serial(keys: &str) -> String {
    format!("devices:\n  cam:\n    serial:\n      port: COM1\n      {keys}\n")
}

fn console(keys: &str) -> ConsoleSettings {
    load(serial(keys)).unwrap().boards[0].serial.clone().unwrap().console
}

#[test]
fn a_toolkit_config_loads_unchanged_without_trust() {
    let desk = Desk::new();
    desk.write("configs/config.yaml", TOOLKIT);
    let config = desk.found().current().unwrap();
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
        challenge: desk.path("configs/exchange/challenge.txt"),
        key: desk.path("configs/exchange/password_input.txt"),
        poll: Duration::from_millis(250),
        timeout: Duration::from_secs(60),
    };
    assert_eq!(ssh.console.key_provider, provider);
}

#[test]
fn other_spellings_give_the_same_config() {
    let desk = Desk::new();
    // The listing shows each value as it was written.
    let read = |text: &str| {
        let config = desk.named(text).current().unwrap();
        format!("{:?}", Config { settings: Vec::new(), ..(*config).clone() })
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
fn every_other_key_is_read() {
    let desk = Desk::new();
    let source = desk.named(
        "logBytes: 65536
sandboxDir: out
allow: {local: [gdb, tools/flash], hosts: [lab.invalid, 192.0.2.0/24], paths: ~/logs}
devices:
  mcu:
    autoOpen: 'True'
    rebootCommand: reset
    vendorCli: {prompt: 'cli>', shellCommand: sh}
    serial:
      {port: 'usb://0403:6001/A1', flowControl: hardware, dtr: false, rts: yes, echo: false,
       kernelLines: inline, encoding: GBK, dialect: prompt, prompt: 'uart:~',
       uboot: {stopKey: ' ', bootCommand: run x}}
    ssh: {host: '[2001:db8::1]', privateKey: ~/id, acceptChangedHostKey: true,
          keyProvider: {command: [./sign, -n, 010, '']}}
",
    );
    let config = source.current().unwrap();
    let home = desk.environment.home.clone().unwrap();
    assert_eq!(config.warnings, [""; 0]);
    assert_eq!((config.log_bytes, config.default.as_deref()), (65536, Some("mcu")));
    let program = |name: &str| desk.path("").join(name).components().collect::<std::path::PathBuf>();
    let allow = Allow {
        buses: None,
        listen: Vec::new(),
        local: Local::Programs(vec!["gdb".into(), program("tools/flash").display().to_string()]),
        hosts: vec!["lab.invalid".into(), "192.0.2.0/24".into()],
        paths: vec![home.join("logs")],
        sandbox_dir: Some(desk.path("out")),
        ..Allow::default()
    };
    assert_eq!(config.allow, allow);

    let board = config.board("mcu").unwrap();
    assert!(board.auto_open == Some(true) && board.trusted && board.vendor_cli.is_some());
    assert_eq!(board.reboot_command.as_deref(), Some("reset"));
    let SerialLink { settings, console } = board.serial.clone().unwrap();
    assert_eq!(settings.port, Port::Usb { vendor: 0x403, product: 0x6001, serial: Some("A1".into()), interface: None });
    assert_eq!(settings.flow_control, FlowControl::Hardware);
    assert_eq!((settings.lines.dtr, settings.lines.rts), (Some(false), Some(true)));
    assert_eq!(
        (console.encoding.name(), console.dialect),
        ("GBK", boardhand_dialect::DialectName::named("prompt").unwrap())
    );
    assert!(!console.echo && !console.lift_kernel_lines && console.prompt.is_some());
    assert_eq!(console.uboot.stop_key.as_deref(), Some(" "));

    let ssh = board.ssh.clone().unwrap();
    assert_eq!(ssh.login.to_string(), "2001:db8::1");
    assert!(ssh.login.password.is_none() && ssh.login.accept_changed_host_key);
    assert_eq!(ssh.login.private_key, Some(home.join("id")));
    let KeyProvider::Command { argv, .. } = ssh.console.key_provider else { panic!() };
    assert_eq!(argv, [&program("sign").display().to_string(), "-n", "010", ""]);
}

#[test]
fn a_probe_is_a_switch_or_text() {
    for (written, probe) in [
        ("true", Probe::BuiltIn),
        ("'False'", Probe::Forbidden),
        ("n", Probe::Text("n".into())),
        ("0", Probe::Text("0".into())),
        (r#""\r""#, Probe::Text("\r".into())),
    ] {
        assert_eq!(console(&format!("probe: {written}")).probe, probe);
    }
}

#[test]
fn a_password_keeps_its_spelling() {
    let long = "1234567890".repeat(5);
    for text in ["012345", "0x1F", "1_000", "1.50", "1e999", ".inf", "+7", "-0", "True", "no", &long] {
        for written in [text.into(), format!("'{text}'"), format!("&p {text} # é")] {
            let password = console(&format!("loginPassword: {written}")).login_password;
            assert_eq!(password.unwrap().reveal().unwrap(), text);
        }
    }
    assert_eq!(console("loginPassword: ''").login_password.unwrap().reveal().unwrap(), "");
}

#[test]
fn anchors_and_merges_work() {
    let config = load(
        "devices:
  a: {ssh: &common {host: a.invalid, port: 23, password: &p 007}}
  b: {ssh: {<<: *common, host: b.invalid, passphrase: *p}}",
    );
    let config = config.unwrap();
    assert_eq!(config.boards[1].ssh.as_ref().unwrap().login.port, Some(23));
    assert_eq!((config.secrets(), &config.default), (vec!["007".into()], &None));
}

#[test]
fn references_resolve_when_used_and_never_show() {
    let desk = Desk::new().with("CAM", "from-env");
    let ssh = "host: a.invalid, password: {env: CAM}, passphrase: {file: p}, loginPassword: {env: NO}";
    let config = desk.named(format!("devices: {{cam: {{ssh: {{{ssh}}}}}}}")).current().unwrap();
    assert_eq!(config.secrets(), ["from-env"]);
    desk.write("p", "from-file \r\n");
    assert_eq!(config.secrets(), ["from-env", "from-file "]);
    let unset = config.boards[0].ssh.clone().unwrap().console.login_password.unwrap();
    assert_has(&unset.reveal().unwrap_err().to_string(), "NO, which is not set");
    assert!(!format!("{config:?} {:?}", desk.environment).contains("from-"));
}

#[test]
fn an_error_names_line_and_cause_but_no_value() {
    for (keys, cause) in [
        ("baudRate: hunter2", "devices.cam.serial.baudRate must be a whole number from 50"),
        ("baudRate: 4000001", "baudRate must be"),
        ("dataBits: 9", "dataBits must be"),
        ("parity: hunter2", "parity must be one of none, even, odd"),
        ("encoding: utf-16le", "encoding must name"),
        ("lineEnding: hunter2", "lineEnding must be"),
        ("prompt: hunter2(", "prompt is not a valid regular expression: unclosed group"),
        ("uboot: {autobootPrompts: [a, 'hunter2[']}", "autobootPrompts[1] is not"),
        ("uboot: hunter2", "uboot must hold"),
        ("keyProvider: {command: sign hunter2}", "command must be a list"),
        ("keyProvider: {mode: command}", "needs a command"),
        (r#"keyProvider: {keyFilePath: "x\new"}"#, "single quotes"),
        (r#"keyProvider: {keyFilePath: "C:\Users\hunter2"}"#, "backslash"),
        ("loginPassword: {hunter2}", "loginPassword must be text"),
        ("loginPassword: [hunter2]", "loginPassword must be text"),
        ("loginPassword: *hunter2", "needs quotes"),
        ("loginPassword: !hunter2", "needs quotes"),
        ("loginPassword: @hunter2", "needs quotes"),
        ("loginPassword: hunter2: x", "not valid YAML"),
        ("port: hunter2", "appears twice"),
        ("loginPassword:\u{a0}hunter2: x: y", "line 5 has a no-break space"),
    ] {
        let error = load(serial(keys)).unwrap_err().to_string();
        assert_has(&error, "named.yaml:5: ");
        assert_has(&error, cause);
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn utf16_is_read_by_its_byte_order_mark() {
    for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
        let text = "\u{feff}devices:\r\n  板子: {serial: {port: COM3}}\r\n";
        assert_eq!(load(Vec::from_iter(text.encode_utf16().flat_map(bytes_of))).unwrap().boards[0].name, "板子");
    }
}

#[test]
fn a_file_that_is_no_config_is_refused() {
    let utf16: Vec<_> = "default: a".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let bomb: String = (1..30).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}, *k{0}]\n", n - 1)).collect();
    for (content, cause) in [
        ([b"\xff\xfe", &utf16[1..]].concat(), "UTF-16"),
        (b"default: \xb0\xe5".into(), "UTF-8"),
        (utf16, "UTF-16"),
        (vec![b'#'; (1 << 20) + 1], "over the limit"),
        ("[".repeat(100_000).into(), "not valid YAML"),
        (format!("k0: &k0 x\n{bomb}").into(), "too many values"),
        ("just words".into(), "the config must hold"),
        ("logBytes: 1".into(), "logBytes must be"),
        ("allow: {hosts: [192.0.2.0/33]}".into(), "allow.hosts[0] must be"),
        ("devices: {a/b: }".into(), "needs a name"),
    ] {
        assert_has(&load(content).unwrap_err().to_string(), cause);
    }
    for empty in ["", "# nothing\n", "---\n", "devices:\nallow: {}\n"] {
        assert!(load(empty).unwrap().warnings.is_empty());
    }
}

#[test]
fn doubtful_keys_give_one_warning() {
    for (content, warning) in [
        (serial("baudrate: 9600"), ":5: devices.cam.serial.baudrate is an unknown key; did you mean baudRate?"),
        (serial("uboot: {password:hunter2}"), "uboot.*** is an unknown key"),
        (serial("uboot: {stopKey: a,hunter2}"), "uboot.*** is an unknown key"),
        ("device: {}".into(), "did you mean devices?"),
        ("default: can\ndevices: {cam: }".into(), "default names no board; did you mean cam?"),
    ] {
        let warnings = &load(content).unwrap().warnings;
        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert_has(&warnings[0], warning);
    }
}

#[test]
fn variables_override_the_file_and_serve_without_one() {
    let desk = Desk::new()
        .with("PSH_UNLOCK_SEQUENCE", "debug=>Password:|key> || =>granted|=>")
        .with("PSH_READY_PROMPT", "^open$")
        .with("KEY_PROVIDER", "file")
        .with("KEY_FILE", "k.txt");
    let config = desk.found().current().unwrap();
    assert_eq!(config.psh.profile, PshProfile::Custom);
    let steps: Vec<_> = config.psh.steps.iter().map(|step| (step.send.as_deref(), step.expect.as_str())).collect();
    assert_eq!(steps, [(Some("debug"), "Password:|key>"), (None, "granted|=>")]);
    let provider = KeyProvider::File {
        challenge: desk.path("challenge.txt"),
        key: desk.path("k.txt"),
        poll: Duration::from_millis(500),
        timeout: Duration::from_secs(120),
    };
    assert_eq!(config.key_provider, provider);

    let source = desk.named("devices: {cam: {psh: {profile: psh_busybox, readyPrompt: x}}}");
    let psh = source.current().unwrap().boards[0].psh.clone();
    assert_eq!(psh.profile, PshProfile::Generic);
    assert!(psh.ready.unwrap().is_match("a\nOPEN\nb"));

    let error = Desk::new().with("PSH_PROFILE", "x").found().current().unwrap_err();
    assert_has(&error.to_string(), "the variable PSH_PROFILE must be one of");
}

#[test]
fn places_are_searched_in_order() {
    let desk = Desk::new();
    let source = desk.found();
    assert_eq!(source.current().unwrap().path, None);
    let path = |source: &ConfigSource| source.current().unwrap().path.clone().unwrap();
    for name in ["../home/config/boardhand/config.yaml", "configs/config.yaml", "boardhand.yaml"] {
        let written = desk.write(name, "").canonicalize().unwrap();
        assert_eq!(path(&source).canonicalize().unwrap(), written);
    }
    let desk = desk.with("BOARDHAND_CONFIG", "variable.yaml");
    assert_has(&desk.found().current().unwrap_err().to_string(), "variable.yaml");
    assert_eq!(path(&desk.named("")), desk.path("named.yaml"));
}

#[test]
fn the_manuals_examples_load() {
    let manual = include_str!("../../../../docs/configuration.md");
    for block in manual.split("```yaml").skip(1) {
        let config = load(block.split("```").next().unwrap()).unwrap();
        assert_eq!(config.warnings, [""; 0]);
    }
}
