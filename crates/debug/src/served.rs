//! A link that the GDB server provides: its RTT port, or an emulator's console.

use std::{process::Stdio, sync::Arc, time::Duration};

use async_trait::async_trait;
use boardhand_link::{Controls, Ending, Endpoint, Link, LinkError};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, copy, duplex},
    process::Command,
    sync::watch,
    time::sleep,
};

use crate::{
    Cause, Error, HostProgram, Server, ServerSetup,
    process::{Tail, apart},
    server::remember,
};

const RETRY_INTERVAL: Duration = Duration::from_millis(50);
/// J-Link's port starts with three lines of its own, which would spoil a decoder's first frame.
const J_LINK_BANNER: (&[u8], usize) = (b"SEGGER J-Link", 3);

pub struct Served {
    pub endpoint: Box<dyn Endpoint>,
    /// The first part of its sessions' names.
    pub kind: &'static str,
    /// It is started before the link is opened.
    pub server: Option<(Arc<Server>, ServerSetup)>,
    /// A program that makes text of the link's bytes.
    pub decoder: Option<HostProgram>,
}

impl Served {
    async fn open_raw(&self) -> Result<Link, LinkError> {
        let Some((server, setup)) = &self.server else { return self.endpoint.open().await };
        server.start(setup).await.map_err(|error| LinkError::Busy(error.message))?;
        loop {
            let is_starting = server.is_starting().await;
            match self.endpoint.open().await {
                Err(LinkError::Unreachable(_) | LinkError::NotFound(_)) if is_starting => sleep(RETRY_INTERVAL).await,
                Err(LinkError::Unreachable(why) | LinkError::NotFound(why)) => {
                    return Err(LinkError::Unreachable(
                        server.explain(Error::new(Cause::Unreachable, why)).await.message,
                    ));
                }
                opened => return opened,
            }
        }
    }
}

#[async_trait]
impl Endpoint for Served {
    fn kind(&self) -> &'static str {
        self.kind
    }

    fn describe(&self) -> String {
        self.endpoint.describe()
    }

    async fn port(&self) -> Result<Option<String>, LinkError> {
        match (self.endpoint.port().await, &self.server) {
            // An emulator's terminal is there only once that runs.
            (Err(LinkError::NotFound(_)), Some(_)) => Ok(None),
            (port, _) => port,
        }
    }

    fn device(&self) -> Option<String> {
        self.endpoint.device()
    }

    fn may_lose_bytes(&self) -> bool {
        self.endpoint.may_lose_bytes()
    }

    fn carries_kernel_lines(&self) -> bool {
        self.endpoint.carries_kernel_lines()
    }

    fn was_running(&self) -> bool {
        self.endpoint.was_running()
    }

    fn reopen_interval(&self) -> Option<Duration> {
        self.endpoint.reopen_interval()
    }

    async fn open(&self) -> Result<Link, LinkError> {
        let link = self.open_raw().await?;
        match &self.decoder {
            Some(decoder) => decoded(link, decoder),
            None => Ok(link),
        }
    }
}

struct Decoding {
    link: Arc<dyn Controls>,
    task: tokio::task::AbortHandle,
    /// How the decoder has ended, if before the link.
    failure: watch::Receiver<Option<String>>,
}

/// What is typed goes to the target as it is.
fn decoded(
    Link { reader, writer, controls }: Link,
    HostProgram { path, arguments, folder }: &HostProgram,
) -> Result<Link, LinkError> {
    let mut command = Command::new(path);
    command.args(arguments).current_dir(folder).env("PYTHONUNBUFFERED", "1").kill_on_drop(true);
    let child = apart(&mut command).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let unusable =
        |why: &dyn std::fmt::Display| LinkError::Invalid(format!("cannot start the decoder {}: {why}", path.display()));
    let mut child = child.map_err(|error| unusable(&error))?;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((input, mut output), errors) = pipes.ok_or_else(|| unusable(&"it has no pipes"))?;

    let ((text, mut decoded), (failed, failure)) = (duplex(32 * 1024), watch::channel(None));
    let task = tokio::spawn(async move {
        let (tail, complaints) = watch::channel(Tail::default());
        let (ended, has_ended) = watch::channel(false);
        let feeding = async {
            ended.send_replace(feed(reader, input).await.is_ok());
            std::future::pending().await
        };
        tokio::select! {
            () = feeding => {}
            _ = async { tokio::join!(copy(&mut output, &mut decoded), remember(errors, tail)) } => {}
        }
        let status = child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
        let error = Error::new(Cause::Lost, format!("the decoder has ended ({status})"))
            .quoting("the decoder", &complaints.borrow().lines());
        failed.send_replace(Some(error.message).filter(|_| !*has_ended.borrow()));
    });
    let controls = Arc::new(Decoding { link: controls, task: task.abort_handle(), failure });
    Ok(Link { reader: Box::new(text), writer, controls })
}

/// The decoder's input ends with the link, so that it prints what it has held back.
async fn feed(from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> std::io::Result<()> {
    let (mut from, (banner, lines)) = (BufReader::new(from), J_LINK_BANNER);
    if from.fill_buf().await?.starts_with(banner) {
        for _ in 0..lines {
            (&mut from).take(1024).read_until(b'\n', &mut Vec::new()).await?;
        }
    }
    tokio::io::copy_buf(&mut from, &mut to).await?;
    to.flush().await
}

#[async_trait]
impl Controls for Decoding {
    async fn close(&self) -> Ending {
        self.task.abort();
        let ending = self.link.close().await;
        self.failure.borrow().clone().map_or(ending, |detail| Ending { exit_code: None, detail })
    }
}
