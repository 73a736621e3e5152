//! Telnet against the board's telnetd and ser2net; RFC 2217 against ser2net and pyserial.

use std::{fs, sync::Arc, time::Duration};

use boardhand_link::{Behind, Ending, Link, ModemLines, Parity, Port, SerialSettings, Size, Socket, SocketEndpoint};
use boardhand_testbed::{
    Board, require,
    server::{Server, free_port, has_client},
};
use pty_process::{Pts, Pty};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use socket2::SockRef;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use crate::{
    contract::{Peer, RAW},
    guest,
    socket::{endpoint, hang_up, loopback},
    steps::{assert_error, eventually, open, refusal, send, until},
};

fn line(socket: &Socket) -> SerialSettings {
    SerialSettings::new(Port::Remote(socket.clone()))
}

mod telnetd {
    use super::*;

    struct Telnetd {
        board: Arc<Board>,
        pid: String,
    }

    async fn log_in(board: &Board, size: Size) -> Link {
        // BusyBox has room for one waiting connection. QEMU accepts more, which then hang.
        static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let _turn = TURN.lock().await;
        let socket = Socket::Telnet(loopback(board.telnet_port()));
        let mut link = open(&SocketEndpoint::new(socket, Behind::Terminal, size)).await;
        until(&mut link.reader, "login: ").await;
        send(&mut link, "root\r").await;
        until(&mut link.reader, "Password: ").await;
        // `login` drops what is typed before it has turned the echo off.
        tokio::time::sleep(Duration::from_millis(500)).await;
        send(&mut link, "root\r").await;
        until(&mut link.reader, "# ").await;
        link
    }

    impl Telnetd {
        /// The shell stays, since telnetd drops unsent output when it ends.
        async fn running(script: &str) -> Option<(Self, Link)> {
            let board = guest::board()?;
            let mut link = log_in(&board, Size::default()).await;
            send(&mut link, &format!("{RAW}; {script}; exec sleep 600\r")).await;
            until(&mut link.reader, "\n<").await;
            Some((Self { board, pid: until(&mut link.reader, ">").await }, link))
        }
    }

    impl Peer for Telnetd {
        fn farewell() -> Ending {
            hang_up()
        }

        async fn echoing(count: usize) -> Option<(Self, Link)> {
            Self::running(&format!("head -c {count}")).await
        }

        async fn deaf() -> Option<(Self, Link)> {
            Self::running(":").await
        }

        async fn leave(&mut self) {
            let mut link = log_in(&self.board, Size::default()).await;
            send(&mut link, &format!("kill -9 {}; echo $((6 * 7))!\r", self.pid)).await;
            until(&mut link.reader, "42!").await;
        }

        async fn assert_freed(self) {
            eventually(|| !has_client(self.board.telnet_port())).await;
        }
    }

    // The large write is left to ser2net: BusyBox drops a NUL that happens to fill its buffer.
    contract!(Telnetd: carries_every_byte_value, ends_when_the_peer_leaves, closing_frees_it, closes_with_a_write_stuck);

    #[tokio::test]
    async fn what_telnet_takes_for_enter_or_padding_arrives() {
        let Some((_peer, mut link)) = Telnetd::running("cat").await else { return };
        for text in ["\0", "\r\n", "\r\0", "\r"] {
            send(&mut link, text).await;
            assert_eq!(until(&mut link.reader, text).await, "");
        }
    }

    #[tokio::test]
    async fn the_window_size_is_negotiated() {
        let Some(board) = guest::board() else { return };
        let mut link = log_in(&board, Size { cols: 100, rows: 30 }).await;
        send(&mut link, "stty size\r").await;
        until(&mut link.reader, "30 100").await;
        link.controls.terminal().unwrap().resize(Size { cols: 120, rows: 40 }).await.unwrap();
        send(&mut link, "stty size\r").await;
        until(&mut link.reader, "40 120").await;
    }
}

/// ser2net in front of a PTY, whose other end is the device.
struct Ser2net<const IS_RFC2217: bool> {
    server: Server,
    device: Option<Pty>,
    port: Pts,
}

impl<const IS_RFC2217: bool> Ser2net<IS_RFC2217> {
    fn start() -> Option<(Self, SocketEndpoint)> {
        let (device, port) = pty_process::open().unwrap();
        let mut modes = tcgetattr(&port).unwrap();
        modes.make_raw();
        tcsetattr(&port, OptionalActions::Now, &modes).unwrap();
        let path = rustix::pty::ptsname(&device, Vec::new()).unwrap().into_string().unwrap();
        let socket = if IS_RFC2217 { Socket::Rfc2217 } else { Socket::Telnet }(loopback(free_port()));
        let server = require(Server::ser2net(socket.scheme(), path.as_ref(), socket.address()?.port))?;
        Some((
            Self { server, device: Some(device), port },
            SocketEndpoint::port(socket.clone(), line(&socket)).unwrap(),
        ))
    }
}

