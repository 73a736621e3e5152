//! One OpenSSH server as the jump host to another.

use std::sync::Arc;

use boardhand_link::{Ending, Link, SshEndpoint, SshSettings};
use boardhand_testbed::{server::free_port, sshd::Options};

use super::{Server, assert_shell, failure};
use crate::{
    contract::{Peer, RAW},
    steps::{assert_error, close, open, rest, until},
};

struct Chain {
    jump: Server,
    target: Server,
}

fn through(jump: SshSettings, target: SshSettings) -> SshSettings {
    SshSettings { jump: Some(Arc::new(jump)), ..target }
}

impl Chain {
    async fn running(script: &str) -> Option<(Self, Link)> {
        let forced_command = Some(format!("{RAW}; {script}"));
        let (jump, target) =
            (Server::configured(&[])?, Server::start(Options { forced_command, ..Options::default() })?);
        let mut link = open(&SshEndpoint::new(through(jump.with_password(), target.with_key()))).await;
        until(&mut link.reader, ">").await;
        Some((Self { jump, target }, link))
    }
}

impl Peer for Chain {
    fn farewell() -> Ending {
        Server::farewell()
    }

    async fn echoing(count: usize) -> Option<(Self, Link)> {
        Self::running(&format!("head -c {count}; exit 3")).await
    }

    async fn deaf() -> Option<(Self, Link)> {
        Self::running("exec sleep 600").await
    }

    async fn assert_freed(self) {
        self.jump.log().await;
        self.target.log().await;
    }
}

contract!(Chain);

#[tokio::test]
async fn each_of_several_hosts_has_its_key_checked() {
    let [Some(first), Some(second), Some(target)] = [(); 3].map(|()| Server::configured(&[])) else { return };
    let settings = through(through(first.with_key(), second.with_password()), target.with_key());
    assert_shell(settings.clone()).await;
    second.sshd.set_host_keys(&["ed25519"]);
    assert_error!(failure(settings).await, HostKeyChanged, &second.sshd.port().to_string());
}

#[tokio::test]
async fn a_failure_names_the_hop() {
    let (Some(jump), Some(closed)) = (Server::configured(&[]), Server::configured(&["AllowTcpForwarding no"])) else {
        return;
    };
    let nowhere = SshSettings { port: free_port(), ..jump.with_key() };
    assert_error!(failure(through(jump.with_key(), nowhere)).await, Unreachable, "the jump host", "cannot connect");
    assert_error!(failure(through(closed.with_key(), jump.with_key())).await, Unsupported, "forwarding");
    let port = jump.sshd.port().to_string();
    assert_error!(failure(through(jump.with_nothing(), closed.with_key())).await, LoginRefused, &port);
}

#[tokio::test]
async fn losing_the_jump_host_ends_the_link() {
    let Some((chain, mut link)) = Chain::deaf().await else { return };
    chain.jump.sshd.disconnect_all();
    assert_eq!(rest(&mut link).await, "");
    let (ending, _) = close(link).await;
    assert!(ending.exit_code.is_none() && ending.detail.contains("connection"), "{ending:?}");
}
