//! A guest's two directions, as the byte streams that a session expects of any link.

use std::{
    collections::VecDeque,
    io::{self, Read},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead, AsyncWrite, BufReader, Lines, ReadBuf};

use super::{Guest, guest::Answer, protocol::ToHost};

const WRITE_BYTES: usize = 4096;

type Messages = Lines<BufReader<Box<dyn AsyncRead + Send + Unpin>>>;

/// Takes the next message only when asked for more bytes, and so when the log has all before it.
pub(super) struct Reader {
    guest: Arc<Guest>,
    messages: Messages,
    unread: VecDeque<u8>,
}

impl Reader {
    pub(super) fn new(guest: Arc<Guest>, messages: Messages) -> Self {
        Self { guest, messages, unread: VecDeque::new() }
    }
}

impl AsyncRead for Reader {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        while self.unread.is_empty() {
            let Some(line) = ready!(Pin::new(&mut self.messages).poll_next_line(context))? else { break };
            self.unread = self.guest.handle_message(serde_json::from_str(&line)?).into();
        }
        let length = self.unread.read(buffer.initialize_unfilled())?;
        buffer.advance(length);
        Poll::Ready(Ok(()))
    }
}

/// Has one write under way at a time, so that the port's own pace reaches the writer.
pub(super) struct Sender {
    guest: Arc<Guest>,
    answer: Option<Answer>,
}

impl Sender {
    pub(super) fn new(guest: Arc<Guest>) -> Self {
        Self { guest, answer: None }
    }
}

impl AsyncWrite for Sender {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        ready!(self.as_mut().poll_flush(context))?;
        let bytes = &bytes[..bytes.len().min(WRITE_BYTES)];
        self.answer = Some(self.guest.ask(|id| ToHost::Write(id, hex::encode(bytes))).1);
        Poll::Ready(Ok(bytes.len()))
    }

    /// A write that the host could not make, as the port had just been lent out, is lost as on a wire.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let Some(answer) = &mut self.answer else { return Poll::Ready(Ok(())) };
        let answered = ready!(Pin::new(answer).poll(context));
        self.answer = None;
        Poll::Ready(answered.map(drop).map_err(|_| io::ErrorKind::BrokenPipe.into()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
