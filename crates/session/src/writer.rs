//! Writing to a link from a task of its own, so that a stalled write holds nothing else up.

use std::{
    io::ErrorKind,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    sync::{mpsc, oneshot},
};

use crate::{Cause, Failure};

/// Writes to one connection. After a reconnect it fails, so that no Enter can follow a line that
/// was typed on another.
#[derive(Clone)]
pub struct Writer {
    queue: mpsc::UnboundedSender<Write>,
    writes: Arc<AtomicU64>,
    is_guests: bool,
}

pub(crate) struct Write {
    pub(crate) bytes: Vec<u8>,
    /// How many came before it on this connection.
    pub(crate) number: u64,
    /// It is made for another process.
    pub(crate) is_guests: bool,
    done: Option<oneshot::Sender<Result<(), Failure>>>,
}

impl Writer {
    /// The writer, and the work of writing, which ends when `link` fails. `observe` sees each write as it begins.
    pub(crate) fn new(mut link: impl AsyncWrite + Unpin, observe: impl Fn(&Write)) -> (Self, impl Future<Output = ()>) {
        let (sender, mut writes) = mpsc::unbounded_channel::<Write>();
        let work = async move {
            while let Some(write) = writes.recv().await {
                if !write.done.as_ref().is_some_and(oneshot::Sender::is_closed) {
                    observe(&write);
                }
                let Write { bytes, mut done, .. } = write;
                let abandoned = async {
                    match &mut done {
                        Some(done) => done.closed().await,
                        None => std::future::pending().await,
                    }
                };
                tokio::select! {
                    biased;
                    () = abandoned => {}
                    written = async { link.write_all(&bytes).await.and(link.flush().await) } => match written {
                        Ok(()) => drop(done.map(|done| done.send(Ok(())))),
                        Err(error) if error.kind() == ErrorKind::Unsupported => {
                            drop(done.map(|done| done.send(Err(Failure::new(Cause::Unsupported, error.to_string())))));
                        }
                        Err(error) => return tracing::debug!("could not write to the link: {error}"),
                    }
                }
            }
        };
        (Self { queue: sender, writes: Arc::default(), is_guests: false }, work)
    }

    pub(crate) fn for_guest(self) -> Self {
        Self { is_guests: true, ..self }
    }

    /// Returns once the link has taken all of `bytes`. Dropping the future gives up the rest.
    pub async fn write(&self, bytes: &[u8]) -> Result<(), Failure> {
        let (done, written) = oneshot::channel();
        // If the work has ended, `done` is dropped here, which the line below reports.
        self.enqueue(bytes, Some(done));
        written.await.map_err(|_| Failure::new(Cause::LinkLost, "the link was lost while writing"))?
    }

    /// Writes without waiting for the result.
    pub fn post(&self, bytes: &[u8]) {
        self.enqueue(bytes, None);
    }

    fn enqueue(&self, bytes: &[u8], done: Option<oneshot::Sender<Result<(), Failure>>>) {
        let number = self.writes.fetch_add(1, Relaxed);
        drop(self.queue.send(Write { bytes: bytes.to_vec(), number, is_guests: self.is_guests, done }));
    }

    /// How many writes have been asked for.
    pub(crate) fn writes(&self) -> u64 {
        self.writes.load(Relaxed)
    }
}
