use std::{net::Ipv4Addr, sync::Arc};

use boardhand_link::{Endpoint, Size, SshEndpoint, SshSettings};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpSocket, TcpStream},
    sync::oneshot,
};

use super::{Server, assert_shell, failure};
use crate::{
    contract::{Peer, noise},
    steps::{assert_error, close, open, rest, send, until, within_limit},
};

async fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

#[tokio::test]
async fn reaches_servers_with_only_old_algorithms() {
    for (kex, kind, signature, cipher) in [
        ("diffie-hellman-group1-sha1", "dsa", "ssh-dss", "3des-cbc"),
        ("diffie-hellman-group14-sha1", "rsa", "ssh-rsa", "aes128-cbc"),
    ] {
        let Some(server) = Server::configured(&[
            &format!("KexAlgorithms {kex}\nCiphers {cipher}\nMACs hmac-sha1"),
            &format!("HostKeyAlgorithms {signature}"),
        ]) else {
            return;
        };
        server.sshd.set_host_keys(&[kind]);
        assert_shell(server.with_password()).await;
    }
}

#[tokio::test]
async fn names_the_algorithms_of_a_server_with_none_in_common() {
    let Some(server) = Server::configured(&["Ciphers aes128-ctr", "MACs hmac-md5"]) else { return };
    assert_error!(failure(server.with_key()).await, Unreachable, "hmac-md5");
}

#[tokio::test]
async fn a_large_write_does_not_wait_for_the_reader() {
    let bytes = noise(1 << 20);
    let Some((_server, mut link)) = Server::echoing(bytes.len()).await else { return };
    within_limit(link.writer.write_all(&bytes)).await.unwrap();
    let mut back = Vec::new();
    within_limit(link.reader.read_to_end(&mut back)).await.unwrap();
    assert!(back == bytes);
}

#[tokio::test]
async fn resizes() {
    let Some((_server, mut link)) = Server::running("stty size; read _; stty size").await else {
        return;
    };
    until(&mut link.reader, "24 80").await;
    link.controls.terminal().unwrap().resize(Size { cols: 132, rows: 50 }).await.unwrap();
    send(&mut link, "\n").await;
    until(&mut link.reader, "50 132").await;
}

#[tokio::test]
async fn signals_and_a_death_by_signal_has_no_exit_code() {
    let Some(server) = Server::configured(&[]) else { return };
    let mut link = open(&SshEndpoint::new(server.with_key())).await;
    send(&mut link, "echo $((6 * 7))\n").await;
    until(&mut link.reader, "42").await;
    link.controls.terminal().unwrap().signal(boardhand_link::Signal::Kill).await.unwrap();
    rest(&mut link).await;
    let ending = close(link).await.0;
    assert_eq!((ending.exit_code, &*ending.detail), (None, "the program was ended by signal KILL"));
}

#[tokio::test]
async fn a_cut_connection_has_no_exit_code_and_opens_again() {
    let Some(server) = Server::configured(&[]) else { return };
    let endpoint = SshEndpoint::new(server.with_key());
    for _ in 0..2 {
        let mut link = open(&endpoint).await;
        server.sshd.disconnect_all();
        rest(&mut link).await;
        let ending = close(link).await.0;
        assert!(ending.exit_code.is_none() && ending.detail.contains("connection"), "{ending:?}");
    }
}

#[tokio::test]
async fn notices_a_peer_that_goes_silent() {
    let Some(server) = Server::configured(&[]) else { return };
    let ((relay, port), behind) = (listen().await, server.sshd.port());
    let (silence, silenced) = oneshot::channel::<()>();
    let relay = tokio::spawn(async move {
        let (mut client, _) = relay.accept().await.unwrap();
        let mut sshd = TcpStream::connect((Ipv4Addr::LOCALHOST, behind)).await.unwrap();
        tokio::select! {
            _ = copy_bidirectional(&mut client, &mut sshd) => {}
            _ = silenced => {}
        }
        (client, sshd)
    });
    let mut link = open(&SshEndpoint::new(SshSettings { port, ..server.with_key() })).await;
    drop(silence);
    let _still_open = relay.await.unwrap();
    // From here on only timers are waited for, so the clock may skip ahead.
    tokio::time::pause();
    rest(&mut link).await;
    let ending = close(link).await.0;
    assert_eq!((ending.exit_code, &*ending.detail), (None, "the server stopped answering"));
}

#[tokio::test]
async fn an_abandoned_handshake_leaves_no_connection() {
    let Some(server) = Server::configured(&[]) else { return };
    let (listener, port) = listen().await;
    let endpoint = SshEndpoint::new(SshSettings { port, ..server.with_nothing() });
    let stall = async {
        let (mut client, _) = listener.accept().await.unwrap();
        client.write_all(b"SSH-2.0-stalls\r\n").await.unwrap();
        until(&mut client, "curve25519").await;
        client
    };
    let mut client = tokio::select! {
        client = stall => client,
        _ = endpoint.open() => panic!("it did not wait"),
    };
    within_limit(client.read_to_end(&mut Vec::new())).await.unwrap();
}

#[tokio::test]
async fn a_server_that_is_not_up_yet_is_worth_another_try() {
    let Some(server) = Server::configured(&[]) else { return };
    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let port = not_listening.local_addr().unwrap().port();
    assert_error!(failure(SshSettings { port, ..server.with_key() }).await, Unreachable, "refused");

    // As a port forwarder does while the board behind it boots.
    let (listener, port) = listen().await;
    let hang_up = async { drop(listener.accept().await) };
    let (error, ()) = tokio::join!(failure(SshSettings { port, ..server.with_key() }), hang_up);
    assert_error!(error, Unreachable, "handshake");
}

#[tokio::test]
async fn a_forbidden_address_is_not_dialed() {
    let Some(server) = Server::configured(&[]) else { return };
    let mut settings = server.with_key();
    settings.address_guard = Some(Arc::new(|address| Err(format!("not {address}"))));
    assert_error!(failure(settings).await, Forbidden, "not 127.0.0.1");
    assert_eq!(server.log().await, "");
}

#[tokio::test]
async fn says_when_no_terminal_is_given() {
    let Some(server) = Server::configured(&["PermitTTY no"]) else { return };
    assert_error!(failure(server.with_key()).await, Unsupported, "terminal");
}