impl<const IS_RFC2217: bool> Peer for Ser2net<IS_RFC2217> {
    fn farewell() -> Ending {
        hang_up()
    }

    async fn echoing(_: usize) -> Option<(Self, Link)> {
        let (mut peer, link) = Self::deaf().await?;
        let (mut heard, mut said) = peer.device.take()?.into_split();
        tokio::spawn(async move { tokio::io::copy(&mut heard, &mut said).await });
        Some((peer, link))
    }

    async fn deaf() -> Option<(Self, Link)> {
        let (peer, endpoint) = Self::start()?;
        Some((peer, open(&endpoint).await))
    }

    async fn leave(&mut self) {
        self.server.stop();
    }

    async fn assert_freed(self) {
        eventually(|| !has_client(self.server.port())).await;
    }
}

mod ser2net {
    contract!(super::Ser2net<false>);
}

mod rfc2217 {
    use super::*;

    contract!(Ser2net<true>);

    #[tokio::test]
    async fn the_baud_rate_reaches_the_port_and_outlasts_the_link() {
        let Some((peer, endpoint)) = Ser2net::<true>::start() else { return };
        let speed = || tcgetattr(&peer.port).unwrap().output_speed();
        let link = open(&endpoint).await;
        let uart = link.controls.uart().unwrap();
        uart.set_baud(9600).await.unwrap();
        assert_eq!((speed(), uart.baud()), (9600, 9600));
        assert_error!(uart.set_baud(1).await.unwrap_err(), Invalid, "from 50");
        // A PTY has no such lines, and that must not pass for success.
        assert!(uart.set_lines(ModemLines { dtr: Some(false), rts: None }).await.is_err());
        assert_error!(refusal(&endpoint).await, Unreachable, "may be in use");

        crate::steps::close(link).await;
        let _link = crate::steps::within_limit(async {
            loop {
                // ser2net takes a moment to free its port.
                if let Ok(link) = boardhand_link::Endpoint::open(&endpoint).await {
                    break link;
                }
            }
        })
        .await;
        assert_eq!(speed(), 9600);
    }

    #[tokio::test]
    async fn framing_modem_lines_and_a_break_reach_the_port() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let Some(server) = require(Server::pyserial(log.path())) else { return };
        let states = || fs::read_to_string(log.path()).unwrap();
        let socket = Socket::Rfc2217(loopback(server.port()));
        // This rate's last two bytes are 0xFF.
        let settings =
            SerialSettings { baud: 65_535, data_bits: 7, parity: Parity::Even, stop_bits: 2, ..line(&socket) };
        let mut link = open(&SocketEndpoint::port(socket, settings).unwrap()).await;
        let controls = link.controls.clone();
        let uart = controls.uart().unwrap();
        for (dtr, rts) in [(false, true), (true, false)] {
            uart.set_lines(ModemLines { dtr: Some(dtr), rts: Some(rts) }).await.unwrap();
            let expected = format!("65535 7E2 dtr={} rts={} break=0\n", u8::from(dtr), u8::from(rts));
            assert!(states().ends_with(&expected), "{}", states());
        }
        uart.send_break(Duration::from_millis(10)).await.unwrap();
        assert!(states().ends_with("break=1\n65535 7E2 dtr=1 rts=0 break=0\n"), "{}", states());
        send(&mut link, "still here\r").await;
        assert_eq!(until(&mut link.reader, "\r").await, "still here");
    }

    #[tokio::test]
    async fn a_server_without_it_is_named() {
        let Some((peer, _)) = Ser2net::<false>::start() else { return };
        let socket = Socket::Rfc2217(loopback(peer.server.port()));
        assert_error!(refusal(&endpoint(socket)).await, Unsupported, "try telnet://");
    }
}

/// What BSD's telnetd sends after Ctrl-C, and the break that none of the real peers here can show.
#[tokio::test]
async fn urgent_data_loses_no_byte_and_a_break_is_a_command() {
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let socket = Socket::Telnet(loopback(server.local_addr().unwrap().port()));
    let mut link = open(&SocketEndpoint::new(socket, Behind::Serial, Size::default())).await;
    let (mut peer, _) = server.accept().await.unwrap();
    SockRef::from(&peer).send_out_of_band(b"before \xff\xf2").unwrap();
    peer.write_all(b"after.").await.unwrap();
    assert_eq!(until(&mut link.reader, ".").await, "before after");

    let controls = link.controls.clone();
    let uart = controls.uart().unwrap();
    assert_error!(uart.send_break(Duration::ZERO).await.unwrap_err(), Unsupported, "does not speak telnet");
    peer.write_all(b"\xff\xfb\x03negotiated.").await.unwrap();
    until(&mut link.reader, ".").await;
    uart.send_break(Duration::ZERO).await.unwrap();
    let mut heard = Vec::new();
    while !heard.ends_with(b"\xff\xf3") {
        heard.push(peer.read_u8().await.unwrap());
    }
    assert!(!heard.starts_with(b"\xff\xf3"), "the refused break was sent");
}
