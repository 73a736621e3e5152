mod host_keys;
mod jump;
mod login;
mod transport;
mod user_config;

use boardhand_link::{Ending, HostKeys, Link, LinkError, Size, SshEndpoint, SshSettings};
use boardhand_testbed::{
    require,
    sshd::{self, Options, Sshd},
};
use tempfile::TempDir;

use crate::{
    contract::{Peer, RAW},
    steps::{close, open, refusal, send, until},
};

/// A server, and a client's folder.
struct Server {
    sshd: Sshd,
    folder: TempDir,
}

impl Server {
    fn start(options: Options) -> Option<Self> {
        Some(Self { sshd: require(Sshd::start(options))?, folder: TempDir::new().unwrap() })
    }

    fn configured(config: &[&str]) -> Option<Self> {
        Self::start(Options { config: lines(config), ..Options::default() })
    }

    async fn running(script: &str) -> Option<(Self, Link)> {
        let forced_command = Some(format!("{RAW}; {script}"));
        let server = Self::start(Options { forced_command, ..Options::default() })?;
        let mut link = open(&SshEndpoint::new(server.with_key())).await;
        until(&mut link.reader, ">").await;
        Some((server, link))
    }

    fn known_hosts(&self) -> std::path::PathBuf {
        self.folder.path().join("state/known_hosts")
    }

    fn with_nothing(&self) -> SshSettings {
        SshSettings {
            host: "127.0.0.1".into(),
            port: self.sshd.port(),
            user: sshd::USER.into(),
            password: None,
            key: None,
            passphrase: None,
            use_own_keys: false,
            own_key_files: Vec::new(),
            agent_socket: None,
            host_keys: HostKeys::at(self.known_hosts()),
            accept_changed_host_key: false,
            size: Size::default(),
            address_guard: None,
            jump: None,
        }
    }

    fn with_key(&self) -> SshSettings {
        SshSettings { key: Some(self.sshd.key()), ..self.with_nothing() }
    }

    fn with_password(&self) -> SshSettings {
        SshSettings { password: Some(self.sshd.password().into()), ..self.with_nothing() }
    }

    /// Waits until no connection is left.
    async fn log(self) -> String {
        tokio::task::spawn_blocking(move || self.sshd.log_when_idle()).await.unwrap()
    }
}

fn lines(config: &[&str]) -> Vec<String> {
    config.iter().map(|line| line.to_string()).collect()
}

async fn assert_shell(settings: SshSettings) {
    let mut link = open(&SshEndpoint::new(settings)).await;
    send(&mut link, "echo $((6 * 7)) $TERM\n").await;
    until(&mut link.reader, "42 xterm-256color").await;
    close(link).await;
}

async fn failure(settings: SshSettings) -> LinkError {
    refusal(&SshEndpoint::new(settings)).await
}

impl Peer for Server {
    fn farewell() -> Ending {
        Ending { exit_code: Some(3), detail: "the program exited with code 3".into() }
    }

    async fn echoing(count: usize) -> Option<(Self, Link)> {
        Self::running(&format!("head -c {count}; exit 3")).await
    }

    async fn deaf() -> Option<(Self, Link)> {
        Self::running("exec sleep 600").await
    }

    async fn assert_freed(self) {
        self.log().await;
    }
}

contract!(Server);
