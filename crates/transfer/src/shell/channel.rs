//! Copying a file over one of the link's own channels, which leaves the console alone.

use std::{fs::File, io, time::Duration};

use boardhand_dialect::{CommandOutput, Conversation, FOREVER, crashed, reset};
use boardhand_link::{Carrier, Channels, FileCopy, LinkError, OrLog, RemoteScript};
use boardhand_session::{Cause, Direction, Failure, Method};
use boardhand_triage::{Phase, State};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::watch,
    time::{sleep, timeout},
};

use super::{Call, RemoteFile, RemoteInfo, Shell};
use crate::{
    cancelled, failed, local,
    timing::{CHANNEL_IDLE_LIMIT, STREAM_END},
    unsupported,
};

const METHODS: [(Method, Carrier); 3] =
    [(Method::Sftp, Carrier::Sftp), (Method::Ssh, Carrier::Exec), (Method::Adb, Carrier::Adb)];
/// An old adbd tells no exit codes.
const EXIT_CODE: &str = "@exit=";
/// How much of the end of a script's complaints is kept.
const COMPLAINT_BYTES: usize = 4096;
const COPY_BYTES: usize = 256 * 1024;

pub(super) fn methods(channels: &dyn Channels) -> Vec<Method> {
    METHODS.iter().filter(|(_, carrier)| channels.carriers().contains(carrier)).map(|(method, _)| *method).collect()
}

impl Shell<'_> {
    pub(super) async fn script_over_channel(
        &mut self,
        channels: &dyn Channels,
        script: &str,
    ) -> Result<CommandOutput, Failure> {
        let script = format!("{script} 2>&1;echo {EXIT_CODE}$?");
        let output =
            unless_board_goes_down(self.conversation, async { channels.run(&script).await.map_err(failure) }).await?;
        Ok(command_output(&output))
    }

    pub(super) async fn copy_over_channel(
        &mut self,
        channels: &dyn Channels,
        direction: Direction,
        remote: &RemoteFile,
        info: &RemoteInfo,
        file: &File,
    ) -> Result<(), Failure> {
        let method = self.method();
        let carrier = METHODS.iter().find(|(known, _)| *known == method).map_or(Carrier::Sftp, |(_, carrier)| *carrier);
        let (job, is_push) = (self.conversation.job().clone(), direction == Direction::Push);
        let (name, length) = if is_push { (&remote.part, local::length(file)?) } else { (&remote.name, info.length) };
        let (scale, moved) = (self.scale(length), watch::Sender::new(0));
        let copy = FileCopy {
            carrier,
            local: if is_push { local::rewound(file)? } else { local::emptied(file)? },
            remote: &format!("{}/{name}", info.folder.trim_end_matches('/')),
            progress: &|bytes| {
                job.update_transfer(|progress| progress.bytes = scale(bytes));
                moved.send_if_modified(|copied| std::mem::replace(copied, bytes) != bytes);
            },
        };
        let idle_limit = self.request.idle_limit.unwrap_or(CHANNEL_IDLE_LIMIT);
        let copying = async {
            tokio::select! {
                biased;
                () = job.interrupted() => Err(cancelled()),
                copied = if is_push { channels.upload(copy) } else { channels.download(copy) } => copied.map_err(failure),
                () = stalls(moved.subscribe(), idle_limit) => Err(stalled(idle_limit)),
            }
        };
        let result = unless_board_goes_down(self.conversation, copying).await;
        if is_push && result.as_ref().is_err_and(|it| matches!(it.cause, Cause::Cancelled | Cause::TransferFailed)) {
            self.tidy_up(&remote.discard()).await;
        }
        result
    }

    /// Runs `script` with `input` and `output` as its streams, and returns its complaints.
    pub(super) async fn stream(
        &mut self,
        channels: &dyn Channels,
        script: &str,
        (input, output): (&File, &File),
        call: &Call<'_>,
    ) -> Result<CommandOutput, Failure> {
        let (job, is_push) = (self.conversation.job().clone(), self.request.direction == Direction::Push);
        let scale = self.scale(if is_push { local::length(input)? } else { call.output_length });
        let show =
            |counts: bool, bytes| job.update_transfer(|it| it.bytes = if counts { scale(bytes) } else { it.bytes });
        let (input, output) = (local::rewound(input)?, local::emptied(output)?);
        let idle_limit = self.request.idle_limit.unwrap_or(CHANNEL_IDLE_LIMIT);
        let script = format!("{script};echo {EXIT_CODE}$? >&2");
        let work = async {
            let RemoteScript { stream, errors } = channels.start(&script).await.map_err(failure)?;
            let (from, mut to) = tokio::io::split(stream);
            let feed = async {
                let copying = copy(tokio::fs::File::from_std(input), &mut to, idle_limit, |bytes| show(is_push, bytes));
                let copied = tokio::select! {
                    () = job.interrupted(), if call.may_be_cancelled => Ok(()),
                    copied = copying => copied,
                };
                to.shutdown().await.or_log("end a script's input");
                match copied {
                    // The script has ended, and says why.
                    Err(error) if error.kind() != io::ErrorKind::BrokenPipe => error,
                    _ => std::future::pending().await,
                }
            };
            let collect = copy(from, tokio::fs::File::from_std(output), idle_limit, |bytes| show(!is_push, bytes));
            let cancel = async {
                job.interrupted().await;
                // What unpacks must have ended before its files are removed.
                sleep(if is_push { STREAM_END } else { Duration::ZERO }).await;
            };
            tokio::select! {
                () = cancel, if call.may_be_cancelled => Err(cancelled()),
                error = feed => Err(if error.kind() == io::ErrorKind::TimedOut { stalled(idle_limit) } else { local::failed(error) }),
                ended = async { tokio::try_join!(collect, last_words(errors)) } => match ended {
                    _ if call.may_be_cancelled && job.is_interrupted() => Err(cancelled()),
                    ended => Ok(command_output(&ended.map_err(local::failed)?.1)),
                },
            }
        };
        unless_board_goes_down(self.conversation, work).await
    }
}

