//! Joining gdb to a gdbserver's stdio, through a socket that takes one connection.

use std::{io, path::Path};

use boardhand_link::OrLog;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, split},
    sync::oneshot,
};

use super::script::Feed;

/// By these packets a target has gdb open and delete this machine's files. No gdbserver sends one, and a `$` in
/// any data is escaped.
const HOST_FILE_CALLS: [&[u8]; 5] = [b"$Fopen", b"$Frename", b"$Funlink", b"$Fstat", b"$Fsystem"];
const LONGEST_CALL: usize = 8;

/// Dropping it before gdb has connected ends the gdbserver.
pub(super) struct Relay {
    /// As `target remote` takes it.
    pub(super) place: String,
    _waiting: oneshot::Sender<()>,
}

impl Relay {
    /// `folder` is gdb's own, which no other user can enter.
    pub(super) async fn start(board: DuplexStream, pid: u32, folder: &Path) -> io::Result<Self> {
        #[cfg(unix)]
        let (listener, place) = (tokio::net::UnixListener::bind(folder.join("gdbserver"))?, "./gdbserver".to_owned());
        // gdb has no Unix sockets there.
        #[cfg(windows)]
        let (listener, place) = {
            let (listener, _) = (tokio::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, 0)).await?, folder);
            let place = listener.local_addr()?.to_string();
            (listener, place)
        };
        let (_waiting, given_up) = oneshot::channel();
        tokio::spawn(async move {
            let accepted = tokio::select! {
                biased;
                accepted = listener.accept() => accepted,
                _ = given_up => return,
            };
            drop(listener);
            let Some((gdb, _)) = accepted.or_log("accept gdb's connection") else { return };
            let ((from_gdb, to_gdb), (from_board, to_board)) = (split(gdb), split(board));
            tokio::select! {
                _ = feed(from_gdb, to_board, pid) => {}
                passed = screen(from_board, to_gdb) => drop(passed.or_log("pass gdbserver's packets on")),
            }
        });
        Ok(Self { place, _waiting })
    }
}

async fn feed(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin, pid: u32) -> io::Result<()> {
    let (mut buffer, (mut feed, first)) = ([0; 1024], Feed::new(pid));
    to.write_all(first.as_bytes()).await?;
    while let length @ 1.. = from.read(&mut buffer).await? {
        to.write_all(feed.lines(&buffer[..length]).as_bytes()).await?;
    }
    Ok(())
}

/// Copies until the board asks for one of this machine's files.
async fn screen(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    let (mut buffer, mut recent) = (vec![0; 32 * 1024], Vec::new());
    while let length @ 1.. = from.read(&mut buffer).await? {
        recent.extend(&buffer[..length]);
        if HOST_FILE_CALLS.iter().any(|call| memchr::memmem::find(&recent, call).is_some()) {
            return Err(io::Error::other("the board has asked for a file of this machine"));
        }
        recent.drain(..recent.len().saturating_sub(LONGEST_CALL));
        to.write_all(&buffer[..length]).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_call_for_a_hosts_file_never_arrives_whole() {
        let (answers, call) = (b"$F1a;data#00$F-1,2#00".as_slice(), b"$Fopen,1000/c,1,1a4#00".as_slice());
        let mut passed = Vec::new();
        assert!(screen(answers, &mut passed).await.is_ok() && passed == answers);
        for (start, rest) in (0..call.len()).map(|at| call.split_at(at)) {
            passed.clear();
            assert!(screen(start.chain(rest), &mut passed).await.is_err() && passed.len() < b"$Fopen".len());
        }
    }
}
