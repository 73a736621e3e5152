//! What a program prints that something else has started, as a link that takes no input.

use std::{
    io,
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    task::{Context, Poll},
    time::Duration,
};

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{Controls, Ending, Endpoint, Link, LinkError};

pub struct OutputEndpoint {
    kind: &'static str,
    description: String,
    output: Mutex<Option<Box<dyn AsyncRead + Send + Unpin>>>,
}

impl OutputEndpoint {
    pub fn new(kind: &'static str, description: String, output: impl AsyncRead + Send + Unpin + 'static) -> Self {
        Self { kind, description, output: Mutex::new(Some(Box::new(output))) }
    }
}

#[async_trait]
impl Endpoint for OutputEndpoint {
    fn kind(&self) -> &'static str {
        self.kind
    }

    fn describe(&self) -> String {
        self.description.clone()
    }

    fn may_lose_bytes(&self) -> bool {
        false
    }

    fn carries_kernel_lines(&self) -> bool {
        false
    }

    fn was_running(&self) -> bool {
        false
    }

    fn has_terminal(&self) -> bool {
        false
    }

    fn reopen_interval(&self) -> Option<Duration> {
        None
    }

    fn announces_end(&self) -> bool {
        false
    }

    async fn open(&self) -> Result<Link, LinkError> {
        let reader = self.output.lock().unwrap_or_else(PoisonError::into_inner).take().ok_or_else(LinkError::closed)?;
        Ok(Link { reader, writer: Box::new(NoInput), controls: Arc::new(NoInput) })
    }
}

struct NoInput;

impl AsyncWrite for NoInput {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, _: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(Err(io::Error::new(io::ErrorKind::Unsupported, "this program takes no input")))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[async_trait]
impl Controls for NoInput {
    async fn close(&self) -> Ending {
        Ending::because("the program's output has ended")
    }
}
