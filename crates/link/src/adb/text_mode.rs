//! A shell through the streams of adb.exe, which its C runtime keeps in text mode.
//!
//! On input, the runtime holds a final CR until more comes, makes LF of CR LF, and takes 0x1A for
//! the end. No spelling gets those through. On output it puts a CR before each LF, which can be undone.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, duplex};

use crate::{Link, relay};

const CTRL_Z: u8 = 0x1a;

pub(super) const LIMITATION: &str = "boardhand could not reach the server that adb uses, so input passes through \
    adb.exe, which cannot carry CR or Ctrl-Z. Enter is sent as LF, and other input with either is refused. \
    The user can set ADB_SERVER_SOCKET to that server's address.";

/// Makes `link` refuse what would not arrive, and takes the CRs out again if its program `adds_returns`.
pub(super) fn adapt(Link { mut reader, writer, controls }: Link, has_terminal: bool, adds_returns: bool) -> Link {
    if adds_returns {
        let (restored, to) = duplex(relay::CHUNK);
        tokio::spawn(restore(std::mem::replace(&mut reader, Box::new(restored)), to));
    }
    Link { reader, writer: Box::new(Input { pipe: writer, has_terminal }), controls }
}

/// What a program had written, if `bytes` came out of its stream.
pub(super) fn without_added_returns(bytes: &[u8]) -> Vec<u8> {
    (0..bytes.len()).filter(|at| !bytes[*at..].starts_with(b"\r\n")).map(|at| bytes[at]).collect()
}

async fn restore(mut from: impl AsyncRead + Unpin, mut to: DuplexStream) -> io::Result<()> {
    let mut bytes = Vec::with_capacity(relay::CHUNK);
    while from.read_buf(&mut bytes).await? > 0 {
        // Only the next byte shows whether a final CR is the program's or was added by the runtime.
        let known = bytes.len() - usize::from(bytes.ends_with(b"\r"));
        to.write_all(&without_added_returns(bytes.drain(..known).as_slice())).await?;
    }
    to.write_all(&bytes).await
}

struct Input {
    pipe: Box<dyn AsyncWrite + Send + Unpin>,
    /// A terminal takes LF for Enter as well.
    has_terminal: bool,
}

impl AsyncWrite for Input {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let text = bytes.strip_suffix(b"\r").filter(|_| self.has_terminal).unwrap_or(bytes);
        if text.iter().any(|byte| matches!(*byte, b'\r' | CTRL_Z)) {
            let refusal = format!("nothing was sent: {LIMITATION}");
            return Poll::Ready(Err(io::Error::new(io::ErrorKind::Unsupported, refusal)));
        }
        Pin::new(&mut self.pipe).poll_write(context, if bytes == b"\r" { b"\n" } else { text })
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn output_is_restored_wherever_a_read_ends() {
        let (written, sent) = (b"a\n\r\n\r\r\nb\rc\x1a\r", b"a\r\n\r\r\n\r\r\r\nb\rc\x1a\r");
        for at in 0..=sent.len() {
            let ((mut restored, to), mut bytes) = (duplex(64), Vec::new());
            restore(sent[..at].chain(&sent[at..]), to).await.unwrap();
            restored.read_to_end(&mut bytes).await.unwrap();
            assert_eq!(bytes, written, "at {at}");
        }
    }
}