fn command_output(text: &str) -> CommandOutput {
    let exit_code = text.rsplit_once(EXIT_CODE).and_then(|(_, code)| code.trim().parse().ok());
    CommandOutput { exit_code, lines: text.lines().map(Into::into).collect() }
}

/// Only a write has a `limit`, since a script may hash for long before it prints.
async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    limit: Duration,
    progress: impl Fn(u64),
) -> io::Result<()> {
    let (mut buffer, mut total) = (vec![0; COPY_BYTES], 0);
    while let count @ 1.. = from.read(&mut buffer).await? {
        timeout(limit, to.write_all(&buffer[..count])).await??;
        total += count as u64;
        progress(total);
    }
    to.flush().await
}

async fn last_words(mut from: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut bytes = Vec::new();
    while from.read_buf(&mut bytes).await? > 0 {
        bytes.drain(..bytes.len().saturating_sub(COMPLAINT_BYTES));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Does `work`, unless the link is lost or another of the board's links sees it go down.
async fn unless_board_goes_down<T>(
    c: &mut Conversation,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let epoch = c.session().snapshot().epoch;
    let goes_down = |c: &Conversation| match c.snapshot() {
        snapshot if snapshot.state == State::Crashed && snapshot.phase != Phase::Crashed => c.now(crashed()),
        snapshot => c.now(reset()).filter(|_| snapshot.epoch != epoch),
    };
    tokio::select! {
        biased;
        down = c.until(FOREVER, goes_down) => Err(down?.unwrap_or_else(reset)),
        result = work => result,
    }
}

async fn stalls(mut copied: watch::Receiver<u64>, limit: Duration) {
    while timeout(limit, copied.changed()).await.is_ok() {}
}

fn stalled(limit: Duration) -> Failure {
    failed(format!("the file got no further for {} s", limit.as_secs()))
}

fn failure(error: LinkError) -> Failure {
    match error {
        LinkError::Unsupported(lack) => unsupported(lack),
        error => failed(error.to_string()),
    }
}
