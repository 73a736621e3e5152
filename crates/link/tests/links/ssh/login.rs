use std::{env, fs, process::Command};

use boardhand_link::{Endpoint, SshEndpoint, SshSettings};
use boardhand_testbed::sshd::Options;

use super::{Server, assert_shell, failure, lines};
use crate::steps::assert_error;

const WRONG: &str = "not-the-secret";

fn with_pam(config: &[&str]) -> Option<Server> {
    Server::start(Options { keyboard_interactive: true, config: lines(config), ..Options::default() })
}

#[tokio::test]
async fn by_password() {
    let Some(server) = Server::configured(&[]) else { return };
    assert_shell(server.with_password()).await;
}

#[tokio::test]
async fn by_keyboard_interactive() {
    let Some(server) = with_pam(&["PasswordAuthentication no"]) else { return };
    assert_shell(server.with_password()).await;
    assert!(server.log().await.contains("Accepted keyboard-interactive"));
}

#[tokio::test]
async fn by_key_and_then_password() {
    let Some(server) = Server::configured(&["AuthenticationMethods publickey,password"]) else {
        return;
    };
    assert_shell(SshSettings { key: Some(server.sshd.key()), ..server.with_password() }).await;
}

#[tokio::test]
async fn a_wrong_password_is_tried_once() {
    for config in [&[][..], &["PasswordAuthentication no"]] {
        let Some(server) = with_pam(config) else { return };
        let error = failure(SshSettings { password: Some(WRONG.into()), ..server.with_nothing() });
        let error = error.await;
        assert!(!error.to_string().contains(WRONG));
        assert_error!(error, LoginRefused, "tried the password", "offers publickey");
        let log = server.log().await;
        let failures = log.matches("Failed password").count() + log.matches("Failed keyb").count();
        assert_eq!(failures, 1, "{log}");
    }
}

#[tokio::test]
async fn a_refusal_says_what_was_tried_and_what_is_offered() {
    let Some(server) = Server::configured(&[]) else { return };
    let key = Some(server.sshd.new_key("stranger", "ed25519", ""));
    let error = failure(SshSettings { key, ..server.with_nothing() }).await;
    assert_error!(error, LoginRefused, "stranger", "offers publickey, password");
    assert_error!(failure(server.with_nothing()).await, LoginRefused, "no credential");
}

#[tokio::test]
async fn by_a_key_with_a_passphrase() {
    let Some(server) = Server::configured(&[]) else { return };
    for kind in ["ed25519", "ecdsa", "rsa"] {
        let key = server.sshd.new_key(kind, kind, "open sesame");
        server.sshd.authorize(&key);
        let with = |passphrase: Option<&str>| SshSettings {
            key: Some(key.clone()),
            passphrase: passphrase.map(String::from),
            ..server.with_nothing()
        };
        assert_shell(with(Some("open sesame"))).await;
        assert_error!(failure(with(None)).await, Invalid, "no passphrase");
        assert_error!(failure(with(Some(WRONG))).await, Invalid, "given passphrase");
    }
}

#[tokio::test]
async fn says_what_is_wrong_with_a_key_file() {
    let Some(server) = Server::configured(&[]) else { return };
    let with = |key| SshSettings { key: Some(key), ..server.with_nothing() };
    let public = server.sshd.key().with_added_extension("pub");
    assert_error!(failure(with(public)).await, Invalid, "not a private key");
    assert_error!(failure(with(server.folder.path().join("none"))).await, Invalid, "cannot be read");
}

#[tokio::test]
async fn by_an_agent_only_if_allowed() {
    let Some(server) = Server::configured(&[]) else { return };
    let rsa = server.sshd.new_key("rsa", "rsa", "");
    server.sshd.authorize(&rsa);
    let agent = server.sshd.agent(&[server.sshd.new_key("stranger", "ed25519", ""), rsa]);
    let settings = SshSettings { agent_socket: Some(agent.socket.clone()), ..server.with_nothing() };
    assert_error!(failure(settings.clone()).await, LoginRefused);
    assert_shell(SshSettings { use_own_keys: true, ..settings }).await;
}

#[tokio::test]
async fn many_keys_do_not_starve_the_password() {
    let Some(server) = Server::configured(&["MaxAuthTries 2"]) else { return };
    let keys = ["a", "b", "c", "d"].map(|name| server.sshd.new_key(name, "ed25519", ""));
    let agent = server.sshd.agent(&keys);
    let agent_socket = Some(agent.socket.clone());
    let settings = SshSettings { use_own_keys: true, agent_socket, ..server.with_password() };
    assert_shell(settings.clone()).await;
    let error = failure(SshSettings { password: None, ..settings }).await;
    assert_error!(error, LoginRefused, "the agent's key \"a\"", "Too many");
}

/// Runs itself again in a home of its own, so that the real one is never read.
#[tokio::test]
async fn by_a_key_in_the_home_folder() {
    let Some(server) = Server::configured(&[]) else { return };
    let Some(home) = env::var_os("BOARDHAND_TEST_HOME") else {
        let mut again = Command::new(env::current_exe().unwrap());
        again.arg("by_a_key_in_the_home_folder").env_remove("SSH_AUTH_SOCK");
        again.envs(["HOME", "BOARDHAND_TEST_HOME"].map(|name| (name, server.folder.path())));
        let output = again.output().unwrap();
        return assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"), "{output:?}");
    };
    let folder = std::path::Path::new(&home).join(".ssh");
    fs::create_dir(&folder).unwrap();
    fs::copy(server.sshd.new_key("locked", "ecdsa", "open sesame"), folder.join("id_ecdsa")).unwrap();
    fs::copy(server.sshd.key(), folder.join("id_ed25519")).unwrap();
    assert_shell(SshSettings { use_own_keys: true, ..server.with_nothing() }).await;
}

#[test]
fn shows_no_secret() {
    let Some(server) = Server::configured(&[]) else { return };
    let (password, passphrase) = (Some(WRONG.into()), Some(WRONG.into()));
    let settings = SshSettings { password, passphrase, ..server.with_key() };
    assert!(!format!("{settings:?}").contains(WRONG));
    let expected = format!("ssh://tester@127.0.0.1:{}", settings.port);
    assert_eq!(SshEndpoint::new(settings).describe(), expected);
}
