use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use boardhand_link::SshSettings;

use super::{Server, assert_shell, failure};
use crate::steps::assert_error;

impl Server {
    /// Runs OpenSSH's own tool on our file.
    fn keygen(&self, args: &[&str]) -> String {
        let output = self.sshd.tool("ssh-keygen").args(args).arg("-f").arg(self.known_hosts()).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }
}

#[tokio::test]
async fn the_first_key_is_stored_privately_as_openssh_would() {
    let Some(server) = Server::configured(&[]) else { return };
    assert_shell(server.with_key()).await;
    assert_shell(server.with_key()).await;
    let name = format!("[127.0.0.1]:{}", server.sshd.port());
    assert_eq!(server.keygen(&["-F", &name]).matches("ssh-ed25519").count(), 1);
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let file = server.known_hosts();
    assert_eq!((mode(&file), mode(file.parent().unwrap())), (0o600, 0o700));
}

#[tokio::test]
async fn a_changed_key_is_refused_until_accepted() {
    let Some(server) = Server::configured(&[]) else { return };
    assert_shell(server.with_key()).await;
    for kind in ["ed25519", "ecdsa"] {
        server.sshd.set_host_keys(&[kind]);
        let error = failure(server.with_password()).await;
        assert_shell(SshSettings { accept_changed_host_key: true, ..server.with_key() }).await;
        assert_shell(server.with_key()).await;
        let stored = server.keygen(&["-l"]);
        assert_eq!(stored.lines().count(), 1);
        assert_error!(error, HostKeyChanged, stored.split(' ').nth(1).unwrap());
    }
    assert!(!server.log().await.contains("password"));
}

#[tokio::test]
async fn asks_for_the_type_that_it_knows() {
    let Some(server) = Server::configured(&[]) else { return };
    server.sshd.set_host_keys(&["rsa"]);
    assert_shell(server.with_key()).await;
    server.sshd.add_host_key("ed25519");
    assert_shell(server.with_key()).await;
}

#[tokio::test]
async fn forgets_one_host_even_under_a_hashed_name() {
    let Some(server) = Server::configured(&[]) else { return };
    let SshSettings { host, port, host_keys, .. } = server.with_key();
    assert!(!host_keys.forget(&host, port).unwrap());
    assert_shell(server.with_key()).await;
    server.keygen(&["-H"]);
    let ours = fs::read_to_string(server.known_hosts()).unwrap();
    assert!(ours.starts_with("|1|"));
    let others = format!("# a note\nother.invalid {}", ours.split_once(' ').unwrap().1);
    fs::write(server.known_hosts(), format!("{ours}{others}")).unwrap();

    server.sshd.set_host_keys(&["ed25519"]);
    assert_error!(failure(server.with_key()).await, HostKeyChanged);
    assert!(host_keys.forget(&host, port).unwrap());
    assert_eq!(fs::read_to_string(server.known_hosts()).unwrap(), others);
    assert_shell(server.with_key()).await;
}
