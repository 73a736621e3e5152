//! `~/.ssh/config`, as OpenSSH itself reads it.

use std::fs;

use boardhand_link::{SshHost, SshProxy};
use tempfile::TempDir;

use super::Server;
use crate::steps::assert_error;

const CONFIG: &str = r#"
# A comment
Host cam "cam two"
    HostName = 10.0.0.%h.invalid
    Include INCLUDED/*.conf
  	Port 2200 # the first counts
Host *.lab !gate.lab node?
    ProxyJump me@gate.lab:2222,inner
    User "lab user"
Match host 10.0.0.*,other !originalhost nas
    user=matched
    ProxyCommand nc %h %p
Match exec false
    Port 1
Host gate.lab
    ProxyJump none
Match all
    Port 2022
    User fallback
    ProxyJump last
"#;

fn home(config: &str) -> TempDir {
    let home = TempDir::new().unwrap();
    let folder = home.path().join(".ssh");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("config"), config.replace("INCLUDED", folder.to_str().unwrap())).unwrap();
    fs::write(folder.join("a.conf"), "Port 2100\nHost other\nUser nobody\n").unwrap();
    home
}

#[test]
fn it_agrees_with_openssh() {
    let (Some(server), home) = (Server::configured(&[]), home(CONFIG)) else { return };
    for name in ["cam", "a.lab", "gate.lab", "node1", "node12", "other", "nas"] {
        let theirs = server.sshd.tool("ssh").arg("-GF").arg(home.path().join(".ssh/config")).arg(name).output();
        let theirs = String::from_utf8(theirs.unwrap().stdout).unwrap();
        let value = |key: &str| theirs.lines().find_map(|line| line.strip_prefix(key)).map(String::from);
        let command = value("proxycommand ").map(|_| SshProxy::Command);
        let proxy = value("proxyjump ").map(SshProxy::Jump).or(command).unwrap_or(SshProxy::None);
        let ours = SshHost::look_up(home.path(), name, None).unwrap();
        assert_eq!(
            (ours.host_name.or(Some(name.into())), ours.port.map(|port| port.to_string()), ours.user, ours.proxy),
            (value("hostname "), value("port "), value("user "), Some(proxy)),
            "{name}"
        );
    }
}

#[test]
fn paths_start_at_the_home_folder() {
    let home = home("Include a.conf\nIdentityFile \"~/my keys/%r@%h\"\nIdentityFile %d/100%%\nIdentityAgent ~/agent");
    let found = SshHost::look_up(home.path(), "cam", None).unwrap();
    let at = |name| home.path().join(name);
    assert_eq!(found.port, Some(2100));
    let expected = (vec![at("my keys/me@cam"), at("100%")], Some(at("agent")));
    assert_eq!(found.identities(home.path(), "cam", 22, "me"), expected);
}

#[test]
fn a_fault_has_its_line() {
    let fault = |config| SshHost::look_up(home(config).path(), "cam", None).unwrap_err();
    assert_error!(fault("\nPort many"), Invalid, "config:2: Port");
    assert_error!(fault("Include ~/.ssh/config"), Invalid, "nested");
}
