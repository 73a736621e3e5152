//! A board for any system: a loopback socket is its port, and its shell is simulated too.

use std::future::pending;
use std::io::{self, ErrorKind::WouldBlock};
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;

use async_trait::async_trait;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, mpsc::unbounded_channel};

use crate::board::{Board, Start, kernel};
use crate::sh::{self, Ending};
use crate::terminal::Terminal;
use crate::wire::{Line, Port, Wire};

/// The default [`Board`], as a console server would offer it. Any local user can connect, so it
/// starts no program and opens no file.
pub struct LoopbackBoard(TcpListener);

impl LoopbackBoard {
    pub async fn bind() -> io::Result<Self> {
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map(Self)
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    /// Powers on at the first connection, and takes no other. Returns only if that cannot be accepted.
    pub async fn run(self) -> io::Result<()> {
        let (stream, _) = self.0.accept().await?;
        drop(self.0);
        stream.set_nodelay(true)?;
        let line = Line::new(Rc::new(stream), Wire::default(), Default::default());
        let (typed, keys) = unbounded_channel();
        tokio::join!(line.carry(typed), live(Terminal::new(&line, keys)));
        Ok(())
    }
}

async fn live(mut terminal: Terminal<'_>) {
    let (board, reset) = (Board::default(), Notify::new());
    let shell = async |terminal: &mut Terminal<'_>| {
        match sh::serve(terminal).await {
            Ending::Reboot => {
                kernel::shut_down(terminal, "reboot", "Restarting system").await;
                reset.notify_one();
            }
            Ending::Panic => kernel::panic(terminal.line).await,
        }
        pending().await
    };
    loop {
        terminal.discard_input();
        terminal.line.clock.restart();
        tokio::select! {
            () = board.run_until_reset(Start::PowerOn, &mut terminal, &shell) => {}
            () = reset.notified() => {}
        }
    }
}

/// Once the host has hung up, it behaves like an unplugged cable.
#[async_trait(?Send)]
impl Port for TcpStream {
    async fn read(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(4096);
        loop {
            match self.readable().await.and_then(|()| self.try_read_buf(&mut bytes)) {
                Ok(1..) => return bytes,
                Err(error) if error.kind() == WouldBlock => {}
                _ => pending().await,
            }
        }
    }

    async fn write(&self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            match self.writable().await.and_then(|()| self.try_write(bytes)) {
                Ok(written) => bytes = &bytes[written..],
                Err(error) if error.kind() == WouldBlock => {}
                Err(_) => return,
            }
        }
    }
}
