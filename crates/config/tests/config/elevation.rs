//! `become` and `ssh.host: auto`, and where their secrets may go.

use boardhand_config::LinkKind::{self, Serial, Ssh};

use crate::{Project, assert_has, load};

/// The method, the user and the password of `link`, on a device with these further keys.
fn elevation(device: &str, serial: &str, link: LinkKind) -> Option<String> {
    let links =
        format!("serial: {{port: COM1, loginPassword: tty, {serial}}}, ssh: {{host: a.invalid, password: net}}");
    let config = load(format!("devices: {{cam: {{{links}, {device}}}}}")).unwrap();
    assert_eq!(config.warnings, [""; 0]);
    let it = config.boards[0].elevation(link)?;
    Some(format!("{} {} {}", it.method.program(), it.user, it.password.unwrap_or("-".into())))
}

#[test]
fn a_link_has_its_own_setting_or_else_the_devices() {
    for (device, serial, on_serial, on_ssh) in [
        ("", "", None, None),
        ("become: ", "become: ''", None, None),
        ("become: yes", "", Some("sudo root tty"), Some("sudo root net")),
        ("become: SU", "", Some("su root -"), Some("su root -")),
        ("become: sudo", "become: false", None, Some("sudo root net")),
        ("", "become: {user: app}", Some("sudo app tty"), None),
        ("become: {method: su, password: 007}", "become: true", Some("sudo root tty"), Some("su root 007")),
    ] {
        let found = [Serial, Ssh].map(|link| elevation(device, serial, link));
        assert_eq!(found.each_ref().map(Option::as_deref), [on_serial, on_ssh], "{device} {serial}");
    }
}

#[test]
fn a_bad_value_is_named_and_not_quoted() {
    for (keys, problem) in [
        ("become: hunter2", "become must be sudo, su, true, false"),
        ("become: {method: hunter2}", "become.method must be one of sudo, su"),
        ("become: {user: 'hunter2; reboot'}", "become.user must be a user's name"),
        ("become: {user: -hunter2}", "become.user must be a user's name"),
        ("ssh: {host: Auto}", "ssh.host can be auto only on a device that has a `serial` console"),
    ] {
        let error =
            load(format!("devices: {{a: {{serial: {{port: COM1}}}}, cam: {{{keys}}}}}")).unwrap_err().to_string();
        assert_has(&error, problem);
        assert!(!error.contains("hunter2"));
    }
}

#[test]
fn a_referenced_secret_is_trusted_for_the_links_that_it_had() {
    let config = "devices:\n  cam:\n    serial: {port: COM1}\n    become: {password: {env: ROOT}}\n    \
                  ssh: {host: auto, password: {env: NET}}\n";
    let project = Project::new().with("ROOT", "for-sudo").with("NET", "for-ssh");
    let secrets = |config: &str| {
        project.write("boardhand.yaml", config);
        project.found().current().unwrap().secrets()
    };
    assert_eq!(secrets(config), [""; 0]);
    project.found().trust().unwrap();
    assert_eq!(secrets(config), ["for-ssh", "for-sudo"]);
    // Another console could name another server.
    assert_eq!(secrets(&config.replace("COM1", "COM2")), [""; 0]);
    assert_eq!(secrets(&format!("{config}    telnet: {{host: b.invalid}}\n")), [""; 0]);
}
