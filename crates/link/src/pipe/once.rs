//! A program that is run to its end with no input, and whose two streams are kept apart.

use std::{sync::Arc, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    time::timeout,
};

use super::{LEFT_OVER_PAUSE, PipeSettings, pipe, process::Process};
use crate::{Ending, LinkError, relay, wait_at_most};

pub struct Finished {
    pub stdout: Captured,
    pub stderr: Captured,
    /// `None` if the time was up first.
    pub ending: Option<Ending>,
}

#[derive(Default)]
pub struct Captured {
    pub bytes: Vec<u8>,
    /// How many more there were.
    pub dropped: u64,
}

/// Keeps the first `max_bytes` of each stream. The program and all that it has started are ended
/// when it exits, when `limit` has passed, and when the future is dropped.
pub async fn run_once(settings: &PipeSettings, limit: Duration, max_bytes: usize) -> Result<Finished, LinkError> {
    let failed = |error| LinkError::os(format!("cannot start {}", settings.program.display()), error);
    let mut command = settings.command()?;
    let ((stdout, their_stdout), (stderr, their_stderr)) = (pipe().map_err(failed)?, pipe().map_err(failed)?);
    command.stdout(their_stdout).stderr(their_stderr);
    let (process, stdin) = Process::start(command).map_err(failed)?;
    drop(stdin);

    let (process, mut output, mut errors) = (Arc::new(process), Captured::default(), Captured::default());
    let ending = {
        let mut capturing =
            Box::pin(async { tokio::join!(output.fill(stdout, max_bytes), errors.fill(stderr, max_bytes)) });
        let mut ending = Box::pin(async {
            let ending = timeout(limit, process.exited()).await.ok();
            process.clone().end().await;
            ending
        });
        tokio::select! {
            _ = &mut capturing => ending.await,
            ending = &mut ending => {
                // Only a descendant that got away still holds a pipe open.
                wait_at_most(5 * LEFT_OVER_PAUSE, capturing).await;
                ending
            }
        }
    };
    Ok(Finished { stdout: output, stderr: errors, ending })
}

impl Captured {
    /// Reads to the end. What it has read stays if the future is dropped.
    pub(crate) async fn fill(&mut self, mut from: impl AsyncRead + Unpin, max_bytes: usize) {
        let mut buffer = vec![0; relay::CHUNK];
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            let kept = count.min(max_bytes - self.bytes.len());
            self.bytes.extend(&buffer[..kept]);
            self.dropped += (count - kept) as u64;
        }
    }
}
