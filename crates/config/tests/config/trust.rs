use std::fs;

use boardhand_config::*;

use crate::{Project, assert_has};

const CONFIG: &str = "allow: {local: true}
devices:
  cam:
    serial: {port: COM1, baudRate: 9600, loginPassword: literal, keyProvider: {command: [sign, a]}}
    ssh: {host: cam.invalid, password: {env: CAM}, privateKey: id, acceptChangedHostKey: true,
          keyProvider: {mode: file, keyFilePath: ../key.txt}}
";

fn project(config: &str) -> Project {
    let project = Project::new().with("CAM", "from-env");
    project.write("boardhand.yaml", config);
    project
}

fn ssh(source: &ConfigSource) -> SshLink {
    source.current().unwrap().boards[0].ssh.clone().unwrap()
}

fn serial(source: &ConfigSource) -> SerialLink {
    source.current().unwrap().boards[0].serial.clone().unwrap()
}

#[test]
fn a_found_config_counts_in_full_only_once_trusted() {
    let project = project(CONFIG);
    let source = project.found();
    let config = source.current().unwrap();
    assert_eq!((&config.allow, config.secrets()), (&Allow::default(), vec!["literal".into()]));
    assert_eq!(config.warnings.len(), 6, "{:?}", config.warnings);
    config.warnings.iter().for_each(|warning| assert_has(warning, "boardhand trust"));
    let (board, link) = (&config.boards[0], ssh(&source));
    assert!(!board.trusted && link.login.private_key.is_none() && !link.login.accept_changed_host_key);
    assert!(board.trusts_address([127, 0, 0, 1].into()) && !board.trusts_address([192, 0, 2, 1].into()));
    assert_has(&link.login.password.unwrap().reveal().unwrap_err().to_string(), "boardhand trust");
    assert_eq!(link.console.key_provider, KeyProvider::Untrusted);
    assert_eq!(serial(&source).console.key_provider, KeyProvider::Untrusted);

    // From another process, whose variables differ, while the server runs.
    let other = Environment { variables: Default::default(), ..project.environment.clone() };
    assert_eq!(ConfigSource::find(None, &other).trust().unwrap(), project.path("boardhand.yaml"));
    let config = source.current().unwrap();
    assert_eq!(config.warnings, [""; 0]);
    assert_eq!(config.secrets(), ["from-env", "literal"]);
    assert!(config.boards[0].trusted && config.allow.local == Local::Everything);
}

#[test]
fn trust_survives_only_harmless_edits() {
    let project = project(CONFIG);
    project.found().trust().unwrap();
    for (old, new, survives) in [
        ("9600", "115200", true),
        ("literal", "other", true),
        ("COM1", "COM2", true),
        ("devices:", "# A comment\ndevices:", true),
        ("local: true", "local: true, paths: [x]", false),
        ("devices:", "sandboxDir: x\ndevices:", false),
        ("cam.invalid", "evil.invalid", false),
        ("cam.invalid", "cam.invalid, port: 23", false),
        ("env: CAM", "env: TOKEN", false),
        ("literal", "{file: x}", false),
        ("sign, a", "sign, b", false),
        ("privateKey: id", "privateKey: id2", false),
        ("../key.txt", "../other.txt", false),
    ] {
        project.write("boardhand.yaml", CONFIG.replace(old, new));
        let config = project.found().current().unwrap();
        assert_eq!(config.boards[0].trusted, survives, "{new}");
        assert_eq!(config.allow != Allow::default(), survives, "{new}");
    }
    fs::remove_file(project.path("boardhand.yaml")).unwrap();
    project.write("configs/config.yaml", CONFIG);
    assert!(!project.found().current().unwrap().boards[0].trusted);
}

/// If this fails, an upgrade would revoke every user's trust.
#[test]
fn the_stored_format_is_stable() {
    let project = project(
        "allow: {local: [gdb], hosts: [lab.invalid]}
devices: {cam: {ssh: {host: cam.invalid, password: {env: CAM}, acceptChangedHostKey: true}}}",
    );
    project.found().trust().unwrap();
    let mut records = fs::read_dir(project.environment.state_dir.join("trust")).unwrap();
    let record = records.next().unwrap().unwrap().path();
    let digest = "549802d9d787ad1d4050b2ae8a35097f4fa03f7d48e47d1f1bab50fdae821ef7";
    for (json, trusted) in [
        (format!(r#"{{"version": 1, "path": "", "digest": "{digest}", "more": 1}}"#), true),
        (format!(r#"{{"version": 2, "path": "", "digest": "{digest}"}}"#), false),
        ("{".into(), false),
    ] {
        fs::write(&record, &json).unwrap();
        assert_eq!(project.found().current().unwrap().boards[0].trusted, trusted, "{json}");
    }
}

#[test]
fn edits_apply_at_once_except_to_allow_and_commands() {
    let project = project("");
    let source = project.named(CONFIG);
    let edited = CONFIG.replace("9600", "4800").replace("sign, a", "sign, b");
    project.write("named.yaml", edited.replace("local: true", "paths: [x]"));
    let config = source.current().unwrap();
    assert_eq!(serial(&source).settings.baud, 4800);
    assert_eq!(config.allow, Allow { local: Local::Everything, ..Allow::default() });
    let KeyProvider::Command { argv, .. } = serial(&source).console.key_provider else { panic!() };
    assert_eq!(argv, ["sign", "a"]);
    assert_eq!(config.warnings.len(), 2);
    config.warnings.iter().for_each(|warning| assert_has(warning, "as first loaded"));

    project.write("named.yaml", "devices: [");
    assert!(source.current().is_err());
    project.write("named.yaml", CONFIG);
    assert_eq!(source.current().unwrap().warnings, [""; 0]);
}

#[test]
fn an_edit_cannot_send_a_secret_elsewhere() {
    let project = project("");
    let source = project.named(CONFIG);
    project.write("named.yaml", CONFIG.replace("cam.invalid", "evil.invalid"));
    assert!(ssh(&source).login.password.unwrap().reveal().is_err());
    assert_eq!(ssh(&source).login.private_key, None);
    source.trust().unwrap();
    assert_eq!(ssh(&source).login.password.unwrap().reveal().unwrap(), "from-env");
}

#[test]
fn a_file_that_appears_later_allows_nothing_until_a_restart() {
    let project = Project::new();
    let source = project.found();
    project.write("../home/config/boardhand/config.yaml", CONFIG);
    assert_eq!(source.current().unwrap().allow, Allow::default());
    assert_eq!(project.found().current().unwrap().allow.local, Local::Everything);
}

#[cfg(unix)]
#[test]
fn an_untrusted_key_file_is_a_plain_file_in_the_folder() {
    for (name, counts) in [("sub/key", true), (".env", false), ("link", false), ("gone", false)] {
        let provider = format!("{{mode: file, keyFilePath: {name}}}");
        let project = project(&format!("devices: {{a: {{ssh: {{host: a.invalid, keyProvider: {provider}}}}}}}"));
        std::os::unix::fs::symlink(project.write("../outside", ""), project.path("link")).unwrap();
        std::os::unix::fs::symlink("../missing", project.path("gone")).unwrap();
        assert_eq!(ssh(&project.found()).console.key_provider != KeyProvider::Untrusted, counts);
    }
}
