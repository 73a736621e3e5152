//! Raw TCP, Unix sockets and the listener, against socat.

use std::{fs, marker::PhantomData, sync::Arc};

use boardhand_link::{Address, Behind, Ending, Endpoint, Link, ListenEndpoint, Listener, Size, Socket, SocketEndpoint};
use boardhand_testbed::{require, server::Server};
use socket2::{SockFilter, SockRef};
use tempfile::TempDir;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
};

use crate::{
    contract::Peer,
    steps::{assert_error, close, eventually, open, refusal, rest, send, until},
};

pub fn loopback(port: u16) -> Address {
    Address { host: "127.0.0.1".into(), port }
}

pub fn endpoint(socket: Socket) -> SocketEndpoint {
    SocketEndpoint::new(socket, Behind::Terminal, Size::default())
}

pub fn hang_up() -> Ending {
    Ending { exit_code: None, detail: "the other side closed the connection".into() }
}

trait Way {
    /// Connects to a socat whose other address is `program`.
    async fn connect(program: &str, folder: &TempDir) -> Option<(Server, Link)>;
}

struct Socat<W> {
    server: Server,
    folder: TempDir,
    way: PhantomData<W>,
}

impl<W: Way> Socat<W> {
    async fn running(script: &str) -> Option<(Self, Link)> {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("script");
        fs::write(&path, script).unwrap();
        let (server, link) = W::connect(&format!("EXEC:sh {},nofork", path.display()), &folder).await?;
        Some((Self { server, folder, way: PhantomData }, link))
    }
}

impl<W: Way> Peer for Socat<W> {
    fn farewell() -> Ending {
        hang_up()
    }

    async fn echoing(count: usize) -> Option<(Self, Link)> {
        Self::running(&format!("head -c {count}")).await
    }

    async fn deaf() -> Option<(Self, Link)> {
        let (peer, mut link) =
            Self::running(r#"echo up; while [ -e "$0" ]; do sleep 0.05; done; cat >/dev/null"#).await?;
        until(&mut link.reader, "up\n").await;
        Some((peer, link))
    }

    async fn assert_freed(mut self) {
        fs::remove_file(self.folder.path().join("script")).unwrap();
        eventually(|| self.server.has_exited()).await;
    }
}

mod tcp {
    use super::*;

    struct Tcp;

    impl Way for Tcp {
        async fn connect(program: &str, _: &TempDir) -> Option<(Server, Link)> {
            let server = require(Server::socat("TCP4-LISTEN:PORT,bind=127.0.0.1", program))?;
            let link = open(&endpoint(Socket::Tcp(loopback(server.port())))).await;
            Some((server, link))
        }
    }

    contract!(Socat<Tcp>);
}

mod unix {
    use super::*;

    struct Unix;

    impl Way for Unix {
        async fn connect(program: &str, folder: &TempDir) -> Option<(Server, Link)> {
            let path = folder.path().join("socket");
            let server = require(Server::socat(&format!("UNIX-LISTEN:{}", path.display()), program))?;
            Some((server, open(&endpoint(Socket::Unix(path))).await))
        }
    }

    contract!(Socat<Unix>);
}

mod listen {
    use super::*;

    struct Listen;

    async fn listening() -> (ListenEndpoint, String) {
        let endpoint = ListenEndpoint::new(([127, 0, 0, 1], 0).into(), Behind::Pipe);
        endpoint.bind().await.unwrap();
        let address = endpoint.describe().replace("listen://", "");
        (endpoint, address)
    }

    impl Way for Listen {
        async fn connect(program: &str, _: &TempDir) -> Option<(Server, Link)> {
            let (endpoint, address) = listening().await;
            Some((require(Server::socat(&format!("TCP4:{address}"), program))?, open(&endpoint).await))
        }
    }

    contract!(Socat<Listen>);

    #[tokio::test]
    async fn clients_take_turns_and_lose_nothing() {
        let (endpoint, address) = listening().await;
        let mut clients = Vec::new();
        for text in ["first", "second"] {
            let mut client = TcpStream::connect(&address).await.unwrap();
            client.write_all(text.as_bytes()).await.unwrap();
            clients.push((text, client.local_addr().ok()));
        }
        for (text, client) in clients {
            assert_eq!((rest(&mut open(&endpoint).await).await.as_str(), endpoint.client()), (text, client));
        }
        let rival = ListenEndpoint::new(address.parse().unwrap(), Behind::Pipe);
        assert_error!(rival.bind().await.unwrap_err(), Busy, &address);
        endpoint.unbind();
        // A child that another test has just forked holds the socket until it starts its program.
        while rival.bind().await.is_err() {
            tokio::task::yield_now().await;
        }
    }
}

/// The peer's kernel drops every packet, as if its power were cut. Both links wait side by side.
#[tokio::test]
async fn a_peer_that_goes_silent_is_noticed() {
    let cut = async |input: &str| {
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = endpoint(Socket::Tcp(loopback(server.local_addr().unwrap().port())));
        let (mut link, (peer, _)) = (open(&endpoint).await, server.accept().await.unwrap());
        const RETURN: u16 = 6;
        SockRef::from(&peer).attach_filter(&[SockFilter::new(RETURN, 0, 0, 0)]).unwrap();
        send(&mut link, input).await;
        assert_eq!(rest(&mut link).await, "");
        let (ending, _) = close(link).await;
        assert_eq!(ending.detail, "the other side stopped answering");
        assert!(endpoint.reopens_after(&ending) && !endpoint.reopens_after(&hang_up()));
    };
    tokio::join!(cut(""), cut("never acknowledged"));
}

#[tokio::test]
async fn a_forbidden_address_is_not_dialed() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let address = loopback(server.local_addr().unwrap().port());
    for socket in [Socket::Tcp, Socket::Telnet, Socket::Rfc2217] {
        let guarded = endpoint(socket(address.clone())).guarded(Arc::new(|address| Err(format!("not {address}"))));
        assert_error!(refusal(&guarded).await, Forbidden, "not 127.0.0.1");
    }
    assert!(server.accept().is_err());
}
